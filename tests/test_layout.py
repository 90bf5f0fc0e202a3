import ast
from pathlib import Path

import annealearn

ORDER = [
    "aliases",
    "checks",
    "progress",
    "compute",
    "storage",
    "tables",
    "datasets",
    "ising",
    "engines",
    "annealers",
    "features",
    "training",
    "readouts",
    "models",
    "presets",
    "measures",
    "qpu",
    "studies",
    "diagnostics",
    "ocean",
    "torch",
    "parts",
    "testing",
    "cli",
]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("annealearn"):
            yield from node.module.split(".")[1:2] or (alias.name for alias in node.names)


def test_packages_import_only_those_above_them():
    root = Path(annealearn.__file__).parent
    for place, name in enumerate(ORDER):
        files = [*root.glob(f"{name}.py"), *root.glob(f"{name}/**/*.py")]
        assert files
        for file in files:
            assert set(imported_parts(file)) <= {*ORDER[: place + 1], "__version__"}, file


def test_every_public_name_loads():
    assert all(getattr(annealearn, name) for name in annealearn.__all__)

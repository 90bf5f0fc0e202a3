"""Runs the examples on each page, in order. A comment above a block says why it is not run."""

import re
import shlex
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- not run: [^\n]*\n)?```(python|sh)\n(.*?)```", re.DOTALL)


def examples(page):
    return [found[1:] for found in BLOCK.findall(page.read_text("utf-8")) if not found[0]]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_examples(page, cli, tmp_path, monkeypatch):
    if page.name in ("qpu.md", "your-own-parts.md"):
        pytest.importorskip("dwave.system")
    if page.name == "training.md":
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    iris = load_iris(as_frame=True)
    iris.data.assign(species=iris.target_names[iris.target]).to_csv("plants.csv", index=False)
    namespace = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "annealearn"
                cli(*arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []

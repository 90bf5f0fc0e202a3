"""Runs the examples on each page, in order. A comment above a block says why it is not run."""

import json
import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot
from sklearn.datasets import load_iris

from scripts import build_tutorial as tutorial

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- not run: [^\n]*\n)?```(python|sh)\n(.*?)```", re.DOTALL)
NUMBER = re.compile(r"\d+\.\d+")
NEEDS = {"gradients.md": "torch", "forecasting.md": "sktime"} | dict.fromkeys(
    ["local-qpu.md", "ocean.md", "qpu.md"], "dwave.system"
)


def examples(page):
    return [found[1:] for found in BLOCK.findall(page.read_text("utf-8")) if not found[0]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page != tutorial.PAGE],
    ids=lambda page: page.name,
)
def test_examples(page, cli, tmp_path, monkeypatch):
    if page.name in NEEDS:
        pytest.importorskip(NEEDS[page.name])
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


def test_the_readme_leads_to_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text("utf-8")))
    assert {page.name for page in PAGES[1:]} - listed == {"index.md", "changelog.md"}


def test_the_notebook_is_the_tutorial():
    expected = tutorial.as_notebook(tutorial.PAGE.read_text("utf-8"))
    found = json.loads(tutorial.NOTEBOOK.read_text("utf-8"))
    assert found == expected, "run python -m scripts.build_tutorial"


def test_the_notebook_prints_and_draws_what_the_tutorial_shows(tmp_path, monkeypatch, capsys):
    pytest.importorskip("dwave.system")
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    monkeypatch.setattr(pyplot, "show", lambda: None)
    cells = json.loads(tutorial.NOTEBOOK.read_text("utf-8"))["cells"]
    codes = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    steps, namespace = tutorial.STEP.finditer(tutorial.PAGE.read_text("utf-8")), {}
    for code, step in zip(codes, steps, strict=True):
        exec(compile(code, tutorial.NOTEBOOK.name, "exec"), namespace)
        printed, shown = capsys.readouterr().out, step["printed"] or ""
        assert NUMBER.sub("", printed) == NUMBER.sub("", shown)
        # Another processor may draw other shots.
        expected = pytest.approx([float(x) for x in NUMBER.findall(shown)], abs=0.05)
        assert [float(x) for x in NUMBER.findall(printed)] == expected
        assert len(pyplot.get_fignums()) == bool(step["picture"])
        pyplot.close("all")


@pytest.mark.slow
def test_the_notebook_runs_in_jupyter(tmp_path):
    pytest.importorskip("nbclient")
    pytest.importorskip("dwave.system")
    outputs = [output for cell in tutorial.run_in_jupyter(tmp_path) for output in cell]
    pictures = sum("image/png" in output.get("data", {}) for output in outputs)
    assert pictures == tutorial.PAGE.read_text("utf-8").count("](images/")

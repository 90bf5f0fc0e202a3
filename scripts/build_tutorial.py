"""Makes the tutorial's notebook, pictures and printed results from docs/tutorial.md.

Run `python -m scripts.build_tutorial` after editing that page. It needs the `docs` extra.
"""

import base64
import json
import re
import tempfile
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "tutorial.md"
NOTEBOOK = PAGE.with_suffix(".ipynb")
# A block of code, then what it prints and the picture that it draws, if it does either.
STEP = re.compile(
    r"```python\n(?P<code>.*?)\n```\n"
    r"(?:\n```text\n(?P<printed>.*?)```\n)?"
    r"(?:\n!\[[^\]]*\]\((?P<picture>[^)]+)\)\n)?",
    re.DOTALL,
)


def as_notebook(page):
    """The page's text and code as cells. The results are left for the reader to make."""
    cells = []

    def add(kind, source, **more):
        lines = source.strip().splitlines(keepends=True)
        name = f"cell-{len(cells)}"
        cells.append({"cell_type": kind, "id": name, "metadata": {}, "source": lines, **more})

    end = 0
    for step in STEP.finditer(page):
        add("markdown", page[end : step.start()])
        add("code", step["code"], execution_count=None, outputs=[])
        end = step.end()
    add("markdown", page[end:])
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    return {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}


def run_in_jupyter(folder):
    """The outputs of each of the notebook's code cells."""
    import nbclient
    import nbformat

    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbclient.execute(notebook, cwd=str(folder))
    return [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]


def keep_results(step, outputs):
    """Saves a step's picture, and returns its text with what it printed this time."""
    if step["picture"]:
        (picture,) = (output.data["image/png"] for output in outputs if "data" in output)
        (PAGE.parent / step["picture"]).write_bytes(base64.b64decode(picture))
    if step["printed"] is None:
        return step[0]
    printed = "".join(output.text for output in outputs if output.get("name") == "stdout")
    start, end = step.span("printed")
    return step.string[step.start() : start] + printed + step.string[end : step.end()]


def main():
    page = PAGE.read_text("utf-8")
    NOTEBOOK.write_text(json.dumps(as_notebook(page), indent=1, ensure_ascii=False) + "\n", "utf-8")
    with tempfile.TemporaryDirectory() as folder:
        outputs = iter(run_in_jupyter(folder))
    PAGE.write_text(STEP.sub(lambda step: keep_results(step, next(outputs)), page), "utf-8")


if __name__ == "__main__":
    main()

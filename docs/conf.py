"""Settings of the manual. Build it with `sphinx-build -W --keep-going docs build/manual`."""

import re
import shutil
from importlib.util import find_spec
from pathlib import Path

from annealearn import __version__

project = "annealearn"
author = "The annealearn developers"
release = __version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
]
myst_heading_anchors = 3  # so that links to a heading are written as for a repository's browser
templates_path = ["_templates"]
exclude_patterns = ["_templates"]

default_role = "py:obj"  # `name` in a docstring is code, and a link if it has a page
autodoc_mock_imports = [] if find_spec("torch") else ["torch"]  # too large to ask for
autodoc_typehints = "none"  # the docstrings give types and shapes
autodoc_member_order = "bysource"
autosummary_ignore_module_all = False  # each name in `__all__` gets a page,
autosummary_imported_members = True  # even one that loads on first use
napoleon_use_ivar = True
napoleon_use_rtype = False
strip_signature_backslash = True  # or `classes_` loses its underscore
smartquotes_action = "D"  # dashes only, since "auto" is a value to copy

highlight_language = "text"
html_theme = "furo"
html_title = "annealearn"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = html_copy_source = False
copybutton_exclude = ".gp, .go"  # prompts and outputs

# Pages of objects that are gone would fail a strict build.
shutil.rmtree(Path(__file__).parent / "api", ignore_errors=True)


def escape_bars(app, what, name, obj, options, lines):
    """Docstrings write |J| and |+> plainly, for `help()`. To Sphinx a bar would be markup."""
    for place, line in enumerate(lines):
        if not line.lstrip().startswith((">>>", "...")):
            lines[place] = re.sub(r"(`+[^`]*`+)|\|", lambda found: found[1] or r"\|", line)


def skip_routing_methods(app, what, name, obj, skip, options):
    """scikit-learn adds these to each estimator, with links into its own manual."""
    return True if re.fullmatch(r"set_\w+_request", name) else None


def setup(app):
    app.connect("autodoc-process-docstring", escape_bars)
    app.connect("autodoc-skip-member", skip_routing_methods)

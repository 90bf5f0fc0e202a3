"""Every public object has a docstring with an example, and the example runs."""

import doctest
import inspect
import sys
from importlib import import_module
from importlib.util import find_spec

import pytest

from annealearn import anneal
from annealearn.models.settings import configure
from annealearn.studies.sweeps import read_results

MODULES = ["", ".presets", ".diagnostics", ".models", ".parts", ".testing", ".studies.plots"]
MODULES += [".qpu", ".ocean"] if find_spec("dwave") else []
MODULES += [".torch"] if find_spec("torch") else []
PUBLIC = {"configure": configure, "read_results": read_results}
for module in (import_module(f"annealearn{name}") for name in MODULES):
    PUBLIC |= {name: getattr(module, name) for name in module.__all__}
PLAIN = ["presets", "diagnostics", "BudgetError", "QPUError", "Refusal"]  # modules and errors


@pytest.mark.parametrize("name", sorted(PUBLIC.keys() - PLAIN))
def test_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    home = vars(sys.modules[PUBLIC[name].__module__])
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), home, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert attempted > failed == 0


def test_help_opens_with_a_readable_signature():
    assert len(str(inspect.signature(anneal))) < 250

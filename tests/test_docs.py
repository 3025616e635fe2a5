"""The code in docstrings, pages and examples runs, and the pages' links lead somewhere."""

import doctest
import importlib
import pkgutil
import re
import runpy
import warnings
from pathlib import Path

import numpy as np
import pytest

import iurs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = [
    importlib.import_module(module.name)
    for module in pkgutil.walk_packages(iurs.__path__, "iurs.")
    if not module.name.startswith(("iurs._core", "iurs.__main__"))
]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (iurs, iurs.models, iurs.io, iurs.plot, iurs.datasets)
    for name in module.__all__
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def doctests():
    """By each module's own definitions, as public classes call ``iurs`` their module."""
    finder, found = doctest.DocTestFinder(), {}
    for module in MODULES:
        for name, value in vars(module).items():
            if callable(value) and getattr(value, "__module__", "").startswith("iurs"):
                tests = finder.find(value, name, module=False, globs={})
                own = (test for test in tests if test.examples)
                found.update({test.docstring: test for test in own if test.docstring not in found})
    return list(found.values())


@pytest.mark.parametrize("test", doctests(), ids=lambda test: test.name)
def test_docstring_example(test):
    test.globs.update(iurs=iurs, np=np, warnings=warnings)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(test).failed == 0


def test_every_public_function_and_class_has_an_example():
    callables = {name: value for name, value in PUBLIC.items() if callable(value)}
    assert [name for name, value in callables.items() if ">>>" not in (value.__doc__ or "")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    text, namespace = page.read_text(encoding="utf-8"), {}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(compile(block, page.name, "exec"), namespace)
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(script, capsys, monkeypatch, tmp_path):
    monkeypatch.setattr("sys.argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out and list(tmp_path.glob("*.png"))

"""Every Python example in the README and the manual is a whole program, and runs here."""

import doctest
import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

import tune_metric_reporter as package

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {
    f"{page.name}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text()), 1)
}


@pytest.mark.parametrize("code", EXAMPLES.values(), ids=EXAMPLES)
def test_an_example_runs_without_a_failed_trial(code, inline, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text(code)
    earlier_failures = set(Path.home().glob("ray_results/**/error.txt"))
    runpy.run_path("example.py", run_name="__main__")
    assert set(Path.home().glob("ray_results/**/error.txt")) == earlier_failures


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


MODULES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in ROOT.glob("tune_metric_reporter/**/*.py")
    if ">>>" in path.read_text()
)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODULES)
def test_the_examples_in_a_modules_docstrings_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = import_module(name)
    # A public class gives the package as its module, so doctest would not look at it here.
    source = Path(module.__file__).read_text()
    public = [item for key, item in vars(module).items() if f"@public\nclass {key}(" in source]
    tests = doctest.DocTestFinder().find(module)
    for item in public:
        tests += doctest.DocTestFinder().find(item, module=False, globs=dict(vars(module)))
    outcomes = [doctest.DocTestRunner().run(test) for test in tests]
    assert sum(outcome.attempted for outcome in outcomes) > 0
    assert sum(outcome.failed for outcome in outcomes) == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in package.__all__ if name[0].isupper()])
def test_a_public_class_has_an_example(name):
    assert ">>>" in getattr(package, name).__doc__

"""The docs' code runs and prints what they say, and so do the examples."""

import doctest
import functools
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tallybayes as tb

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LAGGING = {"imblearn", "skl2onnx", "sparse"}
# An environment without one of these skips only the sections that import it.
OPTIONAL = LAGGING | {"mlflow", "onnxruntime"}
PUBLIC = [
    *tb.__all__,
    *(
        f"{extra}.{name}"
        for extra in ("plot", "dask", "export")
        for name in getattr(tb, extra).__all__
    ),
]


def sections(page):
    """The text under each heading, with the optional libraries that it needs."""
    so_far = frozenset()
    for text in re.split(r"^(?=## )", page.read_text(encoding="utf-8"), flags=re.M):
        imported = OPTIONAL.intersection(re.findall(r"^(?:>>> )?(?:import|from) (\w+)", text, re.M))
        # A section that imports one may build on the earlier sections that did.
        so_far |= imported
        yield text, so_far if imported else frozenset()


def runs_of_pages():
    """Each page without optional libraries, and again for each section that needs some."""
    for page in PAGES:
        for libraries in sorted({needs for _, needs in sections(page)}, key=sorted):
            marks = [pytest.mark.neighbours] if libraries & LAGGING else []
            name = "-".join([page.name, *sorted(libraries)])
            yield pytest.param(page, libraries, marks=marks, id=name)


@pytest.mark.parametrize(("page", "libraries"), list(runs_of_pages()))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pages(page, libraries, tmp_path, monkeypatch):
    for library in libraries:
        pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    text = "".join(text for text, needs in sections(page) if needs <= libraries)
    names, runner = {}, doctest.DocTestRunner()
    for language, code in re.findall(r"^```(python|pycon)\n(.*?)^```", text, re.S | re.M):
        if language == "python":
            exec(code, names)
        else:
            test = doctest.DocTestParser().get_doctest(code, names, page.name, None, None)
            runner.run(test, clear_globs=False)
            names = test.globs
    assert runner.failures == 0
    for target in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / target).exists()


def test_docstring_examples():
    results = doctest.testmod(sys.modules["tallybayes.families.priors"])
    assert results.attempted > 0 == results.failed


@pytest.mark.parametrize("name", PUBLIC)
def test_public_names_are_documented(name):
    thing = functools.reduce(getattr, name.split("."), tb)
    assert inspect.getdoc(thing)
    for member, value in inspect.getmembers(thing) if inspect.isclass(thing) else ():
        if not member.startswith("_") and (callable(value) or isinstance(value, property)):
            assert inspect.getdoc(value), member
    parameters = ", ".join(
        p.name if p.default is p.empty else f"{p.name}={p.default!r}"
        for p in inspect.signature(thing).parameters.values()
    )
    row = f"| `{name}` | `{parameters}` |" if parameters else f"| `{name}` | |"
    assert row in (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("digits", r"16 levels +(\S+%) +\S+ +\1"),
        ("mixed_table", "accuracy: [89]"),
        ("spam_filter", "spam rather than ham"),
        ("text_pipeline", "spam rather than ham"),
    ],
)
def test_examples(script, expected):
    output = subprocess.check_output(
        [sys.executable, ROOT / "examples" / f"{script}.py"], text=True
    )
    assert re.search(expected, output)


@pytest.mark.slow
def test_the_picture_can_be_drawn(tmp_path):
    subprocess.check_call(
        [sys.executable, ROOT / "examples" / "digit_profiles.py", tmp_path / "digits.png"]
    )
    assert (tmp_path / "digits.png").read_bytes().startswith(b"\x89PNG")

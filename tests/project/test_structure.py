"""The source's layers, and the size of its folders."""

import ast
import graphlib
import importlib.util
import itertools
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "src" / "tallybayes"
MOST_MODULES = 20
SUFFIXES = (".py", ".pyx", ".pxd")

# By package, its subpackages from the lowest layer up. Each imports only from lower layers, so
# those that share a layer know nothing of each other.
LAYERS = {
    "tallybayes": [
        "kernels threads",
        "inputs",
        "encoders",
        "counts",
        "families",
        "parts",
        "model",
        "explain fitting storage",
        "estimators",
        "dask export functions plot",
    ],
    "tallybayes.explain": ["common", "joint naive network text", "multilabel scorecard"],
    "tallybayes.fitting": ["multilabel naive"],
    "tallybayes.inputs": ["frames value_types", "records"],
    "tallybayes.kernels": [
        "common",
        "reading text",
        "counting scoring",
        "likelihoods",
        "fitting joint leave_one_out network",
    ],
    "tallybayes.parts": ["joint naive network text", "multilabel scorecard"],
}


def sources(folder):
    return sorted(path for path in folder.rglob("*") if path.suffix in SUFFIXES)


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)


def import_statements(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix != ".py":
        # Cython's imports parse as Python's, once they are cut out and spelled alike.
        found = re.findall(r"^ *((?:from \S+ )?c?import (?:\([^)]*\)|.*))", text, re.MULTILINE)
        text = "\n".join(found).replace("cimport ", "import ")
    nodes = ast.walk(ast.parse(text))
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def imported_names(path):
    """In full, whether they are modules or their members. Imports in functions count too."""
    package = module_name(path).rpartition(".")[0]
    for node in import_statements(path):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        else:
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{source}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    """By module, the other modules of ours that it imports. A package is its `__init__`."""
    modules = set(map(module_name, sources(PACKAGE)))
    found = defaultdict(set)
    for path in sources(PACKAGE):
        for name in imported_names(path):
            owner = name.rpartition(".")[0]
            candidates = (name, f"{name}.__init__", owner, f"{owner}.__init__")
            found[module_name(path)].update([c for c in candidates if c in modules][:1])
    return {module: found[module] - {module} for module in modules}


def layer_numbers(package):
    layers = enumerate(LAYERS[package])
    return {f"{package}.{name}": number for number, layer in layers for name in layer.split()}


def test_every_subpackage_has_a_layer():
    packages = {module_name(path.parent) for path in PACKAGE.glob("*/**/__init__.py")}
    assert packages == {name for package in LAYERS for name in layer_numbers(package)}


@pytest.mark.parametrize("package", LAYERS)
def test_imports_run_down_the_layers(imports, package):
    numbers, depth = layer_numbers(package), package.count(".") + 2
    within, upward = [], []
    for module, others in imports.items():
        for other in others:
            ours, theirs = (".".join(name.split(".")[:depth]) for name in (module, other))
            if ours in numbers and theirs in numbers:
                within.append((module, other))
                if ours != theirs and numbers[theirs] >= numbers[ours]:
                    upward.append((module, other))
    assert within
    assert upward == []


def test_no_python_modules_import_each_other(imports):
    in_python = {name: imports[name] for name in map(module_name, PACKAGE.rglob("*.py"))}
    assert "tallybayes.parts.base" in in_python["tallybayes.model.tally"]
    graphlib.TopologicalSorter(in_python).prepare()


@pytest.mark.parametrize("top", ["src", "tests"])
def test_no_folder_is_crowded(top):
    modules = {path.with_suffix("") for path in sources(ROOT / top) if path.stem != "__init__"}
    sizes = Counter(module.parent for module in modules)
    assert sizes
    assert {folder: size for folder, size in sizes.items() if size > MOST_MODULES} == {}


# Labels, priors, locks and files are the tally's business, or the classifier's.
FOREIGN_WORDS = {
    *("prior", "priors", "lock", "locks", "rlock", "threading"),
    *("file", "files", "open", "path", "pathlib", "io", "os", "pickle", "save", "load", "storage"),
}


def identifiers(node):
    for field in ("id", "attr", "arg", "name", "module"):
        if isinstance(name := getattr(node, field, None), str):
            yield name


def test_parts_know_no_labels_priors_locks_or_files():
    found, paths = [], sources(PACKAGE / "parts")
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            by_name = (re.findall("[A-Z]?[a-z]+", name) for name in identifiers(node))
            words = set(map(str.lower, itertools.chain.from_iterable(by_name)))
            if words & FOREIGN_WORDS or getattr(node, "attr", None) == "classes":
                found.append(f"{path.relative_to(ROOT)}:{node.lineno}")
    assert paths
    assert found == []

"""Every kernel build that this processor can run, and the choice among them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tallybayes as tb
from tallybayes import kernels

ROOT = Path(__file__).parents[2]


def python_on(isa, *arguments):
    environment = {**os.environ, "TALLYBAYES_ISA": isa}
    return subprocess.run(
        [sys.executable, *arguments], env=environment, cwd=ROOT, capture_output=True, text=True
    )


@pytest.mark.slow
@pytest.mark.parametrize("isa", [isa for isa in kernels.AVAILABLE_ISAS if isa != kernels.ISA])
def test_other_builds_pass_the_kernel_tests(isa):
    tests = [
        "kernels/test_joint.py",
        "kernels/test_network.py",
        "kernels/test_counting_and_scoring.py",
        "functions/test_log_space.py",
        "every_classifier/test_storm.py",
    ]
    if os.environ.get("TALLYBAYES_DATA"):
        tests.append("every_classifier/test_public_data.py::test_mnist")
    result = python_on(
        isa, "-m", "pytest", "-q", "-p", "no:cacheprovider", *(f"tests/{test}" for test in tests)
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_chosen_build_is_the_one_loaded():
    code = "import tallybayes.kernels.scoring.terms as module; print(module.__file__)"
    assert Path(python_on("baseline", "-c", code).stdout.strip()).parent.name == "baseline"


def test_an_unknown_build_is_a_clear_error():
    result = python_on("avx1024", "-c", "import tallybayes")
    assert "TALLYBAYES_ISA='avx1024'" in result.stderr
    assert "baseline" in result.stderr.splitlines()[-1]


def test_show_config(capsys, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    tb.show_config()
    facts = dict(line.split(":") for line in capsys.readouterr().out.splitlines())
    assert facts["instruction set"].strip() == kernels.ISA
    assert facts["threads"].strip() == "1"
    assert facts["tallybayes"].strip() == tb.__version__


def test_the_extras_are_not_needed():
    code = """if True:
        import sys
        class Absent:
            def find_spec(self, name, path=None, target=None):
                if name in ("pandas", "polars", "pyarrow", "matplotlib", "dask"):
                    raise ModuleNotFoundError(name, name=name)
        sys.meta_path.insert(0, Absent())
        import tallybayes as tb
        print(tb.MixedNB().fit([["a", 1.0], ["b", 2.0]], [0, 1]).explain(["a", 1.0]).label)
        for extra in ("plot", "dask"):
            try:
                getattr(tb, extra)
            except ImportError as error:
                print(f"[{extra}]" in str(error))
    """
    assert python_on("", "-c", code).stdout.split() == ["0", "True", "True"]

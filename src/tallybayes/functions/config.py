"""What this installation runs on."""

import platform
from importlib.metadata import version

from .. import kernels
from ..threads import thread_count


def show_config() -> None:
    """Print the versions, the instruction set in use and the default number of threads."""
    packages = ("tallybayes", "numpy", "scipy", "scikit-learn", "narwhals")
    facts = {
        **{package: version(package) for package in packages},
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "instruction set": kernels.ISA,
        "threads": thread_count(None),
    }
    for name, value in facts.items():
        print(f"{name + ':':17}{value}")

"""Compiled loops. Importing this package picks the build that suits the processor.

Each subpackage keeps a build in a folder named after its instruction set. That folder joins its
search path, so the rest of the library, and the kernels among themselves, use plain imports.
"""

import os

from . import cpu

AVAILABLE_ISAS = [
    isa
    for isa in cpu.instruction_sets()
    if os.path.isdir(os.path.join(__path__[0], "scoring", isa))
]
ISA = os.environ.get("TALLYBAYES_ISA") or AVAILABLE_ISAS[-1]
if ISA not in AVAILABLE_ISAS:
    raise ImportError(
        f"TALLYBAYES_ISA={ISA!r} is not a kernel build that this processor can run. "
        f"Choose one of {', '.join(AVAILABLE_ISAS)}, or unset it to get the fastest."
    )


def build_folder(subpackage: str) -> str:
    return os.path.join(subpackage, ISA)

"""The sizes past which input is refused, and the checks that share them."""

from typing import Any

# Classes times columns, or times levels: 2 GiB of float64.
MAX_CELLS = 2**28
# In one column. float32 holds every code up to it exactly.
MAX_LEVELS = 2**24
# With weights of up to 1e30, sums of squares of such values cannot overflow.
MAX_VALUE = 1e130
# No sum of counts can get this far, so a saved one that does is damaged.
MAX_COUNT = 1e200


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def require_size(n_classes: int, width: int, what: str = "columns") -> None:
    if n_classes * width > MAX_CELLS:
        raise ValueError(
            f"A table of {n_classes:,} classes by {width:,} {what} is past the limit of "
            f"{MAX_CELLS:,} cells. Use fewer classes, columns or levels."
        )

"""Warnings that point at the user's line, however deep in the library they arise."""

import os
import warnings
from pathlib import Path

from .base import Input

_PACKAGE_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"

# From this many rows on, a column without one known value is more likely a mistake than chance.
SIZEABLE_ROWS = 20


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    warnings.warn(message, category, stacklevel=2, skip_file_prefixes=(_PACKAGE_FOLDER,))


def warn_of_unknown_columns(data: Input, matched: dict[int, bool]) -> None:
    """`matched` says, for columns matched by value, whether any value was known."""
    unknown = sorted(column for column, is_known in matched.items() if not is_known)
    if unknown and data.n_rows >= SIZEABLE_ROWS:
        warn(
            f"No value in {', '.join(map(data.describe, unknown))} was seen in training, so all "
            "were skipped. Check the spelling, spaces and case of those values."
        )

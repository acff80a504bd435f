"""Warnings that point at the user's line, however deep in the library they arise."""

import os
import warnings
from pathlib import Path

_PACKAGE_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    warnings.warn(message, category, stacklevel=2, skip_file_prefixes=(_PACKAGE_FOLDER,))

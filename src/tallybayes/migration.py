"""Bring the header and arrays of a file in an earlier format up to date, in place."""

from typing import Any

import numpy as np

from .families.base import require_size
from .inputs.values import as_levels, plain_list


def from_format_1(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    n_columns, families = header["tally"]["n_columns"], header["tally"]["families"]
    if "codes" in families and families["codes"]["cut"] is not None:
        # One range served all columns.
        n_levels, low, high, from_uint8 = families["codes"]["cut"]
        require_size(1, n_columns, "columns")
        families["codes"]["cut"] = [n_levels, from_uint8]
        arrays["codes.low"] = np.full(n_columns, float(low))
        arrays["codes.high"] = np.full(n_columns, float(high))
    if "categorical" in families:
        _join_bytes_and_text(families["categorical"], arrays)
        # Nothing was refused for looking like numbers, and these models must go on working.
        families["categorical"]["declared"] = [True] * len(families["categorical"]["levels"])


def _join_bytes_and_text(facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Bytes were levels apart from the text that they spell."""
    slots: dict[tuple[int, Any], int] = {}
    levels = [as_levels(plain_list(values)) for values in facts["levels"]]
    targets = [
        slots.setdefault((column, value), len(slots))
        for column, values in enumerate(levels)
        for value in values
    ]
    counts = np.zeros((len(slots), len(arrays["categorical.counts"])))
    np.add.at(counts, np.array(targets, dtype=np.intp), arrays["categorical.counts"].T)
    facts["levels"] = [list(dict.fromkeys(values)) for values in levels]
    arrays["categorical.counts"] = counts.T

"""Bring the header and arrays of a file of format 1 to format 2, in place."""

from typing import Any

import numpy as np

from ..inputs.cells import as_levels, plain_list
from ..limits import require_size


def from_format_1(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    if "estimator" in header:
        _keep_gaussians(header["params"]["estimator"])
        header = header["estimator"]
    _keep_gaussians(header)
    n_columns, families = header["tally"]["n_columns"], header["tally"]["families"]
    if "codes" in families and (cut := families["codes"].pop("cut")) is not None:
        # One range served all columns.
        _, low, high, families["codes"]["from_uint8"] = cut
        require_size(1, n_columns)
        arrays["codes.ends"] = np.repeat([[float(low)], [float(high)]], n_columns, axis=1)
    if "categorical" in families:
        _join_bytes_and_text(families["categorical"], arrays)
        # Nothing was refused for looking like numbers, and these models must go on working.
        families["categorical"]["declared"] = [True] * len(families["categorical"]["levels"])


def _keep_gaussians(description: dict[str, Any]) -> None:
    """They were the one kind for numbers, and read no times."""
    if description["class"] == "MixedNB":
        for params in ("params", "fitted_params"):
            description.get(params, {})["numbers"] = "gaussian"
        description.get("tally", {}).get("families", {}).get("gaussian", {})["units"] = []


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

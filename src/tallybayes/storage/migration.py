"""Bring the header and arrays of a file in an earlier format up to date."""

from typing import Any

import numpy as np

from ..parts.row_weight import RowWeight
from ..snapshots import Snapshot, members_under, prefixed
from .format_1 import from_format_1

type Arrays = dict[str, np.ndarray]
# The arrays of format 2 that belonged to no part.
ERROR_BOUND = ("peaks", "forgotten")
OF_THE_TALLY = ("classes", "class_count", "offsets", *ERROR_BOUND)


def migrate(header: dict[str, Any], arrays: Arrays) -> Snapshot:
    if header["version"] == 1:
        from_format_1(header, arrays)
    if header["version"] > 2:
        return header, arrays
    convert = {"AutoNB": _auto, "TextNB": _text, "NaiveBayesCV": _tuned}.get(
        header["class"], _plain
    )
    facts, arrays = convert(header, arrays)
    facts["tally"] = {
        "kinds": None,
        "label_column": None,
        "group_column": None,
        "expects_names": True,
        "classes_declared": False,
        "temperature": 1.0,
    } | facts["tally"]
    return header | facts, arrays


def _split(arrays: Arrays) -> tuple[Arrays, Arrays]:
    """The tally's own, and the others."""
    own = {name: array for name, array in arrays.items() if name in OF_THE_TALLY}
    return own, {name: array for name, array in arrays.items() if name not in own}


def _plain(header: dict[str, Any], arrays: Arrays) -> Snapshot:
    tally, (own, counts) = dict(header["tally"]), _split(arrays)
    tally["parts"] = [{"type": "naive", "families": tally.pop("families")}]
    own["offsets"] = np.zeros(own["class_count"].shape)
    # The bound on the classes' weights was the worst of those of the kinds.
    for name in ERROR_BOUND:
        if bounds := [array for key, array in counts.items() if key.endswith(f".{name}")]:
            own[name] = np.max(bounds, axis=0)
    return {"tally": tally}, own | prefixed(0, counts | {"weights": np.ones(1)})


def _tuned(header: dict[str, Any], arrays: Arrays) -> Snapshot:
    inner, calibration = header["estimator"], dict(header["calibration"])
    facts, arrays = _plain(inner, arrays)
    winner = {"class": inner["class"], "params": inner["params"] | inner["fitted_params"]}
    temperature = facts["tally"]["temperature"] = float(calibration.pop("temperature"))
    arrays["offsets"] = np.array(calibration.pop("intercept"), float)
    arrays["0.weights"] = np.array([1 / temperature if temperature else np.inf])
    arrays |= prefixed("trials", {name: np.array(own, float) for name, own in calibration.items()})
    return facts | {"fitted_params": {"estimator": winner}}, arrays


def _text_part(column: int, arrays: Arrays) -> Snapshot:
    counts = _split(arrays)[1]
    counts.pop("pruned", None)
    # The first two grades of each token type had the same weights, and there were only logs.
    weights = np.zeros((3, 3, 2, 4))
    weights[:, :2, :, :3] = counts["weights"].reshape(3, 1, 2, 3)
    # Like pruned counts, these lack some of the tokens that their texts would be forgotten with.
    return {"type": "text", "column": column, "pruned": True}, counts | {"weights": weights.ravel()}


def _text(header: dict[str, Any], arrays: Arrays) -> Snapshot:
    part, counts = _text_part(0, arrays)
    tally = {
        "n_columns": 1,
        "names": [header["text_column"]] if "text_column" in header else None,
        "label_column": header.get("label_column"),
        "classes_declared": header["classes_declared"],
        "parts": [part],
    }
    own = _split(arrays)[0] | {"class_count": arrays["totals"][-1]}
    return {"tally": tally}, own | prefixed(0, counts)


def _auto(header: dict[str, Any], arrays: Arrays) -> Snapshot:
    model, (own, others) = header["model"], _split(arrays)
    network = {name: model[name] for name in ("numbers", "categories")}
    parts = [
        network
        | {
            "type": "network",
            "row_weight": list(RowWeight.of_new_rows(model["unit"])),
            "pruned": False,
        }
    ]
    counts = {name: array for name, array in others.items() if "." not in name}
    # Without the knowledge of which numbers are whole, bins are named by their edges.
    counts["whole_below"] = np.zeros(counts["widths"].shape)
    counts["bandwidths"] = 1.0 * (np.arange(len(counts["axes"])) < len(counts["widths"]))
    own |= prefixed(0, counts | prefixed("coarse", members_under("views", others)))
    for column in model["texts"]:
        part, counts = _text_part(column, members_under(f"text{column}", others))
        own |= prefixed(len(parts), counts)
        parts.append(part)
    tally = {name: model[name] for name in ("names", "kinds", "label_column")}
    return {"tally": tally | {"n_columns": len(model["kinds"]), "parts": parts}}, own

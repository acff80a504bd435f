"""`AutoNB`'s state as plain values and arrays, and back. docs/saving.md describes them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..auto.counting import LinkCounts
from ..auto.state import AutoModel, AutoSettings
from ..auto.survey import CATEGORY_KIND, NUMBER_KINDS, TEXT_KIND
from ..auto.texts import text_settings
from ..counts.rounding import restored_error_bound
from ..inputs.columns import are_names
from ..limits import require
from ..model.kinds import kinds_fit
from ..snapshots import Snapshot, require_within, restored_array, restored_classes, restored_counts
from . import text_arrays
from .text_arrays import MAX_WEIGHT


def to_record(model: AutoModel) -> Snapshot:
    facts, arrays = model.counts.snapshot()
    facts |= {
        "names": model.names and list(model.names),
        "kinds": model.kinds,
        "label_column": model.settings.label_column,
        "texts": list(model.texts),
        "unit": model.unit,
    }
    for name in ("classes", "class_count", "weights", "offsets"):
        arrays[name] = getattr(model, name)
    for column, text in model.texts.items():
        parts = text_arrays.to_arrays(text).items()
        arrays |= {f"text{column}.{name}": part for name, part in parts if name != "classes"}
    return facts, arrays | (model.error_bound.arrays() if model.error_bound else {})


def from_record(
    settings: AutoSettings, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> AutoModel:
    """Raises ValueError for a record that no fit could have given."""
    classes, kinds, names = restored_classes(arrays), list(facts["kinds"]), facts["names"]
    require(
        names is None or are_names(names, len(kinds)),
        "the names do not fit the columns",
    )
    names, n_classes = names and tuple(names), len(classes)
    counts = LinkCounts.restored(facts, arrays, n_classes)
    network, columns = counts.network, counts.network.columns
    read = [kinds[column] for column in columns.positions]
    require(
        kinds
        and kinds_fit(settings, kinds, names)
        and set(read[: columns.n_numbers]) <= set(NUMBER_KINDS)
        and set(read[columns.n_numbers :]) <= {CATEGORY_KIND}
        and all(column >= 0 and kinds[column] == TEXT_KIND for column in facts["texts"]),
        f"its kinds of features do not suit this {settings.owner}",
    )
    class_count = restored_counts(arrays, "class_count", classes.shape)
    if len(network.axes):
        require_within(np.add.reduceat(counts.cells, network.starts[:-1]).T, class_count)
    weights = restored_counts(arrays, "weights", (len(network.axes),))
    offsets, unit = restored_array(arrays, "offsets", classes.shape), float(facts["unit"])
    require(
        (abs(np.append(weights, offsets)) <= MAX_WEIGHT).all()
        and unit > 0
        and class_count.sum() < unit * 1e300,
        "a weight is out of range",
    )
    texts = {}
    for column in facts["texts"]:
        prefix, parts = f"text{column}.", {"classes": classes}
        parts |= {k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)}
        texts[column] = text_arrays.from_arrays(
            text_settings(settings.owner, n_classes), parts, False
        )
    settings, error_bound = (
        settings.with_columns(facts["label_column"]),
        restored_error_bound(arrays, n_classes),
    )
    learned = counts, weights, texts, offsets, unit, error_bound
    model = AutoModel(settings, classes, class_count, names, kinds, *learned)
    model.check_prior()
    return model

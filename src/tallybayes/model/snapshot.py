"""A tally as plain values and arrays, and back. Files, pickles and Dask all use this form."""

import copyreg
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..counts.rounding import restored_error_bound
from ..inputs.columns import are_names
from ..inputs.schema import Schema
from ..limits import require, require_size
from ..parts.base import Part
from ..snapshots import (
    Snapshot,
    members_under,
    prefixed,
    restored_array,
    restored_classes,
    restored_counts,
)
from ..threads import lock_for
from .settings import Settings
from .tally import Tally
from .weighting import Weighting

# Far beyond what any fit gives, and far from making a score overflow.
MAX_WEIGHT = 1e12


def snapshot_of(tally: Tally) -> Snapshot:
    schema, weighting = tally.schema, tally.weighting
    facts: dict[str, Any] = {
        "n_columns": schema.n_columns,
        "names": schema.names and list(schema.names),
        "kinds": schema.kinds and list(schema.kinds),
        "label_column": schema.label_column,
        "group_column": schema.group_column,
        "expects_names": schema.expects_names,
        "classes_declared": tally.classes_declared,
        "temperature": weighting.temperature,
        "parts": [],
    } | schema.more_facts()
    arrays = {"classes": tally.classes, "offsets": weighting.offsets}
    arrays |= prefixed("trials", weighting.trials)
    with lock_for(tally):
        arrays["class_count"] = tally.class_count.copy()
        for number, (part, weights) in enumerate(zip(tally.parts, weighting.weights, strict=True)):
            own_facts, own_arrays = part.snapshot()
            facts["parts"].append({"type": part.settings.name} | own_facts)
            arrays |= prefixed(number, {"weights": weights} | own_arrays)
    return facts, arrays | (tally.error_bound.arrays() if tally.error_bound else {})


def restored_schema(schema_type: type[Schema], owner: str, facts: Mapping[str, Any]) -> Schema:
    """It lacks what follows from the parameters."""
    n_columns, names, kinds = facts["n_columns"], facts["names"], facts["kinds"]
    require(type(n_columns) is int and n_columns > 0, "the number of columns is not positive")
    require_size(1, n_columns)
    require(names is None or are_names(names, n_columns), "the names do not fit the columns")
    require(kinds is None or len(kinds) == n_columns, "the kinds do not fit the columns")
    are_text = (isinstance(facts[key], str | None) for key in ("label_column", "group_column"))
    require(all(are_text), "the column of labels or of groups has no name")
    return schema_type(
        owner,
        n_columns,
        names and tuple(names),
        kinds=kinds and tuple(kinds),
        label_column=facts["label_column"],
        group_column=facts["group_column"],
        expects_names=bool(facts["expects_names"]),
    ).with_more_facts(facts)


def restored_tally(
    settings: Settings, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> Tally:
    """Raises ValueError for a snapshot that no rows could have given."""
    classes = restored_classes(arrays, 0 if settings.schema.is_multilabel else 1)
    n_classes = len(classes) + settings.schema.is_multilabel
    require_size(n_classes, settings.schema.n_columns)
    class_count = restored_counts(arrays, "class_count", (n_classes,))
    parts = tuple(
        settings.parts[own["type"]].restored(own, members_under(number, arrays), class_count)
        for number, own in enumerate(facts["parts"])
    )
    # The first type is the one that every tally of these settings has, once.
    types = [part.settings.name for part in parts]
    first = next(iter(settings.parts))
    require(types[:1] == [first] and types.count(first) == 1, "its parts do not suit it")
    tally = Tally(
        settings,
        classes,
        class_count,
        parts,
        _restored_weighting(parts, n_classes, facts, arrays),
        bool(facts["classes_declared"]),
        restored_error_bound(arrays, n_classes),
    )
    require(
        settings.kinds.could_give(tally.kinds()),
        f"its kinds of features do not suit this {settings.schema.owner}",
    )
    return tally


def _restored_weighting(
    parts: tuple[Part, ...],
    n_classes: int,
    facts: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
) -> Weighting:
    weights = tuple(
        restored_array(arrays, f"{number}.weights", part.default_weights().shape)
        for number, part in enumerate(parts)
    )
    offsets = restored_array(arrays, "offsets", (*parts[0].offsets_shape, n_classes))
    temperature = float(facts["temperature"])
    require(
        (abs(np.concatenate([*weights, offsets.ravel()])) <= MAX_WEIGHT).all()
        and 1 / MAX_WEIGHT <= temperature <= MAX_WEIGHT,
        "a weight is out of range",
    )
    saved = members_under("trials", arrays)
    shape = next((array.shape for array in saved.values()), ())
    trials = {name: restored_array(saved, name, shape) for name in saved}
    return Weighting(weights, offsets, temperature, trials)


copyreg.pickle(Tally, lambda tally: (restored_tally, (tally.settings, *snapshot_of(tally))))

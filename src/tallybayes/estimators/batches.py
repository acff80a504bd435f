"""What must stay the same from one `partial_fit` to the next."""

import operator
from typing import Any

import numpy as np

from ..inputs.labels import Labels, class_positions, encode_labels
from ..model.learned import Learned
from .parameters import same

# Counts made under one value of these mean nothing under another.
FIXED_BY_FIT = ("levels", "value_range", "kinds", "numbers", "terms")


def has_same_parameters(estimator: Any, earlier: Learned) -> bool:
    then = earlier.settings.params
    pairs = [getattr(estimator, name) for name in then], then.values()
    return all(map(operator.is_, *pairs, strict=True)) or all(map(same, *pairs, strict=True))


def refuse_changes(then: dict[str, Any], now: dict[str, Any]) -> None:
    for name in FIXED_BY_FIT:
        if not same(then.get(name), now.get(name)):
            raise ValueError(
                f"{name} cannot change between batches: it was {then[name]!r}, and is now "
                f"{now[name]!r}. Set it back, or start again with fit."
            )


def declared_classes(earlier: Learned | None, classes: Any) -> np.ndarray | None:
    if classes is None:
        return earlier.classes if earlier and earlier.classes_declared else None
    declared = encode_labels(
        list(classes) if isinstance(classes, set) else classes, "classes"
    ).classes
    if earlier and (
        (class_positions(earlier.classes, declared) < 0).any()
        or (earlier.classes_declared and len(declared) != len(earlier.classes))
    ):
        raise ValueError(
            f"`classes={classes!r}` is not the same as on last call to partial_fit, was: "
            f"{earlier.classes!r}. Pass the same classes, or none."
        )
    return declared


def among_declared(labels: Labels, declared: np.ndarray) -> Labels:
    strangers = labels.classes[class_positions(labels.classes, declared) < 0]
    if len(strangers):
        raise ValueError(
            f"The target label(s) {strangers} in y do not exist in the initial classes "
            f"{declared}. List them in classes, or never pass classes."
        )
    return labels.among(declared)

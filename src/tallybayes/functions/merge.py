"""Add fitted models together."""

import copy
from collections.abc import Iterable

from sklearn.base import clone

from ..estimators.learning import Incremental, Updating
from ..estimators.parameters import same_parameter
from ..inputs.labels import class_positions
from ..model.merging import merge_tallies
from ..model.tally import Tally
from ..model.weighting import Weighting


def merge[Estimator: Incremental](models: Iterable[Estimator]) -> Estimator:
    """A new model, equal to one fitted on all the rows that these were fitted on.

    Their classes and levels may differ. Their parameters, columns and value ranges may not.
    Learned weights stay if all have the same, and otherwise give way to the defaults.
    """
    pieces = list(models)
    _require_one_class(pieces)
    tallies = [piece._fitted_tally() for piece in pieces]
    for tally in tallies[1:]:
        _require_alike(tallies[0], tally)
    merged = clone(pieces[0])
    vars(merged).update(copy.deepcopy(tallies[0].settings.params))
    total = merge_tallies(tallies, merged._checked_threads())
    total.classes_declared = all(tally.classes_declared for tally in tallies)
    for tally in tallies:
        places = class_positions(tally.classes, total.classes)
        ours = total.weighting.of_classes(total.counted_places(places, len(total.classes)))
        if not ours.agrees_with(tally.weighting):
            total.weighting = Weighting.default(total.parts, len(total.class_count))
            break
    return merged._become(total.checked())


def _require_one_class(models: list[Incremental]) -> None:
    if not models:
        raise ValueError("merge needs at least one fitted model.")
    for model in models:
        if isinstance(model, Updating):
            raise TypeError(
                f"{type(model).__name__} models cannot be merged, as each has its own bins, "
                "parents or calibration. Add rows to one with update, or fit one on all rows."
            )
        if not isinstance(model, Incremental) or type(model) is not type(models[0]):
            raise TypeError(
                "merge takes fitted tallybayes classifiers of one class, but got "
                f"{' and '.join(sorted({type(model).__name__ for model in models}))}."
            )


def _require_alike(first: Tally, other: Tally) -> None:
    for name, value in first.settings.params.items():
        if not same_parameter(name, value, other.settings.params[name]):
            raise ValueError(
                f"The models' parameters differ: {name} is {value!r} in one and "
                f"{other.settings.params[name]!r} in another. Fit them all with the same."
            )
    first.schema.require_same_columns(other.schema)

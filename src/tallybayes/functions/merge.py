"""Add fitted models together."""

import copy
from collections.abc import Iterable
from typing import Any

from sklearn.base import clone

from ..estimators import AutoNB, NaiveBayes, TextNB
from ..estimators.parameters import same
from ..model.backlog import Backlog
from ..model.merging import merge_tallies
from ..text.state import merge_text_models


def merge[Estimator: NaiveBayes | TextNB](models: Iterable[Estimator]) -> Estimator:
    """A new model, equal to one fitted on all the rows that these were fitted on.

    Their classes and levels may differ. Their parameters, columns and value ranges may not.
    """
    pieces = list(models)
    if not pieces:
        raise ValueError("merge needs at least one fitted model.")
    first = pieces[0]
    if any(isinstance(piece, AutoNB) for piece in pieces):
        raise TypeError(
            "AutoNB models cannot be merged, as each has its own bins, parents and weights. Add "
            "rows to one of them with update, or fit on all of them with tallybayes.dask.fit."
        )
    for piece in pieces:
        if not isinstance(piece, NaiveBayes | TextNB) or type(piece) is not type(first):
            raise TypeError(
                "merge takes fitted tallybayes classifiers of one class, with no calibration, but "
                f"got {' and '.join(sorted({type(piece).__name__ for piece in pieces}))}."
            )
    tallies: list[Any] = [piece._fitted_tally() for piece in pieces]
    settings = tallies[0].settings
    for tally in tallies[1:]:
        for name, value in settings.params.items():
            if not same(value, other := tally.settings.params[name]):
                raise ValueError(
                    f"The models' parameters differ: {name} is {value!r} in one and {other!r} in "
                    "another. Fit them all with the same."
                )
        if (tally.names is None) != (tallies[0].names is None):
            raise ValueError("The models' columns differ: only some have feature names.")
    merged = clone(first)
    vars(merged).update(copy.deepcopy(settings.params))
    if isinstance(merged, TextNB):
        merged._model = merge_text_models(tallies, merged._checked_threads()).checked()
    else:
        merged._backlog = Backlog(merge_tallies(tallies, settings).checked())
    return merged

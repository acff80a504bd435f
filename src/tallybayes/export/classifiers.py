"""Which classifiers can be exported, and the `Formula` of each."""

import importlib
import pkgutil
from pathlib import Path
from typing import Any

import numpy as np

from ..estimators.base import Classifier, overrides
from ..model.tally import Tally
from ..threads import lock_for
from .formula import NUMBERS, Formula, labels_of
from .terms import add_term

# Importing such a module registers its type of term.
for _module in pkgutil.iter_modules([str(Path(__file__).parent)]):
    if _module.name.endswith("_term"):
        importlib.import_module(f".{_module.name}", __package__)


def formula_of(estimator: Any) -> Formula:
    return formula_of_tally(exported_tally(estimator), estimator._checked_threads())


def exported_tally(estimator: Any) -> Tally:
    """Refuses anything but a fitted classifier of ours that predicts as its tally does."""
    if not isinstance(estimator, Classifier):
        raise TypeError(
            f"model must be one of tallybayes's classifiers, not {type(estimator).__name__} from "
            f"{type(estimator).__module__}. To convert a pipeline, use skl2onnx.to_onnx."
        )
    for method in ("predict", "predict_proba"):
        if overrides(type(estimator), method):
            raise TypeError(
                f"Cannot export {type(estimator).__name__}: it overrides {method} in Python."
            )
    return estimator._fitted_tally()


def formula_of_tally(tally: Tally, n_threads: int | None) -> Formula:
    schema = tally.schema
    inputs = np.setdiff1d(range(schema.n_columns), schema.ignored).tolist()
    # Small batches are added in place, so only under the lock do parts and terms agree.
    with lock_for(tally):
        model = tally.model(n_threads)
        labels, holds = labels_of(model.classes), dict.fromkeys(inputs, NUMBERS)
        formula = Formula(labels, model.baseline.scores, schema.n_columns, schema.names, holds)
        for term, part in zip(model.terms, tally.parts, strict=True):
            add_term(term, part, tally, formula)
    return formula

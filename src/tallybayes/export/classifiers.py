"""Which classifiers can be exported, and where each keeps its model."""

from typing import Any

from ..estimators import AutoNB
from ..estimators.base import Classifier, TallyClassifier, _overrides
from .formula import Formula, refuse_raw_text
from .links import formula_of_links
from .terms import formula_of_terms


def formula_of(estimator: Any) -> Formula:
    if not isinstance(estimator, Classifier):
        raise TypeError(
            f"model must be one of tallybayes's classifiers, not {type(estimator).__name__} from "
            f"{type(estimator).__module__}. To convert a pipeline, use skl2onnx.to_onnx."
        )
    for method in ("predict", "predict_proba"):
        if _overrides(type(estimator), method):
            raise TypeError(
                f"Cannot export {type(estimator).__name__}: it overrides {method} in Python."
            )
    if isinstance(estimator, AutoNB):
        return formula_of_links(estimator._fitted_tally(), estimator._checked_threads())
    if isinstance(estimator, TallyClassifier):
        return formula_of_terms(*estimator._tally_and_model())
    refuse_raw_text(type(estimator).__name__, "Export a MultinomialNB of counts instead.")

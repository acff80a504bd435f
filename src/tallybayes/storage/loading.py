"""Open a saved model."""

import os
import warnings
from typing import Any, BinaryIO

import numpy as np

from .. import estimators
from ..estimators import AutoNB, NaiveBayes, NaiveBayesCV, TextNB
from ..limits import require_size
from ..model.backlog import Backlog
from ..model.tally import Tally
from .migration import from_format_1
from .model_file import name_of, read_model

CLASSES = {name: getattr(estimators, name) for name in estimators.__all__ if name.endswith("NB")}


def load(path: str | os.PathLike[str] | BinaryIO) -> Any:
    """Open a file that a model's `save` wrote. The model predicts as before, and can learn on.

    `path` may be a binary file object, which is read from where it stands to its end.

    No code in the file is run. A file that is cut short, damaged, foreign, inconsistent, too large
    or of a newer format raises a ValueError that says which.
    """
    header, arrays = read_model(path)
    try:
        if header["class"] in (AutoNB.__name__, TextNB.__name__):
            return CLASSES[header["class"]]._restore(header, arrays)
        if header["version"] == 1:
            from_format_1(header, arrays)
        if header["class"] != NaiveBayesCV.__name__:
            return _fitted(header, arrays)
        model = NaiveBayesCV(
            **{**header["params"], "estimator": _unfitted(header["params"]["estimator"])}
        )
        return model._restore(_fitted(header["estimator"], arrays), header["calibration"])
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        fault = f"it lacks or does not know {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{name_of(path)} is inconsistent: {fault}") from error


def _unfitted(description: dict[str, Any]) -> NaiveBayes:
    return CLASSES[description["class"]](**description["params"])


def _fitted(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> NaiveBayes:
    as_fitted = _unfitted({**header, "params": header["fitted_params"]})
    require_size(1, header["tally"]["n_columns"])
    with warnings.catch_warnings(action="ignore"):
        settings = as_fitted._settings(header["tally"]["n_columns"])
    model = _unfitted(header)
    model._backlog = Backlog(Tally.restore(settings, header["tally"], arrays).checked())
    return model

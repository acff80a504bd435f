"""Open a saved model."""

import os
from typing import Any, BinaryIO

from .. import estimators
from ..storage.migration import migrate
from ..storage.model_file import name_of, read_model

CLASSES = {name: getattr(estimators, name) for name in estimators.__all__}


def load(path: str | os.PathLike[str] | BinaryIO) -> Any:
    """Open a file that a model's `save` wrote. The model predicts as before, and can learn on.

    `path` may be a binary file object, which is read from where it stands to its end.

    No code in the file is run. A file that is cut short, damaged, foreign, inconsistent, too large
    or of a newer format raises a ValueError that says which.
    """
    header, arrays = read_model(path)
    try:
        header, arrays = migrate(header, arrays)
        facts = header | {"fitted_params": _with_estimators(header["fitted_params"])}
        return _unfitted(header)._restore(facts, arrays)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        fault = f"it lacks or does not know {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{name_of(path)} is inconsistent: {fault}") from error


def _unfitted(description: dict[str, Any]) -> Any:
    return CLASSES[description["class"]](**_with_estimators(description["params"]))


def _with_estimators(params: dict[str, Any]) -> dict[str, Any]:
    return (
        params | {"estimator": _unfitted(params["estimator"])} if "estimator" in params else params
    )

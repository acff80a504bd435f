"""Check that X has the columns that a model was fitted on."""

import functools
from typing import Any, Protocol

import numpy as np

from ..arrays import frozen
from .base import Input
from .warning import warn

SELECT = "Select the columns in feature_names_in_."
REFIT = "Models merge only if they were fitted on the same columns, in one order."


class HasColumns(Protocol):
    n_columns: int
    names: tuple[str, ...] | None


def column_names(labels: list[Any]) -> tuple[str, ...] | None:
    if len(set(labels)) < len(labels):
        repeated = next(label for label in labels if labels.count(label) > 1)
        raise ValueError(f"Expected unique column names, but X has {repeated!r} twice. Rename one.")
    is_text = {issubclass(cls, str) for cls in set(map(type, labels))}
    if len(is_text) > 1:
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X has "
            "other labels too. Convert them with X.columns = X.columns.astype(str)."
        )
    return tuple(labels) if is_text == {True} else None


def _listing(heading: str, names: set[str]) -> str:
    shown = sorted(names)[:5] + ["..."] * (len(names) > 5)
    return "".join([f"{heading}:\n", *(f"- {name}\n" for name in shown)]) if names else ""


def other_names(absent: set[str], unseen: set[str], remedy: str = SELECT) -> ValueError:
    """The wording is scikit-learn's, which users' tests match."""
    details = _listing("Feature names unseen at fit time", unseen)
    details += _listing("Feature names seen at fit time, yet now missing", absent)
    return ValueError(
        "The feature names should match those that were passed during fit.\n"
        + (details or "Feature names must be in the same order as they were in fit.\n")
        + remedy
    )


def check_columns(fitted: HasColumns, given: HasColumns, owner: str) -> None:
    """`given` is X or another model. The wording is scikit-learn's, which warning filters match."""
    if (
        fitted.names
        and given.names
        and fitted.names is not given.names
        and fitted.names != given.names
    ):
        old, new = set(fitted.names), set(given.names)
        raise other_names(old - new, new - old, SELECT if isinstance(given, Input) else REFIT)
    if fitted.n_columns != given.n_columns:
        raise ValueError(
            f"X has {given.n_columns} features, but {owner} is expecting {fitted.n_columns} "
            "features as input."
        )
    if given.names and not fitted.names:
        warn(f"X has feature names, but {owner} was fitted without feature names")
    elif fitted.names and not given.names and getattr(fitted, "expects_names", True):
        warn(f"X does not have valid feature names, but {owner} was fitted with feature names")


def feature_labels(given: Any, names: tuple[str, ...] | None, n_columns: int) -> np.ndarray:
    """The names to show: the user's, or the table's, or else x0, x1 and so on."""
    if given is None:
        return np.array(names, dtype=object) if names else _numbered(n_columns)
    labels = np.array(given, dtype=object)
    if labels.shape != (n_columns,):
        raise ValueError(
            f"feature_names must list one name for each of {n_columns} features, but has shape "
            f"{labels.shape}."
        )
    return labels


@functools.lru_cache(maxsize=1)
def _numbered(n_columns: int) -> np.ndarray:
    return frozen(np.array([f"x{column}" for column in range(n_columns)], dtype=object))

"""The names of columns, and the check that X has those that a model was fitted on.

Any label of a frame is a name. The default 0, 1, 2, ... say no more than an array does, and so
are kept as None.
"""

import functools
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from typing import Any, Protocol

import numpy as np

from ..arrays import frozen
from .base import Input, Names
from .cells import plain
from .warning import warn

SELECT = "Select the columns that the model was fitted on, as in feature_names_in_."
REFIT = "Models merge only if they were fitted on the same columns, in one order."
# As many as scikit-learn's message lists.
LISTED_NAMES = 5


class HasColumns(Protocol):
    @property
    def n_columns(self) -> int: ...

    @property
    def names(self) -> Names: ...


def plain_name(label: Any) -> Hashable:
    """The same name whichever library held it. NaN, which equals nothing, becomes None."""
    return tuple(map(plain_name, label)) if isinstance(label, tuple) else plain(label)


def column_names(labels: Sequence[Any]) -> Names:
    are_plain = set(map(type, labels)) <= {str, int}
    names = tuple(labels if are_plain else map(plain_name, labels))
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise ValueError(f"Expected unique column names, but X has {repeated!r} twice. Rename one.")
    return None if names == default_names(len(names)) else names


@functools.lru_cache(maxsize=1)
def default_names(n_columns: int) -> tuple[int, ...]:
    return tuple(range(n_columns))


def text_names(names: Names) -> tuple[str, ...] | None:
    """The names if all are text. Only such are feature names to scikit-learn."""
    if not names or not isinstance(names[0], str):
        return None
    return names if all(issubclass(cls, str) for cls in set(map(type, names))) else None


def are_names(names: Sequence[Any], n_columns: int) -> bool:
    """Whether a snapshot's names could be those of so many columns."""
    are_hashable = all(isinstance(name, Hashable) for name in names)
    return are_hashable and len(names) == len(set(names)) == n_columns


def are_positions(names: Collection[Any], n_columns: int) -> bool:
    """Whether each is the default name of one of so many columns."""
    return all(type(name) is int and 0 <= name < n_columns for name in names)


def _listing(heading: str, names: set[Any]) -> str:
    if not names:
        return ""
    # The type tells 2024 from "2024".
    lines = sorted(n if isinstance(n, str) else f"{n} ({type(n).__name__})" for n in names)
    if len(lines) > LISTED_NAMES:
        lines[LISTED_NAMES:] = ["..."]
    return f"{heading}:\n" + "".join(f"- {line}\n" for line in lines)


def other_names(absent: set[Any], unseen: set[Any], remedy: str = SELECT) -> ValueError:
    """The wording is scikit-learn's, which users' tests match."""
    details = _listing("Feature names unseen at fit time", unseen)
    details += _listing("Feature names seen at fit time, yet now missing", absent)
    return ValueError(
        "The feature names should match those that were passed during fit.\n"
        + (details or "Feature names must be in the same order as they were in fit.\n")
        + remedy
    )


def require_same_names(fitted: Names, given: Names, remedy: str = SELECT) -> None:
    if fitted and given and fitted is not given and fitted != given:
        old, new = set(fitted), set(given)
        raise other_names(old - new, new - old, remedy)


def check_columns(fitted: HasColumns, given: HasColumns, owner: str) -> None:
    """`given` is X or another model. The warnings are scikit-learn's, which filters match."""
    require_same_names(fitted.names, given.names, SELECT if isinstance(given, Input) else REFIT)
    if fitted.n_columns != given.n_columns:
        raise ValueError(
            f"X has {given.n_columns} features, but {owner} is expecting {fitted.n_columns} "
            "features as input."
        )
    if not fitted.names and text_names(given.names):
        warn(f"X has feature names, but {owner} was fitted without feature names")
    elif not given.names and getattr(fitted, "expects_names", True) and text_names(fitted.names):
        warn(f"X does not have valid feature names, but {owner} was fitted with feature names")


def feature_labels(given: Any, names: Names, n_columns: int) -> np.ndarray:
    """The names to show: the user's, or the frame's as text, or else x0, x1 and so on."""
    if given is None and names:
        return np.array([n if isinstance(n, str) else str(n) for n in names], dtype=object)
    if given is None:
        return _numbered(n_columns)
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

"""The two classes that a row's log odds compare."""

from typing import Any

import numpy as np

from ...arrays import Codes, Reals
from ...inputs.cells import plain, plain_list


def class_place(classes: np.ndarray, name: str, given: Any) -> int:
    """Where the class that the parameter `name` gives is among the classes."""
    labels = plain_list(classes)
    if np.ndim(given) or plain(given) not in labels:
        raise ValueError(f"{name}={given!r:.200} is not a class. Choose one from classes_.")
    return labels.index(plain(given))


def require_two_classes(classes: np.ndarray) -> None:
    if len(classes) < 2:
        raise ValueError("Log odds compare two classes, and this model has only one.")


def given_classes(classes: np.ndarray, label: Any, against: Any) -> tuple[int, int]:
    """Their places, with -1 for one that each row's scores are to pick."""
    require_two_classes(classes)
    first = -1 if label is None else class_place(classes, "label", label)
    second = -1 if against is None else class_place(classes, "against", against)
    if first == second >= 0:
        raise ValueError(f"label and against are both {label!r}. Choose two different classes.")
    return first, second


def prior_odds(log_prior: Reals, pairs: Codes) -> Reals:
    both = log_prior.take(pairs)
    with np.errstate(invalid="ignore"):
        odds = both[:, 0] - both[:, 1]
    if np.isnan(odds).any():
        raise ValueError("Both classes have a prior of 0, so there are no odds between them.")
    return odds

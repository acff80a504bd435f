"""Conjugate priors. Passed as a classifier's `alpha`, they give MAP tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Reals


def _checked(name: str, value: ArrayLike, *, max_ndim: int, zero_allowed: bool) -> Reals:
    array = np.asarray(value)
    if array.dtype.kind in "biuf" and array.ndim <= max_ndim and array.size:
        array = array.astype(np.float64)
        if np.isfinite(array).all() and (array >= 0 if zero_allowed else array > 0).all():
            return array
    wanted = f"a finite number {'of at least' if zero_allowed else 'above'} 0"
    if max_ndim:
        wanted += ", or a list of them"
    raise ValueError(f"{name} must be {wanted}. Got {value!r}.")


def _mode(prior: object, concentration: Reals) -> Reals:
    excess = concentration - 1
    if (excess < 0).any() or not excess.any():
        raise ValueError(
            f"{prior!r} has no single mode: that needs every parameter to be at least 1, and one "
            "to be above 1. Update it with data, or use its mean."
        )
    return excess / excess.sum()


@dataclass(frozen=True)
class Beta:
    """A Beta(a, b) distribution over the rate of a binary event.

    >>> Beta(1, 1).update(successes=7, failures=93).mode
    0.07
    """

    a: float
    b: float

    def __post_init__(self) -> None:
        for name in ("a", "b"):
            value = _checked(name, getattr(self, name), max_ndim=0, zero_allowed=False)
            object.__setattr__(self, name, float(value))

    @property
    def mode(self) -> float:
        """The most probable rate, (a - 1) / (a + b - 2): the MAP estimate."""
        return float(_mode(self, np.array([self.a, self.b]))[0])

    @property
    def mean(self) -> float:
        """The expected rate, a / (a + b)."""
        return self.a / (self.a + self.b)

    def update(self, successes: float, failures: float) -> Beta:
        """The posterior after these counts."""
        return Beta(
            self.a + float(_checked("successes", successes, max_ndim=0, zero_allowed=True)),
            self.b + float(_checked("failures", failures, max_ndim=0, zero_allowed=True)),
        )


@dataclass(frozen=True, init=False)
class Dirichlet:
    """A Dirichlet distribution over the probabilities of several levels.

    `concentration` is one number per level, or one number for any number of levels.

    >>> Dirichlet(2).update([3, 0, 2]).mode
    array([0.5  , 0.125, 0.375])
    """

    concentration: Any

    def __init__(self, concentration: ArrayLike) -> None:
        values = _checked("concentration", concentration, max_ndim=1, zero_allowed=False).tolist()
        object.__setattr__(self, "concentration", tuple(values) if np.ndim(values) else values)

    def _per_level(self) -> Reals:
        if not np.ndim(self.concentration):
            raise ValueError(
                f"{self!r} does not say how many levels there are. Give one concentration per "
                "level, or update it with counts."
            )
        return np.array(self.concentration)

    @property
    def mode(self) -> Reals:
        """The most probable probabilities: the MAP estimate."""
        return _mode(self, self._per_level())

    @property
    def mean(self) -> Reals:
        """The expected probabilities."""
        concentration = self._per_level()
        return concentration / concentration.sum()

    def update(self, counts: ArrayLike) -> Dirichlet:
        """The posterior after one count per level."""
        counted = _checked("counts", counts, max_ndim=1, zero_allowed=True)
        if counted.ndim != 1 or np.shape(self.concentration) not in ((), counted.shape):
            raise ValueError(f"counts must have one entry per level of {self!r}. Got {counts!r}.")
        return Dirichlet(counted + self.concentration)

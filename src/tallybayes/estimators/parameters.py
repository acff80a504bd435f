"""Check parameters, and put them in the form that `Settings` wants."""

import dataclasses
import numbers
import operator
from collections.abc import Mapping
from typing import Any, NoReturn

import narwhals.stable.v2 as nw
import numpy as np

from ..arrays import Positions, Reals
from ..encoders.numbers import are_ranges
from ..families.priors import Beta, Dirichlet
from ..inputs.cells import plain_list
from ..inputs.frames import to_native
from ..inputs.schema import Schema
from ..inputs.value_types.kinds import KindRules, by_position
from ..inputs.warning import warn
from ..limits import MAX_LEVELS, MAX_VALUE
from ..model.settings import ClassPrior

# scikit-learn's floor under alpha when force_alpha is False.
MIN_ALPHA = 1e-10
# The parameters that list choices, whose order means nothing.
UNORDERED = ("terms",)


class InvalidParameter(ValueError, TypeError):
    """Both a ValueError and a TypeError, as scikit-learn's is."""


def same(a: Any, b: Any) -> bool:
    """Whether two parameter values are equal, be they arrays, lists or numbers."""
    if a is b:
        return True
    a, b = by_label(a), by_label(b)
    if isinstance(a, Mapping) or isinstance(b, Mapping):
        return all(isinstance(value, Mapping | None) for value in (a, b)) and dict(a or {}) == dict(
            b or {}
        )
    if any(isinstance(value, str | Beta | Dirichlet) for value in (a, b)):
        return type(a) is type(b) and a == b
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and (
            all(map(operator.is_, a, b, strict=True)) or all(map(same, a, b, strict=True))
        )
    return np.array_equal(a, b, equal_nan=all(np.asarray(v).dtype.kind == "f" for v in (a, b)))


def same_parameter(name: str, a: Any, b: Any) -> bool:
    """Whether two checked values of a parameter mean the same."""
    return set(a) == set(b) if name in UNORDERED else same(a, b)


def by_label(value: Any) -> Any:
    """Any mapping as a dict. So too a pandas Series, unless its index only counts its entries."""
    if isinstance(value, Mapping):
        return value if isinstance(value, dict) else dict(value)
    value = to_native(value)
    if not nw.dependencies.is_pandas_series(value):
        return value
    labels = value.index.tolist()
    if labels == list(range(len(labels))):
        return value
    return dict(zip(labels, value.tolist(), strict=True))


def _is_number(value: Any, kind: type = numbers.Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


class Parameters:
    """The parameters of a classifier or a function, read one at a time with their checks."""

    def __init__(self, owner: str, values: dict[str, Any]) -> None:
        self.owner, self.values = owner, values

    def refuse(self, name: str, wanted: str, headline: str = "") -> NoReturn:
        raise InvalidParameter(
            f"{headline}The {name!r} parameter of {self.owner} must be {wanted}. "
            f"Got {self.values[name]!r} instead."
        )

    def flag(self, name: str) -> bool:
        if not isinstance(self.values[name], bool | np.bool_):
            self.refuse(name, "True or False")
        return bool(self.values[name])

    def count(self, name: str, low: int = 1, high: float = np.inf) -> int | None:
        value = self.values[name]
        if value is not None and not (_is_number(value, numbers.Integral) and low <= value <= high):
            self.refuse(name, f"None or an int in the range [{low}, {high}]")
        return value and int(value)

    def size(self, name: str, *, optional: bool) -> float | None:
        value = self.values[name]
        if value is None and optional:
            return None
        if not (isinstance(value, numbers.Real) and 0 <= float(value) <= MAX_VALUE):
            self.refuse(
                name, f"{'None or ' if optional else ''}a float in the range [0, {MAX_VALUE:g}]"
            )
        return float(value)

    def array(self, name: str, wanted: str, kinds: str = "iuf") -> np.ndarray:
        try:
            array = np.array(self.values[name])
        except ValueError:
            self.refuse(name, wanted)
        if array.dtype.kind not in kinds or not array.size:
            self.refuse(name, wanted)
        return array

    def kinds(
        self, known: tuple[str, ...], by_type: Mapping[str, str], schema: Schema
    ) -> KindRules:
        kinds = {} if self.values["kinds"] is None else self.values["kinds"]
        # A column that has no kind yet shows None in kinds_, which users pass back in.
        if not isinstance(kinds, Mapping) or not all(
            kind in (*known, None) for kind in kinds.values()
        ):
            self.refuse("kinds", f"a dict from columns' names or positions to one of {known}")
        given = {column: kind for column, kind in kinds.items() if kind}
        declared = by_position("kinds", given, schema.n_columns, schema.names)
        return KindRules(self.owner, by_type, declared)

    def class_prior(self, name: str) -> ClassPrior:
        given, labels = self.values[name], None
        if given is None:
            return ClassPrior()
        if isinstance(given, Mapping):
            labels, given = plain_list(given), list(given.values())
        wanted = "None or one probability per class, as a list or by label"
        prior = Parameters(self.owner, {name: given}).array(name, wanted).astype(np.float64)
        if prior.ndim != 1:
            self.refuse(name, wanted)
        if not np.isclose(prior.sum(), 1):
            self.refuse(name, wanted, "The sum of the priors should be 1. ")
        if (prior < 0).any():
            self.refuse(name, wanted, "Priors must be non-negative. ")
        return ClassPrior(prior, labels)

    def priors(self) -> ClassPrior:
        prior = self.class_prior("class_prior")
        return dataclasses.replace(prior, follows_counts=self.flag("fit_prior"))

    def alpha(self, prior_type: type | None, n_columns: int | None) -> tuple[Reals, float | None]:
        """Pseudo-counts from a number, a prior or, if `n_columns` is given, one number a column.

        A `Beta` prior also gives one for zeros.
        """
        value, for_zeros = self.values["alpha"], None
        wanted = f"a float in the range [0, {MAX_VALUE:g}]"
        wanted += ", one of those per feature" if n_columns else ""
        wanted += f", or a {prior_type.__name__}" if prior_type else ""
        if prior_type and isinstance(value, prior_type):
            given: Any = (
                (value.a, value.b) if isinstance(value, Beta) else vars(value)["concentration"]
            )
            alpha = np.array(np.subtract(given, 1))
            if not 0 <= alpha.min() <= alpha.max() <= MAX_VALUE:
                self.refuse("alpha", "a prior with a mode: no parameter may be below 1")
            if isinstance(value, Beta):
                alpha, for_zeros = np.array(alpha[0]), float(alpha[1])
        else:
            alpha = self.array("alpha", wanted).astype(np.float64)
            if alpha.ndim > bool(n_columns) or not 0 <= alpha.min() <= alpha.max() <= MAX_VALUE:
                is_negative = alpha.ndim and alpha.min() < 0
                self.refuse(
                    "alpha",
                    wanted,
                    "All values in alpha must be greater than 0. " if is_negative else "",
                )
        if n_columns and alpha.ndim and len(alpha) != n_columns:
            raise ValueError(
                "When alpha is an array, it should contains `n_features`. "
                f"Got {len(alpha)} elements instead of {n_columns}."
            )
        may_raise = "force_alpha" in self.values and not self.flag("force_alpha")
        if may_raise and min(alpha.min(), 1 if for_zeros is None else for_zeros) < MIN_ALPHA:
            warn(
                f"alpha too small will result in numeric errors, setting alpha = {MIN_ALPHA:.1e}. "
                "Use `force_alpha=True` to keep alpha unchanged."
            )
            alpha = np.array(np.maximum(alpha, MIN_ALPHA))
            for_zeros = None if for_zeros is None else max(for_zeros, MIN_ALPHA)
        return alpha, for_zeros

    def ends(self, n_columns: int) -> Reals:
        """The low and the high end of each column, NaN without a value_range."""
        if (given := self.values["value_range"]) is None:
            return np.full((2, n_columns), np.nan)
        wanted = "None or (low, high) with low < high, each a finite number or one per feature"
        try:
            low, high = (
                np.broadcast_to(end, n_columns).astype(np.float64, casting="same_kind")
                for end in given
            )
        except TypeError, ValueError:
            self.refuse("value_range", wanted)
        if not are_ranges(low, high) or not ((low < high).any() or any(map(np.ndim, given))):
            self.refuse("value_range", wanted)
        if self.values["levels"] is None:
            self.refuse("value_range", "None unless levels is set")
        return np.array([low, high])

    def min_categories(self, n_columns: int) -> Positions | None:
        if self.values["min_categories"] is None:
            return None
        wanted = (
            f"None, or of integral type in the range [1, {MAX_LEVELS}]: one, or one per feature"
        )
        fewest = self.array("min_categories", wanted, "iu")
        if fewest.shape not in ((), (n_columns,)):
            self.refuse(
                "min_categories", wanted, f"'min_categories' should have shape ({n_columns},). "
            )
        if fewest.min() < 1 - fewest.ndim or fewest.max() > MAX_LEVELS:
            self.refuse("min_categories", wanted)
        return fewest.astype(np.intp)

    def log_base(self) -> float:
        """What to divide nats by."""
        base = self.values["base"]
        if base is not None and not (_is_number(base) and 1 < base < np.inf):
            self.refuse("base", "None or a number above 1")
        return 1.0 if base is None else float(np.log(base))

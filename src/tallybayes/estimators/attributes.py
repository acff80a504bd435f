"""Fitted attributes: derived on demand, and read-only so that no change is silently ignored."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ..arrays import Reals, frozen
from ..model.tally import Tally


def fitted(derive: Callable[[Any, Tally], Any]) -> Any:
    """Turn a function of the model and its tally into a property."""

    def get(model: Any) -> Any:
        def derive_frozen(tally: Tally) -> Any:
            value = derive(model, tally)
            return frozen(value) if isinstance(value, np.ndarray) else value

        return model._fitted_tally().derived(derive.__name__, derive_frozen)

    return property(get, doc=derive.__doc__)


class ClassShares:
    @fitted
    def class_count_(self, tally: Tally) -> Reals:
        """The weight of the rows seen in each class."""
        return tally.class_count.copy()

    @fitted
    def class_log_prior_(self, tally: Tally) -> Reals:
        """The log probability of each class."""
        return tally.settings.prior.logs(tally.classes, tally.class_count)


def by_column(tally: Tally, values: list[Any]) -> dict[Any, Any]:
    """By the columns' names, or else their positions."""
    keys = tally.schema.names or range(tally.schema.n_columns)
    return FrozenDict(zip(keys, values, strict=True))


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError("Fitted attributes are read-only. Change a copy instead.")


class FrozenList(list[Any]):
    """A list, as scikit-learn's attribute is, that refuses changes. Its copies are plain lists."""

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class FrozenDict(dict[Any, Any]):
    """A dict that refuses changes. Its copies are plain dicts."""

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

"""Where a classifier keeps its tally, and how that gets into files and pickles."""

import copy
import functools
import inspect
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, BinaryIO, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ..inputs.schema import Schema
from ..model.backlog import Backlog
from ..model.settings import Settings
from ..model.snapshot import restored_schema, restored_tally, snapshot_of
from ..model.tally import Tally
from ..snapshots import Snapshot
from ..storage.model_file import write_model
from ..threads import lock_for
from .parameters import Parameters, by_label

# scikit-learn's fit and predict call these, and so subclasses written for it override them.
SCIKIT_LEARN_HOOKS = (
    "_check_X", "_check_X_y", "_check_alpha", "_count", "_init_counters", "_joint_log_likelihood",
    "_partial_fit", "_update_class_log_prior", "_update_feature_log_prob", "_update_mean_variance",
)  # fmt: skip


@functools.cache
def own_class(cls: type) -> Any:
    """The class of ours that a user's subclass builds on, whose parameters are what counts."""
    return next(base for base in cls.__mro__ if base.__module__.startswith("tallybayes."))


@functools.cache
def parameter_names(cls: type) -> tuple[str, ...]:
    return tuple(inspect.signature(own_class(cls)).parameters)


@functools.cache
def refuse_private_overrides(cls: type) -> None:
    if hooks := [name for name in SCIKIT_LEARN_HOOKS if hasattr(cls, name)]:
        raise TypeError(
            f"{cls.__name__} overrides {', '.join(hooks)}, which tallybayes would ignore: it "
            "counts and scores in compiled code, not in scikit-learn's private methods. Override "
            "fit or predict_proba instead."
        )


class Stateful(BaseEstimator, ABC):
    """All that it has learned is in one attribute, which is replaced in one step.

    Other threads may do that at any time, so a call takes all that it needs from one look at it.
    """

    n_threads: int | None
    _schema_type: ClassVar[type[Schema]] = Schema
    _backlog: Backlog

    @abstractmethod
    def _configure(self, given: Parameters, schema: Schema) -> Settings:
        """Check the parameters, and put them in the form that the model uses."""

    def _parameters(self) -> dict[str, Any]:
        return {name: by_label(getattr(self, name)) for name in parameter_names(type(self))}

    def _settings(self, schema: Schema) -> Settings:
        """From a copy of the parameters that decide the result."""
        refuse_private_overrides(type(self))
        self._checked_threads()
        params = self._parameters()
        params.pop("n_threads", None)
        return self._configure(Parameters(type(self).__name__, copy.deepcopy(params)), schema)

    def _checked_threads(self) -> int | None:
        if (n_threads := self.n_threads) is None:
            return None
        return Parameters(type(self).__name__, {"n_threads": n_threads}).count("n_threads")

    def _fitted_backlog(self) -> Backlog:
        try:
            return self._backlog
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' with "
                "appropriate arguments before using this estimator."
            ) from None

    def _fitted_tally(self) -> Tally:
        backlog = self._fitted_backlog()
        if not backlog.batches:
            return backlog.tally
        with lock_for(self):
            tally = self._fitted_backlog().merged(self._checked_threads())
            self._backlog = Backlog(tally)
        return tally

    def _become(self, tally: Tally | None) -> Self:
        """With None, it is no longer fitted."""
        with lock_for(self):
            if tally is None:
                del self._backlog
            else:
                self._backlog = Backlog(tally)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_backlog" in vars(self)

    def save(self, path: str | os.PathLike[str] | BinaryIO) -> None:
        """Write the parameters and the tally to one file, which `tallybayes.load` opens.

        If saving to a path fails or is interrupted, a file that was there is left whole. A binary
        file object is written from where it stands, and left open.
        """
        facts, arrays = self._snapshot()
        header = describe(self) | facts | {"fitted_params": described(facts["fitted_params"])}
        write_model(path, header, arrays)

    def _snapshot(self) -> Snapshot:
        tally = self._fitted_tally()
        facts, arrays = snapshot_of(tally)
        return {"fitted_params": tally.settings.params, "tally": facts}, arrays

    def _restore(self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """Raises ValueError for a snapshot that no rows could have given."""
        owner = type(self).__name__
        schema = restored_schema(self._schema_type, owner, facts["tally"])
        # The fit has given any warning about the parameters.
        with warnings.catch_warnings(action="ignore"):
            settings = self._configure(Parameters(owner, dict(facts["fitted_params"])), schema)
        return self._become(restored_tally(settings, facts["tally"], arrays).checked())

    def __sklearn_clone__(self) -> Self:
        stand_in = object.__new__(type(self))
        stand_in.__dict__ = _copyable(vars(self))
        return super(Stateful, stand_in).__sklearn_clone__()

    def __getstate__(self) -> dict[str, Any]:
        # Derived tables are padded for this processor, and tools that audit pickles know only
        # plain values and arrays.
        state = _copyable(super().__getstate__())
        if state.pop("_backlog", None):
            state["_snapshot"] = self._snapshot()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        snapshot = state.pop("_snapshot", None)
        super().__setstate__(state)
        if snapshot:
            self._restore(*snapshot)

    def __copy__(self) -> Self:
        # Small batches are added in place, so two classifiers must never share a tally.
        return copy.deepcopy(self)


def _copyable(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Python neither copies nor pickles a read-only view of a mapping, so that becomes a dict."""
    return {
        name: dict(value) if isinstance(value, MappingProxyType) else value
        for name, value in attributes.items()
    }


def describe(model: Stateful) -> dict[str, Any]:
    """What makes an unfitted copy of the model."""
    return {"class": own_class(type(model)).__name__, "params": described(model._parameters())}


def described(params: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: describe(value) if isinstance(value, Stateful) else value
        for name, value in params.items()
    }

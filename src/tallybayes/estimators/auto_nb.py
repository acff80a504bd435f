"""A classifier for tables and arrays, with nothing to tune."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ..arrays import Reals
from ..explain.explainer import Explainer
from ..fitting.drafting import draft
from ..inputs.cells import NUMBER
from ..inputs.rows import Rows
from ..inputs.schema import Schema
from ..inputs.value_types.kinds import IGNORE
from ..inputs.value_types.times import UNIT_BY_TYPE
from ..model.settings import Settings, by_name
from ..model.tally import Tally
from ..parts.base import Part
from ..parts.joint.part import JointSettings
from ..parts.network.part import NetworkSettings
from ..parts.network.survey import BINARY_KIND, CATEGORY_KIND, NUMBER_KINDS
from ..parts.text.part import TextSettings
from .attributes import ClassShares, FrozenList, by_column, fitted
from .base import Classifier
from .learning import Updating
from .mixed_nb import KIND_BY_TYPE
from .parameters import Parameters
from .weighted import Weighted

KINDS = (*NUMBER_KINDS, CATEGORY_KIND, TextSettings.name, IGNORE)


class AutoNB(ClassShares, Classifier, Weighted, Updating):
    """The model to reach for with a table or an array: nothing to tune, scale, encode or impute.

    It is made of counts. Each feature may depend on a few others, and has weights that are learned
    from leave-one-out scores, so that columns which say the same don't count twice. Two more
    terms take all numbers jointly, and so see their sums and differences.

    Parameters
    ----------
    kinds : dict from a column's name or position to its kind, optional
        "histogram", "categorical", "bernoulli", "text" or "ignore". The rest are as in `MixedNB`.
    max_parents : int
        The most features that one term of a feature depends on. A feature has several such terms.
        0 gives a weighted naive Bayes: an additive scorecard, with no joint terms.
    class_prior : one probability per class, as a list or by label, optional
        By default, the classes' shares of the training rows.
    n_threads : int, optional
        By default, all cores. It has no effect on the result.
    """

    def __init__(
        self,
        kinds: Mapping[Any, str] | None = None,
        max_parents: int = 8,
        class_prior: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.kinds = kinds
        self.max_parents = max_parents
        self.class_prior = class_prior
        self.n_threads = n_threads

    def _configure(self, given: Parameters, schema: Schema) -> Settings:
        by_type = KIND_BY_TYPE | dict.fromkeys([NUMBER, *UNIT_BY_TYPE], "histogram")
        kinds = dataclasses.replace(given.kinds(KINDS, by_type, schema), reads_names=True)
        if (max_parents := given.count("max_parents", 0)) is None:
            given.refuse("max_parents", "an int of at least 0")
        schema = dataclasses.replace(schema, by_name=True, ignored=kinds.declared_as(IGNORE))
        network = NetworkSettings(schema, max_parents, kinds.declared_as(BINARY_KIND))
        parts = by_name(network, TextSettings(schema, stands_alone=False))
        if max_parents:
            parts |= by_name(JointSettings(schema, NUMBER_KINDS))
        return Settings(given.values, schema, kinds, parts, given.class_prior("class_prior"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _draft(
        self, settings: Settings, rows: Rows, stand_for: Reals | None = None
    ) -> tuple[Settings, list[Part]]:
        return draft(settings, rows, self._checked_threads(), stand_for)

    @fitted
    def parents_(self, tally: Tally) -> dict[str | int, list[str | int]]:
        """For each feature, those that any of its tables depends on, from the weightiest down."""
        keys: Any = tally.schema.names or range(tally.schema.n_columns)
        parents = Explainer(tally, self._checked_threads()).parents()
        named = [FrozenList(keys[j] for j in parents.get(k, ())) for k in range(len(keys))]
        return by_column(tally, named)

    @fitted
    def kinds_(self, tally: Tally) -> dict[str | int, str | None]:
        """Each column's kind, by name or else by position. None if it had no value."""
        return by_column(tally, tally.kinds())

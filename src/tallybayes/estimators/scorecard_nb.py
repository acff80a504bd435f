"""Weights of evidence on few bins, with points that add up."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import Reals
from ..explain.scorecard.card import Scorecard
from ..fitting.drafting import draft
from ..inputs.cells import NUMBER
from ..inputs.rows import Rows
from ..inputs.schema import Schema
from ..inputs.streams import is_stream, map_batches, stacked
from ..inputs.value_types.kinds import IGNORE
from ..inputs.value_types.times import UNIT_BY_TYPE
from ..kernels.scoring.scorer import JOINT
from ..model.settings import Settings, by_name
from ..model.tally import Tally
from ..parts.base import Part
from ..parts.network.survey import BINARY_KIND, CATEGORY_KIND, NUMBER_KINDS
from ..parts.scorecard.part import TEXT_KIND, ScorecardSettings
from .attributes import ClassShares, by_column, fitted
from .base import Classifier
from .learning import Updating
from .mixed_nb import KIND_BY_TYPE
from .parameters import Parameters
from .scorecard_rules import bin_rules, point_scale
from .weighted import Weighted

# Free text is known only to be refused with its remedy.
KINDS = (*NUMBER_KINDS, CATEGORY_KIND, TEXT_KIND, IGNORE)


class ScorecardNB(ClassShares, Classifier, Weighted, Updating):
    """A scorecard for two classes: a few bins a feature, and points that add up.

    The event is `classes_[1]`, and more points make it less likely. A number's event rate rises or
    falls along its bins, or turns once if the data insist. Categories are grouped by their rates.
    Missing cells have a bin of their own, and an unseen category is no evidence. Each feature has a
    weight, which is learned on rows that did not choose its bins.

    Parameters
    ----------
    kinds : dict from a column's name or position to its kind, optional
        "histogram", "categorical", "bernoulli" or "ignore". The rest are as in `MixedNB`.
    max_bins : int
        The most bins that a column learns, beside those of missing cells and special codes.
    min_share : float
        The least share of a column's values that a learned bin has.
    monotonic : dict from a column to 1 or -1, optional
        Makes the event more likely (1) or less (-1) as the number rises, in every prediction.
    edges : dict from a column to rising numbers or times, optional
        The column's bins, each up to and including its edge, and one for all above.
    special : dict from a column to a list of codes, optional
        Each code has a bin of its own, outside the order.
    base_points, base_odds, double_points : float
        `base_points` mean odds of `base_odds` to 1 against the event, and each `double_points` more
        doubles those.
    class_prior : one probability per class, as a list or by label, optional
        By default, the classes' shares of the training rows.
    n_threads : int, optional
        By default, all cores. It has no effect on the result.
    """

    def __init__(
        self,
        kinds: Mapping[Any, str] | None = None,
        max_bins: int = 8,
        min_share: float = 0.01,
        monotonic: Mapping[Any, int] | None = None,
        edges: Mapping[Any, Sequence[Any]] | None = None,
        special: Mapping[Any, Sequence[Any]] | None = None,
        base_points: float = 600,
        base_odds: float = 50,
        double_points: float = 20,
        class_prior: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.kinds = kinds
        self.max_bins = max_bins
        self.min_share = min_share
        self.monotonic = monotonic
        self.edges = edges
        self.special = special
        self.base_points = base_points
        self.base_odds = base_odds
        self.double_points = double_points
        self.class_prior = class_prior
        self.n_threads = n_threads

    def _configure(self, given: Parameters, schema: Schema) -> Settings:
        by_type = KIND_BY_TYPE | dict.fromkeys([NUMBER, *UNIT_BY_TYPE], "histogram")
        kinds, prior = given.kinds(KINDS, by_type, schema), given.class_prior("class_prior")
        if prior.given is not None and not prior.given.all():
            given.refuse("class_prior", "above 0 for both classes, or points would be infinite")
        schema = dataclasses.replace(schema, by_name=True, ignored=kinds.declared_as(IGNORE))
        binary, rules = kinds.declared_as(BINARY_KIND), bin_rules(given, schema)
        part = ScorecardSettings(schema, 0, binary, rules, point_scale(given))
        return Settings(given.values, schema, kinds, by_name(part), prior)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.classifier_tags.multi_class = False
        return tags

    def _draft(
        self, settings: Settings, rows: Rows, stand_for: Reals | None = None
    ) -> tuple[Settings, list[Part]]:
        return draft(settings, rows, self._checked_threads(), stand_for)

    def _card(self) -> Scorecard:
        return Scorecard.of(self._fitted_tally(), self._checked_threads())

    def scorecard(self) -> dict[str, np.ndarray]:
        """The card, as columns for `pandas.DataFrame`, with a row per "feature" and "bin".

        A bin has its "rows" and "events" in training, their "event_rate", its weight of evidence
        for the event "woe", its part of the feature's "information_value", the feature's "weight",
        and its "points". Features of no weight are left out.
        """
        return self._card().table()

    def points(self, X: Any) -> Reals:
        """Each row's points: the sum of those of its bins. More make the event less likely."""
        scale, joint = self._card().scale, self._score(X, JOINT)[1]
        return scale.even_points - scale.per_nat * (joint[:, 1] - joint[:, 0])

    def reasons(self, X: Any, n: int = 4) -> np.ndarray:
        """The names of the features that lose most points against their best bin, as rows by `n`.

        A feature that loses nothing is no reason, so a row may end in None.
        """
        given = Parameters("reasons", {"n": n})
        if n is None or not given.count("n"):
            given.refuse("n", "an int of at least 1")
        card = self._card()
        read = card.tally.schema.read
        if is_stream(X):
            return stacked(map_batches(lambda batch: card.reasons(read(batch.X), n), X))
        return card.reasons(read(X), n)

    @fitted
    def kinds_(self, tally: Tally) -> dict[str | int, str | None]:
        """Each column's kind, by name or else by position. None if it had no value."""
        return by_column(tally, tally.kinds())

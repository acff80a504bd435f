"""A scorecard as people read it: the names of its bins, and their points."""

from typing import NamedTuple, Self

import numpy as np

from ...arrays import Reals
from ...encoders.bin_names import bins_name
from ...inputs import Input
from ...inputs.columns import feature_labels
from ...model.tally import Tally
from ...parts.network.survey import BINARY_KIND
from ...parts.scorecard.features import Feature
from ...parts.scorecard.part import ScorecardPart
from ...parts.scorecard.rules import PointScale
from ...parts.scorecard.term import ScorecardTerm
from ...threads import plan
from ..common.chance import ratio
from ..common.scorecard import Card, as_text, level_text, objects
from ..contributions import dense_contributions
from ..network.levels import MISSING

NUMBER_COLUMNS = "rows", "events", "event_rate", "woe", "information_value", "weight", "points"
# The most cells whose contributions are held at once.
STEP_CELLS = 2**22


class Scorecard(NamedTuple):
    """Nothing in it changes, as a scorecard's counts never do in place."""

    tally: Tally
    part: ScorecardPart
    term: ScorecardTerm
    n_threads: int | None

    @classmethod
    def of(cls, tally: Tally, n_threads: int | None) -> Self:
        (part,), (term,) = tally.parts, tally.model(n_threads).terms
        assert isinstance(part, ScorecardPart) and isinstance(term, ScorecardTerm)
        return cls(tally, part, term, n_threads)

    @property
    def features(self) -> list[Feature]:
        return self.term.features

    @property
    def scale(self) -> PointScale:
        return self.part.settings.scale

    @property
    def start(self) -> float:
        """The points of a row that holds no evidence. The features share them equally."""
        other, event = self.tally.baseline().scores
        return self.scale.even_points - self.scale.per_nat * float(event - other)

    @property
    def neutral_points(self) -> float:
        """Those of a cell that is no evidence."""
        return self.start / len(self.features)

    def points_of(self, feature: Feature) -> Reals:
        return self.neutral_points - self.scale.per_nat * feature.log_odds

    def is_binary(self, feature: Feature) -> bool:
        return (self.tally.schema.kinds or self.tally.kinds())[feature.column] == BINARY_KIND

    def bin_names(self, feature: Feature) -> list[str]:
        special = [f"{level_text(code)} (special)" for code in feature.special]
        return [*self._ordinary_names(feature), *special, MISSING]

    def _ordinary_names(self, feature: Feature) -> list[str]:
        if feature.edges is None:
            return [", ".join(map(level_text, group)) for group in feature.groups]
        if self.is_binary(feature) and feature.edges.tolist() == [0]:
            return ["False", "True"]
        bins = self.part.network.columns.bins
        assert bins
        naming = bins.unit(feature.axis), bins.whole_below[feature.axis]
        return [bins_name(feature.edges, k, k, *naming) for k in range(feature.n_ordinary)]

    def table(self) -> Card:
        labels = feature_labels(None, self.tally.schema.names, self.tally.schema.n_columns)
        sizes = [feature.n_listed for feature in self.features]
        names = (name for own in self.features for name in self.bin_names(own)[: own.n_listed])
        columns = np.array([feature.column for feature in self.features], np.intp)
        texts = {"feature": as_text(labels[columns.repeat(sizes)]), "bin": as_text(objects(names))}
        numbers = np.hstack(
            [np.empty((len(NUMBER_COLUMNS), 0)), *map(self._numbers, self.features)]
        )
        return texts | dict(zip(NUMBER_COLUMNS, numbers, strict=True))

    def _numbers(self, feature: Feature) -> Reals:
        """`NUMBER_COLUMNS` by listed bins."""
        rows, events = feature.counts.sum(axis=1), feature.counts[:, 1]
        rates = np.where(rows > 0, ratio(events, rows), np.nan)
        weights, points = np.full(len(rows), feature.weight), self.points_of(feature)
        cells = rows, events, rates, feature.evidence, information_values(feature), weights, points
        return np.array(cells)[:, : feature.n_listed]

    def reasons(self, data: Input, n: int) -> np.ndarray:
        columns = np.array([feature.column for feature in self.features], np.intp)
        best = np.array([feature.log_odds[: feature.n_listed].min() for feature in self.features])
        labels = feature_labels(None, self.tally.schema.names, self.tally.schema.n_columns)
        names, out = objects([*labels[columns], None]), np.full((data.n_rows, n), None)
        model, (other, event) = self.tally.model(self.n_threads), self.tally.classes
        for start, stop in plan.ranges(data.n_rows, STEP_CELLS // data.n_columns + 1):
            odds, _ = dense_contributions(
                model, data.rows(start, stop), event, other, self.n_threads
            )
            losses = odds[:, columns] - best
            worst = np.argsort(-losses, axis=1, kind="stable")[:, :n]
            worst[np.take_along_axis(losses, worst, axis=1) <= 0] = -1
            out[start:stop, : worst.shape[1]] = names[worst]
        return out


def information_values(feature: Feature) -> Reals:
    """Each bin's part: its share of the events less that of the others, times its evidence."""
    shares = ratio(feature.counts, feature.counts.sum(axis=0))
    return (shares[:, 1] - shares[:, 0]) * feature.evidence

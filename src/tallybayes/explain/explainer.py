"""One interface to what any tally has learned."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Mask, Reals, frozen
from ..inputs.cells import plain
from ..inputs.columns import feature_labels
from ..inputs.one_row import as_row, row_values
from ..model.tally import Tally
from ..parts.joint.part import JointPart
from ..parts.multilabel.part import MultiLabelPart
from ..parts.naive.part import NaivePart
from ..parts.network.part import NetworkPart
from ..parts.scorecard.part import ScorecardPart
from ..parts.text.part import TextPart
from ..threads import lock_for
from .common.describer import Describer, RowNotes, describer_of
from .common.drift import CountedLevels
from .common.effect_curves import EffectCurve
from .common.explanation import Explanation
from .common.profiles import Profiles
from .common.scorecard import Card, joined, scorecard, with_plain_types
from .common.separations import Gains, Separations, as_shares
from .contributions import dense_contributions, sparse_contributions
from .joint.describer import JointDescriber
from .multilabel.describer import MultiLabelDescriber
from .naive.describer import NaiveDescriber
from .network.describer import NetworkDescriber
from .scorecard.describer import ScorecardDescriber
from .text.describer import TextDescriber

describer_of.register(JointPart, JointDescriber)
describer_of.register(MultiLabelPart, MultiLabelDescriber)
describer_of.register(NaivePart, NaiveDescriber)
describer_of.register(NetworkPart, NetworkDescriber)
describer_of.register(ScorecardPart, ScorecardDescriber)
describer_of.register(TextPart, TextDescriber)


class Explainer:
    """Small batches are added in place, so counts and model agree only under the tally's lock."""

    def __init__(self, tally: Tally, n_threads: int | None) -> None:
        self.tally, self.n_threads, self.classes = tally, n_threads, tally.classes
        self.names, self.n_columns = tally.schema.names, tally.schema.n_columns

    @property
    def log_prior(self) -> Reals:
        """What each class's score starts from."""
        return self.tally.baseline().scores

    def feature_labels(self, given: Any = None) -> np.ndarray:
        return feature_labels(given, self.names, self.n_columns)

    def _describers(self) -> list[Describer]:
        return [describer_of(part, self.tally, self.n_threads) for part in self.tally.parts]

    def contributions(self, X: Any, label: Any, against: Any) -> Any:
        data, model = self.tally.schema.read(X), self.tally.model(self.n_threads)
        if data.sparse:
            return sparse_contributions(model, data, label, against, self.n_threads)
        return dense_contributions(model, data, label, against, self.n_threads)[0]

    def explain(
        self, row: Any, label: Any, against: Any, feature_names: Sequence[str] | None
    ) -> Explanation:
        data = self.tally.schema.matched(as_row(row, self.names))
        with lock_for(self.tally):
            model = self.tally.model(self.n_threads)
            (odds,), (pair,) = dense_contributions(model, data, label, against, 1)
            weights, prior = odds[:-1], float(odds[-1])
            notes = RowNotes(np.zeros(self.n_columns, dtype=bool), {}, {}, tuple(pair.tolist()))
            for describer in self._describers():
                describer.note_row(data, weights, notes)
        features = feature_labels(feature_names, self.names or data.names, self.n_columns)
        parents = None
        if (places := self._parents()) is not None:
            parents = {child: features[own].tolist() for child, own in places.items()}
        first, second = map(plain, self.classes[pair])
        shown = frozen(features), frozen(row_values(data)), frozen(weights), frozen(notes.skipped)
        return Explanation(first, second, prior, *shown, notes.bins, parents, notes.words or None)

    def scorecard(self) -> Card:
        names = self.feature_labels()
        with lock_for(self.tally):
            log_prior = self.log_prior
            cards = [card for own in self._describers() for card in own.cards(names, log_prior)]
        return with_plain_types(joined(cards or [scorecard([], names, self.classes, log_prior)]))

    def counted_levels(self) -> list[CountedLevels]:
        with lock_for(self.tally):
            return [counted for own in self._describers() for counted in own.counted_levels()]

    def importances(self) -> Reals:
        return as_shares(self._separations().by_feature())

    def _separations(self) -> Separations:
        def derive(tally: Tally) -> Separations:
            found = Separations(np.zeros(self.n_columns), {})
            for describer in self._describers():
                describer.add_separations(found.alone, found.gains)
            return found

        return self.tally.derived(Separations, derive)

    def parents(self) -> dict[int, list[int]]:
        """For each column that depends on others: those, from the weightiest down."""
        return self._parents() or {}

    def _parents(self) -> dict[int, list[int]] | None:
        """None if all parts take their columns to be independent."""

        def derive(tally: Tally) -> dict[int, list[int]] | None:
            by_part = [describer.parents() for describer in self._describers()]
            found = [parents for parents in by_part if parents is not None]
            if not found:
                return None
            return {child: own for parents in found for child, own in parents.items()}

        return self.tally.derived("parents", derive)

    # For pictures

    def check_drawable(self) -> None:
        for describer in self._describers():
            describer.check_drawable()
        self.tally.check_scorable()

    def dependences(self) -> Gains | None:
        """What knowing each parent adds. None if the model takes its columns to be independent."""
        return None if self._parents() is None else self._separations().gains

    def identifiers(self) -> Mask:
        """Which columns only name their rows."""
        is_identifier = np.zeros(self.n_columns, dtype=bool)
        with lock_for(self.tally):
            for describer in self._describers():
                describer.mark_identifiers(is_identifier)
        return is_identifier

    def profiles(self) -> Profiles:
        with lock_for(self.tally):
            by_kind = [profile for own in self._describers() for profile in own.profiles()]
            return Profiles(len(self.classes), self.n_columns, by_kind)

    def effect_curve(self, column: int) -> EffectCurve | None:
        """None for a column that the model does not use."""
        with lock_for(self.tally):
            for describer in self._describers():
                if (curve := describer.effect_curve(column)) is not None:
                    return curve
        return None

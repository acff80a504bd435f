"""What a naive part has to say."""

from collections.abc import Iterator

import numpy as np

from ...arrays import Mask, Positions, Reals
from ...encoders.bins import Bins
from ...encoders.levels import Levels
from ...families.likelihoods import LinearInBits, Lookup
from ...families.profiles import Profile
from ...inputs import Input
from ...parts.naive.part import NaivePart
from ...parts.naive.term import NaiveTerm
from ..common.chance import are_identifiers
from ..common.describer import Describer, RowNotes
from ..common.drift import CountedLevels
from ..common.effect_curves import EffectCurve
from ..common.scorecard import Card, scorecard
from ..common.separations import TOLERANCE, Gains
from .counted import CountedLikelihood, counted_likelihoods
from .effect_curves import effect_curve_of
from .scorecard import section_of
from .separations import separation


class NaiveDescriber(Describer[NaivePart, NaiveTerm]):
    def _counted(self) -> Iterator[CountedLikelihood]:
        return counted_likelihoods(self.part, self.term)

    def note_row(self, row: Input, odds: Reals, notes: RowNotes) -> None:
        if not self.part.has_all_kinds:
            # Any value is unseen in a column that has had none.
            notes.skipped[[kind is None for kind in self.tally.kinds()]] = True
        for likelihood in self.term.likelihoods:
            notes.skipped[likelihood.encoder.columns] = likelihood.skipped(row)
            if isinstance(likelihood.encoder, Bins):
                notes.bins.update(likelihood.encoder.names_in_row(row))

    def add_separations(self, alone: Reals, gains: Gains) -> None:
        for likelihood, observed, weight in self._counted():
            alone[likelihood.encoder.columns] += weight * separation(likelihood, observed).clip(0)

    def cards(self, names: np.ndarray, log_prior: Reals) -> list[Card]:
        return [scorecard(map(section_of, self._counted()), names, self.tally.classes, log_prior)]

    def counted_levels(self) -> list[CountedLevels]:
        found, total = [], self.tally.class_count.sum()
        for likelihood, observed, _ in self._counted():
            encoder, weights = likelihood.encoder, observed.weights.sum(axis=0)
            if isinstance(encoder, Levels):
                levels = np.split(weights[encoder.live_slots()], encoder.widths.cumsum()[:-1])
            elif isinstance(likelihood, LinearInBits):
                ones = np.asarray(observed.sums).sum(axis=0)
                levels = list(np.column_stack([weights - ones, ones]))
            else:
                continue
            missing = total - np.array([own.sum() for own in levels])
            found.append(CountedLevels(encoder, levels, missing * (missing > TOLERANCE * total)))
        return found

    def mark_identifiers(self, is_identifier: Mask) -> None:
        for likelihood, observed, _ in self._counted():
            if isinstance(likelihood, Lookup) and not isinstance(likelihood.encoder, Bins):
                levels = likelihood.encoder
                is_identifier[levels.columns] = are_identifiers(observed.weights, levels.offsets)

    def profiles(self) -> list[tuple[Positions, Profile]]:
        families = self.part.families()
        return [(counts.encoder.columns, family.profile(counts)) for family, counts in families]

    def effect_curve(self, column: int) -> EffectCurve | None:
        for counted in self._counted():
            if column in counted.likelihood.encoder.columns:
                return effect_curve_of(counted, column)
        return None

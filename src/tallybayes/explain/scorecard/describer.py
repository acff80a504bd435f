"""What a scorecard's part has to say. Its levels before they were joined are a network's."""

import numpy as np

from ...arrays import Mask, Reals
from ...inputs import Input
from ...parts.scorecard.features import MISSING_BIN
from ...parts.scorecard.term import level_bins
from ..common.describer import RowNotes
from ..common.effect_curves import ByBin
from ..common.separations import Gains
from ..network.describer import NetworkDescriber
from .card import Scorecard, information_values


class ScorecardDescriber(NetworkDescriber):
    @property
    def _card(self) -> Scorecard:
        return Scorecard.of(self.tally, self.n_threads)

    def note_row(self, row: Input, odds: Reals, notes: RowNotes) -> None:
        card, levels = self._card, dict[int, int]()
        for lookup in card.term.lookups:
            found = zip(
                lookup.encoder.columns.tolist(), lookup.levels_in(row).tolist(), strict=True
            )
            levels.update(found)
        for feature in card.features:
            own = levels[feature.column]
            if own < 0:
                notes.skipped[feature.column] = feature.n_listed < len(feature.evidence)
            elif feature.edges is None:
                notes.skipped[feature.column] = own >= len(feature.evidence) + MISSING_BIN
            elif not card.is_binary(feature):
                notes.bins[feature.column] = card.bin_names(feature)[level_bins(feature)[1][own]]

    def add_separations(self, alone: Reals, gains: Gains) -> None:
        for feature in self._card.features:
            alone[feature.column] = feature.weight * information_values(feature).sum()

    def parents(self) -> None:  # type: ignore[override]
        return None

    def mark_identifiers(self, is_identifier: Mask) -> None:
        """Categories are grouped, so that no bin names a row."""

    def effect_curve(self, column: int) -> ByBin | None:
        card = self._card
        for feature in card.features:
            if feature.column == column:
                listed = slice(feature.n_listed)
                scores = np.outer(feature.log_odds[listed], [0, 1])
                points = card.points_of(feature)[listed]
                return ByBin(
                    card.bin_names(feature)[listed], scores, feature.counts[listed], points
                )
        return None

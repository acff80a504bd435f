"""What a network part has to say."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...arrays import Mask, Positions, Reals
from ...families.profiles import Profile
from ...inputs import Input
from ...parts.network.part import NetworkPart
from ...parts.network.survey import BINARY_KIND
from ...parts.network.table_counts import MISSING_CELL
from ...parts.network.term import NetworkTerm
from ..common.chance import are_identifiers
from ..common.describer import Describer, RowNotes
from ..common.drift import CountedLevels
from ..common.effect_curves import EffectCurve, effect_curve_in
from ..common.scorecard import Card, scorecard
from ..common.separations import Gains
from .levels import LevelNames
from .profiles import network_profiles
from .scorecard import averaged_section, sections_of
from .separations import add_table_separations
from .tables import Table, tables_of


class NetworkDescriber(Describer[NetworkPart, NetworkTerm]):
    @property
    def _kinds(self) -> Sequence[str | None]:
        return self.tally.schema.kinds or self.tally.kinds()

    def _tables(self, child: int | None = None) -> Iterator[Table]:
        return tables_of(self.part, self.term, child)

    def _level_names(self) -> LevelNames:
        return LevelNames(self.part.network, self._kinds)

    def note_row(self, row: Input, odds: Reals, notes: RowNotes) -> None:
        network = self.part.network
        columns, fine = network.columns.positions, slice(network.n_fine)
        levels = network.read(row, self.tally.schema.owner).fine[:, 0].astype(np.intp)
        is_known = levels < network.sizes[fine]
        cells = network.starts[fine] + MISSING_CELL + np.where(is_known, levels, 0)
        was_seen = is_known & self.part.counts.cells[cells].any(axis=1)
        notes.skipped[columns] = ~was_seen & (odds[columns] == 0)
        if bins := network.columns.bins:
            kinds = self._kinds
            for column, name in bins.names_in_row(row).items():
                if kinds[column] != BINARY_KIND:
                    notes.bins[column] = name

    def add_separations(self, alone: Reals, gains: Gains) -> None:
        for table in self._tables():
            add_table_separations(self.part, table, alone, gains)

    def cards(self, names: np.ndarray, log_prior: Reals) -> list[Card]:
        sections = sections_of(self._tables(), self._level_names(), names)
        return [scorecard(sections, names, self.tally.classes, log_prior)]

    def counted_levels(self) -> list[CountedLevels]:
        network, (weights, starts) = self.part.network, self.part.counts.by_level()
        by_column = np.split(weights, starts[1:-1])
        found, first = [], 0
        for encoder in network.columns.encoders:
            own = by_column[first : first + len(encoder.columns)]
            missing = np.array([levels[0] for levels in own])
            found.append(CountedLevels(encoder, [levels[1:] for levels in own], missing))
            first += len(own)
        return found

    def parents(self) -> dict[int, list[int]]:
        return {child: own for child, own in enumerate(self.part.parents(self.weights)) if own}

    def mark_identifiers(self, is_identifier: Mask) -> None:
        network = self.part.network
        for table in self._tables():
            if network.columns.n_numbers <= table.axes[0] < network.n_fine:
                counts = table.counts[0][0].T
                offsets = np.array([0, counts.shape[1]])
                is_identifier[table.columns] = are_identifiers(counts, offsets)

    def profiles(self) -> list[tuple[Positions, Profile]]:
        return network_profiles(self.part, self._level_names())

    def effect_curve(self, column: int) -> EffectCurve | None:
        columns = self.part.network.columns.positions.tolist()
        if column not in columns:
            return None
        levels, axis = self._level_names(), columns.index(column)
        section = averaged_section(self._tables(column), levels)
        return effect_curve_in(section, column, levels.unit(axis), levels.is_ordered(axis))

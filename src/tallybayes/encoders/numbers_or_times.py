"""Reals from numbers, or from dates, times and durations."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from ..arrays import Mask, Positions
from ..inputs import Input
from ..inputs.base import Names, describe_column
from ..inputs.cells import TEXT
from ..inputs.rows import Rows
from ..inputs.value_types.date_text import DATES, holds_dates
from ..inputs.value_types.free_text import first_values
from ..inputs.value_types.times import UNIT_BY_TYPE, seconds
from ..kernels.reading.blocks import Reader, dense_reader
from ..kernels.reading.decoding import PLAIN, Decoder
from ..limits import require
from ..snapshots import Snapshot
from .base import Encoder

NUMBERS, UNDECIDED = "numbers", "nothing yet"


def _unit(rows: Rows, column: int, value_type: str) -> str:
    if value_type == TEXT:
        runs = first_values(rows.data, column, rows.weights)
        if holds_dates(runs, rows.data.describe(column)):
            value_type = DATES
    return UNIT_BY_TYPE.get(value_type, NUMBERS)


class NumbersOrTimes(Encoder):
    """Reads times as seconds. Seconds of what is fixed by a column's first values."""

    def __init__(self, columns: Positions, decoder: Decoder) -> None:
        super().__init__(columns, decoder)
        # Only for the columns that are not known to hold plain numbers.
        self.units: dict[int, str] = {}

    def _with_units(self, units: dict[int, str]) -> Self:
        result = copy.copy(self)
        result._set_units(units)
        return result

    def _set_units(self, units: dict[int, str]) -> None:
        self.units = {column: unit for column, unit in units.items() if unit != NUMBERS}
        self.reads_numbers, self.is_settled = not self.units, UNDECIDED not in self.units.values()

    def _decided(self) -> dict[int, str]:
        units = dict.fromkeys(self.columns.tolist(), NUMBERS) | self.units
        return {column: unit for column, unit in units.items() if unit != UNDECIDED}

    def unit(self, place: int) -> str | None:
        return self.units.get(int(self.columns[place]))

    def read(self, data: Input, matched: dict[int, bool] | None = None) -> Reader:
        if self.reads_numbers:
            return super().read(data)
        reals = np.full((data.n_rows, len(self.columns)), np.nan, order="F")
        if (is_number := ~np.isin(self.columns, list(self.units))).any():
            reals[:, is_number] = PLAIN.to_array(data.numbers(self.columns[is_number]))
        for column, unit in self.units.items():
            if unit != UNDECIDED:
                reals[:, self.columns.searchsorted(column)] = seconds(data, column, unit)
        return dense_reader(reals)

    def prepared(self, rows: Rows, earlier: Any, is_all_data: bool, n_threads: int | None) -> Self:
        stored = rows.data.stored_types(self.columns)
        untyped = np.concatenate([stored.get(name, self.columns[:0]) for name in (None, TEXT)])
        if not len(untyped) and not (earlier and earlier.units):
            return self
        units = earlier._decided() if earlier else {}
        untyped = untyped[~np.isin(untyped, list(units))]
        for value_type, columns in rows.data.value_types(untyped, rows.weights).items():
            units |= {column: _unit(rows, column, value_type) for column in columns}
        return self._with_units(units)

    def check_batch(self, rows: Rows, is_inferred: Mask, has_values: Callable[[], Mask]) -> None:
        self._set_units(self.units | dict.fromkeys(self.columns[~has_values()].tolist(), UNDECIDED))

    def check_unitable(self, others: Sequence[Self], names: Names) -> None:
        encoders = [self, *others]
        if not any(encoder.units for encoder in encoders):
            return
        known: dict[int, str] = {}
        for encoder in encoders:
            for column, unit in encoder._decided().items():
                if known.setdefault(column, unit) != unit:
                    raise ValueError(
                        f"One model has {known[column]} in {describe_column(names, column)}, and "
                        f"another {unit}. Read it with the same dtype everywhere."
                    )

    def united(self, others: Sequence[Self]) -> Self:
        united, encoders = super().united(others), [self, *others]
        if not any(encoder.units for encoder in encoders):
            return united
        units = dict.fromkeys(united.columns.tolist(), UNDECIDED)
        for encoder in encoders:
            units |= encoder._decided()
        return united._with_units(units)

    def surely_unites(self, other: Self) -> bool:
        return self.is_settled

    def select(self, keep: Mask) -> Self:
        kept = set(self.columns[keep].tolist())
        return super().select(keep)._with_units({c: u for c, u in self.units.items() if c in kept})

    def snapshot(self) -> Snapshot:
        return {"units": [list(item) for item in self.units.items()]}, {}

    def restored(self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        units = {int(column): unit for column, unit in facts["units"]}
        require(
            np.isin(list(units), self.columns).all()
            and set(units.values()) <= {UNDECIDED, *UNIT_BY_TYPE.values()},
            "the units of time do not fit the columns",
        )
        return self._with_units(units)

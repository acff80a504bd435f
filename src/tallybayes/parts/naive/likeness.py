"""How alike rows are, as the naive kinds read them."""

import numpy as np

from ...arrays import Positions, Reals
from ...encoders.numbers import LevelCodes
from ...encoders.values import ByValue
from ...inputs import Input
from ...kernels.fitting.cell_codes import CellCodes
from ..reading import Likeness
from .part import NaivePart

# Which min-hashes make up each key. Only close rows agree in many, and one rare cell in a few.
BANDS = [(0, 8), (8, 12), (12, 16), (0, 3), (4, 6), (6, 7), (7, 8)]
# An odd number that spreads a key before the next hash is added.
SPREAD = np.uint32(0x9E3779B1)


class NaiveLikeness(Likeness):
    def __init__(self, part: NaivePart, data: Input, *, exactly: bool = False) -> None:
        """Unless it is to compare `exactly`, numbers are alike if they are close."""
        self.n_rows, self.by_kind, first_column = data.n_rows, [], 0
        for counts in part.counts.values():
            are_levels = exactly or isinstance(counts.encoder, ByValue | LevelCodes)
            reader = counts.encoder.read(data)
            self.by_kind.append(CellCodes(reader, are_levels, first_column))
            first_column += reader.n_columns

    def fingerprints(self) -> np.ndarray:
        return sum((own.fingerprints for own in self.by_kind), np.zeros(self.n_rows, np.uint64))

    def keys(self, rows: Positions) -> np.ndarray:
        hashes = np.min([own.min_hashes(rows) for own in self.by_kind], axis=0).view(np.uint32)
        keys = np.zeros((len(BANDS), len(rows)), np.uint32)
        for key, band in zip(keys, BANDS, strict=True):
            for number in range(*band):
                key += hashes[:, number]
                key *= SPREAD
        return keys

    def shared_surprise(self, first: Positions, second: Positions) -> Reals:
        return np.sum([own.shared_surprise(first, second) for own in self.by_kind], axis=0)

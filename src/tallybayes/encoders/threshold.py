"""Bits from a threshold."""

import numpy as np

from ..arrays import Positions
from ..inputs import Input
from ..kernels.reading.blocks import Reader
from ..kernels.reading.decoding import Binarizer
from .base import Encoder


class Threshold(Encoder):
    """Reads `x > threshold` as 1. With None, X must hold bits already."""

    decoder: Binarizer

    def __init__(self, columns: Positions, threshold: float | None) -> None:
        super().__init__(columns, Binarizer(threshold))
        self.threshold = threshold or 0.0

    def read(self, data: Input, matched: dict[int, bool] | None = None) -> Reader:
        reader = super().read(data)
        if self.threshold and not data.keeps_dtype and (narrow := data.narrow_floats()):
            sizes = np.full(data.n_columns, np.dtype(np.float64).itemsize, dtype=np.uint8)
            for dtype, columns in narrow.items():
                sizes[columns] = dtype.itemsize
            reader.widened_from(sizes[self.columns])
        return reader

    def objection(self, value: float, owner: str) -> tuple[str, str]:
        return (
            "A binary feature must be 0, 1 or missing",
            "Set binarize to a threshold, or in MixedNB give it another of the kinds.",
        )

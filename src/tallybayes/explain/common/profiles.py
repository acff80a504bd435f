"""What a model has learned about each column, in a form that suits a picture."""

import numpy as np

from ...arrays import Positions
from ...families.profiles import Bars, Bells, Profile, Ranks


class Profiles:
    """The `Profile` of every kind of column in one. A column with no kind has a contrast of -1."""

    def __init__(
        self, n_classes: int, n_columns: int, by_kind: list[tuple[Positions, Profile]]
    ) -> None:
        self.typical = np.full((n_classes, n_columns), np.nan)
        self.contrast = np.full(n_columns, -1.0)
        self._by_kind = by_kind
        for columns, profile in by_kind:
            self.typical[:, columns], self.contrast[columns] = profile.typical, profile.contrast

    def distribution(self, column: int) -> Bells | Bars | Ranks:
        columns, profile = next((own, profile) for own, profile in self._by_kind if column in own)
        return profile.distribution(int(columns.searchsorted(column)))

"""What a model has learned about each column, in a form that suits a picture."""

import numpy as np

from ..families.shapes import Bars, Bells, Ranks
from ..model.tally import Tally


class Profiles:
    """The `Profile` of every kind of column in one. A column with no kind has a contrast of -1."""

    def __init__(self, tally: Tally) -> None:
        tally.check_scorable()
        self.typical = np.full((len(tally.classes), tally.n_columns), np.nan)
        self.contrast = np.full(tally.n_columns, -1.0)
        self._parts = [(c.encoder.columns, family.profile(c)) for family, c in tally.families()]
        for columns, profile in self._parts:
            self.typical[:, columns], self.contrast[columns] = profile.typical, profile.contrast

    def distribution(self, column: int) -> Bells | Bars | Ranks:
        columns, profile = next(part for part in self._parts if column in part[0])
        return profile.distribution(int(columns.searchsorted(column)))

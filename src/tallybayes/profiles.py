"""What a model has learned about each column, in a form that suits a picture."""

from typing import Any, NamedTuple

import numpy as np

from .arrays import Reals
from .engine.tally import Tally
from .families import Bernoulli, ByValue, Gaussian, Multinomial


class Bells(NamedTuple):
    means: Reals
    deviations: Reals


class Bars(NamedTuple):
    """A probability per class and level."""

    levels: list[Any]
    heights: Reals


class Profiles:
    """For each column: a typical value per class, how far classes differ, and its distribution."""

    def __init__(self, tally: Tally) -> None:
        tally.check_scorable()
        self.typical = np.full((len(tally.classes), tally.n_columns), np.nan)
        self.contrast = np.full(tally.n_columns, -1.0)
        self._sources: list[tuple[Any, Reals]] = []
        for family in tally.families.values():
            values, typical, contrast = _summarise(family, tally)
            self.typical[:, family.columns], self.contrast[family.columns] = typical, contrast
            self._sources.append((family, values))

    def distribution(self, column: int) -> Bells | Bars:
        family, values = next(source for source in self._sources if column in source[0].columns)
        place = family.columns.searchsorted(column)
        if isinstance(family, Gaussian):
            return Bells(self.typical[:, column], values[:, place])
        if isinstance(family, Multinomial):
            return Bars(
                [f"share of counts, up to {values[:, place].max():.2g}"], values[:, [place]]
            )
        if isinstance(family, Bernoulli):
            return Bars(["no", "yes"], values[:, 2 * place : 2 * place + 2])
        return Bars(family.level_values()[place].tolist(), family.by_column(values)[place])


def _summarise(family: Any, tally: Tally) -> tuple[Reals, Reals, Reals]:
    """The family's parameters, typical values, and a contrast that runs from 0 to about 1."""
    if isinstance(family, Gaussian):
        means, variances = family.curves(tally.settings)[:2]
        between = means.var(axis=0)
        return (
            np.sqrt(variances),
            means,
            between / np.maximum(between + variances.mean(axis=0), 1e-300),
        )
    if isinstance(family, Multinomial):
        shares = family.counts / np.maximum(family.counts.sum(axis=1, keepdims=True), 1e-300)
        return shares, shares, np.sqrt(shares).var(axis=0)
    proba, offsets = np.exp(family.level_log_probs(tally.settings)), family.level_counts()[1]
    owners = np.repeat(np.arange(len(family.columns)), np.diff(offsets))
    levels = np.arange(len(owners)) - offsets[owners]
    expected = np.array([np.bincount(owners, row * levels, len(family.columns)) for row in proba])
    contrast = np.bincount(owners, 2 * np.sqrt(proba).var(axis=0), len(family.columns))
    # Words have no order, and so no mean.
    return (
        proba,
        expected * (np.nan if isinstance(family, ByValue) else 1),
        np.where(np.diff(offsets), contrast, -1),
    )

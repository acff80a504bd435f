"""What an `AutoNB` has learned, behind the interface of the others."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arrays import Mask, Reals, frozen
from ...auto.state import AutoModel
from ...inputs.one_row import as_row
from ..chance import are_identifiers
from ..effect_curves import EffectCurve, effect_curve_in
from ..explainers import TableExplainer
from ..explanation import Explanation, explain_row
from ..importances import as_shares
from ..profiles import Profiles
from ..scorecard import Card
from .importances import Separations, separations
from .levels import BINARY, PlaneLevels
from .links import links_of
from .profiles import link_profiles
from .scorecard import averaged_section, link_scorecard
from .splitter import LinkSplitter


class AutoExplainer(TableExplainer):
    def __init__(self, model: AutoModel, n_threads: int | None) -> None:
        self.learned = self.model = model
        self.n_threads = n_threads
        self.classes, self.log_prior = model.classes, model.scoring_prior()
        self.names, self.n_columns = model.names, model.n_columns

    def contributions(self, X: Any, label: Any, against: Any, n_threads: int | None) -> Any:
        data = self.model.read(X)
        splitter = LinkSplitter(self.model, n_threads)
        return splitter.split(data, label, against, n_threads, as_sparse=data.sparse)[0]

    def explain(
        self, row: Any, label: Any, against: Any, feature_names: Sequence[str] | None
    ) -> Explanation:
        model, network = self.model, self.model.network
        data, splitter = model.matched(as_row(row, self.names)), LinkSplitter(model, self.n_threads)
        found = explain_row(splitter, data, label, against, self.names, feature_names)
        own = network.planes(data, model.settings.owner)[: network.n_own, 0].astype(np.intp)
        columns = network.columns.positions
        is_known = own < network.sizes[: network.n_own]
        cells = network.starts[: network.n_own] + 1 + np.where(is_known, own, 0)
        skipped = np.zeros(self.n_columns, dtype=bool)
        skipped[columns] = ~(is_known & model.counts.cells[cells].any(axis=1))
        skipped[list(model.texts)] = True
        skipped &= found.weights == 0
        names = network.columns.bins.names_in_row(data) if network.columns.bins else {}
        bins = {column: name for column, name in names.items() if model.kinds[column] != BINARY}
        places = model.derived("parents", AutoModel.parents)
        parents = {j: found.features[own].tolist() for j, own in enumerate(places) if own}
        return dataclasses.replace(found, skipped=frozen(skipped), bins=bins, parents=parents)

    def separations(self) -> Separations:
        return self.model.derived("separations", lambda model: separations(model, self.n_threads))

    def importances(self) -> Reals:
        return as_shares(self.separations().by_feature())

    def scorecard(self) -> Card:
        return link_scorecard(self.model, self.feature_labels(), self.n_threads)

    def identifiers(self) -> Mask:
        found, network = np.zeros(self.n_columns, dtype=bool), self.model.network
        for link in links_of(self.model, self.n_threads):
            if network.columns.n_numbers <= link.planes[0] < network.n_own:
                counts = link.counts[0][0].T
                found[link.columns] = are_identifiers(counts, np.array([0, counts.shape[1]]))
        return found

    def profiles(self) -> Profiles:
        return link_profiles(self.model)

    def effect_curve(self, column: int) -> EffectCurve | None:
        if column in self.model.texts:
            raise ValueError("A column of text has too many tokens to draw. See the scorecard.")
        levels, columns = PlaneLevels(self.model), self.model.network.columns.positions.tolist()
        if column not in columns:
            return None
        section, plane = averaged_section(self.model, column, levels), columns.index(column)
        return effect_curve_in(section, column, levels.unit(plane), levels.is_ordered(plane))

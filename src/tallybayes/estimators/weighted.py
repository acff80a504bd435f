"""What the classifiers that learn weights share."""

import dataclasses
from typing import Any, Self

from numpy.typing import ArrayLike

from ..arrays import Codes, Reals
from ..fitting.leave_one_out import left_out_proba
from ..fitting.weights import calibrated, with_fitted_weights
from ..inputs.groups import encode_groups, split_groups
from ..inputs.labels import require_weight
from ..inputs.rows import Rows, labelled_rows
from ..model.forgetting import known_classes
from ..model.settings import Settings
from ..model.tally import Tally
from ..model.weighting import Weighting
from ..parts.base import Part
from ..threads import lock_for
from .learning import Learning


class Weighted(Learning):
    def _draft(
        self, settings: Settings, rows: Rows, stand_for: Reals | None = None
    ) -> tuple[Settings, list[Part]]:
        """The parts that are to count the rows. With `stand_for`, these are a sample of those."""
        return settings, list(settings.empty_parts())

    def _fit_rows(self, settings: Settings, rows: Rows, groups: Codes | None) -> Tally:
        n_threads = self._checked_threads()
        require_weight(rows.weights is None or rows.weights.any())
        tally = Tally.of_rows(*self._draft(settings, rows), rows, n_threads, is_all_data=True)
        return self._with_weights(tally.checked(), rows, groups=groups)

    def _with_weights(
        self,
        tally: Tally,
        rows: Rows,
        *,
        groups: Codes | None = None,
        stand_for: Reals | None = None,
    ) -> Tally:
        """`rows` are those that it has counted or, with `stand_for`, stretches of them."""
        n_threads = self._checked_threads()
        return with_fitted_weights(tally, rows, n_threads, groups=groups, stand_for=stand_for)

    def _calibrated(self, tally: Tally, rows: Rows) -> Weighting:
        return calibrated(tally, rows, self._checked_threads())

    def _left_out_proba(self, X: Any, y: Any, sample_weight: Any) -> Reals:
        settings, rows = self._first_rows(X, y, sample_weight)
        return left_out_proba(self._fit_rows(settings, rows, None), rows, self._checked_threads())

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Count the rows, forgetting any counted before, and learn the weights.

        Parameters
        ----------
        X : the rows, in memory
        y : one label per row, or the name of their column in X
        sample_weight : one weight per row, optional
            A row of weight 0 only declares its label.
        groups : one customer, day or the like per row, or the name of their column in X, optional
            The weights are then learned as if every row came from a new group. A column that it
            names is no feature.
        """
        X, of_rows = split_groups(X, groups)
        settings, rows = self._first_rows(X, y, sample_weight)
        if isinstance(groups, str):
            schema = dataclasses.replace(settings.schema, group_column=groups)
            settings = settings.with_schema(schema)
        codes = None if groups is None else encode_groups(of_rows, len(rows.codes), rows.weights)
        return self._adopt(self._fit_rows(settings, rows, codes))

    def calibrate(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Renew the weights and offsets from rows that the model has not counted.

        No count changes. With few rows, the weights stay near those that it had. An explicit prior
        stays in force. Without one, the probabilities follow these rows' shares of the classes.

        Parameters
        ----------
        X, y, sample_weight : as for `fit`
        """
        with lock_for(self):
            tally, n_threads = self._fitted_tally(), self._checked_threads()
            tally.check_scorable()
            rows = labelled_rows(*tally.schema.read_labelled(X, y), sample_weight, n_threads)
            require_weight(rows.weights is None or rows.weights.any())
            known_classes(tally, rows.classes, "Let the model learn rows of that class first.")
            weighting = self._calibrated(tally, rows.among(tally.classes))
            return self._become(tally.replace(weighting=weighting))

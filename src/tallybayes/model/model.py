"""A model is a baseline plus terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Positions, Reals
from ..inputs import Input
from ..inputs.records import as_records
from ..inputs.schema import Schema
from ..inputs.warning import SIZEABLE_ROWS, warn_of_unknown_columns
from ..kernels.reading.records import RecordReader
from ..kernels.scoring.scorer import BEST, JOINT, from_joint
from ..limits import MAX_LEVELS
from ..parts.term import Baseline, RecordLayout, Term
from ..threads import parallel_map, plan


class Model:
    """Rows that its tally learns later don't change its answers."""

    def __init__(
        self, schema: Schema, classes: np.ndarray, baseline: Baseline, terms: Sequence[Term]
    ) -> None:
        """The first term has the baseline, and the others start from 0."""
        self.schema, self.classes, self.baseline, self.terms = schema, classes, baseline, terms
        self.sole_term = terms[0] if len(terms) == 1 else None
        self.record_reader: RecordReader | None = None
        layouts = [own for term in terms if schema.names and (own := term.record_layout())]
        if len(layouts) == len(terms):
            layout, places = _united(layouts)
            self.record_reader = schema.record_reader(*layout)
            self.record_steps = list(zip(terms, places, strict=True))
            self.most_records = min(term.most_records for term in terms)

    def for_rows(self, data: Input, n_threads: int | None) -> Model:
        """One for these rows alone, to be asked for both their scores and their odds."""
        terms = [term.for_rows(data, n_threads) for term in self.terms]
        if terms == self.terms:
            return self
        return Model(self.schema, self.classes, self.baseline, terms)

    def score_few(self, X: Any, mode: int) -> np.ndarray | None:
        """The short ways. None for X that needs the long one, or its messages."""
        if (term := self.sole_term) and (scores := term.score_directly(X, mode)) is not None:
            return scores
        if self.record_reader is None or not (records := as_records(X)):
            return None
        if len(records) > self.most_records or (cells := self.record_reader.read(records)) is None:
            return None
        if len(records) >= SIZEABLE_ROWS and _has_unknown_column(cells):
            return None
        if term:
            return term.score_cells(cells, mode)
        joint: Any = None
        for term, places in self.record_steps:
            if (added := term.score_cells(cells.take(places, 1), JOINT)) is None:
                return None
            joint = added if joint is None else joint + added
        return from_joint(joint, mode)

    def score(self, data: Input, mode: int, n_threads: int | None) -> np.ndarray:
        n_classes = len(self.classes)
        out = np.empty(data.n_rows, np.intp) if mode == BEST else np.empty((data.n_rows, n_classes))
        matched: dict[int, bool] = {}

        def score_span(span: plan.Range) -> None:
            rows, own = data.rows(*span), out[slice(*span)]
            if self.sole_term:
                self.sole_term.write_scores(rows, mode, own, matched)
                return
            joint, added = np.zeros((rows.n_rows, n_classes)), np.empty((rows.n_rows, n_classes))
            for term in self.terms:
                term.write_scores(rows, JOINT, added, matched)
                joint += added
            own[:] = from_joint(joint, mode)

        parallel_map(score_span, max((term.spans(data) for term in self.terms), key=len), n_threads)
        warn_of_unknown_columns(data, matched)
        return out


def _united(layouts: Sequence[RecordLayout]) -> tuple[RecordLayout, list[Positions]]:
    """One that reads each column once, and where each layout's columns are in it."""
    codes = {column: own for layout in layouts for column, own in zip(*layout, strict=True)}
    places = {column: place for place, column in enumerate(codes)}
    by_layout = [np.array([places[j] for j in layout.columns], np.intp) for layout in layouts]
    return RecordLayout(list(codes), list(codes.values())), by_layout


def _has_unknown_column(cells: Reals) -> bool:
    return bool((np.fmin.reduce(cells, axis=0) == MAX_LEVELS).any())

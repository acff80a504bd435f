"""A model is a baseline plus terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Reals
from ..inputs import Input
from ..inputs.records import as_records
from ..inputs.schema import Schema
from ..inputs.warning import SIZEABLE_ROWS, warn_of_unknown_columns
from ..kernels.reading.records import RecordReader
from ..kernels.scoring.scorer import BEST, JOINT, from_joint
from ..limits import MAX_LEVELS
from ..parts.term import Baseline, Term
from ..threads import parallel_map, plan


class Model:
    """Rows that its tally learns later don't change its answers."""

    def __init__(
        self, schema: Schema, classes: np.ndarray, baseline: Baseline, terms: Sequence[Term]
    ) -> None:
        """The first term has the baseline, and the others start from 0."""
        self.schema, self.classes, self.baseline, self.terms = schema, classes, baseline, terms
        self.sole_term = terms[0] if len(terms) == 1 else None
        # For each term, or empty unless all have one.
        self.record_readers: list[tuple[Term, RecordReader]] = []
        layouts = [own for term in terms if schema.names and (own := term.record_layout())]
        if len(layouts) == len(terms):
            readers = (schema.record_reader(*layout) for layout in layouts)
            self.record_readers = list(zip(terms, readers, strict=True))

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
        if not self.record_readers or not (records := as_records(X)):
            return None
        if term:
            return _score_records(*self.record_readers[0], records, mode)
        joint: Any = None
        for term, reader in self.record_readers:
            if (added := _score_records(term, reader, records, JOINT)) is None:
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


def _score_records(term: Term, reader: RecordReader, records: Any, mode: int) -> np.ndarray | None:
    if len(records) > term.most_records or (cells := reader.read(records)) is None:
        return None
    if len(records) >= SIZEABLE_ROWS and _has_unknown_column(cells):
        return None
    return term.score_cells(cells, mode)


def _has_unknown_column(cells: Reals) -> bool:
    return bool((np.fmin.reduce(cells, axis=0) == MAX_LEVELS).any())

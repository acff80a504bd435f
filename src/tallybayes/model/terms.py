"""A model is a prior plus weighted terms."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from ..arrays import Reals
from ..encoders.base import Encoder
from ..encoders.values import ByValue
from ..families.likelihoods import Likelihood
from ..inputs import Input
from ..inputs.columns import text_names
from ..inputs.records import Records
from ..inputs.warning import warn
from ..kernels.common.faults import BadCell, Unscorable
from ..kernels.reading.records import RecordReader
from ..kernels.scoring.scorer import Scorer
from ..limits import MAX_LEVELS
from ..threads import parallel_map, plan
from .information import support
from .tally import Tally

# From this many rows on, a column without one known value is more likely a mistake than chance.
SIZEABLE_ROWS = 20


class Model:
    """scores = log_prior + the sum of weight * term

    It is a snapshot: rows that its tally learns later don't change its answers.
    """

    def __init__(
        self, tally: Tally, log_prior: Reals, shapes: list[Likelihood], weights: Reals
    ) -> None:
        self.owner, self.classes = tally.settings.owner, tally.classes
        self.log_prior, self.shapes, self.weights = log_prior, shapes, weights
        self.encoders = [shape.encoder for shape in shapes]
        terms = [(s.kernel, s.zero_kernel, w) for s, w in zip(shapes, weights, strict=True)]
        self.scorer = Scorer(log_prior, terms, any(s.zero_kernel is not None for s in shapes))
        # How many rows of a plain array may go straight to the kernel.
        self.direct_rows = 0
        widths = [len(e.columns) for e in self.encoders if e.reads_numbers]
        work = plan.row_scoring_work(tally.n_columns, len(self.classes), sparse=False)
        if not text_names(tally.names) and widths == [tally.n_columns]:
            self.direct_rows = (plan.MIN_SHARED_WORK - 1) // work
        # The same for records, which take longer to read than to score, and so need no threads.
        self.record_reader = _record_reader(tally, self.encoders)
        self.direct_records = plan.STEP_CELLS // work

    @classmethod
    def naive(cls, tally: Tally, n_threads: int | None, full: Tally | None = None) -> Self:
        """A term per kind of column, each of weight 1. For `full`, see `Family.likelihood`."""
        tally.check_scorable()
        chosen, shapes = support(tally, n_threads), []
        for family, counts in tally.families():
            if (keep := chosen[counts.encoder.columns]).any():
                whole = full and full.counts[family.kind]
                shapes.append(family.likelihood(counts.select(keep), n_threads, whole))
        return cls(tally, tally.scoring_prior(), shapes, np.ones(len(shapes)))

    def score(self, data: Input, mode: int, n_threads: int | None) -> np.ndarray:
        return score_rows(self.scorer, self.encoders, self.owner, data, mode, n_threads)

    def score_records(self, records: Records, mode: int) -> np.ndarray | None:
        """The short way. Returns None for records that need the general one, or its messages."""
        if self.record_reader is None or len(records) > self.direct_records:
            return None
        rows = self.record_reader.read(records)
        if rows is None or (len(records) >= SIZEABLE_ROWS and _has_unknown_column(rows)):
            return None
        return self.scorer.score_array(rows, mode, self.direct_records)


# Gives a tally's model, which it keeps with the tally.
Recipe = Callable[[Tally], Model]


def _record_reader(tally: Tally, encoders: Sequence[Encoder]) -> RecordReader | None:
    """None if a column must be translated, as times and free text must."""
    if not tally.names or not all(e.reads_numbers or isinstance(e, ByValue) for e in encoders):
        return None
    columns = [(e, column) for e in encoders for column in e.columns.tolist()]
    codes = [e.seen[column].codes if isinstance(e, ByValue) else None for e, column in columns]
    return tally.record_reader([column for _, column in columns], codes, MAX_LEVELS)


def _has_unknown_column(rows: Reals) -> bool:
    return bool((np.fmin.reduce(rows, axis=0) == MAX_LEVELS).any())


def score_rows(
    scorer: Scorer,
    encoders: Sequence[Encoder],
    owner: str,
    data: Input,
    mode: int,
    n_threads: int | None,
    left_out: Callable[[slice], tuple[Any, ...]] | None = None,
) -> np.ndarray:
    out = scorer.new_output(data.n_rows, mode)
    matched: dict[int, bool] = {}

    def score(span: plan.Range) -> None:
        part, rows = data.rows(*span), slice(*span)
        readers = [encoder.read(part, matched) for encoder in encoders]
        try:
            scorer.score(readers, out[rows], mode, left_out and left_out(rows))
        except BadCell as cell:
            raise encoders[readers.index(cell.reader)].refusal(cell, part, owner) from None
        except Unscorable as fault:
            raise ValueError(
                f"Row {part.first_row + fault.row} lies so far from every class that its score "
                "overflows. Check its units."
            ) from None

    work = plan.row_scoring_work(data.row_cells, scorer.n_classes, sparse=data.sparse)
    converted = data.rows_to_convert(all(encoder.reads_numbers for encoder in encoders))
    parallel_map(
        score, plan.scoring_spans(data.n_rows, work, scorer.batch_rows, converted), n_threads
    )
    warn_of_unknown_columns(data, matched)
    return out


def warn_of_unknown_columns(data: Input, matched: dict[int, bool]) -> None:
    if data.n_rows >= SIZEABLE_ROWS and (unknown := sorted(c for c in matched if not matched[c])):
        warn(
            f"No value in {', '.join(map(data.describe, unknown))} was seen in training, so all "
            "were skipped. Check the spelling, spaces and case of those values."
        )

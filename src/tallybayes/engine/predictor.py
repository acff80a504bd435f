"""The tables derived from a tally, and scoring with them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays import Reals
from ..families import ByValue, Family
from ..families.settings import Settings
from ..inputs import Input
from ..inputs.warning import warn
from ..kernels.faults import BadCell, Unscorable
from ..kernels.scoring import Scorer
from ..threads import MIN_SHARED_CELLS, even_ranges, parallel_map, ranges
from .information import support
from .tally import Tally

# A task's work, in vector operations: enough to dwarf its overhead, and soon over after Ctrl-C.
TASK_WORK = 2**22
MAX_TASK_WORK = 2**27
# From this many rows on, a column without one known value is more likely a mistake than chance.
SIZEABLE_ROWS = 20


def scoring_prior(tally: Tally) -> Reals:
    if tally.settings.scores_with_prior:
        return tally.log_prior()
    return np.where(tally.class_count > 0, 0.0, -np.inf)


class Predictor:
    """A snapshot: rows that the model learns later don't change its answers."""

    def __init__(self, tally: Tally, n_threads: int | None) -> None:
        tally.check_scorable()
        self.settings, self.classes = tally.settings, tally.classes
        self.log_prior = scoring_prior(tally)
        self.families = list(tally.families.values())
        if self.settings.max_features is not None:
            chosen = support(tally, n_threads)
            self.families = [
                f.select(chosen[f.columns]) for f in self.families if chosen[f.columns].any()
            ]
        self.terms = [family.terms(self.settings, n_threads) for family in self.families]
        pairs = [(terms.finite, terms.zeros) for terms in self.terms]
        self.scorer = Scorer(self.log_prior, pairs, any(zeros is not None for _, zeros in pairs))
        # How many rows of a plain array may go straight to the kernel.
        self.direct_rows = 0
        if not tally.names and [
            len(f.columns) for f in self.families if not isinstance(f, ByValue)
        ] == [tally.n_columns]:
            self.direct_rows = (MIN_SHARED_CELLS - 1) // _row_work(
                tally.n_columns, len(self.classes)
            )

    def score(self, data: Input, mode: int, n_threads: int | None) -> np.ndarray:
        return score_rows(self.scorer, self.families, self.settings, data, mode, n_threads)


def _row_work(n_cells: int, n_classes: int) -> int:
    return n_cells * -(-n_classes // 8) + 2 * n_classes + 8


def _tasks(scorer: Scorer, families: Sequence[Family], data: Input) -> list[tuple[int, int]]:
    work = _row_work(data.row_cells, scorer.n_classes)
    size = max(TASK_WORK // work // scorer.batch_rows, 1) * scorer.batch_rows
    if not data.in_place or any(isinstance(family, ByValue) for family in families):
        size = data.converted_rows
    size = max(min(size, MAX_TASK_WORK // work), 1)
    if data.n_rows * work >= MIN_SHARED_CELLS and data.n_rows < 4 * size:
        return even_ranges(data.n_rows, 2 if data.n_rows < 2 * size else 4)
    return ranges(0, data.n_rows, size)


def score_rows(
    scorer: Scorer,
    families: Sequence[Family],
    settings: Settings,
    data: Input,
    mode: int,
    n_threads: int | None,
    held_out: Callable[[slice], tuple[Any, ...]] | None = None,
) -> np.ndarray:
    out = scorer.new_output(data.n_rows, mode)
    matched: dict[int, bool] = {}

    def score(task: tuple[int, int]) -> None:
        part, rows = data.rows(*task), slice(*task)
        readers = [family.read(part, matched) for family in families]
        try:
            scorer.score(readers, out[rows], mode, held_out and held_out(rows))
        except BadCell as cell:
            family = families[readers.index(cell.reader)]
            raise family.refusal(cell, part, settings) from None
        except Unscorable as fault:
            raise ValueError(
                f"Row {part.first_row + fault.row} lies so far from every class that its score "
                "overflows. Check its units."
            ) from None

    parallel_map(score, _tasks(scorer, families, data), n_threads)
    if data.n_rows >= SIZEABLE_ROWS and (unknown := sorted(c for c in matched if not matched[c])):
        warn(
            f"No value in {', '.join(map(data.describe, unknown))} was seen in training, so all "
            "were skipped. Check the spelling, spaces and case of those values."
        )
    return out

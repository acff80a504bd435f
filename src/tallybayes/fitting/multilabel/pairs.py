"""Pairs of a text and a label, with what the counts say of each once the text has left them.

Nearly all pairs are plainly wrong, so only a sample of those is kept, and memory does not grow with
the number of labels.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse

from ...arrays import Codes, Mask, Positions, Reals
from ...inputs import Input
from ...inputs.sampling import new_generator
from ...inputs.texts import column_texts
from ...kernels.reading.distinct import number_values
from ...kernels.text.multilabel import LabelEvidence
from ...kernels.text.texts import Texts
from ...parts.multilabel.part import MultiLabelPart
from ...parts.multilabel.steps import N_BASES
from ...parts.reading import Runs
from ...threads import parallel_map, plan
from ..evidence import ROUNDING

# Of a text's wrong labels, so many of the likeliest are kept. The chance of the others falls with
# their rank. The loss needs fewer than the sum of a text's probabilities does, as noise in that
# would make the rivals seem to matter less.
SURE_RANKS, SURE_RANKS_IN_LOSS = 20, 5
# Each span copies the counts of its tokens, and the common ones are in all of them.
N_SPANS = 8
# Runs times labels whose bases are held at once.
STEP_CELLS = 2**13


class Trial(NamedTuple):
    """Runs on some counts, and each one's weight in the loss."""

    part: MultiLabelPart
    data: Input
    runs: Runs
    weights: Reals
    # Booleans: the classes of each code of the runs' members, and the labels of each run's text.
    sets: scipy.sparse.csr_array
    given: scipy.sparse.csr_array

    def spans(self) -> list[Positions]:
        """Rows side by side share their members, which a span then reads only once."""
        order, sizes = np.argsort(self.runs.scored, kind="stable"), self._texts().sizes()
        return [order[own] for own in plan.text_spans(sizes[self.runs.scored[order]], N_SPANS)]

    def _texts(self) -> Texts:
        return column_texts(self.data, self.part.column)

    def bases(self, numbers: Positions) -> Iterator[tuple[Positions, np.ndarray, Positions]]:
        """For these runs, a few at a time: their numbers, their bases and their texts' lengths."""
        runs, part = self.runs.take(numbers), self.part
        rows = np.concatenate([runs.scored, runs.members])
        places, firsts = number_values(rows)
        scored, members = np.split(places.astype(np.intp), [len(numbers)])
        runs = runs._replace(scored=scored, members=members)
        sets = self.sets.indptr.astype(np.intp), self.sets.indices.astype(np.int32)
        kernel = LabelEvidence(
            part.counts,
            part.settings.wanted,
            part.row_weight.mean,
            self._texts(),
            rows[firsts],
            *sets,
        )
        for start, stop in plan.ranges(len(numbers), STEP_CELLS // part.counts.n_classes + 1):
            yield numbers[start:stop], *kernel.bases(*runs.between(start, stop))

    def left(self, numbers: Positions) -> Reals:
        """(runs, classes): the weight that stays in each while these runs' members are out."""
        runs, class_count = self.runs.take(numbers), self.part.counts.totals[-1]
        cells = runs.weights, runs.codes, runs.bounds
        gone = scipy.sparse.csr_array(cells, (len(numbers), self.sets.shape[0])) @ self.sets
        left = class_count - gone.toarray()
        return np.where(left > ROUNDING * class_count, left, 0)


class Pairs(NamedTuple):
    # float32 (pairs, bases)
    bases: np.ndarray
    runs: Positions
    lengths: Positions
    labels: Codes
    is_given: Mask
    # How many of its run's pairs each stands for, and its weight in the loss, which is often 0.
    stand_for: Reals
    weights: Reals
    # Whether any text that stays in the counts has the label.
    is_learned: Mask

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))


def pairs_of(trial: Trial, weights: Reals, first_run: int, n_threads: int | None) -> Pairs:
    """Without the texts that have no known token, as no weight changes what those get.

    Labels are ranked by the part's `weights`. The runs are numbered from `first_run`.
    """
    factors, starts = weights[:N_BASES].astype(np.float32), np.log(trial.part.rates())
    n_labels, is_possible = len(starts), trial.part.is_possible
    by_rank = 1 / np.arange(1, n_labels + 1)

    def sample(span: tuple[Positions, np.random.Generator]) -> Pairs:
        (numbers, generator), pieces = span, []
        for own, bases, lengths in trial.bases(numbers):
            order = np.argsort(-np.einsum("rlk,k->rl", bases, factors) - starts, kind="stable")
            is_given, nearness = trial.given[own].toarray(), np.empty(order.shape)
            np.put_along_axis(nearness, order, by_rank[None], axis=1)
            nearness[is_given] = 1
            draws = generator.random(order.shape) / nearness
            is_kept = (draws < SURE_RANKS) & is_possible & (lengths > 0)[:, None]
            kept = runs, labels = np.nonzero(is_kept)
            in_loss = (draws[kept] < SURE_RANKS_IN_LOSS) * trial.weights[own[runs]]
            pieces.append(
                Pairs(
                    bases[kept],
                    first_run + own[runs],
                    lengths[runs],
                    labels.astype(np.int32),
                    is_given[kept],
                    1 / np.minimum(SURE_RANKS * nearness[kept], 1),
                    in_loss / np.minimum(SURE_RANKS_IN_LOSS * nearness[kept], 1),
                    trial.left(own)[kept] > 0,
                )
            )
        return Pairs.joined(pieces)

    spans = trial.spans()
    tasks = list(zip(spans, new_generator().spawn(len(spans)), strict=True))
    return Pairs.joined(parallel_map(sample, tasks, n_threads))

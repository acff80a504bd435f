"""Some texts as a text part reads them, for its weights to be fitted."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse

from ...arrays import Mask, Positions, Reals
from ...kernels.fitting.text_evidence import TextEvidence
from ...kernels.reading.distinct import number_values
from ...kernels.text.sketches import frequencies, rarest_keys, shared_sums, sketch
from ...kernels.text.texts import Texts
from ...kernels.text.token_counts import TokenCounts
from ...threads import parallel_map, plan
from ..reading import Reading, Runs
from .token_types import Wanted

# Each span copies the counts of its tokens, and the common ones are in all of them.
N_SPANS = 8


class Sketches(NamedTuple):
    # uint32 (rows, bins)
    hashes: np.ndarray
    fingerprints: np.ndarray
    # By row: how many pieces of its text each of its hashes stands for.
    stands_for: Reals


@dataclass(eq=False)
class TextReading(Reading):
    """All texts are sketched, which is cheap. Only those in some run are cut into tokens."""

    texts: Texts
    counts: TokenCounts
    wanted: Wanted
    stands_alone: bool
    n_threads: int | None

    @functools.cached_property
    def _sketches(self) -> Sketches:
        pieces = parallel_map(
            lambda span: sketch(self.texts, span.start, span.stop),
            plan.text_spans(self.texts.sizes(), N_SPANS),
            self.n_threads,
        )
        return Sketches(*map(np.concatenate, zip(*pieces, strict=True)))

    @functools.cached_property
    def _frequencies(self) -> np.ndarray:
        return frequencies(self._sketches.hashes)

    @functools.cached_property
    def _surprises(self) -> np.ndarray:
        """By row and bin. An empty bin has none."""
        n_rows = len(self.texts)
        by_frequency = np.append(0, np.log(n_rows / np.arange(1, n_rows + 1)))
        return by_frequency.astype(np.float32).take(self._frequencies)

    def fingerprints(self) -> np.ndarray:
        return self._sketches.fingerprints

    def keys(self, rows: Positions) -> np.ndarray:
        hashes = self._sketches.hashes.take(rows, axis=0)
        is_all = np.array_equal(rows, np.arange(len(self.texts)))
        return rarest_keys(hashes, self._frequencies if is_all else frequencies(hashes))

    def shared_surprise(self, first: Positions, second: Positions) -> Reals:
        sums = shared_sums(self._sketches.hashes, self._surprises, first, second)
        return sums * self._sketches.stands_for[first]

    def write_evidence(
        self, runs: Runs, mix: scipy.sparse.csr_array, out: np.ndarray
    ) -> Mask | None:
        dense_mix, is_known = mix.toarray(), np.empty(len(runs.scored), bool)

        def write_span(numbers: Positions) -> None:
            own = runs.take(numbers)
            rows = np.concatenate([own.scored, own.members])
            places, firsts = number_values(rows)
            scored, members = np.split(places.astype(np.intp), [len(numbers)])
            n_scored = int(scored.max()) + 1
            kernel = TextEvidence(self.counts, self.wanted, self.texts, rows[firsts], n_scored)
            own = own._replace(scored=scored, members=members)
            is_known[numbers] = kernel.write(*own, dense_mix, numbers, out)

        # Rows side by side share their members, which a span then reads only once.
        order = np.argsort(runs.scored, kind="stable")
        spans = plan.text_spans(self.texts.sizes()[runs.scored[order]], N_SPANS)
        parallel_map(write_span, [order[span] for span in spans], self.n_threads)
        return is_known if self.stands_alone else None

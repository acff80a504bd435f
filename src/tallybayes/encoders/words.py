"""Free text as counts of its words."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse

from ..arrays import Mask, Positions, Reals
from ..inputs import Input
from ..inputs.sparse import SparseInput
from ..inputs.texts import require_strings
from ..inputs.value_types.free_text import bags_of_words
from ..kernels.reading.blocks import Reader
from ..kernels.text.vocabulary import Vocabulary
from ..limits import require
from ..snapshots import Snapshot
from .base import Encoder, SharedSlots, real_decoder, united_columns

TIMES = real_decoder(signed=False, gaps_allowed=False)


def _vocabulary_of(words: Sequence[str]) -> Vocabulary:
    encoded, none = [word.encode(errors="surrogatepass") for word in words], np.empty(0, np.uint64)
    sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
    return Vocabulary.from_arrays(np.frombuffer(b"".join(encoded), np.uint8), sizes, none, none)


class Words(Encoder):
    """Each word has a slot: column by column, and within one in the order in which they came."""

    reads_numbers = False

    def __init__(self, columns: Positions, vocabularies: Sequence[Vocabulary] = ()) -> None:
        super().__init__(columns, TIMES)
        self.vocabularies = vocabularies or [Vocabulary() for _ in columns]
        self.widths = [vocabulary.sizes[0] for vocabulary in self.vocabularies]
        self.offsets = [0, *itertools.accumulate(self.widths)]
        # Kernels need a column, so with no words there is one slot that nothing falls into.
        self._owners = columns.repeat(self.widths) if self.offsets[-1] else columns[:1]

    @property
    def n_slots(self) -> int:
        return len(self._owners)

    @property
    def read_columns(self) -> Positions:
        return self._owners

    def slots_by_column(self) -> list[Positions]:
        return list(itertools.starmap(np.arange, itertools.pairwise(self.offsets)))

    def words(self) -> list[str]:
        """The word of each slot."""
        pairs = zip(self.vocabularies, self.widths, strict=True)
        return [word for known, width in pairs for word in map(known.word, range(width))]

    def _bags(self, data: Input, weights: Reals | None, *, grow: bool) -> list[Any]:
        """For each column, the known words of its rows. Rows of no weight have none."""
        bags = []
        for column, vocabulary in zip(self.columns.tolist(), self.vocabularies, strict=True):
            distinct = data.distinct(column)
            codes, texts = distinct
            if weights is not None:
                codes, texts = np.where(weights > 0, codes, -1), distinct.occurring(weights > 0)
            require_strings(data, column, texts)
            # The code -1, of a missing cell, becomes the place of the None that is appended.
            rows = codes.astype(np.intp) % (len(texts) + 1)
            bags.append(bags_of_words([*texts, None], rows, vocabulary, grow=grow))
        return bags

    def _reader(self, bags: list[Any]) -> Reader:
        """Words stay in the order of their text, so a row's sum rounds alike in any batch."""
        arrays = bags[0]
        if len(bags) > 1:
            shapes = [(len(arrays[2]) - 1, width) for width in self.widths]
            cells = scipy.sparse.hstack(
                list(map(scipy.sparse.csr_array, bags, shapes, strict=True)), "csr"
            )
            arrays = cells.data, cells.indices, cells.indptr
        times, slots, bounds = arrays
        return SparseInput(times, slots, bounds, self.n_slots, times.dtype).numbers(None)

    def read(self, data: Input, matched: dict[int, bool] | None = None) -> Reader:
        return self._reader(self._bags(data, None, grow=False))

    def read_to_count(self, data: Input) -> Reader:
        batch = self.for_span()
        bags = batch._bags(data, None, grow=True)
        for known, own, (_, words, _) in zip(
            self.vocabularies, batch.vocabularies, bags, strict=True
        ):
            words[:] = known.numbers_of(own)[0].take(words)
            require((words >= 0).all(), "a word has no slot")
        return self._reader(bags)

    def for_span(self) -> Self:
        return type(self)(self.columns)

    def extended(self, data: Input, weights: Reals | None, n_threads: int) -> tuple[Self, Reader]:
        # Words only get added, so the slots that this encoder has keep their meaning.
        bags = self._bags(data, weights, grow=True)
        result = type(self)(self.columns, self.vocabularies)
        return self if result.widths == self.widths else result, result._reader(bags)

    def united(self, others: Sequence[Self]) -> Self:
        encoders = [self, *others]
        columns = united_columns(encoders)
        united = {column: Vocabulary() for column in columns.tolist()}
        for encoder in encoders:
            for column, theirs in zip(encoder.columns.tolist(), encoder.vocabularies, strict=True):
                united[column].add_words_of(theirs)
        return type(self)(columns, list(united.values()))

    def select(self, keep: Mask) -> Self:
        return type(self)(self.columns[keep], list(itertools.compress(self.vocabularies, keep)))

    def shared_slots(self, other: Self) -> SharedSlots | None:
        if self is other:
            return None
        slots = np.full(other.n_slots, -1)
        for theirs, ours in zip(*self.shared_columns(other), strict=True):
            numbers = self.vocabularies[ours].numbers_of(other.vocabularies[theirs])
            numbers = numbers[0, : other.widths[theirs]]
            own = slice(*other.offsets[theirs : theirs + 2])
            slots[own] = np.where(numbers < 0, -1, self.offsets[ours] + numbers)
        shared = np.flatnonzero(slots >= 0)
        return SharedSlots(shared, slots[shared])

    def shrunk(self, used_slots: Callable[[], Mask], unlearned: Self) -> Self:
        is_used = used_slots()[: self.offsets[-1]]
        if is_used.all():
            return self
        kept = []
        for known, stays in zip(
            self.vocabularies, np.split(is_used, self.offsets[1:-1]), strict=True
        ):
            letters, sizes, *rest = known.to_arrays()
            kept.append(Vocabulary.from_arrays(letters[stays.repeat(sizes)], sizes[stays], *rest))
        return type(self)(self.columns, kept)

    def snapshot(self) -> Snapshot:
        owners = self._owners[: self.offsets[-1]].astype(np.int64)
        return {"words": self.words()}, {"owners": owners}

    def restored(self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        words, owners = facts["words"], arrays["owners"]
        require(
            owners.dtype.kind == "i"
            and owners.shape == (len(words),)
            and np.isin(owners, self.columns).all()
            and (np.diff(owners) >= 0).all()
            and all(type(word) is str for word in words),
            "the words do not fit the columns",
        )
        bounds = itertools.pairwise([0, *owners.searchsorted(self.columns, "right")])
        return type(self)(
            self.columns, [_vocabulary_of(words[start:stop]) for start, stop in bounds]
        )

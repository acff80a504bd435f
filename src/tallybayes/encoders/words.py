"""Free text as counts of its words."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse

from ..arrays import Mask, Positions, Reals
from ..inputs import Input
from ..inputs.free_text import bags_of_words, require_strings
from ..inputs.sparse import sparse_input
from ..kernels.blocks import Reader
from ..limits import require
from .base import Encoder, Record, SharedSlots, real_decoder, united_columns

TIMES = real_decoder(signed=False, gaps_allowed=False)
# A column of X, and a word in it.
Word = tuple[int, str]


class Words(Encoder):
    """Each word of each column has a slot, in the order in which they came."""

    reads_numbers = False

    def __init__(self, columns: Positions, words: Iterable[Word] = ()) -> None:
        super().__init__(columns, TIMES)
        self.slots = dict(zip(dict.fromkeys(words), itertools.count()))
        # Kernels need a column, so with no words there is one slot that nothing falls into.
        owners = [column for column, _ in self.slots]
        self._owners = np.array(owners or columns[:1], dtype=np.intp)

    @property
    def n_slots(self) -> int:
        return len(self._owners)

    @property
    def read_columns(self) -> Positions:
        return self._owners

    def slots_by_column(self) -> list[Positions]:
        owners = self._owners[: len(self.slots)]
        return [np.flatnonzero(owners == column) for column in self.columns]

    def _bags(self, data: Input, weights: Reals | None = None) -> tuple[Any, list[Word]]:
        """Rows by the words that they have. Rows of no weight have none."""
        counted = np.ones(data.n_rows, dtype=bool) if weights is None else weights > 0
        parts, words = [], []
        for column in self.columns.tolist():
            distinct = data.distinct(column)
            texts = distinct.occurring(counted)
            require_strings(data, column, texts)
            bags, vocabulary = bags_of_words([*texts, None])
            parts.append(bags[np.where(counted, distinct.codes, -1)])
            words += [(column, vocabulary.word(k)) for k in range(bags.shape[1])]
        return scipy.sparse.hstack(parts, format="csr"), words

    def _slots_of(self, words: Iterable[Word]) -> Positions:
        return np.fromiter(map(self.slots.get, words, itertools.repeat(-1)), np.intp)

    def _reader(self, bags: Any, slots: Positions) -> Reader:
        known = np.flatnonzero(slots >= 0)
        bags = bags[:, known] if len(known) < len(slots) else bags
        parts = bags.data, slots[known][bags.indices], bags.indptr
        cells = scipy.sparse.csr_array(parts, (bags.shape[0], self.n_slots))
        # A row's sum must round alike whichever rows come with it.
        cells.sort_indices()
        return sparse_input(cells).numbers(None)

    def read(self, data: Input, matched: dict[int, bool] | None = None) -> Reader:
        bags, words = self._bags(data)
        return self._reader(bags, self._slots_of(words))

    def read_to_count(self, data: Input) -> Reader:
        bags, words = self._bags(data)
        slots = self._slots_of(words)
        require((slots >= 0).all(), "a word has no slot")
        return self._reader(bags, slots)

    def for_span(self) -> Self:
        return type(self)(self.columns)

    def extended(self, data: Input, weights: Reals | None, n_threads: int) -> tuple[Self, Reader]:
        bags, words = self._bags(data, weights)
        new = [word for word in words if word not in self.slots]
        result = type(self)(self.columns, [*self.slots, *new]) if new else self
        return result, result._reader(bags, result._slots_of(words))

    def united(self, others: Sequence[Self]) -> Self:
        parts = [self, *others]
        return type(self)(united_columns(parts), (word for part in parts for word in part.slots))

    def select(self, keep: Mask) -> Self:
        kept = set(self.columns[keep].tolist())
        return type(self)(self.columns[keep], (word for word in self.slots if word[0] in kept))

    def shared_slots(self, other: Self) -> SharedSlots | None:
        if self is other:
            return None
        ours = self._slots_of(other.slots)
        theirs = np.flatnonzero(ours >= 0)
        return SharedSlots(theirs, ours[theirs])

    def shrunk(self, used_slots: Callable[[], Mask], unlearned: Self) -> Self:
        is_used = used_slots()[: len(self.slots)]
        if is_used.all():
            return self
        return type(self)(self.columns, itertools.compress(self.slots, is_used.tolist()))

    def record(self) -> Record:
        owners = self._owners[: len(self.slots)].astype(np.int64)
        return {"words": [word for _, word in self.slots]}, {"owners": owners}

    def restored(self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        words, owners = facts["words"], arrays["owners"]
        require(
            owners.dtype.kind == "i"
            and owners.shape == (len(words),)
            and np.isin(owners, self.columns).all()
            and all(type(word) is str for word in words),
            "the words do not fit the columns",
        )
        result = type(self)(self.columns, zip(owners.tolist(), words, strict=True))
        require(len(result.slots) == len(words), "a word is repeated")
        return result

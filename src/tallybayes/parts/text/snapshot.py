"""Token counts as the arrays of a snapshot, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...arrays import Reals
from ...kernels.text.token_counts import TokenCounts, counts_from_arrays
from ...limits import require
from . import token_types
from .arrays import Cells, Tokens, to_arrays
from .token_types import NAMES, Wanted

CELL_ARRAYS = {"lengths": np.int32, "classes": np.int32, "counts": np.float64}
# Far beyond what learning gives, and far from making a score overflow.
MAX_TOKEN_COUNT = 1e100
# The two high bits of a byte of UTF-8 that does not start a character.
CONTINUATION = 0b10


def arrays_of(counts: TokenCounts) -> dict[str, np.ndarray]:
    tokens, cells = to_arrays(counts)
    characters = token_types.letters_of_triples(tokens.triples).encode("utf-8", "surrogatepass")
    arrays: dict[str, Any] = {
        "totals": counts.totals,
        "words.text": tokens.letters,
        "words.sizes": tokens.sizes,
        "pairs.words": token_types.words_of_pairs(tokens.pairs),
        "characters.text": np.frombuffer(characters, np.uint8),
    }
    for type_name, own in zip(NAMES, cells, strict=True):
        for name, array in zip(CELL_ARRAYS, own, strict=True):
            arrays[f"{type_name}.{name}"] = array
    return arrays


def restored_token_counts(
    arrays: Mapping[str, np.ndarray], wanted: Wanted, class_count: Reals, *, is_pruned: bool
) -> TokenCounts:
    """Raises ValueError for arrays that no texts could have given."""

    def read(name: str, dtype: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
        array = arrays[name]
        fits = array.ndim == 1 if shape is None else array.shape == shape
        is_typed = array.dtype.str[1:] == np.dtype(dtype).str[1:]
        require(fits and is_typed, f"{name} has the wrong shape or dtype")
        return np.array(array, dtype, order="C")

    pair_words = read("pairs.words", np.int32, (len(arrays["pairs.words"]), 2))
    characters = _decoded(read("characters.text", np.uint8))
    require(len(characters) % 3 == 0, "the characters do not come in threes")
    tokens = Tokens(
        read("words.text", np.uint8),
        read("words.sizes", np.int64),
        token_types.keys_of_pairs(pair_words),
        token_types.keys_of_triples(characters),
    )
    cells = [
        Cells(*(read(f"{type_name}.{name}", dtype) for name, dtype in CELL_ARRAYS.items()))
        for type_name in NAMES
    ]
    totals = read("totals", np.float64, (len(NAMES) + 1, len(class_count)))
    counts = counts_from_arrays(tokens, cells, totals, is_pruned)
    _decoded(tokens.letters)
    first_bytes = tokens.letters[tokens.sizes.cumsum() - tokens.sizes]
    require((first_bytes >> 6 != CONTINUATION).all(), "a word starts within a character")
    _check_counts(cells, totals, wanted)
    require(np.allclose(totals[-1], class_count, 1e-6, 1e-300), "the texts miss their classes")
    return counts


def _decoded(letters: np.ndarray) -> str:
    try:
        return letters.tobytes().decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        raise ValueError("the vocabulary is not UTF-8") from None


def _check_counts(cells: list[Cells], totals: Reals, wanted: Wanted) -> None:
    for counts in (totals, *(own.counts for own in cells)):
        is_sound = (counts >= 0) & (counts <= MAX_TOKEN_COUNT)
        require(is_sound.all(), "a count is negative or too large")
    for name, own, total, is_wanted in zip(NAMES, cells, totals[:-1], wanted, strict=True):
        sums = np.bincount(own.labels, own.counts, len(total))
        require(((own.lengths > 0) == is_wanted).all(), f"the {name} do not fit the parameters")
        require(np.allclose(sums, total, 1e-6, 1e-300), f"the {name} miss their totals")
        require(not sums[totals[-1] == 0].any(), f"a class with no texts has {name}")

"""A text model as plain arrays, and back. docs/saving.md describes them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Reals
from ..counts.rounding import restored_error_bound
from ..kernels.text.token_counts import counts_from_arrays
from ..kernels.text.token_scores import WEIGHTS_SHAPE
from ..limits import require
from ..snapshots import restored_classes
from ..text import blocks
from ..text.state import TextModel, TextSettings

CELL_ARRAYS = {"lengths": np.int32, "classes": np.int32, "counts": np.float64}
# Far beyond what learning gives, and far from making a score overflow.
MAX_TERM_COUNT, MAX_WEIGHT = 1e100, 1e12


def to_arrays(model: TextModel) -> dict[str, np.ndarray]:
    counts = model.lend()
    letters, sizes, pairs, triples = counts.vocabulary.to_arrays()
    characters = blocks.letters_of_triples(triples).encode("utf-8", "surrogatepass")
    arrays: dict[str, Any] = {
        "classes": model.classes,
        "weights": model.weights,
        "offsets": model.offsets,
        "totals": counts.totals,
        "words.text": letters,
        "words.sizes": sizes,
        "pairs.words": blocks.words_of_pairs(pairs),
        "characters.text": np.frombuffer(characters, np.uint8),
    }
    for block, name in enumerate(blocks.NAMES):
        for part, array in zip(CELL_ARRAYS, counts.cells(block), strict=True):
            arrays[f"{name}.{part}"] = array
    if counts.is_pruned:
        arrays["pruned"] = np.array([True])
    return arrays | (model.error_bound.arrays() if model.error_bound else {})


def from_arrays(
    settings: TextSettings, arrays: Mapping[str, np.ndarray], classes_declared: bool
) -> TextModel:
    """Raises ValueError for arrays that no fit could have given."""

    def read(name: str, dtype: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
        array = arrays[name]
        fits = array.ndim == 1 if shape is None else array.shape == shape
        is_typed = array.dtype.str[1:] == np.dtype(dtype).str[1:]
        require(fits and is_typed, f"{name} has the wrong shape or dtype")
        return np.array(array, dtype, order="C")

    classes = restored_classes(arrays)
    letters, sizes = read("words.text", np.uint8), read("words.sizes", np.int64)
    pairs = read("pairs.words", np.int32, (len(arrays["pairs.words"]), 2))
    triples = _decoded(read("characters.text", np.uint8))
    require(len(triples) % 3 == 0, "the characters do not come in threes")
    terms = letters, sizes, blocks.keys_of_pairs(pairs), blocks.keys_of_triples(triples)
    cells = [
        [read(f"{name}.{part}", dtype) for part, dtype in CELL_ARRAYS.items()]
        for name in blocks.NAMES
    ]
    totals = read("totals", np.float64, (len(blocks.NAMES) + 1, len(classes)))
    is_pruned = "pruned" in arrays and read("pruned", np.bool_, (1,))[0]
    counts = counts_from_arrays(terms, cells, totals, bool(is_pruned))
    _decoded(letters)
    require((letters[sizes.cumsum() - sizes] >> 6 != 2).all(), "a word starts within a character")
    require(sum(counts.vocabulary.sizes) <= settings.max_terms, "there are too many terms")
    _check_counts(cells, totals, settings.wanted)
    weights = read("weights", np.float64, WEIGHTS_SHAPE)
    offsets = read("offsets", np.float64, classes.shape)
    require((abs(np.append(weights, offsets)) <= MAX_WEIGHT).all(), "a weight is out of range")
    declared, error_bound = bool(classes_declared), restored_error_bound(arrays, len(classes))
    return TextModel(settings, classes, counts, weights, offsets, declared, error_bound).checked()


def _decoded(letters: np.ndarray) -> str:
    try:
        return letters.tobytes().decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        raise ValueError("the vocabulary is not UTF-8") from None


def _check_counts(cells: list[list[np.ndarray]], totals: Reals, wanted: blocks.Wanted) -> None:
    for counts in (totals, *(counts for _, _, counts in cells)):
        require(
            ((counts >= 0) & (counts <= MAX_TERM_COUNT)).all(), "a count is negative or too large"
        )
    for block, (lengths, labels, counts) in enumerate(cells):
        name, sums = blocks.NAMES[block], np.bincount(labels, counts, totals.shape[1])
        require(((lengths > 0) == wanted[block]).all(), f"the {name} do not fit the parameters")
        require(np.allclose(sums, totals[block], 1e-6, 1e-300), f"the {name} miss their totals")
        require(not sums[totals[-1] == 0].any(), f"a class with no texts has {name}")

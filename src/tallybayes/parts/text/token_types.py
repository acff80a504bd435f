"""The three types of token, and the layout of their keys."""

import numpy as np

NAMES = ("words", "pairs", "characters")
WORDS, PAIRS, CHARACTERS = range(len(NAMES))
# For each type, whether a model uses it.
type Wanted = tuple[bool, ...]
# In place of a pair's first word: the start of the text, and its first few words as a whole.
START, OPENING = -1, -2
# Where the code points lie in a triple's key.
TRIPLE_SHIFTS = np.array([42, 21, 0], dtype=np.uint64)


def words_of_pairs(keys: np.ndarray) -> np.ndarray:
    """(pairs, 2): the numbers of their words, or `START` or `OPENING` for the first."""
    return np.column_stack([(keys >> 32).astype(np.int32) - 1, keys.astype(np.int32)])


def keys_of_pairs(words: np.ndarray) -> np.ndarray:
    return (words[:, 0] + 1).astype(np.uint32).astype(np.uint64) << 32 | words[:, 1].astype(
        np.uint64
    )


def letters_of_triples(keys: np.ndarray) -> str:
    """Their characters, end to end."""
    points = keys[:, None] >> TRIPLE_SHIFTS & (2**21 - 1)
    return points.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


def keys_of_triples(letters: str) -> np.ndarray:
    points = np.frombuffer(letters.encode("utf-32-le", "surrogatepass"), "<u4").reshape(-1, 3)
    return (points.astype(np.uint64) << TRIPLE_SHIFTS).sum(axis=1)

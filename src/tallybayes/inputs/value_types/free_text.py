"""Columns that hold free text: their words, and how to tell them from categories."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy.sparse

from ...arrays import Codes, Positions, Reals
from ...kernels.text.tokeniser import Tokeniser
from ...kernels.text.vocabulary import Vocabulary
from ..base import Input
from ..cells import Distinct
from ..rows import Rows
from ..texts import read_texts
from .quantities import is_quantity

FREE_TEXT = "free text"
# A column is judged by its first values, at most this many.
JUDGED_VALUES = 10_000
# Fewer values do not show whether they repeat.
MIN_VALUES = 20
# Values of fewer words, on average, are names.
MIN_TOKENS = 3
# Fewer values that are this long may well be the start of free text.
DOUBTFUL_TOKENS = 5
# So many distinct values of that length are free text, however often they repeat.
MANY_VALUES = 200


def bags_of_words(
    texts: list[str | None], rows: Positions, vocabulary: Vocabulary, *, grow: bool
) -> tuple[Reals, Codes, Positions]:
    """How often these rows of the texts have each word, as the arrays of a CSR matrix."""
    tokeniser = Tokeniser([True, False, False])
    return tokeniser.bags_of(read_texts(texts), rows, vocabulary, 0, grow=grow, weighed=False)


def first_values(data: Input, column: int, weights: Reals | None) -> list[Distinct]:
    """Runs of the column's cells that count and are not missing or empty, enough to judge it by."""
    runs: list[Distinct] = []
    for start in range(0, data.n_rows, JUDGED_VALUES):
        rows = slice(start, min(start + JUDGED_VALUES, data.n_rows))
        codes, values = data.distinct(column, rows)
        is_kept = np.array([*(value not in (None, "") for value in values), False])[codes]
        if weights is not None:
            is_kept &= weights[rows] > 0
        if is_kept.any():
            runs.append(Distinct(codes[is_kept], values))
            if are_enough(runs):
                break
    return runs


def are_enough(runs: list[Distinct]) -> bool:
    return sum(len(run.codes) for run in runs) >= JUDGED_VALUES


class Verdict(NamedTuple):
    is_free_text: bool = False
    # Whether there are too few values to tell.
    is_doubtful: bool = False
    # Whether they are too short for free text, but mostly distinct, as file names and codes are.
    are_names: bool = False


def judge_text(runs: Iterable[Distinct]) -> Verdict:
    times: Counter[str] = Counter()
    n_values = 0
    for codes, values in runs:
        judged = codes[: JUDGED_VALUES - n_values]
        n_values += len(judged)
        for value, n in zip(values, np.bincount(judged).tolist(), strict=False):
            if n:
                times[value] += n
    is_few = n_values < MIN_VALUES
    do_repeat = not is_few and 2 * len(times) <= n_values
    if set(map(type, times)) != {str} or (do_repeat and len(times) < MANY_VALUES):
        return Verdict()
    vocabulary = Vocabulary()
    arrays = bags_of_words(list(times), np.arange(len(times)), vocabulary, grow=True)
    bags = scipy.sparse.csr_array(arrays, (len(times), vocabulary.sizes[0]))
    # Only tokens with a letter count, or codes such as "10.0.0.1" would be sentences.
    words = map(vocabulary.word, range(bags.shape[1]))
    lengths = bags @ np.array([any(map(str.isalpha, word)) for word in words], dtype=float)
    n_tokens = lengths.mean() if do_repeat else (lengths * list(times.values())).sum() / n_values
    is_long = n_tokens >= (DOUBTFUL_TOKENS if is_few or do_repeat else MIN_TOKENS)
    if not is_long and (is_few or do_repeat):
        return Verdict()
    # As categories, values such as "US$12 per day" meet the refusal that they need.
    if 2 * sum(map(is_quantity, times)) > len(times):
        return Verdict()
    return Verdict(not is_few, is_few) if is_long else Verdict(are_names=True)


def are_names(rows: Rows, column: int) -> bool:
    return judge_text(first_values(rows.data, column, rows.weights)).are_names


def is_mostly_distinct(rows: Rows, column: int) -> bool:
    """Among all the column's cells that count and are not missing or empty."""
    codes, values = rows.data.distinct(column)
    codes = codes if rows.weights is None else codes[rows.weights > 0]
    times = np.bincount(codes[codes >= 0], minlength=len(values))
    times = times[[value not in (None, "") for value in values]]
    return bool(2 * np.count_nonzero(times) > times.sum())

"""What a text part holds, in words: the evidence in one text, and the strongest tokens."""

import itertools
import unicodedata
from typing import Any

import numpy as np

from ...arrays import Mask, Positions, Reals, frozen
from ...inputs.cells import plain_list
from ...kernels.reading.distinct import number_objects
from ...kernels.scoring.odds import pick_pairs
from ...kernels.text.texts import Texts, script_of
from ...kernels.text.tokeniser import N_OPENING_WORDS, Tokeniser
from ...kernels.text.vocabulary import Vocabulary
from ...model.tally import Tally
from ...parts.text.arrays import Cells
from ...parts.text.part import TextPart
from ...parts.text.term import joint_scores, starts_of
from ...parts.text.token_types import NAMES, OPENING, PAIRS, START, WORDS, words_of_pairs
from ...threads import lock_for
from ..common.explanation import Explanation
from ..common.pairs import class_place, given_classes, prior_odds

# In ranking, each term has so many mean words more on both sides. That holds back the rare ones.
SMOOTHING = 3


def explain_text(
    tally: Tally, part: TextPart, texts: Texts, label: Any, against: Any
) -> Explanation:
    """The features are the text's distinct words, and their values how often each comes."""
    given = given_classes(tally.classes, label, against)
    with lock_for(tally):
        baseline = tally.baseline()
        scorer = part.scorer(tally.weighting.weights[tally.parts.index(part)])
        pairs = pick_pairs(joint_scores(scorer, texts, starts_of(baseline)), *given)
        first, second = pairs[0].tolist()
        odds = scorer.evidence(texts, 0, first, second)
    words, times, weights, is_known = by_word(texts, odds)
    start = baseline.scores if is_known.any() else baseline.without_evidence
    prior, classes = float(prior_odds(start, pairs)[0]), plain_list(tally.classes)
    shown = frozen(words), frozen(times), frozen(weights), frozen(~is_known)
    return Explanation(classes[first], classes[second], prior, *shown)


def by_word(texts: Texts, odds: Any) -> tuple[np.ndarray, Positions, Reals, Mask]:
    """The distinct words, how often each comes, its log odds, and whether a token of it is known.

    `odds` has, by token type, the log odds of the text's distinct tokens.
    """
    spaced_words = Tokeniser([False] * len(NAMES)).words_of(texts, 0)
    numbers, words = number_objects(np.fromiter((word for word, _ in spaced_words), object))
    weights, is_known = np.zeros(len(words)), np.zeros(len(words), dtype=bool)
    for token_odds, (tokens, *owners) in zip(odds, _occurrences(spaced_words), strict=True):
        if len(token_odds):
            each, is_counted = _odds_by_occurrence(token_odds, tokens)
            for owner in owners:
                weights += np.bincount(numbers[owner], each / len(owners), len(words))
                is_known[numbers[owner[is_counted]]] = True
    return np.array(words, dtype=object), np.bincount(numbers), weights, is_known


def _occurrences(
    spaced_words: list[tuple[str, bool]],
) -> list[tuple[list[Any], Positions, Positions]]:
    """By token type: the tokens as they come, and for each the two words that share its credit.

    A triple belongs to the word of its middle character, or to both words around a space. A
    script belongs to the words of its letters.
    """
    words, places = [word for word, _ in spaced_words], np.arange(len(spaced_words))
    pieces = [f" {word}" if is_spaced else word for word, is_spaced in spaced_words]
    line = "".join(pieces) + " "
    owners = places.repeat([len(piece) for piece in pieces])[1:]
    is_space = np.array([character == " " for character in line[1:-1]], dtype=bool)
    opening = places[:N_OPENING_WORDS]
    pairs = [*zip([START, *words], words, strict=False), *((OPENING, words[k]) for k in opening)]
    scripts = [] if line.isascii() else list(map(script_of, line[1:-1]))
    triples = [line[k : k + 3] for k in range(len(line) - 2)] + list(filter(None, scripts))
    of_scripts = owners[[k for k, script in enumerate(scripts) if script]]
    return [
        (words, places, places),
        (pairs, np.append(np.maximum(places - 1, 0), opening), np.append(places, opening)),
        (triples, np.append(owners - is_space, of_scripts), np.append(owners, of_scripts)),
    ]


def _odds_by_occurrence(odds: Reals, tokens: list[Any]) -> tuple[Reals, Mask]:
    """Split each distinct token's log odds evenly among its occurrences. Say which are known."""
    numbers, _ = number_objects(np.fromiter(tokens, object))
    each = (odds / np.bincount(numbers))[numbers]
    return np.nan_to_num(each), ~np.isnan(each)


def top_tokens(tally: Tally, part: TextPart, label: Any, n: int | None) -> list[str]:
    """By the counts alone, as learned weights may leave all the say to the characters."""
    place = class_place(tally.classes, "label", label)
    with lock_for(tally):
        vocabulary, (*totals, class_count) = part.counts.vocabulary, part.counts.totals
        kind = WORDS if totals[WORDS].any() else PAIRS
        if not (totals[kind].any() and class_count[place]):
            return []
        added = SMOOTHING * totals[kind].sum() / class_count.sum() / vocabulary.sizes[kind]
        cells = (Cells(*part.counts.cells(token_type)) for token_type in (WORDS, PAIRS))
        of_words, of_pairs = (_importances(own, class_count, place, added) for own in cells)
        return best_terms(vocabulary, of_words, of_pairs, n)


def _importances(cells: Cells, class_count: Reals, place: int, added: float) -> Reals:
    """A token's mean value in a class's texts, times its squared log ratio to that in all others.

    So a topic, which most of the texts have, comes before a signature that only this class has.
    """
    is_own, n_others = cells.labels == place, np.delete(class_count, place).sum()
    own, others = (
        np.bincount(cells.tokens(), cells.counts * mask, len(cells.lengths)) / (n_texts or 1)
        for mask, n_texts in ((is_own, class_count[place]), (~is_own, n_others))
    )
    return own * np.log((own + added) / (others + added)).clip(0) ** 2


def best_terms(
    vocabulary: Vocabulary, of_words: Reals, of_pairs: Reals, n: int | None
) -> list[str]:
    """The words and pairs whose margins are the highest, and over 0.

    A pair with a sign, the start or the opening would only repeat its word.
    """
    pairs, n_words = words_of_pairs(vocabulary.keys(PAIRS)), len(of_words)
    margins = np.concatenate([of_words, np.where(pairs[:, 0] < 0, 0, of_pairs)])
    found = np.flatnonzero(margins > 0)
    ranked = (
        list(map(vocabulary.word, [k] if k < n_words else pairs[k - n_words]))
        for k in found[np.argsort(-margins[found], kind="stable")]
    )
    kept = (own for own in ranked if len(own) == 1 or not any(map(_is_sign, own)))
    return list(map(" ".join, itertools.islice(kept, n)))


def _is_sign(word: str) -> bool:
    return unicodedata.category(word[0])[0] not in "LMN"

"""What a text part holds, in words: the evidence in one text, and the strongest tokens."""

from typing import Any

import numpy as np

from ...arrays import Mask, Positions, Reals, frozen
from ...inputs.cells import plain_list
from ...kernels.reading.distinct import number_objects
from ...kernels.scoring.odds import pick_pairs
from ...kernels.text.texts import Texts, script_of
from ...kernels.text.tokeniser import N_OPENING_WORDS, Tokeniser
from ...model.tally import Tally
from ...parts.text.arrays import Cells
from ...parts.text.components import plain_weights
from ...parts.text.part import TextPart
from ...parts.text.term import joint_scores, starts_of
from ...parts.text.token_types import NAMES, OPENING, PAIRS, START, WORDS, words_of_pairs
from ...threads import lock_for
from ..common.explanation import Explanation
from ..common.pairs import class_place, given_classes, prior_odds


def explain_text(
    tally: Tally, part: TextPart, texts: Texts, label: Any, against: Any
) -> Explanation:
    """The features are the text's distinct words, and their values how often each comes."""
    if len(texts) != 1:
        raise ValueError(f"explain takes one text, but got {len(texts)}.")
    given = given_classes(tally.classes, label, against)
    with lock_for(tally):
        baseline = tally.baseline()
        scorer = part.scorer(tally.weighting.weights[tally.parts.index(part)])
        pairs = pick_pairs(joint_scores(scorer, texts, starts_of(baseline)), *given)
        first, second = pairs[0].tolist()
        odds = scorer.evidence(texts, 0, first, second)
    words, times, weights, is_known = _by_word(texts, odds)
    start = baseline.scores if is_known.any() else baseline.without_evidence
    prior, classes = float(prior_odds(start, pairs)[0]), plain_list(tally.classes)
    shown = frozen(words), frozen(times), frozen(weights), frozen(~is_known)
    return Explanation(classes[first], classes[second], prior, *shown)


def _by_word(texts: Texts, odds: Any) -> tuple[np.ndarray, Positions, Reals, Mask]:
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


def _counts_in(part: TextPart, token_type: int, place: int) -> Reals:
    cells = Cells(*part.counts.cells(token_type))
    is_own = cells.labels == place
    return np.bincount(cells.tokens()[is_own], cells.counts[is_own], len(cells.lengths))


def top_tokens(tally: Tally, part: TextPart, label: Any, n: int | None) -> list[str]:
    """Each token goes by what it adds to the class's own texts, against the best other class.

    Plain weights are used, as learned ones may leave all the say to the characters.
    """
    place = class_place(tally.classes, "label", label)
    with lock_for(tally):
        vocabulary, scorer = part.counts.vocabulary, part.scorer(plain_weights((1, 1, 1)))
        pairs = words_of_pairs(vocabulary.keys(PAIRS))
        of_words = scorer.margins(WORDS, place)
        # A pair with the start or the opening would only repeat its word.
        of_pairs = np.where(pairs[:, 0] < 0, 0, scorer.margins(PAIRS, place))
        of_words *= _counts_in(part, WORDS, place)
        of_pairs *= _counts_in(part, PAIRS, place)
        margins, n_words = np.concatenate([of_words, of_pairs]), len(of_words)
        found = np.flatnonzero(margins > 0)
        return [
            " ".join(map(vocabulary.word, [k] if k < n_words else pairs[k - n_words]))
            for k in found[np.argsort(-margins[found], kind="stable")[:n]]
        ]

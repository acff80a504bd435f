"""What a text model holds, in words: the evidence in one text, and the strongest terms."""

from typing import Any

import numpy as np

from ..arrays import Mask, Positions, Reals, frozen
from ..inputs.cells import plain, plain_list
from ..kernels.distinct import number_objects
from ..kernels.term_scores import TextScorer
from ..kernels.texts import Texts
from ..kernels.tokeniser import Tokeniser
from ..text.blocks import PAIRS, WORDS, words_of_pairs
from ..text.state import TextModel
from ..text.weighting import plain_weights
from ..threads import lock_for
from .explanation import Explanation, pick_classes, prior_odds


def explain_text(model: TextModel, texts: Texts, label: Any, against: Any) -> Explanation:
    """The features are the text's distinct words, and their values how often each comes."""
    if len(texts) != 1:
        raise ValueError(f"explain takes one text, but got {len(texts)}.")
    classes = plain_list(model.classes)
    with lock_for(model):
        first, second = pick_classes(classes, model.scores(texts, 1)[0], label, against)
        odds = model.scorer().evidence(texts, 0, first, second)
        priors = model.log_priors()[:, [first, second]]
    tokens = Tokeniser([False] * 3).words_of(texts, 0)
    numbers, words = number_objects(np.fromiter((word for word, _ in tokens), object))
    weights, is_known = np.zeros(len(words)), np.zeros(len(words), dtype=bool)
    for block_odds, (terms, *owners) in zip(odds, _occurrences(tokens), strict=True):
        if len(block_odds):
            shares, is_counted = _shares(block_odds, terms)
            for owner in owners:
                weights += np.bincount(numbers[owner], shares / 2, len(words))
                is_known[numbers[owner[is_counted]]] = True
    prior = prior_odds(priors[int(is_known.any())])
    features, times = np.array(words, dtype=object), np.bincount(numbers)
    shown = frozen(features), frozen(times), frozen(weights), frozen(~is_known)
    return Explanation(classes[first], classes[second], prior, *shown)


def _occurrences(tokens: list[tuple[str, bool]]) -> list[tuple[list[Any], Positions, Positions]]:
    """By block: the terms as they come, and for each the two tokens that share its credit.

    A triple belongs to the word of its middle character, or to both words around a space.
    """
    words, places = [word for word, _ in tokens], np.arange(len(tokens))
    pieces = [" " * is_spaced + word for word, is_spaced in tokens]
    line = "".join(pieces) + " "
    owners = places.repeat([len(piece) for piece in pieces])[1:]
    is_space = np.array([character == " " for character in line[1:-1]], dtype=bool)
    return [
        (words, places, places),
        (list(zip([None, *words], words, strict=False)), np.maximum(places - 1, 0), places),
        ([line[k : k + 3] for k in range(len(line) - 2)], owners - is_space, owners),
    ]


def _shares(odds: Reals, terms: list[Any]) -> tuple[Reals, Mask]:
    """Split each distinct term's log odds evenly among its occurrences, and say which are known."""
    numbers, _ = number_objects(np.fromiter(terms, object))
    shares = (odds / np.bincount(numbers))[numbers]
    return np.nan_to_num(shares), ~np.isnan(shares)


def top_terms(model: TextModel, label: Any, n: int | None) -> list[str]:
    """Learned weights may cancel between blocks, so terms are ranked by their plain scores."""
    classes = plain_list(model.classes)
    if plain(label) not in classes:
        raise ValueError(f"label={label!r} is not a class. Choose one from classes_.")
    with lock_for(model):
        vocabulary, place = model.counts.vocabulary, classes.index(plain(label))
        scorer = TextScorer(model.counts, model.settings.wanted, plain_weights((1, 1, 1)))
        words, pairs = scorer.margins(WORDS, place), words_of_pairs(vocabulary.keys(PAIRS))
        # A text's first word makes a pair with nothing, which would only repeat the word.
        margins = np.append(words, np.where(pairs[:, 0] < 0, 0, scorer.margins(PAIRS, place)))
        found = np.flatnonzero(margins > 0)
        return [
            " ".join(map(vocabulary.word, [k] if k < len(words) else pairs[k - len(words)]))
            for k in found[np.argsort(-margins[found], kind="stable")[:n]]
        ]

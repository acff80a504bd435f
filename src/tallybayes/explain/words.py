"""What a text model holds, in words: the evidence in one text, and the strongest tokens."""

from typing import Any

import numpy as np

from ..arrays import Mask, Positions, Reals, frozen
from ..inputs.cells import plain_list
from ..kernels.reading.distinct import number_objects
from ..kernels.scoring.odds import pick_pairs
from ..kernels.text.texts import Texts
from ..kernels.text.token_scores import TextScorer
from ..kernels.text.tokeniser import Tokeniser
from ..kernels.text.vocabulary import Vocabulary
from ..text.blocks import CHARACTERS, NAMES, PAIRS, WORDS, letters_of_triples, words_of_pairs
from ..text.state import TextModel
from ..text.weighting import plain_weights
from ..threads import lock_for
from .against_rest import log_odds_of_cells
from .chance import ratio, share_of_chi_squared
from .explanation import Explanation
from .pairs import class_place, given_classes, prior_odds
from .scorecard import Card, card_of


def explain_text(model: TextModel, texts: Texts, label: Any, against: Any) -> Explanation:
    """The features are the text's distinct words, and their values how often each comes."""
    if len(texts) != 1:
        raise ValueError(f"explain takes one text, but got {len(texts)}.")
    classes = plain_list(model.classes)
    with lock_for(model):
        given = given_classes(model.classes, label, against)
        pairs = pick_pairs(model.scores(texts, 1), *given)
        first, second = pairs[0].tolist()
        odds = model.scorer().evidence(texts, 0, first, second)
        priors = model.log_priors()
    words, times, weights, is_known = _by_word(texts, odds)
    prior = float(prior_odds(priors[int(is_known.any())], pairs)[0])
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


def text_contributions(
    model: TextModel, texts: Texts, label: Any, against: Any, n_threads: int | None
) -> Reals:
    """(rows, 2): the log odds that each text adds, and the prior."""
    given = given_classes(model.classes, label, against)
    with lock_for(model):
        scores, (bare, with_offsets) = model.scores(texts, n_threads), model.log_priors()
        pairs = pick_pairs(scores, *given)
        # A text with no known token scores exactly the prior, without the offsets.
        is_known = (scores != bare).any(axis=1)
        priors = np.where(is_known, prior_odds(with_offsets, pairs), prior_odds(bare, pairs))
        if np.isinf(priors).any():
            # A prior of 0 has swallowed the evidence.
            model.scorer().score(texts, 0, np.zeros((2, len(bare))), scores)
            evidence = np.take_along_axis(scores, pairs, axis=1)
        else:
            evidence = np.take_along_axis(scores, pairs, axis=1) - with_offsets[pairs]
    return np.column_stack([np.where(is_known, evidence[:, 0] - evidence[:, 1], 0), priors])


def _occurrences(
    spaced_words: list[tuple[str, bool]],
) -> list[tuple[list[Any], Positions, Positions]]:
    """By token type: the tokens as they come, and for each the two words that share its credit.

    A triple belongs to the word of its middle character, or to both words around a space.
    """
    words, places = [word for word, _ in spaced_words], np.arange(len(spaced_words))
    pieces = [f" {word}" if is_spaced else word for word, is_spaced in spaced_words]
    line = "".join(pieces) + " "
    owners = places.repeat([len(piece) for piece in pieces])[1:]
    is_space = np.array([character == " " for character in line[1:-1]], dtype=bool)
    return [
        (words, places, places),
        (list(zip([None, *words], words, strict=False)), np.maximum(places - 1, 0), places),
        ([line[k : k + 3] for k in range(len(line) - 2)], owners - is_space, owners),
    ]


def _odds_by_occurrence(odds: Reals, tokens: list[Any]) -> tuple[Reals, Mask]:
    """Split each distinct token's log odds evenly among its occurrences. Say which are known."""
    numbers, _ = number_objects(np.fromiter(tokens, object))
    each = (odds / np.bincount(numbers))[numbers]
    return np.nan_to_num(each), ~np.isnan(each)


def text_separation(model: TextModel) -> float:
    """How far the texts move the log odds, on the scale of the `importances` of other columns."""
    with lock_for(model):
        scorer, totals, found = model.scorer(), model.counts.totals, 0.0
        for token_type, sums in enumerate(totals[:-1]):
            lengths, classes, counts = model.counts.cells(token_type)
            if not sums.any():
                continue
            tokens = np.arange(len(lengths)).repeat(lengths)
            expected = np.bincount(tokens, counts)[tokens] * (sums / sums.sum())[classes]
            # The squares of a text's values sum to 1, which gives the size of one occurrence.
            occurrence = totals[-1].sum() / sums.sum()
            chi_squared = (ratio(counts, expected) @ counts - sums.sum()) / occurrence
            sizes = np.count_nonzero(lengths), np.count_nonzero(sums), sums.sum() / occurrence
            separation = scorer.cell_scores(token_type, lengths, classes) @ (counts - expected)
            found += separation * float(share_of_chi_squared(chi_squared, *sizes))
    return found


def text_scorecard(model: TextModel, log_prior: Reals) -> Card:
    """Only the classes that had a token have a row for it: in the others it scores 0."""
    with lock_for(model):
        scorer = model.scorer()
        by_type = [model.counts.cells(token_type) for token_type in range(len(NAMES))]
        scores = np.concatenate(
            [scorer.cell_scores(k, *cells[:2]) for k, cells in enumerate(by_type)]
        )
        names, tokens = _tokens(model.counts.vocabulary)
    lengths, classes, counts = map(np.concatenate, zip(*by_type, strict=True))
    starts = (lengths.cumsum() - lengths)[lengths > 0]
    # Each token's cells go from the last class to the first.
    order = np.repeat(2 * lengths.cumsum() - lengths - 1, lengths) - np.arange(len(classes))
    classes, counts, scores = classes[order], counts[order], scores[order]
    return card_of(
        model.classes,
        log_prior,
        classes,
        feature=names.repeat(lengths),
        level=tokens.repeat(lengths),
        count=counts,
        log_odds=log_odds_of_cells(scores, classes, starts, log_prior),
        score=scores,
    )


def _tokens(vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """Each token's type and text."""
    words = np.fromiter(map(vocabulary.word, range(vocabulary.sizes[WORDS])), object)
    first, second = words_of_pairs(vocabulary.keys(PAIRS)).T
    # A text's first word follows word -1, which is nothing.
    pairs = np.where(first < 0, "", (words + " ")[first]) + words[second]
    letters = letters_of_triples(vocabulary.keys(CHARACTERS))
    triples = np.fromiter((letters[k : k + 3] for k in range(0, len(letters), 3)), object)
    names = np.array(NAMES, dtype=object).repeat(vocabulary.sizes)
    names[len(words) + np.flatnonzero(first < 0)] = "first word"
    return names, np.concatenate([words, pairs, triples])


def top_terms(model: TextModel, label: Any, n: int | None) -> list[str]:
    """Learned weights may cancel between token types, so tokens go by their plain scores."""
    place = class_place(model.classes, "label", label)
    with lock_for(model):
        vocabulary = model.counts.vocabulary
        scorer = TextScorer(model.counts, model.settings.wanted, plain_weights((1, 1, 1)))
        words, pairs = scorer.margins(WORDS, place), words_of_pairs(vocabulary.keys(PAIRS))
        # A text's first word makes a pair with nothing, which would only repeat the word.
        margins = np.concatenate(
            [words, np.where(pairs[:, 0] < 0, 0, scorer.margins(PAIRS, place))]
        )
        found = np.flatnonzero(margins > 0)
        return [
            " ".join(map(vocabulary.word, [k] if k < len(words) else pairs[k - len(words)]))
            for k in found[np.argsort(-margins[found], kind="stable")[:n]]
        ]

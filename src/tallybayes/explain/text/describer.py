"""What a text part has to say. It never asks for the term, which would freeze the counts."""

import numpy as np

from ...arrays import Reals
from ...inputs import Input
from ...inputs.texts import column_texts
from ...kernels.text.vocabulary import Vocabulary
from ...parts.text.part import TextPart
from ...parts.text.term import TextTerm
from ...parts.text.token_types import (
    CHARACTERS,
    NAMES,
    OPENING,
    PAIRS,
    START,
    WORDS,
    letters_of_triples,
    words_of_pairs,
)
from ..common.against_rest import log_odds_of_cells
from ..common.chance import ratio, share_of_chi_squared
from ..common.describer import Describer, RowNotes
from ..common.scorecard import Card, card_of
from ..common.separations import Gains
from .words import by_word


class TextDescriber(Describer[TextPart, TextTerm]):
    @property
    def _is_whole_model(self) -> bool:
        return len(self.tally.parts) == 1

    def note_row(self, row: Input, odds: Reals, notes: RowNotes) -> None:
        column = self.part.column
        notes.skipped[column] = odds[column] == 0
        texts = column_texts(row, column)
        by_type = self.part.scorer(self.weights).evidence(texts, 0, *notes.pair)
        words, _, weights, is_known = by_word(texts, by_type)
        if is_known.any():
            notes.words[column] = dict(
                zip(words[is_known], weights[is_known].tolist(), strict=True)
            )

    def add_separations(self, alone: Reals, gains: Gains) -> None:
        if not self._is_whole_model:
            alone[self.part.column] += self._separation()
        elif any(self.part.counts.vocabulary.sizes):
            # There is no other feature to measure it against.
            alone[self.part.column] = np.count_nonzero(self.tally.class_count) > 1

    def _separation(self) -> float:
        """How far the texts move the log odds, on the scale of the other columns."""
        scorer, found = self.part.scorer(self.weights), 0.0
        *by_type, class_count = self.part.counts.totals
        for token_type, sums in enumerate(by_type):
            if not sums.any():
                continue
            lengths, classes, counts = self.part.counts.cells(token_type)
            tokens = np.arange(len(lengths)).repeat(lengths)
            expected = np.bincount(tokens, counts)[tokens] * (sums / sums.sum())[classes]
            # The squares of a text's values sum to 1, which gives the size of one occurrence.
            occurrence = class_count.sum() / sums.sum()
            chi_squared = (ratio(counts, expected) @ counts - sums.sum()) / occurrence
            sizes = np.count_nonzero(lengths), np.count_nonzero(sums), sums.sum() / occurrence
            separation = scorer.cell_scores(token_type, lengths, classes) @ (counts - expected)
            found += separation * float(share_of_chi_squared(chi_squared, *sizes))
        return found

    def cards(self, names: np.ndarray, log_prior: Reals) -> list[Card]:
        """Among other features, the token types make way for the column's name."""
        card = self._card_by_token_type(log_prior)
        if self._is_whole_model:
            return [card]
        token_types = card["feature"]
        feature = names[[self.part.column]].repeat(len(token_types))
        return [card | {"feature": feature, "given": token_types}]

    def _card_by_token_type(self, log_prior: Reals) -> Card:
        """Only the classes that had a token have a row for it: in the others it scores 0."""
        scorer = self.part.scorer(self.weights)
        by_type = [self.part.counts.cells(token_type) for token_type in range(len(NAMES))]
        scores = np.concatenate(
            [scorer.cell_scores(k, *cells[:2]) for k, cells in enumerate(by_type)]
        )
        token_types, tokens = _tokens(self.part.counts.vocabulary)
        lengths, classes, counts = map(np.concatenate, zip(*by_type, strict=True))
        starts = (lengths.cumsum() - lengths)[lengths > 0]
        # Each token's cells go from the last class to the first.
        order = np.repeat(2 * lengths.cumsum() - lengths - 1, lengths) - np.arange(len(classes))
        classes, counts, scores = classes[order], counts[order], scores[order]
        return card_of(
            self.tally.classes,
            log_prior,
            classes,
            feature=token_types.repeat(lengths),
            level=tokens.repeat(lengths),
            count=counts,
            log_odds=log_odds_of_cells(scores, classes, starts, log_prior),
            score=scores,
        )

    def check_drawable(self) -> None:
        if self._is_whole_model:
            raise TypeError(
                "TextNB has too many tokens to draw. Use its top_terms, or plot.evidence."
            )

    def effect_curve(self, column: int) -> None:
        if column == self.part.column:
            raise ValueError("A column of text has too many tokens to draw. See the scorecard.")


def _tokens(vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """Each token's type and text."""
    words = np.fromiter(map(vocabulary.word, range(vocabulary.sizes[WORDS])), object)
    first, second = words_of_pairs(vocabulary.keys(PAIRS)).T
    pairs = np.append(words + " ", ["", ""])[first] + words[second]
    letters = letters_of_triples(vocabulary.keys(CHARACTERS))
    triples = np.fromiter((letters[k : k + 3] for k in range(0, len(letters), 3)), object)
    names = np.array(NAMES, dtype=object).repeat(vocabulary.sizes)
    names[len(words) + np.flatnonzero(first == START)] = "first word"
    names[len(words) + np.flatnonzero(first == OPENING)] = "opening word"
    return names, np.concatenate([words, pairs, triples])

"""The evidence for one label in a text, in words, and the label's strongest tokens."""

from typing import Any, cast

import numpy as np

from ...arrays import Positions, Reals, frozen
from ...inputs.cells import plain_list
from ...inputs.schema import MultiLabelSchema
from ...kernels.text.multilabel import BASES_SHAPE, PSEUDO_COUNTS, LabelScorer
from ...kernels.text.texts import Texts
from ...model.tally import Tally
from ...parts.multilabel.part import MultiLabelPart
from ...parts.multilabel.steps import N_BASES, Steps
from ...parts.multilabel.term import LabelTerm
from ...parts.text.token_types import PAIRS, WORDS
from ...threads import lock_for
from ..common.explanation import Explanation
from ..common.pairs import class_place
from ..text.words import best_terms, by_word

# No word looks like this, as a bracket is a word by itself.
OTHER_LABELS = "(other labels)"
# The forms of the bases that `top_tokens` ranks by, and that a text takes from one token alone.
ODDS, TOP_SHARE = 0, 2
# With less smoothing, the signature of a few texts would come before their topic.
RANKING_PSEUDO_COUNT = 10.0


def label_place(tally: Tally, label: Any) -> int:
    """A column of a table of 0 and 1 goes by its number or its name."""
    form = cast(MultiLabelSchema, tally.schema).label_form
    if form and isinstance(label, str) and label in form.names:
        label = form.names.index(label)
    return class_place(tally.classes, "label", label)


def _term(tally: Tally) -> LabelTerm:
    """It is good while the tally's lock is held."""
    part = cast(MultiLabelPart, tally.parts[0])
    return part.label_term(tally.weighting.weights[0], tally.baseline(), with_table=False)


def _places(tally: Tally, label: Any, odds: Reals) -> Positions:
    """For each text, that of the label, or else of its most probable one."""
    if label is None and not tally.class_count[:-1].any():
        raise ValueError("The model has seen no label, so there is none to explain.")
    if label is None:
        return odds.argmax(axis=1)
    if not tally.class_count[place := label_place(tally, label)]:
        raise ValueError(f"No text has had the label {label!r}, so it has no odds.")
    return np.full(len(odds), place)


def split_odds(
    tally: Tally, steps: Steps, sums: Reals, lengths: Positions, label: Any
) -> tuple[Positions, Reals]:
    """Each text's label, and (3, texts): the log odds of a text as long that spoke for no label,
    what its evidence for this label adds, and what that for the others adds then."""
    blank, odds = steps.alone(np.zeros(sums.shape), lengths), steps.alone(sums, lengths)
    stages = [(blank, blank), (odds, blank), (odds, odds)]
    found = np.array([steps.among(own, steps.rivals(others), lengths) for own, others in stages])
    places = _places(tally, label, found[-1])
    return places, np.diff(found[:, np.arange(len(places)), places], axis=0, prepend=0)


def explain_label(tally: Tally, texts: Texts, label: Any) -> Explanation:
    """The label's evidence is shared out among the words as they added to its first step."""
    with lock_for(tally):
        term = _term(tally)
        (place,), pieces = split_odds(tally, term.steps, *term.scorer.score(texts), label)
        by_type = term.scorer.in_text(texts, 0, place)
    prior, own, others = pieces.ravel().tolist()
    of_shares = tally.weighting.weights[0][:N_BASES].reshape(BASES_SHAPE)[:, TOP_SHARE]
    added = list(map(_with_top_shares, by_type, of_shares, strict=True))
    words, times, weights, is_known = by_word(texts, added)
    weights *= own / (weights.sum() or 1)
    if others:
        words, times = np.append(words, OTHER_LABELS), np.append(times, len(tally.classes) - 1)
        weights, is_known = np.append(weights, others), np.append(is_known, True)
    name = plain_list(tally.classes)[place] if label is None else plain_list([label])[0]
    shown = frozen(words), frozen(times), frozen(weights), frozen(~is_known)
    return Explanation(name, f"not {name}", prior, *shown)


def _with_top_shares(tokens: Reals, weights: Reals) -> Reals:
    """What each token adds. Those that tie for a top share split it."""
    sums, excess, seen = tokens.T
    shares = excess[:, None] / (seen[:, None] + PSEUDO_COUNTS)
    is_top = shares == shares.max(axis=0, initial=0)
    return sums + (shares * is_top / np.maximum(is_top.sum(axis=0), 1)) @ weights


def top_tokens(tally: Tally, label: Any, n: int | None) -> list[str]:
    """Each goes by how much more of it the label has than expected, times its plain log odds."""
    place, part = label_place(tally, label), cast(MultiLabelPart, tally.parts[0])
    weights = np.zeros(BASES_SHAPE)
    weights[:, ODDS, PSEUDO_COUNTS.index(RANKING_PSEUDO_COUNT)] = 1
    with lock_for(tally):
        scorer = LabelScorer(
            part.counts, part.settings.wanted, part.row_weight.mean, weights.ravel()
        )
        found = [scorer.in_vocabulary(token_type, place) for token_type in (WORDS, PAIRS)]
        of_words, of_pairs = (own[:, 0] * own[:, 1] for own in found)
        return best_terms(part.counts.vocabulary, of_words, of_pairs, n)

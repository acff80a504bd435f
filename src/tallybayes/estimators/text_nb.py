"""A classifier for raw text."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from ..explain.common.explanation import Explanation
from ..explain.text.words import explain_text, top_tokens
from ..inputs.cells import plain
from ..inputs.schema import Schema, TextSchema
from ..inputs.texts import column_texts
from ..inputs.value_types.kinds import KindRules
from ..kernels.text.texts import Texts
from ..model.settings import Settings, by_name
from ..model.tally import Tally
from ..parts.text.part import DEFAULT_MAX_TOKENS, TextPart, TextSettings
from ..parts.text.token_types import NAMES, Wanted
from .attributes import ClassShares, fitted
from .base import Classifier
from .learning import Incremental
from .parameters import Parameters
from .weighted import Weighted

# The kernels number the tokens of a type in 30 bits.
MOST_TOKENS = 2**29


class TextClassifier(Classifier, Weighted, Incremental):
    """What the classifiers of one column of raw text share."""

    @staticmethod
    def _token_settings(given: Parameters) -> tuple[Wanted, int]:
        expected = f"a list of one or more of {', '.join(map(repr, NAMES))}"
        terms = given.array("terms", expected, "UO")
        if terms.ndim != 1 or not all(term in NAMES for term in terms):
            given.refuse("terms", expected)
        if not (max_tokens := given.count("max_terms", 1, MOST_TOKENS)):
            given.refuse("max_terms", f"an int in the range [1, {MOST_TOKENS}]")
        return tuple(name in terms.tolist() for name in NAMES), max_tokens

    @staticmethod
    def _one_text(tally: Tally, row: Any) -> Texts:
        is_bare = isinstance(row, str | bytes) or (not np.iterable(row) and plain(row) is None)
        texts = column_texts(tally.schema.read([row] if is_bare else row), 0)
        if len(texts) != 1:
            raise ValueError(f"explain takes one text, but got {len(texts)}.")
        return texts

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        return tags

    @fitted
    def n_terms_(self, tally: Tally) -> int:
        """The number of words, pairs and character triples that the model knows."""
        return sum(_text_part(tally).counts.vocabulary.sizes)


class TextNB(ClassShares, TextClassifier):
    """Naive Bayes for raw text in any language, with no vectoriser and believable probabilities.

    Parameters
    ----------
    terms : some of "words", "pairs" and "characters"
        What to count: words, pairs of neighbouring words, and runs of three characters.
    max_terms : int
        Past this many terms in all, the rarest are dropped.
    class_prior : one probability per class, as a list or by label, optional
        By default, the classes' shares of the training rows.
    n_threads : int, optional
        By default, all cores. It has no effect on the result.
    """

    _schema_type = TextSchema

    def __init__(
        self,
        terms: Sequence[str] = NAMES,
        max_terms: int = DEFAULT_MAX_TOKENS,
        class_prior: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.terms = terms
        self.max_terms = max_terms
        self.class_prior = class_prior
        self.n_threads = n_threads

    def _configure(self, given: Parameters, schema: Schema) -> Settings:
        part = TextSettings(schema, *self._token_settings(given))
        kinds = KindRules(given.owner, part.name)
        return Settings(
            given.values, schema, kinds, by_name(part), given.class_prior("class_prior")
        )

    def explain(  # type: ignore[override]
        self, row: Any, *, label: Any = None, against: Any = None
    ) -> Explanation:
        """Split the log odds between two classes into the prior and a weight per word.

        Pairs and characters are credited to their words.

        Parameters
        ----------
        row : a string, or a list, Series, dict or table that holds one
        label : a class, by default the predicted one
        against : another class, by default the best other one
        """
        tally = self._fitted_tally()
        return explain_text(tally, _text_part(tally), self._one_text(tally, row), label, against)

    def top_terms(self, label: Any, n: int = 20) -> list[str]:
        """The `n` words and pairs that do most to tell a class's texts from others, best first."""
        n_wanted, tally = Parameters("top_terms", {"n": n}).count("n", 0), self._fitted_tally()
        return top_tokens(tally, _text_part(tally), label, n_wanted)


def _text_part(tally: Tally) -> TextPart:
    return cast(TextPart, tally.parts[0])

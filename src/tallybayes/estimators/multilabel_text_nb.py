"""A classifier for raw texts that have any number of labels."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from ..arrays import Codes, Reals
from ..explain.common.explanation import Explanation
from ..explain.multilabel.words import explain_label, split_odds, top_tokens
from ..fitting.multilabel.leave_one_out import left_out_proba
from ..fitting.multilabel.weights import calibrated, part_of, with_fitted_weights
from ..inputs import Input
from ..inputs.label_column import split_labels
from ..inputs.label_sets import LabelForm, LabelSets, read_label_sets
from ..inputs.labels import check_weights, require_length, require_weight
from ..inputs.rows import Rows
from ..inputs.sampling import row_weight
from ..inputs.schema import MultiLabelSchema, Schema
from ..inputs.streams import is_stream, map_batches
from ..inputs.texts import column_texts
from ..inputs.value_types.kinds import KindRules
from ..kernels.scoring.scorer import JOINT, PROBA
from ..model.settings import ClassPrior, Settings, by_name
from ..model.tally import Tally
from ..model.weighting import Weighting
from ..parts.base import Part
from ..parts.multilabel.part import MultiLabelSettings
from ..parts.multilabel.term import LabelTerm
from ..parts.text.part import DEFAULT_MAX_TOKENS, TextSettings
from ..parts.text.token_types import NAMES
from ..threads import parallel_map, plan
from .attributes import fitted
from .base import overrides
from .parameters import Parameters
from .text_nb import TextClassifier

# The most texts times labels whose probabilities `predict` holds at once, and whose odds one thread
# splits up at once.
PREDICTED_CELLS, SPLIT_CELLS = 2**22, 2**16


class MultiLabelTextNB(TextClassifier):
    """Naive Bayes for raw texts that have any number of labels, none included.

    `y` is a list, set or tuple of labels for each text, or a matrix of 0 and 1, dense or sparse,
    whose labels are the numbers of its columns. `predict` answers in the same form.

    Parameters
    ----------
    terms : some of "words", "pairs" and "characters"
        What to count: words, pairs of neighbouring words, and runs of three characters.
    max_terms : int
        Past this many terms in all, the rarest are dropped.
    n_threads : int, optional
        By default, all cores. It has no effect on the result.
    """

    _schema_type = MultiLabelSchema

    def __init__(
        self,
        terms: Sequence[str] = NAMES,
        max_terms: int = DEFAULT_MAX_TOKENS,
        n_threads: int | None = None,
    ) -> None:
        self.terms = terms
        self.max_terms = max_terms
        self.n_threads = n_threads

    def _configure(self, given: Parameters, schema: Schema) -> Settings:
        part = MultiLabelSettings(schema, *self._token_settings(given))
        kinds = KindRules(given.owner, TextSettings.name)
        # The labels' shares of the texts count by weights of their own.
        return Settings(given.values, schema, kinds, by_name(part), ClassPrior(is_scored=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    def _draft(
        self, settings: Settings, rows: Rows, stand_for: Reals | None = None
    ) -> tuple[Settings, list[Part]]:
        stand_for = np.ones(len(rows.codes)) if stand_for is None else stand_for
        if rows.weights is not None:
            stand_for = stand_for * (rows.weights > 0)
        own = cast(MultiLabelSettings, settings.parts[MultiLabelSettings.name])
        return settings, [own.empty(row_weight=row_weight(rows.weights, stand_for))]

    def _with_weights(
        self,
        tally: Tally,
        rows: Rows,
        *,
        groups: Codes | None = None,
        stand_for: Reals | None = None,
    ) -> Tally:
        n_threads = self._checked_threads()
        return with_fitted_weights(tally, rows, n_threads, groups=groups, stand_for=stand_for)

    def _calibrated(self, tally: Tally, rows: Rows) -> Weighting:
        return calibrated(tally, rows, self._checked_threads())

    def _left_out_proba(self, X: Any, y: Any, sample_weight: Any) -> Reals:
        settings, rows = self._first_rows(X, y, sample_weight)
        return left_out_proba(self._fit_rows(settings, rows, None), rows, self._checked_threads())

    def predict(self, X: Any) -> Any:
        """Each text's labels of a probability over 0.5, in the form that `y` had.

        That is a list of lists, an array of 0 and 1, or a sparse one.
        """
        tally, n_threads = self._fitted_tally(), self._checked_threads()

        def chosen(X: Any) -> list[scipy.sparse.csr_array]:
            if overrides(type(self), "predict_proba"):
                return [scipy.sparse.csr_array(self.predict_proba(X) > 0.5)]
            steps = _steps(tally.schema.read(X), tally, PREDICTED_CELLS)
            return [
                scipy.sparse.csr_array(tally.score(own, PROBA, n_threads, None) > 0.5)
                for own in steps
            ]

        by_batch = map_batches(lambda batch: chosen(batch.X), X) if is_stream(X) else [chosen(X)]
        first, *others = (piece for pieces in by_batch for piece in pieces)
        whole = scipy.sparse.vstack([first, *others], "csr") if others else first
        return _form(tally).answer(tally.classes, whole)

    def predict_proba(self, X: Any) -> Reals:
        """Texts by labels, in the order of `classes_`. Each is a probability of its own."""
        return self._score(X, PROBA)[1]

    def predict_joint_log_proba(self, X: Any) -> Reals:
        """The log odds of each label against its absence."""
        return self._score(X, JOINT)[1]

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Micro F1: twice the labels that are predicted rightly, over all true and predicted ones.

        It is 1 if there are none of either. `y` holds the labels, or names their column in X. A
        matrix has a column for each of `classes_`.
        """
        if isinstance(y, str) and is_stream(X):
            self._fitted_tally()
            parts = map_batches(lambda b: self._overlap(b.X, y, b.sample_weight), X, sample_weight)
            shared, both, weight = np.sum(parts, axis=0).tolist()
        else:
            shared, both, weight = self._overlap(X, y, sample_weight)
        require_weight(weight)
        return 2 * shared / both if both else 1.0

    def _overlap(self, X: Any, y: Any, sample_weight: Any) -> list[float]:
        """The weight of the right labels, of all true and predicted ones, and of the texts."""
        tally, (X, y) = self._fitted_tally(), split_labels(X, y)
        form = _form(tally)
        predicted, (true, its_form) = (
            read_label_sets(self.predict(X), form)[0],
            read_label_sets(y, form),
        )
        if its_form.is_matrix and not form.is_matrix and its_form.width == len(tally.classes):
            true = true._replace(classes=tally.classes)
        elif its_form.is_matrix:
            form.after(its_form)
        n_rows = predicted.members.shape[0]
        require_length("y", true.members.shape[0], n_rows)
        weights = check_weights(sample_weight, n_rows)
        weights = np.ones(n_rows) if weights is None else weights
        members = LabelSets.joined([predicted, true]).members
        ours, theirs = members[:n_rows], members[n_rows:]
        counts = (ours * theirs).sum(axis=1), ours.sum(axis=1) + theirs.sum(axis=1), 1
        return [float((weights * own).sum()) for own in counts]

    def explain(self, row: Any, *, label: Any = None) -> Explanation:  # type: ignore[override]
        """Split the log odds of a label against its absence into the prior and a weight per word.

        The prior is that of a text as long that speaks for no label. Pairs and characters are
        credited to their words. A last feature, "(other labels)", has what the text's evidence for
        those adds or takes away.

        Parameters
        ----------
        row : a string, or a list, Series, dict or table that holds one
        label : by default the most probable one
        """
        tally = self._fitted_tally()
        return explain_label(tally, self._one_text(tally, row), label)

    def contributions(self, X: Any, *, label: Any = None) -> Reals:  # type: ignore[override]
        """For each text, the sum of the weights of `explain`, and the prior in a second column.

        Parameters
        ----------
        X : as for `predict`
        label : by default each text's most probable one
        """
        tally, n_threads = self._fitted_tally(), self._checked_threads()
        term = cast(LabelTerm, tally.model(n_threads).terms[0])

        def split(data: Input) -> Reals:
            evidence = term.scorer.score(column_texts(data, 0))
            prior, own, others = split_odds(tally, term.steps, *evidence, label)[1]
            return np.column_stack([own + others, prior])

        def split_all(X: Any) -> Reals:
            return np.concatenate(
                parallel_map(split, _steps(tally.schema.read(X), tally, SPLIT_CELLS), n_threads)
            )

        if is_stream(X):
            return np.concatenate(map_batches(lambda batch: split_all(batch.X), X))
        return split_all(X)

    def top_terms(self, label: Any, n: int = 20) -> list[str]:
        """The `n` words and pairs that do most to tell a label's texts from others, best first."""
        n_wanted = Parameters("top_terms", {"n": n}).count("n", 0)
        return top_tokens(self._fitted_tally(), label, n_wanted)

    @fitted
    def class_count_(self, tally: Tally) -> Reals:
        """The weight of the texts seen with each label."""
        return tally.class_count[:-1].copy()

    @fitted
    def class_log_prior_(self, tally: Tally) -> Reals:
        """The log of each label's probability for a text with no known term."""
        with np.errstate(divide="ignore"):
            return np.log(part_of(tally).rates() * part_of(tally).is_possible)


def _form(tally: Tally) -> LabelForm:
    return cast(LabelForm, cast(MultiLabelSchema, tally.schema).label_form)


def _steps(data: Input, tally: Tally, n_cells: int) -> list[Input]:
    n_rows = n_cells // len(tally.class_count) + 1
    return [data.rows(*own) for own in plan.ranges(data.n_rows, n_rows)]

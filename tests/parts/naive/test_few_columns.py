"""A model that learns between short queries scores them from its counts, without a table."""

import copy

import numpy as np
import pytest
import scipy.sparse

import tallybayes as tb
from tallybayes.model.model import Model
from tests.helpers.cases import assert_close

N_WORDS = 40_000
ALPHAS = np.linspace(0.1, 2, N_WORDS)


def messages(rng, n_rows):
    words = rng.zipf(1.3, 30 * n_rows) % N_WORDS
    parts = np.ones(len(words)), words, 30 * np.arange(n_rows + 1)
    return scipy.sparse.csr_array(parts, (n_rows, N_WORDS)), rng.integers(4, size=n_rows)


def has_table(model):
    return Model in model._fitted_tally().cache


@pytest.mark.parametrize(
    ("model", "needs_table"),
    [
        (tb.MultinomialNB(), False),
        (tb.MultinomialNB(alpha=ALPHAS, fit_prior=False), False),
        (tb.ComplementNB(alpha=0.1), False),
        (tb.BernoulliNB(), False),
        (tb.BernoulliNB(alpha=ALPHAS, binarize=1), False),
        (tb.BernoulliNB(alpha=tb.Beta(2, 5)), False),
        (tb.MixedNB(numbers="multinomial"), False),
        (tb.MultinomialNB(alpha=0), True),
        (tb.ComplementNB(norm=True), True),
        (tb.BernoulliNB(max_features=50), True),
    ],
    ids=lambda value: type(value).__name__,
)
def test_answers_are_those_of_the_table(rng, model, needs_table):
    model.fit(*messages(rng, 200))
    for step in range(4):
        queries = messages(rng, 2)[0] if step else scipy.sparse.csr_array((1, N_WORDS))
        if step == 3 and isinstance(model, tb.BernoulliNB):
            queries.data[0] = np.nan
        model.partial_fit(*messages(rng, 1), sample_weight=[0.5 + step])
        scores = model.predict_joint_log_proba(queries)
        assert has_table(model) == needs_table
        assert_close(scores, copy.deepcopy(model).predict_joint_log_proba(queries))


def test_a_table_is_made_once_it_pays_and_for_refusals(rng):
    model = tb.MultinomialNB().fit(*messages(rng, 200)).partial_fit(*messages(rng, 1))
    for _ in range(10):
        model.predict(messages(rng, 1)[0])
    assert has_table(model)
    faulty = scipy.sparse.csr_array(([np.inf], [777], [0, 1]), (1, N_WORDS))
    with pytest.raises(ValueError, match="column 777"):
        model.partial_fit(*messages(rng, 1)).predict(faulty)
    faulty.indices[0] = -3
    with pytest.raises(ValueError, match="malformed"):
        model.partial_fit(*messages(rng, 1)).predict(faulty)

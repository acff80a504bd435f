"""The kernels for texts with several labels, against their twins."""

import numpy as np
import pytest
import scipy.sparse

from tallybayes.inputs.texts import read_texts
from tallybayes.kernels.text.multilabel import BASES_SHAPE, LabelEvidence, LabelScorer, count_texts
from tallybayes.kernels.text.token_counts import TokenCounts
from tallybayes.kernels.text.tokeniser import Tokeniser
from tallybayes.parts.reading import Runs
from tests.helpers.multilabel import as_matrix, bases, tickets
from tests.helpers.text_twin import bags

WANTED = (True, True, True)
N_ROWS = 24


def lists_of(matrix):
    rows = scipy.sparse.csr_array(matrix)
    return rows.indptr.astype(np.intp), rows.indices.astype(np.int32)


@pytest.fixture
def case(rng):
    texts, y = tickets(rng, N_ROWS)
    texts[3], texts[4] = "", "only hére 猫"
    Y, weights = as_matrix(y), rng.uniform(0.5, 3, N_ROWS)
    with_all = np.column_stack([Y, np.ones(N_ROWS)])
    rows = np.arange(N_ROWS)
    counts = count_texts(WANTED, read_texts(texts), rows, weights, *lists_of(with_all.T))
    return texts, Y, weights, with_all, counts


def test_the_counts_are_those_of_a_row_for_each_label(case):
    texts, _, weights, with_all, counts = case
    rows, labels = with_all.nonzero()
    expected, repeated = TokenCounts(with_all.shape[1]), read_texts([texts[row] for row in rows])
    each = np.arange(len(rows))
    expected.add_rows(Tokeniser(WANTED), repeated, each, labels.astype(np.int32), weights[rows])
    np.testing.assert_allclose(counts.totals, expected.totals)
    for token_type in range(len(WANTED)):
        for ours, theirs in zip(counts.cells(token_type), expected.cells(token_type), strict=True):
            np.testing.assert_allclose(ours, theirs)


def test_scores_with_and_without_a_table(rng, case):
    texts, Y, weights, _, counts = case
    asked, mix = [*tickets(rng, 4)[0], texts[4], "", "ñññ"], rng.random(BASES_SHAPE)
    plain, tabled = (
        LabelScorer(counts, WANTED, 1.0, mix.ravel(), with_table).score(read_texts(asked))
        for with_table in (False, True)
    )
    np.testing.assert_equal(plain, tabled)
    expected = [(bases(text, texts, Y, weights) * mix).sum(axis=(1, 2, 3)) for text in asked]
    np.testing.assert_allclose(plain[0], expected, 1e-5, 1e-5)
    assert plain[1].tolist() == [sum(map(len, bags(text))) for text in asked[:-2]] + [0, 0]


def test_bases_while_members_are_out(case):
    texts, Y, weights, with_all, counts = case
    each = np.arange(N_ROWS)
    kernel = LabelEvidence(counts, WANTED, 1.0, read_texts(texts), each, *lists_of(with_all))
    members, shares = np.array([0, 1, 2, 3, 9, 4]), np.array([1, 1, 0.5, 1, 1, 1])
    runs = Runs(
        np.array([0, 1, 7, 4]),
        np.array([0, 1, 5, 5, 6]),
        members,
        members.astype(np.int32),
        shares * weights[members],
    )
    found, lengths = kernel.bases(*runs)
    for number, row in enumerate(runs.scored):
        run = runs.between(number, number + 1)
        leaving = np.bincount(run.members, run.weights, N_ROWS)
        expected = bases(texts[row], texts, Y, weights, leaving)
        np.testing.assert_allclose(found[number], expected.reshape(len(expected), -1), 1e-4, 1e-5)
    assert lengths[:3].all()


def test_places_out_of_range_are_refused(case):
    texts, _, weights, with_all, counts = case
    read, each = read_texts(texts), np.arange(N_ROWS)
    bounds, classes = lists_of(with_all)
    kernel = LabelEvidence(counts, WANTED, 1.0, read, each, bounds, classes)
    sound = Runs(each[:1], each[:2], each[:1], np.zeros(1, np.int32), np.ones(1))
    for field in ("scored", "bounds", "members", "codes"):
        with pytest.raises(ValueError, match="differ in shape"):
            kernel.bases(*sound._replace(**{field: getattr(sound, field) + N_ROWS}))
    with pytest.raises(ValueError, match="differ in shape"):
        LabelEvidence(counts, WANTED, 1.0, read, each, bounds, classes + 1)
    with pytest.raises(ValueError, match="differ in shape"):
        count_texts(WANTED, read, each[:2], weights[:2], *lists_of(with_all.T))

"""The kernels that fit a text part's weights: evidence against the twin, and sketches."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import tallybayes as tb
from tallybayes.inputs.texts import TextInput, read_texts
from tallybayes.kernels.fitting.text_evidence import TextEvidence
from tallybayes.kernels.text import sketches
from tallybayes.parts.reading import Runs
from tests.helpers import text_twin as twin

N_WEIGHTS = 72


def reading_of(texts, y, weights=None):
    part = tb.TextNB().partial_fit(texts, y, sample_weight=weights)._fitted_tally().parts[0]
    return part.read(TextInput(read_texts(texts)), 1)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("n_members", [0, 1, 9])
def test_evidence_equals_counting_without_the_members(n_classes, n_members, rng):
    texts, y = twin.messages(rng, 60, n_classes)
    # Long enough for several batches of cells.
    texts[0] = " ".join(twin.messages(rng, 400)[0])
    weights, scored = rng.random(60) + 0.1, np.array([7, 0, 3, 7])
    members = np.array([np.append(row, rng.permutation(50) + 10)[:n_members] for row in scored])
    # The scored text leaves whole, and the others in part.
    gone = weights[members] * np.where(members == scored[:, None], 1, 0.7)
    labels, bounds = y[members.ravel()].astype(np.int32), n_members * np.arange(5)
    runs = Runs(scored, bounds, members.ravel(), labels, gone.ravel())
    found = np.zeros((N_WEIGHTS, 4, n_classes - 1), np.float32)
    mix = scipy.sparse.eye_array(N_WEIGHTS, format="csr")
    reading_of(texts, y, weights).write_evidence(runs, mix, found)
    for run, row in enumerate(scored):
        left = weights.copy()
        left[members[run]] -= gone[run]
        kept = np.flatnonzero(left)
        for token_type, own in enumerate(np.split(found[:, run], 3)):
            rest = [texts[k] for k in kept], y[kept], left[kept]
            known = twin.counts(*rest, token_type, n_classes)
            expected = twin.bases(texts[row], token_type, known, n_classes).reshape(24, -1)
            assert_allclose(own, expected[:, :-1] - expected[:, -1:], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("scored", np.array([1])),
        ("scored", np.array([-1])),
        ("bounds", np.array([0, 2])),
        ("bounds", np.array([-1, 1])),
        ("members", np.array([2])),
        ("labels", np.array([2], np.int32)),
        ("weights", np.ones(2)),
        ("mix", np.ones((1, N_WEIGHTS - 1))),
        ("places", np.array([1])),
        ("out", np.zeros((1, 1, 2), np.float32)),
    ],
)
def test_evidence_refuses_what_would_leave_its_arrays(name, value):
    reading = reading_of(["a b", "b c"], [0, 1])
    kernel = TextEvidence(reading.counts, reading.wanted, reading.texts, np.arange(2), 1)
    arguments = {
        "scored": np.array([0]),
        "bounds": np.array([0, 1]),
        "members": np.array([0]),
        "labels": np.array([0], np.int32),
        "weights": np.ones(1),
        "mix": np.ones((1, N_WEIGHTS)),
        "places": np.array([0]),
        "out": np.zeros((1, 1, 1), np.float32),
    }
    assert kernel.write(**arguments).tolist() == [True]
    with pytest.raises(ValueError, match="differ in shape"):
        kernel.write(**arguments | {name: value})


def test_rows_that_are_not_there_are_refused():
    reading = reading_of(["a b", "b c"], [0, 1])
    with pytest.raises(IndexError):
        TextEvidence(reading.counts, reading.wanted, reading.texts, np.array([2]), 1)
    with pytest.raises(ValueError, match="differ in shape"):
        sketches.sketch(reading.texts, 0, 3)
    with pytest.raises(ValueError, match="differ in shape"):
        reading.shared_surprise(np.array([0]), np.array([2]))


def test_fingerprints_are_equal_for_what_is_read_alike():
    texts = ["Café  au lait", " CAFE\u0301 au\nlait ", "cafe au lait", "", None, "a", "a\0"]
    found = reading_of(texts, [0] * 7).fingerprints()
    kinds = [0, 0, 1, 2, 2, 3, 4]
    assert_array_equal(np.equal.outer(found, found), np.equal.outer(kinds, kinds))


def test_near_copies_share_a_key_and_most_of_their_surprise(rng):
    template = "Dear customer, we write to you about {}. With kind regards from all of us"
    fillings = [rng.bytes(12).hex() for _ in range(300)]
    texts = [template.format(filling) for filling in fillings]
    reading = reading_of(texts + [f"Fwd: {text}" for text in texts], [0] * 600)
    rows = np.arange(300)
    keys = reading.keys(np.arange(600))
    assert (keys[:, :300] == keys[:, 300:]).any(axis=0).all()
    whole = reading.shared_surprise(rows, rows)
    assert (reading.shared_surprise(rows, rows + 300) > 0.7 * whole).all()
    # The template is most of the text, and none of the surprise.
    assert (reading.shared_surprise(rows, np.roll(rows, 1)) < 0.3 * whole).all()


def test_sums_over_sketches_equal_numpys(rng):
    hashes = rng.integers(3, size=(20, sketches.N_BINS), dtype=np.uint32)
    values = rng.random(hashes.shape, np.float32)
    first, second = rng.integers(20, size=(2, 50))
    expected = (values[first] * (hashes[first] == hashes[second])).sum(axis=1)
    assert_allclose(sketches.shared_sums(hashes, values, first, second), expected, rtol=1e-6)
    assert_array_equal(sketches.frequencies(hashes), (hashes[:, None] == hashes).sum(axis=1))

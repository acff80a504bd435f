"""A call answers from one state of a model, whenever another thread replaces that state."""

import copy
import itertools
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

import tallybayes as tb
from tests.helpers.moments import run_with_action, try_moments
from tests.model.test_forgetting import example

READERS = {
    "predict": lambda model, X: model.predict(X),
    "predict_proba": lambda model, X: model.predict_proba(X),
    "contributions": lambda model, X: model.contributions(X),
    "explain": lambda model, X: model.explain(X[6:7]).log_odds,
    "feature_importances_": lambda model, X: model.feature_importances_,
    "scorecard": lambda model, X: model.scorecard()["score"],
    "sql": lambda model, X: tb.export.to_sql(model, "rows"),
}
CHANGES = {
    "two steps that lose a class": lambda model, X, y: model.decay(1).forget(X[:30], y[:30]),
    "another fit": lambda model, X, y: model.fit(X[::2], y[::2]),
}
# TextNB has no SQL, and its one feature's importance never changes.
CASES = [
    case
    for case in itertools.product(["mixed", "text", "tuned", "auto"], READERS)
    if case not in [("text", "sql"), ("text", "feature_importances_")]
]
# A change that takes longer is taken to wait for the reader's lock, and the reader goes on.
PATIENCE_SECONDS = 0.1


def read_with_a_change(read, change, moment):
    """What `read` gives if another thread makes the change at that moment of it, or just after."""
    with ThreadPoolExecutor(1) as pool:
        changes = []

        def start_change():
            changes.append(pool.submit(change))
            # At the first moment the reader holds no lock.
            wait(changes, PATIENCE_SECONDS if moment else None)

        result, _ = run_with_action(read, start_change, moment)
        if not changes:
            start_change()
        changes[0].result()
    return result


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("name", "reader"), CASES)
def test_the_answer_is_that_of_before_or_after(name, reader, change):
    unfitted, X, y = example("mixed" if name == "auto" else name)
    y[0] = 3
    fitted = (tb.AutoNB() if name == "auto" else unfitted).fit(X, y)
    change = CHANGES[change]

    def read(model):
        # As text, in which NaN equals NaN.
        return repr(np.asarray(READERS[reader](model, X)).tolist())

    before, after = read(copy.deepcopy(fitted)), read(change(copy.deepcopy(fitted), X, y))
    assert before != after

    def comes_too_late(moment):
        model = copy.deepcopy(fitted)
        result = read_with_a_change(lambda: read(model), lambda: change(model, X, y), moment)
        assert result in (before, after), f"at moment {moment}"
        assert read(model) == after
        return result == before

    unread = copy.deepcopy(fitted)
    _, n_moments = run_with_action(lambda: read(unread))
    try_moments(comes_too_late, n_moments, n_spread=8)

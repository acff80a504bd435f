"""A call answers from one state of a model, whenever another thread replaces that state."""

import copy
import itertools

import numpy as np
import pytest

import tallybayes as tb

from .test_forgetting import example

READERS = {
    "predict": lambda model, X: model.predict(X),
    "predict_proba": lambda model, X: model.predict_proba(X),
    "contributions": lambda model, X: model.contributions(X),
    "explain": lambda model, X: model.explain(X[5:6]).log_odds,
    "feature_importances_": lambda model, X: model.feature_importances_,
    "scorecard": lambda model, X: model.scorecard()["score"],
    "sql": lambda model, X: tb.export.to_sql(model, "rows"),
}
CHANGES = {
    "two steps that lose a class": lambda model, X, y: model.decay(1).forget(X[:1], y[:1]),
    "another fit": lambda model, X, y: model.fit(X[::2], y[::2]),
}
CASES = list(itertools.product(["mixed", "text", "tuned", "auto"], READERS))


def read_with_a_change(model, read, change, moment, monkeypatch):
    """Makes the change just after that many looks at the state. None if there are fewer."""
    looks, changed = itertools.count(), []
    name = "_fitted" if isinstance(model, tb.NaiveBayesCV) else "_fitted_tally"
    look = getattr(type(model), name)

    def look_and_change(self):
        state = look(self)
        if self is model and next(looks) == moment:
            changed.append(change())
        return state

    with monkeypatch.context() as patch:
        patch.setattr(type(model), name, look_and_change)
        result = read()
    return result if changed else None


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("name", "reader"), [case for case in CASES if case != ("text", "sql")])
def test_the_answer_is_that_of_before_or_after(name, reader, change, monkeypatch):
    unfitted, X, y = example("mixed" if name == "auto" else name)
    y[0] = 3
    fitted = (tb.AutoNB() if name == "auto" else unfitted).fit(X, y)
    change = CHANGES[change]

    def read(model, X):
        # As text, in which NaN equals NaN.
        return repr(np.asarray(READERS[reader](model, X)).tolist())

    before, after = read(copy.deepcopy(fitted), X), read(change(copy.deepcopy(fitted), X, y), X)
    for moment in itertools.count():
        model = copy.deepcopy(fitted)
        result = read_with_a_change(
            model, lambda m=model: read(m, X), lambda m=model: change(m, X, y), moment, monkeypatch
        )
        if result is None:
            break
        assert result in (before, after)
        assert read(model, X) == after
    assert moment

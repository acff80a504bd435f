"""AutoNB on a column with more categories than 16 bits can number."""

import numpy as np
import pandas as pd
import pytest

import tallybayes as tb
from tests.helpers.cases import assert_close
from tests.helpers.contract import loaded, saved

BATCH_ROWS, WINDOW, N_STEPS = 30_000, 6, 8
# Each batch has this many users of its own, so a window has 90,000.
BATCH_USERS = 15_000


def labels_of(users, rng, noise):
    """Each user has a class, but that share of the rows has the other one."""
    return (users % 2) ^ (rng.random(len(users)) < noise)


def table_of(users, rng):
    names = np.char.add("user", users.astype(str))
    return pd.DataFrame({"user": names, "hour": rng.integers(0, 24, len(users))})


def batch(number):
    rng = np.random.default_rng(number)
    users = rng.permutation(BATCH_ROWS) % BATCH_USERS + number * BATCH_USERS
    return table_of(users, rng), labels_of(users, rng, 0.05)


def joined(batches):
    tables, labels = zip(*batches, strict=True)
    return pd.concat(tables, ignore_index=True), np.concatenate(labels)


def slid_window():
    """A model that has moved past all its first rows, the rows that it holds, and the others."""
    batches = [batch(number) for number in range(WINDOW + N_STEPS)]
    model = tb.AutoNB().fit(*joined(batches[:WINDOW]))
    for oldest, newest in zip(batches[:N_STEPS], batches[WINDOW:], strict=True):
        model.forget(*oldest).update(*newest)
    X, y = joined(batches[N_STEPS:])
    assert model.class_count_.tolist() == np.bincount(y).tolist()
    assert_close(loaded(saved(model)).predict_proba(X[::99]), model.predict_proba(X[::99]))
    return model, (X, y), joined(batches[:N_STEPS])


def known_users(model):
    card = model.scorecard()
    return set(card["level"][card["feature"] == "user"]) - {"(missing)"}


def test_a_window_slides_over_many_users():
    model, (X, y), _ = slid_window()
    assert known_users(model) == set(X["user"])
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("room", [1_000, 65_000])
def test_a_window_slides_over_more_users_than_there_is_room_for(monkeypatch, room):
    monkeypatch.setattr("tallybayes.parts.network.columns.MAX_LEVEL_CELLS", 2 * room)
    model, (X, y), (gone, _) = slid_window()
    known = known_users(model)
    assert room / 2 < len(known) <= room
    assert known.isdisjoint(gone["user"])
    is_known = X["user"].isin(known).to_numpy()
    assert model.score(X[is_known], y[is_known]) > 0.9
    assert not hasattr(model.forget(X, y), "classes_")


def test_each_of_200_000_levels_informs(rng):
    users = rng.integers(0, 200_000, 820_000)
    X, y = table_of(users, rng), labels_of(users, rng, 0.15)
    first, others = slice(800_000), slice(800_000, None)
    auto, mixed = (
        model.fit(X[first], y[first]).score(X[others], y[others])
        for model in (tb.AutoNB(), tb.MixedNB())
    )
    assert mixed > 0.77
    assert auto > mixed - 0.01

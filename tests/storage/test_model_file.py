import datetime
import enum
import io
import json
import os
import pickle
import stat
import uuid
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import tallybayes as tb
from tests.helpers.cases import assert_close
from tests.saved_models import MODELS


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def rewrite(path, change):
    """Save the file again, intact as an archive, after `change(header, arrays)`."""
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("header").tobytes())
    change(header, arrays)
    with path.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def saved(name, path):
    model, X, y = MODELS[name]
    model = clone(model).fit(X, y)
    model.save(path)
    return model, X


@pytest.mark.parametrize("name", MODELS)
def test_a_round_trip_is_exact(name, path):
    model, X = saved(name, path)
    assert os.listdir(path.parent) == ["model"]
    np.testing.assert_array_equal(
        tb.load(str(path)).predict_log_proba(X), model.predict_log_proba(X)
    )


def test_levels_keep_their_types(path):
    levels = [
        "1",
        1,
        2.5,
        2**70,
        b"\xff",
        datetime.date(2020, 1, 2),
        datetime.timedelta(1, 2),
        (1, "a"),
        "\ud800",
    ]
    X = np.fromiter(levels, dtype=object)[:, None]
    tb.MixedNB({0: "categorical"}).fit(X, range(9)).save(path)
    assert tb.load(path).predict(X).tolist() == list(range(9))
    assert tb.load(path).kinds == {0: "categorical"}


def test_parameters_set_after_fitting_still_wait(path):
    model, X = saved("complement", path)
    model.set_params(alpha=np.array([9.0, 9, 9])).save(path)
    assert tb.load(path).alpha.tolist() == [9, 9, 9]
    np.testing.assert_array_equal(tb.load(path).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failed_save_leaves_the_old_file(path, monkeypatch, failure):
    model, _ = saved("mixed", path)
    before = path.read_bytes()

    def fail(file, **arrays):
        file.write(b"half")
        raise failure

    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(failure):
        model.save(path)
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == ["model"]


posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@posix
def test_a_named_pipe_is_written_into_and_read_from(path):
    os.mkfifo(path)
    with ThreadPoolExecutor() as pool:
        loaded = pool.submit(tb.load, path)
        model, X = saved("mixed", path)
    assert path.is_fifo()
    np.testing.assert_array_equal(loaded.result().predict_proba(X), model.predict_proba(X))


@posix
def test_a_device_is_written_into(path):
    try:
        os.mknod(path, stat.S_IFCHR | 0o600, os.stat(os.devnull).st_rdev)
        path.write_bytes(b"")
    except PermissionError:
        pytest.skip("this user cannot make a device here")
    saved("mixed", path)
    assert path.is_char_device()


def test_a_read_only_file_is_kept(path):
    path.write_bytes(b"old")
    path.chmod(0o444)
    with pytest.raises(PermissionError):
        saved("mixed", path)
    assert (path.read_bytes(), os.listdir(path.parent)) == (b"old", ["model"])


@posix
@pytest.mark.parametrize("may_give_away", [True, False])
def test_owner_and_mode_are_kept(path, monkeypatch, may_give_away):
    path.write_bytes(bytes(100_000))
    groups = set(os.getgroups()) - {path.stat().st_gid}
    try:
        os.chown(path, *((-1, min(groups, default=4321)) if os.geteuid() else (1234, 4321)))
    except OSError:
        pytest.skip("this user cannot give a file another owner or group")
    path.chmod(0o660)

    def refuse(*arguments):
        raise PermissionError

    if not may_give_away:
        monkeypatch.setattr(os, "fchown", refuse)
    old, (model, X), new = path.stat(), saved("mixed", path), path.stat()
    assert (new.st_uid, new.st_gid, new.st_mode) == (old.st_uid, old.st_gid, old.st_mode)
    assert (new.st_ino != old.st_ino) == may_give_away
    assert new.st_size < old.st_size
    assert os.listdir(path.parent) == ["model"]
    np.testing.assert_array_equal(tb.load(path).predict_proba(X), model.predict_proba(X))


@posix
def test_the_file_is_synced_before_it_is_renamed_and_the_folder_after(path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    saved("mixed", path)
    assert synced == [(path.stat().st_ino, False), (path.parent.stat().st_ino, True)]


@pytest.mark.parametrize("place", ["zipfile.ZipFile.read", "json.loads", "numpy.zeros"])
def test_a_lack_of_memory_is_not_blamed_on_the_file(path, monkeypatch, place):
    def run_out(*arguments, **options):
        raise MemoryError

    saved("mixed", path)
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(place, run_out)
        tb.load(path)


def test_foreign_files(path):
    other = io.BytesIO()
    np.savez(other, a=np.arange(3))
    for content in (pickle.dumps(tb.GaussianNB()), b"a,b\n1,2\n", other.getvalue()):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a tallybayes model"):
            tb.load(path)


def test_cut_files(path):
    saved("mixed", path)
    content = path.read_bytes()
    for length in range(0, len(content), 97):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match="cut short"):
            tb.load(path)


@pytest.mark.parametrize(
    ("name", "change", "match"),
    [
        ("mixed", lambda h, a: h.update(version=99), "newer"),
        ("mixed", lambda h, a: h.update({"class": "os.system"}), "inconsistent"),
        ("mixed", lambda h, a: h["tally"].update(n_columns=10**12), "limit"),
        ("mixed", lambda h, a: a.pop("0.gaussian.moments"), "inconsistent"),
        ("mixed", lambda h, a: a["0.gaussian.columns"].fill(99), "inconsistent"),
        ("mixed", lambda h, a: a["class_count"].fill(0.1), "more values than"),
        ("mixed", lambda h, a: a["0.bernoulli.marked"].fill(9), "more ones than"),
        ("gaussian", lambda h, a: a["0.gaussian.moments"][:, 3].fill(-1), "contradict"),
        ("multinomial", lambda h, a: a["0.multinomial.counts"].fill(np.nan), "NaN"),
        ("multinomial", lambda h, a: a.update(classes=a["classes"][::-1]), "not in order"),
        ("multinomial", lambda h, a: a.update(classes=a["classes"].astype(object)), "damaged"),
        ("categorical", lambda h, a: a["0.codes.ends"].fill(np.inf), "do not fit their range"),
        ("tuned", lambda h, a: h["tally"].update(temperature=0), "weight is out of range"),
    ],
)
def test_files_that_contradict_themselves(path, name, change, match):
    saved(name, path)
    rewrite(path, change)
    with pytest.raises(ValueError, match=match):
        tb.load(path)


def test_a_declared_number_of_levels_is_not_allocated(path):
    tb.CategoricalNB().fit([[0], [1]], [0, 1]).save(path)
    rewrite(path, lambda _, arrays: arrays["0.codes.widths"].fill(10**9))
    with pytest.raises(ValueError, match="limit"):
        tb.load(path)


def test_a_declared_size_is_not_allocated(path):
    saved("gaussian", path)
    with zipfile.ZipFile(path, "a") as archive, archive.open("huge.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        )
    with pytest.raises(ValueError, match="past the table limit"):
        tb.load(path)


@pytest.mark.parametrize("name", MODELS)
def test_mutated_bytes_give_the_same_model_or_a_refusal(rng, path, name):
    model, X = saved(name, path)
    content, n_refused = np.fromfile(path, dtype=np.uint8), 0
    for _ in range(300):
        mutant = content.copy()
        mutant[rng.integers(len(mutant), size=rng.integers(1, 3))] = rng.integers(256)
        mutant.tofile(path)
        try:
            loaded = tb.load(path)
        except ValueError:
            n_refused += 1
        else:
            np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
            np.testing.assert_array_equal(loaded.classes_, model.classes_)
    assert 150 < n_refused < 300


@pytest.mark.parametrize("name", MODELS)
def test_any_header_entry_replaced_loads_soundly_or_is_refused(path, name):
    def places(node):
        if isinstance(node, dict | list):
            for key in node if isinstance(node, dict) else range(len(node)):
                yield node, key
                yield from places(node[key])

    model, X = saved(name, path)
    content, found, outcomes = path.read_bytes(), [], []
    rewrite(path, lambda header, _: found.extend(places(header)))
    np.testing.assert_array_equal(tb.load(path).predict_proba(X), model.predict_proba(X))
    for number in range(len(found)):
        for junk in (None, -1, "x", [], {"$float": "nan"}):

            def change(header, _, number=number, junk=junk):
                node, key = list(places(header))[number]
                node[key] = junk

            path.write_bytes(content)
            rewrite(path, change)
            try:
                proba = tb.load(path).predict_proba(X)
            except ValueError, UserWarning:
                outcomes.append("refused")
            else:
                assert_close(proba.sum(axis=1), 1)
                outcomes.append("loaded")
    # Parameters that wait for the next fit may be anything, so some of these files are sound.
    assert set(outcomes) == {"refused", "loaded"}


@pytest.mark.parametrize(
    "column",
    [
        pd.cut([0, 9], 2),
        pd.cut(pd.to_datetime(["2020-01-01", "2020-01-09"]), 2),
        pd.period_range("2020-01", periods=2, freq="M"),
        np.array([1, 2], "M8[ns]"),
        np.array([1, 2], "m8[ns]"),
        np.array([0.5, 2], np.longdouble),
        [uuid.UUID(int=1), uuid.UUID(int=2)],
        np.array(list(enum.IntEnum("Size", "small large")), dtype=object),
    ],
    ids=["cut", "cut dates", "periods", "times", "durations", "long doubles", "UUIDs", "enums"],
)
def test_rarer_levels(path, column):
    X = pd.DataFrame({"a": column})
    tb.MixedNB({"a": "categorical"}).fit(X, [0, 1]).save(path)
    assert tb.load(path).predict(X).tolist() == [0, 1]

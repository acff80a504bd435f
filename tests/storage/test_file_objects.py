"""Saving to, and loading from, open files."""

import gzip
import io
import tempfile

import pytest

import tallybayes as tb
from tests.helpers.cases import assert_close
from tests.helpers.production import MESSAGES, customers

TABLE = customers()
MODEL = tb.MixedNB().fit(TABLE, "churned")


class Trickle(io.RawIOBase):
    """Like a socket, it cannot seek and moves a few bytes at a time."""

    def __init__(self):
        self.content = bytearray()

    def write(self, data):
        self.content += data[:1000]
        return min(len(data), 1000)

    def readinto(self, room):
        n = min(len(room), len(self.content), 3)
        room[:n] = self.content[:n]
        del self.content[:n]
        return n


def assert_is_the_model(loaded):
    assert_close(loaded.predict_proba(TABLE), MODEL.predict_proba(TABLE), 0)


@pytest.mark.parametrize(
    ("model", "table", "y"),
    [
        (tb.MixedNB(), TABLE, "churned"),
        (tb.NaiveBayesCV(tb.MixedNB(), [1]), TABLE, "churned"),
        (tb.TextNB(), MESSAGES, "kind"),
    ],
)
def test_the_bytes_are_those_of_a_saved_file(model, table, y, tmp_path):
    model.fit(table, y).save(file := io.BytesIO())
    (tmp_path / "a").write_bytes(file.getvalue())
    model.save(tmp_path / "b")
    with (tmp_path / "b").open("rb") as opened:
        for place in (tmp_path / "a", opened):
            assert_close(tb.load(place).predict_proba(table), model.predict_proba(table), 0)
        assert not opened.closed


def test_a_file_that_cannot_seek():
    MODEL.save(file := Trickle())
    assert_is_the_model(tb.load(file))


@pytest.mark.parametrize(("opener", "mode"), [(open, "ab"), (open, "wb"), (gzip.open, "wb")])
def test_from_where_the_file_stands(opener, mode, tmp_path):
    with opener(tmp_path / "m", mode) as file:
        file.write(b"version 7\n")
        MODEL.save(file)
    with opener(tmp_path / "m", "rb") as file:
        assert file.readline() == b"version 7\n"
        assert_is_the_model(tb.load(file))


@pytest.mark.parametrize("opener", [io.StringIO, lambda: tempfile.NamedTemporaryFile("w+")])  # noqa: SIM115
def test_text_mode(opener):
    with opener() as file:
        with pytest.raises(TypeError, match=r"text mode.*'wb'"):
            MODEL.save(file)
        with pytest.raises(TypeError, match=r"text mode.*'rb'"):
            tb.load(file)
        assert file.tell() == 0


def test_files_that_hold_no_single_model():
    MODEL.save(file := io.BytesIO())
    with pytest.raises(ValueError, match=r"seek\(0\)"):
        tb.load(file)
    content = file.getvalue()
    for wrong, words in (
        (content[:-30], "The file is damaged or cut short"),
        (content * 2, "several models"),
        (b"{}", "not a tallybayes model"),
    ):
        with pytest.raises(ValueError, match=words):
            tb.load(io.BytesIO(wrong))

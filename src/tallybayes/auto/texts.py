"""Columns of free text, each of which has a text model of its own."""

from hashlib import blake2b

import numpy as np

from ..inputs import Input
from ..inputs.texts import read_texts
from ..inputs.value_types.free_text import require_strings
from ..kernels.reading.blocks import Reader, dense_reader
from ..kernels.text.texts import Texts
from ..kernels.text.token_counts import TokenCounts
from ..text import blocks
from ..text.state import TextSettings
from ..text.term_counting import add_all, pruned

ALL_BLOCKS = (True,) * len(blocks.NAMES)
MAX_TERMS = 2**22


def text_settings(owner: str, n_classes: int) -> TextSettings:
    """With equal priors, a text model's scores are its evidence plus a constant."""
    prior = np.full(n_classes, 1 / n_classes)
    return TextSettings(owner, {}, {}, class_prior=prior, wanted=ALL_BLOCKS, max_terms=MAX_TERMS)


def added(ours: TokenCounts, theirs: TokenCounts) -> TokenCounts:
    """New counts, for the same classes."""
    total, classes = TokenCounts(ours.n_classes), np.arange(ours.n_classes, dtype=np.int32)
    add_all(total, [(ours, classes), (theirs, classes)], 1)
    return pruned(total, MAX_TERMS)


def column_strings(data: Input, column: int) -> list[str]:
    """A missing text is empty."""
    codes, values = data.distinct(column)
    require_strings(data, column, values)
    return np.array([*(value or "" for value in values), ""], dtype=object)[codes].tolist()


def column_texts(data: Input, column: int) -> Texts:
    return read_texts(column_strings(data, column))


def digests(data: Input, column: int) -> Reader:
    """A number for each text, the same in every process, and 0 for none."""
    encoded = (text.encode(errors="surrogatepass") for text in column_strings(data, column))
    found = b"".join(
        blake2b(text, digest_size=8).digest() if text else bytes(8) for text in encoded
    )
    return dense_reader((np.frombuffer(found, "<u8") >> 11).astype(np.float64)[:, None])

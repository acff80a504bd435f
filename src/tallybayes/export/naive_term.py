"""Write a naive term into a `Formula`, by the type of each of its likelihoods."""

import functools

import numpy as np

from ..arrays import Mask
from ..encoders.base import Encoder
from ..encoders.numbers_or_times import UNDECIDED
from ..encoders.values import ByValue
from ..families.likelihoods import (
    Likelihood,
    Linear,
    LinearInBits,
    LinearInWords,
    Lookup,
    Quadratic,
)
from ..model.tally import Tally
from ..parts.naive.part import NaivePart
from ..parts.naive.term import NaiveTerm
from .formula import TEXT, Curves, Formula, Key, Lines, Table, refuse_text_column
from .readings import domain_of, held_by, read_levels
from .terms import add_term


@add_term.register
def _add_naive(term: NaiveTerm, part: NaivePart, tally: Tally, formula: Formula) -> None:
    likeliest = dict(formula.holds)
    for counts in part.counts.values():
        formula.holds |= held_by(counts.encoder)
        if formula.names and isinstance(counts.encoder, ByValue):
            likeliest |= dict.fromkeys(counts.encoder.seen, TEXT)
    formula.counts_zeros = term.has_zero_factors
    for likelihood in term.likelihoods:
        _add_likelihood(likelihood, term.weight, formula)
    # A column with no values is never read, but still has its input.
    formula.holds |= {c: likeliest[c] for c, held in formula.holds.items() if held == UNDECIDED}


def _read_numbers(encoder: Encoder, formula: Formula) -> Mask:
    """Note which numbers its columns may hold, and return those that it reads."""
    is_read = np.array([formula.holds[c] != UNDECIDED for c in encoder.columns.tolist()])
    formula.domains |= dict.fromkeys(encoder.columns[is_read].tolist(), domain_of(encoder.decoder))
    return is_read


@functools.singledispatch
def _add_likelihood(likelihood: Likelihood, weight: float, formula: Formula) -> None:
    raise TypeError(f"Cannot export the likelihood {type(likelihood).__name__}.")


@_add_likelihood.register
def _(likelihood: LinearInWords, weight: float, formula: Formula) -> None:
    refuse_text_column(formula.describe(likelihood.encoder.columns[0]))


@_add_likelihood.register
def _(likelihood: Lookup, weight: float, formula: Formula) -> None:
    encoder, classes = likelihood.encoder, slice(formula.n_classes)
    zeros = 0.0 if likelihood.zero_table is None else likelihood.zero_table[:, classes]
    rows = formula.lanes(weight * likelihood.table[:, classes], zeros)
    for place, levels in read_levels(encoder, formula):
        spare = encoder.widths[place]
        slots = encoder.offsets[place] + np.append(np.minimum(levels, spare), spare)
        formula.add_table(Table(Key(int(encoder.columns[place])), rows[None, slots]))


@_add_likelihood.register
def _(likelihood: Linear, weight: float, formula: Formula) -> None:
    encoder, classes = likelihood.encoder, slice(formula.n_classes)
    _read_numbers(encoder, formula)
    slopes = likelihood.table[: encoder.n_slots, classes]
    zero_slopes = (
        0.0 if likelihood.zero_table is None else likelihood.zero_table[: len(slopes), classes]
    )
    threshold = likelihood.encoder.threshold if isinstance(likelihood, LinearInBits) else None
    if likelihood.zero_table is not None and threshold is None:
        # A negative count of a zero factor would be an infinite factor.
        for column in encoder.columns[np.any(zero_slopes, axis=1)].tolist():
            formula.domains[column] = formula.domains[column]._replace(low=0.0)
    constants, zero_constants = likelihood._constants(classes)
    constants = weight * np.broadcast_to(constants, slopes.shape)
    formula.magnitude += np.abs(constants).sum(axis=0).max()
    lanes = formula.lanes(weight * slopes, zero_slopes), formula.lanes(constants, zero_constants)
    formula.lines.append(Lines(encoder.columns, *lanes, threshold))


@_add_likelihood.register
def _(likelihood: Quadratic, weight: float, formula: Formula) -> None:
    columns, rows = likelihood.encoder.columns, likelihood.table[:, : formula.n_classes]
    n_columns, is_read = len(columns), _read_numbers(likelihood.encoder, formula)
    # The table has a centre and a factor for each column in turn, and then all the heights.
    pairs, heights = rows[: 2 * n_columns], weight * rows[2 * n_columns : 3 * n_columns]
    centres, factors = pairs[0::2], pairs[1::2]
    scales = np.sqrt(-factors) * np.sqrt(weight)
    formula.magnitude += weight * n_columns + np.abs(heights).sum(axis=0).max()
    is_used = is_read & scales.any(axis=1)
    if is_used.any():
        arrays = (formula.lanes(array[is_used]) for array in (centres, scales, heights))
        formula.curves.append(Curves(columns[is_used], *arrays))

"""Write a `Model` down as a `Formula`, by the likelihood of each of its terms."""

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
from ..model.terms import Model
from .formula import (
    NUMBERS,
    TEXT,
    Curves,
    Formula,
    Key,
    Lines,
    Table,
    labels_of,
    refuse_text_column,
)
from .readings import domain_of, held_by, read_levels


def formula_of_terms(tally: Tally, model: Model) -> Formula:
    holds = dict.fromkeys(np.setdiff1d(range(tally.n_columns), tally.ignored).tolist(), UNDECIDED)
    likeliest = dict.fromkeys(holds, NUMBERS)
    for encoder in (counts.encoder for counts in tally.counts.values()):
        holds |= held_by(encoder)
        if tally.names and isinstance(encoder, ByValue):
            likeliest |= dict.fromkeys(encoder.seen, TEXT)
    counts_zeros = any(shape.zero_table is not None for shape in model.shapes)
    formula = Formula(
        labels_of(model.classes),
        model.log_prior,
        counts_zeros,
        tally.n_columns,
        tally.names,
        holds,
    )
    for shape, weight in zip(model.shapes, model.weights, strict=True):
        _add_term(shape, weight, formula)
    # A column with no values is never read, but still has its input.
    formula.holds = {c: likeliest[c] if held == UNDECIDED else held for c, held in holds.items()}
    return formula


def _read_numbers(encoder: Encoder, formula: Formula) -> Mask:
    """Note which numbers its columns may hold, and return those that it reads."""
    is_read = np.array([formula.holds[c] != UNDECIDED for c in encoder.columns.tolist()])
    formula.domains |= dict.fromkeys(encoder.columns[is_read].tolist(), domain_of(encoder.decoder))
    return is_read


@functools.singledispatch
def _add_term(shape: Likelihood, weight: float, formula: Formula) -> None:
    raise TypeError(f"Cannot export a term of the likelihood {type(shape).__name__}.")


@_add_term.register
def _(shape: LinearInWords, weight: float, formula: Formula) -> None:
    refuse_text_column(formula.describe(shape.encoder.columns[0]))


@_add_term.register
def _(shape: Lookup, weight: float, formula: Formula) -> None:
    encoder, classes = shape.encoder, slice(formula.n_classes)
    zeros = 0.0 if shape.zero_table is None else shape.zero_table[:, classes]
    rows = formula.lanes(weight * shape.table[:, classes], zeros)
    for place, levels in read_levels(encoder, formula):
        spare = encoder.widths[place]
        slots = encoder.offsets[place] + np.append(np.minimum(levels, spare), spare)
        formula.add_table(Table(Key(int(encoder.columns[place])), rows[None, slots]))


@_add_term.register
def _(shape: Linear, weight: float, formula: Formula) -> None:
    encoder, classes = shape.encoder, slice(formula.n_classes)
    _read_numbers(encoder, formula)
    slopes = shape.table[: encoder.n_slots, classes]
    zero_slopes = 0.0 if shape.zero_table is None else shape.zero_table[: len(slopes), classes]
    threshold = shape.encoder.threshold if isinstance(shape, LinearInBits) else None
    if shape.zero_table is not None and threshold is None:
        # A negative count of a zero factor would be an infinite factor.
        for column in encoder.columns[np.any(zero_slopes, axis=1)].tolist():
            formula.domains[column] = formula.domains[column]._replace(low=0.0)
    constants, zero_constants = shape._constants(classes)
    constants = weight * np.broadcast_to(constants, slopes.shape)
    formula.magnitude += np.abs(constants).sum(axis=0).max()
    lanes = formula.lanes(weight * slopes, zero_slopes), formula.lanes(constants, zero_constants)
    formula.lines.append(Lines(encoder.columns, *lanes, threshold))


@_add_term.register
def _(shape: Quadratic, weight: float, formula: Formula) -> None:
    columns, rows = shape.encoder.columns, shape.table[:, : formula.n_classes]
    n_columns, is_read = len(columns), _read_numbers(shape.encoder, formula)
    # The table has a centre and a factor for each column in turn, and then all the heights.
    pairs, heights = rows[: 2 * n_columns], weight * rows[2 * n_columns : 3 * n_columns]
    centres, factors = pairs[0::2], pairs[1::2]
    scales = np.sqrt(-factors) * np.sqrt(weight)
    formula.magnitude += weight * n_columns + np.abs(heights).sum(axis=0).max()
    is_used = is_read & scales.any(axis=1)
    if is_used.any():
        arrays = (formula.lanes(array[is_used]) for array in (centres, scales, heights))
        formula.curves.append(Curves(columns[is_used], *arrays))

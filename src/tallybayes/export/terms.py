"""Write a classifier down as a `Formula`, by the shape of each of its terms."""

import functools
from enum import Enum
from typing import Any, NoReturn

import numpy as np

from ..arrays import Mask
from ..encoders.base import Encoder
from ..encoders.numbers_or_times import UNDECIDED
from ..estimators import TextNB
from ..estimators.base import Classifier, TallyClassifier, _overrides
from ..families.shapes import Linear, LinearInBits, LinearInWords, Lookup, Quadratic, Shape
from ..inputs.cells import as_levels, plain_list
from .formula import NUMBERS, Curves, Formula, Key, Lines, Table, require_unicode
from .readings import domain_of, held_by, read_levels


def formula_of(estimator: Any) -> Formula:
    if not isinstance(estimator, Classifier):
        raise TypeError(
            f"model must be one of tallybayes's classifiers, not {type(estimator).__name__} from "
            f"{type(estimator).__module__}. To convert a pipeline, use skl2onnx.to_onnx."
        )
    if not isinstance(estimator, TallyClassifier):
        refuse_raw_text(TextNB.__name__, "Export a MultinomialNB of counts instead.")
    for method in ("predict", "predict_proba"):
        if _overrides(type(estimator), method):
            raise TypeError(
                f"Cannot export {type(estimator).__name__}: it overrides {method} in Python."
            )
    tally = estimator._fitted_tally()
    model = estimator._model(tally)
    holds = dict.fromkeys(np.setdiff1d(range(tally.n_columns), tally.ignored).tolist(), UNDECIDED)
    for counts in tally.counts.values():
        holds |= held_by(counts.encoder)
    counts_zeros = any(shape.zero_table is not None for shape in model.shapes)
    formula = Formula(
        labels_of(model.classes), model.log_prior, counts_zeros, tally.n_columns, tally.names, holds
    )
    for shape, weight in zip(model.shapes, model.weights, strict=True):
        _add_term(shape, weight, formula)
    formula.holds = {c: NUMBERS if held == UNDECIDED else held for c, held in holds.items()}
    return formula


def refuse_raw_text(what: str, remedy: str) -> NoReturn:
    raise ValueError(
        f"Cannot export {what}: it reads raw text, and neither ONNX nor SQL can cut that into the "
        f"same words. {remedy}"
    )


def labels_of(classes: np.ndarray) -> np.ndarray:
    """As booleans, integers or floats if they are such, and otherwise as text."""
    values = as_levels([v.value if isinstance(v, Enum) else v for v in plain_list(classes)])
    if set(map(type, values)) <= {bool, int, float}:
        numbers = np.array(values)
        if numbers.dtype.kind in "bif" and numbers.tolist() == values:
            return numbers
    return np.array([require_unicode(str(value), "a label") for value in values], dtype=object)


def _read_numbers(encoder: Encoder, formula: Formula) -> Mask:
    """Note which numbers its columns may hold, and return those that it reads."""
    is_read = np.array([formula.holds[c] != UNDECIDED for c in encoder.columns.tolist()])
    formula.domains |= dict.fromkeys(encoder.columns[is_read].tolist(), domain_of(encoder.decoder))
    return is_read


@functools.singledispatch
def _add_term(shape: Shape, weight: float, formula: Formula) -> None:
    raise TypeError(f"Cannot export a term of the shape {type(shape).__name__}.")


@_add_term.register
def _(shape: LinearInWords, weight: float, formula: Formula) -> None:
    column = formula.describe(shape.encoder.columns[0])
    refuse_raw_text(column, "Fit with the kind 'ignore' or 'categorical' for it.")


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
    n, is_read = len(columns), _read_numbers(shape.encoder, formula)
    scales, heights = np.sqrt(-rows[1 : 2 * n : 2]) * np.sqrt(weight), weight * rows[2 * n : 3 * n]
    formula.magnitude += weight * n + np.abs(heights).sum(axis=0).max()
    if (used := is_read & scales.any(axis=1)).any():
        parts = (formula.lanes(part[used]) for part in (rows[: 2 * n : 2], scales, heights))
        formula.curves.append(Curves(columns[used], *parts))

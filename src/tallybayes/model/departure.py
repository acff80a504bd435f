"""What becomes of the classes when rows leave a model of any kind, and why rows are refused."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Positions, Reals
from ..counts.rounding import Cancelled, ErrorBound, Overdrawn, Refused, has_lost_digits, remainder
from ..inputs.base import describe_column
from ..inputs.cells import plain_list
from ..inputs.labels import class_positions, require_one_label_type
from ..inputs.rows import Rows
from ..text.term_counting import TextRows
from .learned import Learned


def with_weighty_classes[AnyRows: (Rows, TextRows)](rows: AnyRows) -> AnyRows | None:
    """The same rows without the classes that have no weight, or None if no row has any."""
    has_weight = np.bincount(rows.codes, rows.weights, len(rows.classes)) > 0
    if not has_weight.any():
        return None
    places = np.maximum(has_weight.cumsum() - 1, 0).astype(np.int32)
    return rows._replace(classes=rows.classes[has_weight], codes=places.take(rows.codes))


def known_classes(model: Learned, labels: np.ndarray, remedy: str) -> Positions:
    """Each label's position among the model's classes."""
    places = class_positions(labels, model.classes)
    if places.min() < 0:
        require_one_label_type(model.classes, labels)
        raise ValueError(
            f"y holds {plain_list(labels[places < 0])!r:.200}, but the classes of this model are "
            f"{plain_list(model.classes)!r:.200}. {remedy}"
        )
    return places


@contextlib.contextmanager
def explaining_refusals(model: Learned, labels: np.ndarray) -> Iterator[None]:
    """`labels` are the classes of the rows that leave."""
    try:
        yield
    except Refused as fault:
        what = f"the class {plain_list(labels)[fault.place]!r}"
        if fault.column is not None:
            what = f"{describe_column(model.names, int(fault.column))} in {what}"
        if isinstance(fault, Cancelled):
            raise ValueError(
                f"Forgetting these rows would cancel nearly all digits of the sums of {what}, as "
                "their values or weights dwarf the others. Refit on the rows that remain."
            ) from None
        raise ValueError(
            f"These rows cannot be forgotten: a count of {what} would become negative. They were "
            "never learned with these values, labels and weights, or were forgotten already. "
            "After decay, pass their decayed weight as sample_weight."
        ) from None


class Departure(NamedTuple):
    # The position of each class that loses rows.
    places: Positions
    # For all classes, with the rows gone.
    class_count: Reals
    error_bound: ErrorBound
    # The classes that have lost their last row, and those that the model keeps.
    emptied: Positions
    kept: Positions

    @classmethod
    def of(
        cls,
        model: Learned,
        labels: np.ndarray,
        weights: Reals,
        n_rows: int,
        error_bound: ErrorBound | None,
    ) -> Self:
        """For rows that have these weights in these classes. Raises `Refused`."""
        places = known_classes(model, labels, "Only rows that were learned can be forgotten.")
        before, after = model.class_count, model.class_count.copy()
        error_bound = (error_bound or ErrorBound.none(len(before))).after(before, places, n_rows)
        after[places] = left = remainder(
            before[places], weights, error_bound.weights[places], error_bound.tolerance
        )
        for place in np.flatnonzero(left < 0)[:1]:
            raise Overdrawn(place)
        # A class that dwarfs all others may well have had light rows that its sum never showed.
        is_lost = has_lost_digits(
            np.where(left > 0, left, after.sum()), error_bound.weights[places]
        )
        for place in np.flatnonzero(is_lost)[:1]:
            raise Cancelled(place)
        emptied, kept = places[left == 0], np.arange(len(before))
        # Classes that the user listed, or gave a prior, do not owe their place to their rows.
        if not model.classes_declared and model.settings.class_prior is None:
            kept = np.delete(kept, emptied)
        return cls(places, after, error_bound, emptied, kept)

"""New tallies from a fitted one: without some rows, or with all of them lighter."""

import contextlib
from collections.abc import Iterator

import numpy as np

from ..arrays import Positions
from ..counts.removal import Removal, plan_removal
from ..counts.rounding import Cancelled, Overdrawn, Refused, class_factors
from ..inputs.base import describe_column
from ..inputs.cells import plain_list
from ..inputs.label_sets import LabelSets
from ..inputs.labels import class_positions, require_one_label_type
from ..inputs.rows import Rows
from ..threads import lock_for
from .tally import Tally, count_classes


def without_rows(tally: Tally, rows: Rows, n_threads: int | None) -> Tally | None:
    """The tally of the other rows, or None if it would have no class."""
    weights = count_classes(rows, n_threads)
    if not weights.any():
        return tally
    rows, weights = _of_classes(rows, weights > 0), weights[weights > 0]
    places = known_classes(tally, rows.classes, "Only rows that were learned can be forgotten.")
    places = tally.counted_places(places, len(tally.classes))
    # Classes that the user listed, or gave a prior, do not owe their place to their rows.
    keeps_empty_classes = tally.classes_declared or tally.settings.prior.given is not None
    with lock_for(tally), _explaining_refusals(tally, rows.classes):
        removal = plan_removal(
            tally.class_count,
            tally.error_bound,
            places,
            weights,
            len(rows.codes),
            keeps_empty_classes=keeps_empty_classes,
        )
        if tally.schema.is_multilabel:
            removal = _of_label_sets(removal, tally)
        parts = tuple(part.minus(rows, removal, n_threads) for part in tally.parts)
    if not len(removal.kept):
        return None
    return tally.replace(
        classes=tally.classes[removal.kept[removal.kept < len(tally.classes)]],
        class_count=removal.class_count[removal.kept],
        parts=parts,
        weighting=tally.weighting.of_classes(removal.kept),
        error_bound=removal.error_bound.of_classes(removal.kept),
    )


def decayed(tally: Tally, factor: float) -> Tally:
    with lock_for(tally):
        factors = class_factors(tally.class_count, factor)
        return tally.replace(
            class_count=tally.class_count * factors,
            parts=tuple(part.scaled(factors) for part in tally.parts),
            error_bound=tally.error_bound and tally.error_bound.scaled(factors),
        )


def known_classes(tally: Tally, labels: np.ndarray, remedy: str) -> Positions:
    """Each label's position among the tally's classes."""
    places = class_positions(labels, tally.classes)
    if (places < 0).any():
        require_one_label_type(tally.classes, labels)
        raise ValueError(
            f"y holds {plain_list(labels[places < 0])!r:.200}, but the classes of this model are "
            f"{plain_list(tally.classes)!r:.200}. {remedy}"
        )
    return places


def _of_label_sets(removal: Removal, tally: Tally) -> Removal:
    """The class of all rows is the last to go, and a matrix's columns go only with it."""
    if not removal.class_count[-1] and removal.class_count.any():
        raise Overdrawn(len(removal.places) - 1)
    if tally.schema.fixes_classes and len(removal.kept):
        return removal._replace(kept=np.arange(len(removal.class_count)))
    return removal


def _of_classes(rows: Rows, is_kept: np.ndarray) -> Rows:
    """Rows of the other classes have no weight, and so may pass for any class."""
    if rows.members is not None:
        labels = LabelSets(rows.classes[is_kept[:-1]], rows.members[:, is_kept[:-1]])
        return Rows.of(rows.data, labels, rows.weights)
    places = np.maximum(is_kept.cumsum() - 1, 0).astype(np.int32)
    return rows._replace(classes=rows.classes[is_kept], codes=places.take(rows.codes))


@contextlib.contextmanager
def _explaining_refusals(tally: Tally, labels: np.ndarray) -> Iterator[None]:
    """`labels` are the classes of the rows that leave."""
    try:
        yield
    except Refused as fault:
        names = [f"the class {label!r}" for label in plain_list(labels)]
        what = [*names, "the texts with or without some label"][fault.place]
        if fault.column is not None:
            what = f"{describe_column(tally.schema.names, int(fault.column))} in {what}"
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

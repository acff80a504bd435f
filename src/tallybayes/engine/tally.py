"""A fitted model's whole state."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from ..arrays import Codes, Reals
from ..families import FAMILIES, ByValue, Categorical, Family
from ..families.base import require, require_size, restored_counts
from ..families.settings import Settings
from ..inputs import Input
from ..inputs.base import describe_column
from ..inputs.columns import check_columns
from ..inputs.labels import class_positions, encode_labels, unite_classes
from ..inputs.values import plain_list
from ..kernels.faults import BadCell, Outgrown
from ..kernels.grouping import Counter, add_all_or_nothing
from ..threads import lock_for

Derived = TypeVar("Derived")
Record = tuple[dict[str, Any], dict[str, np.ndarray]]

# A batch is added in place, at the price of reading it twice, while that beats copying the tally.
ALWAYS_IN_PLACE_CELLS = 2**16
MAX_IN_PLACE_CELLS = 2**22


class Tally:
    """Class counts and a family per kind of column, with everything derived from them so far.

    A column that has had no value yet belongs to no family.
    """

    # Whether X without names is worth a warning, if the model has names.
    expects_names = True

    def __init__(
        self,
        settings: Settings,
        classes: np.ndarray,
        class_count: Reals,
        families: Mapping[str, Family],
        n_columns: int,
        names: tuple[str, ...] | None,
        *,
        classes_declared: bool = False,
    ) -> None:
        self.settings, self.n_columns, self.names = settings, n_columns, names
        self.classes, self.class_count = classes, class_count
        self.classes_declared = classes_declared
        self.families = {kind: families[kind] for kind in FAMILIES if kind in families}
        self.cache: dict[Any, Any] = {}
        self._in_place: tuple[dict[Any, int], list[Counter], int] | None = None

    def derived(self, key: Any, derive: Callable[[Self], Derived]) -> Derived:
        """Derive something once, and keep it until more rows come. It must not share our arrays."""
        try:
            return self.cache[key]
        except KeyError:
            with lock_for(self):
                if key not in self.cache:
                    self.cache[key] = derive(self)
                return self.cache[key]

    def with_settings(self, settings: Settings) -> Self:
        """The same counts, shared, under other smoothing or priors."""
        counts = self.classes, self.class_count, self.families
        return type(self)(
            settings, *counts, self.n_columns, self.names, classes_declared=self.classes_declared
        )

    def kinds(self) -> list[str | None]:
        kinds = np.full(self.n_columns, None)
        for kind, family in self.families.items():
            kinds[family.columns] = kind
        return kinds.tolist()

    def check_priors(self) -> None:
        prior = self.settings.class_prior
        if prior is not None and len(prior) != len(self.classes):
            raise ValueError(
                f"Number of priors must match number of classes. There are {len(prior)} priors for "
                f"{len(self.classes)} classes. With partial_fit, list them all in classes."
            )
        labels = self.settings.prior_labels
        if labels is not None and set(labels) != set(plain_list(self.classes)):
            raise ValueError(
                f"The priors are for the labels {labels!r:.200}, but the classes are "
                f"{plain_list(self.classes)!r:.200}. Give each class its prior."
            )

    def check_text(self) -> None:
        """Only for a tally of all rows so far: a part of them may look like numbers by chance."""
        family = self.families.get(ByValue.kind)
        if self.settings.refuses_numbers_as_text and isinstance(family, ByValue):
            family.check_text(self.names)

    def check_scorable(self) -> None:
        self.derived("scorable", Tally._check_scorable)

    def _check_scorable(self) -> None:
        self.check_priors()
        self.check_text()
        if self.settings.class_prior is None and not self.class_count.any():
            raise ValueError(
                "Sample weights must contain at least one non-zero number, but every sample_weight "
                "so far is zero."
            )
        for family in self.families.values():
            family.check_scorable(self.settings, self.names)

    def prior(self) -> Reals:
        if self.settings.class_prior is not None:
            prior, labels = self.settings.class_prior, self.settings.prior_labels
            if labels is None:
                return prior.copy()
            by_label = dict(zip(labels, prior, strict=True))
            return np.array([by_label[label] for label in plain_list(self.classes)])
        weights = self.class_count if self.settings.fit_prior else 1.0 * (self.class_count > 0)
        return weights / (weights.sum() or 1)

    def log_prior(self) -> Reals:
        with np.errstate(divide="ignore"):
            return np.log(self.prior())

    def _prepare_in_place(self) -> tuple[dict[Any, int], list[Counter], int]:
        families = self.families.values()
        max_cells = max(ALWAYS_IN_PLACE_CELLS, sum(family.n_cells for family in families))
        # A column with no kind yet must be looked at anew in every batch.
        has_all_kinds = sum(len(family.columns) for family in families) == self.n_columns
        self._in_place = (
            {label: place for place, label in enumerate(plain_list(self.classes))},
            [family.counter(self.settings) for family in families],
            min(max_cells, MAX_IN_PLACE_CELLS) if has_all_kinds else 0,
        )
        return self._in_place

    def add_in_place(self, data: Input, y: Any, weights: Reals | None) -> bool:
        """Add a small batch at the cost of its rows alone. Returns False, having changed nothing,
        for a large one, and for one that needs new room or a refusal."""
        index, counters, max_cells = self._in_place or self._prepare_in_place()
        if data.n_rows * data.row_cells > max_cells:
            return False
        codes = _known_codes(y, index)
        if codes is None or len(codes) != data.n_rows:
            return False
        try:
            readers = [
                family.read_to_count(data, weights, may_grow=False)
                for family in self.families.values()
            ]
            with lock_for(self):
                self.cache = {}
                add_all_or_nothing(counters, readers, codes, weights, self.class_count)
        except (BadCell, Outgrown):
            return False
        return True

    def record(self) -> Record:
        """A copy of the counts, as plain values and arrays."""
        facts: dict[str, Any] = {
            "n_columns": self.n_columns,
            "names": self.names and list(self.names),
            "classes_declared": self.classes_declared,
            "families": {},
        }
        arrays = {"classes": self.classes, "class_count": self.class_count}
        with lock_for(self):
            for kind, family in self.families.items():
                facts["families"][kind], parts = family.state()
                parts["columns"] = family.columns.astype(np.int64)
                arrays |= {f"{kind}.{name}": part for name, part in parts.items()}
            return facts, {name: array.copy() for name, array in arrays.items()}

    @classmethod
    def restore(
        cls, settings: Settings, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> Self:
        """Raises ValueError for a record that no fit could have given."""
        n_columns, names, classes = facts["n_columns"], facts["names"], np.array(arrays["classes"])
        require(type(n_columns) is int and n_columns > 0, "the number of columns is not positive")
        require(classes.ndim == 1 and len(classes), "there is no list of classes")
        require_size(len(classes), n_columns, "columns")
        require(
            np.array_equal(encode_labels(classes).classes, classes), "the classes are not in order"
        )
        require(
            names is None or (len(names) == n_columns and set(map(type, names)) == {str}),
            "the names do not fit the columns",
        )
        class_count = restored_counts(arrays, "class_count", classes.shape)
        families, is_taken = {}, np.zeros(n_columns, dtype=bool)
        for kind, family_facts in facts["families"].items():
            prefix = f"{kind}."
            parts = {
                name.removeprefix(prefix): arrays[name]
                for name in arrays
                if name.startswith(prefix)
            }
            columns = parts["columns"]
            require(
                columns.dtype.kind == "i"
                and columns.ndim == 1
                and len(columns)
                and columns[0] >= 0
                and (np.diff(columns) > 0).all()
                and columns[-1] < n_columns
                and not is_taken[columns].any(),
                f"the {kind} columns are out of order, out of range or of two kinds",
            )
            is_taken[columns] = True
            families[kind] = FAMILIES[kind].restore(
                columns.astype(np.intp), class_count, family_facts, parts
            )
        names, declared = names and tuple(names), bool(facts["classes_declared"])
        return cls(
            settings, classes, class_count, families, n_columns, names, classes_declared=declared
        )

    def __getstate__(self) -> tuple[Any, ...]:
        # Tables are padded for this processor, so only the record travels.
        return self.settings, *self.record(), self.expects_names

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        vars(self).update(vars(self.restore(*state[:3])), expects_names=state[3])


def _known_codes(y: Any, index: dict[Any, int]) -> Codes | None:
    try:
        if (type(y) is list or (type(y) is np.ndarray and y.ndim == 1)) and len(y) <= 32:
            return np.array(
                [index[label] for label in (y if isinstance(y, list) else y.tolist())], np.int32
            )
        classes, codes = encode_labels(y)
        return np.array([index[label] for label in plain_list(classes)], np.int32).take(codes)
    except (KeyError, TypeError):
        return None


def merge_tallies(tallies: Sequence[Tally], settings: Settings) -> Tally:
    """A new tally of all their rows. The first names the columns."""
    first, classes = tallies[0], tallies[0].classes
    for tally in tallies[1:]:
        check_columns(first, tally, settings.owner)
        classes = unite_classes(classes, tally.classes)
    classes, class_count = classes.copy(), np.zeros(len(classes))
    families: dict[str, Family] = {}
    for tally in tallies:
        positions = class_positions(tally.classes, classes)
        with lock_for(tally):
            class_count[positions] += tally.class_count
            for kind, family in tally.families.items():
                if kind in families:
                    families[kind].check_mergeable(family, first.names)
                else:
                    families[kind] = family.blank(len(classes))
                families[kind] = families[kind].absorb(family, positions)
    _refuse_two_kinds(families, first.names)
    declared = all(tally.classes_declared for tally in tallies)
    return Tally(
        settings,
        classes,
        class_count,
        families,
        first.n_columns,
        first.names,
        classes_declared=declared,
    )


def _refuse_two_kinds(families: dict[str, Family], names: tuple[str, ...] | None) -> None:
    if len(families) < 2:
        return
    columns, times = np.unique(
        np.concatenate([f.columns for f in families.values()]), return_counts=True
    )
    if times.max() > 1:
        column = columns[times.argmax()]
        one, another = [kind for kind, family in families.items() if column in family.columns][:2]
        remedy = "" if Categorical.kind in (one, another) else ", or name its kind in kinds"
        raise ValueError(
            f"The kind of {describe_column(names, column)} is {one} in one model and {another} in "
            f"another. Read it with the same dtype everywhere{remedy}."
        )

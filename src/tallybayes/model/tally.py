"""A fitted model's whole state."""

import functools
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ..arrays import Codes, Reals
from ..counts.base import Counts, are_uneven
from ..encoders.base import Names
from ..inputs import Input
from ..inputs.cells import plain_list
from ..inputs.columns import are_names
from ..inputs.labels import encode_labels
from ..kernels.counting.grouping import Counter, add_all_or_nothing
from ..limits import require, require_size
from ..snapshots import Snapshot, restored_classes, restored_counts
from ..threads import lock_for
from .kinds import IGNORE, ignored_columns, kinds_fit
from .learned import Learned
from .settings import Settings

# A batch is added in place, at the price of reading it twice, while that beats copying the tally.
SMALL_BATCH_CELLS = (2**16, 2**22)


class Tally(Learned):
    """The weight of each class and the counts of each kind of column, with what was derived.

    A column that has had no value yet has no kind, and no counts.
    """

    def __init__(
        self,
        settings: Settings,
        classes: np.ndarray,
        class_count: Reals,
        counts: Mapping[str, Counts],
        n_columns: int,
        names: Names,
    ) -> None:
        self.settings, self.n_columns, self.names = settings, n_columns, names
        self.classes, self.class_count = classes, class_count
        self.counts = {kind: counts[kind] for kind in settings.families if kind in counts}
        self.ignored = ignored_columns(settings, n_columns, names)
        n_with_kind = sum(len(c.encoder.columns) for c in counts.values()) + len(self.ignored)
        self.has_all_kinds = n_with_kind == n_columns
        self.n_cells = sum(part.n_filled for part in counts.values())
        self.cache = {}

    @functools.cached_property
    def class_index(self) -> dict[Any, int]:
        return {label: place for place, label in enumerate(plain_list(self.classes))}

    @functools.cached_property
    def class_sums(self) -> Reals:
        """Each class's `Family.class_sum`, or NaN where it is not up to date."""
        return np.full(len(self.classes), np.nan)

    def families(self) -> list[tuple[Any, Any]]:
        """Each family that has columns, and its counts."""
        return [(self.settings.families[kind], counts) for kind, counts in self.counts.items()]

    def with_settings(self, settings: Settings) -> Self:
        """The same counts, shared, under other smoothing or priors."""
        settings = settings.with_columns(self.settings.label_column)
        return type(self)(
            settings, self.classes, self.class_count, self.counts, self.n_columns, self.names
        )

    def kinds(self) -> list[str | None]:
        kinds = np.full(self.n_columns, None)
        kinds[self.ignored] = IGNORE
        for kind, counts in self.counts.items():
            kinds[counts.encoder.columns] = kind
        return kinds.tolist()

    def checked(self) -> Self:
        """Refuse what no further rows can mend. Only for a tally of all rows so far."""
        self.check_prior()
        for counts in self.counts.values():
            counts.encoder.check_all_values(self.names)
        return self

    def check_scorable(self) -> None:
        self.derived("scorable", Tally._check_scorable)

    def _check_scorable(self) -> None:
        self.checked()
        self.check_has_weight()
        for family, counts in self.families():
            family.check_scorable(counts, self.names)

    def scoring_prior(self) -> Reals:
        if self.settings.scores_with_prior:
            return self.log_prior()
        return np.where(self.class_count > 0, 0.0, -np.inf)

    @functools.cached_property
    def _counters(self) -> tuple[list[Counter], int]:
        """And the most cells of a batch for them. A column with no values is looked at anew."""
        max_cells = min(max(self.n_cells, SMALL_BATCH_CELLS[0]), SMALL_BATCH_CELLS[1])
        is_settled = self.has_all_kinds and all(c.encoder.is_settled for c in self.counts.values())
        return [counts.counter() for counts in self.counts.values()], max_cells * is_settled

    def add_small_batch(self, data: Input, y: Any, weights: Reals | None) -> bool:
        """Add rows in place, at the cost of those rows alone. Returns False, having changed
        nothing, for a large batch, and for one that needs new room or a refusal."""
        counters, max_cells = self._counters
        if data.n_rows * data.row_cells > max_cells:
            return False
        codes = _known_codes(y, self.class_index)
        if codes is None or len(codes) != data.n_rows or (data.sparse and are_uneven(weights)):
            return False
        try:
            readers = [counts.encoder.read_to_count(data) for counts in self.counts.values()]
        except ValueError:
            return False
        with lock_for(self):
            self.cache = {"spent": 0}
            if "class_sums" in vars(self):
                self.class_sums[codes] = np.nan
            return add_all_or_nothing(counters, readers, codes, weights, self.class_count)

    def snapshot(self) -> Snapshot:
        """A copy of the counts, as plain values and arrays."""
        facts: dict[str, Any] = {
            "n_columns": self.n_columns,
            "names": self.names and list(self.names),
            "classes_declared": self.classes_declared,
            "families": {},
        }
        if self.settings.label_column is not None:
            facts["label_column"] = self.settings.label_column
        arrays = {"classes": self.classes, "class_count": self.class_count}
        with lock_for(self):
            for kind, counts in self.counts.items():
                (read, encoded), (counted, sums) = counts.encoder.snapshot(), counts.snapshot()
                facts["families"][kind] = read | counted
                parts = encoded | sums | {"columns": counts.encoder.columns.astype(np.int64)}
                arrays |= {f"{kind}.{name}": part for name, part in parts.items()}
            return facts, {name: array.copy() for name, array in arrays.items()}

    @classmethod
    def restore(
        cls, settings: Settings, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> Self:
        """Raises ValueError for a record that no fit could have given."""
        n_columns, names, classes = facts["n_columns"], facts["names"], restored_classes(arrays)
        require(type(n_columns) is int and n_columns > 0, "the number of columns is not positive")
        require_size(len(classes), n_columns, "columns")
        require(
            names is None or are_names(names, n_columns),
            "the names do not fit the columns",
        )
        class_count = restored_counts(arrays, "class_count", classes.shape)
        counts, is_taken = {}, np.zeros(n_columns, dtype=bool)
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
            family = settings.families[kind]
            encoder = family.encoder(columns.astype(np.intp)).restored(family_facts, parts)
            counts[kind] = family.new_counts(encoder, len(classes))
            counts[kind].restore(family_facts, parts, class_count)
        settings = settings.with_columns(facts.get("label_column"))
        tally = cls(settings, classes, class_count, counts, n_columns, names and tuple(names))
        tally.classes_declared = bool(facts["classes_declared"])
        require(
            kinds_fit(settings, tally.kinds(), tally.names),
            f"its kinds of features do not suit this {settings.owner}",
        )
        return tally

    def __getstate__(self) -> tuple[Any, ...]:
        # Tables are padded for this processor, so only the record travels.
        return self.settings, *self.snapshot(), self.expects_names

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
    except KeyError, TypeError:
        return None

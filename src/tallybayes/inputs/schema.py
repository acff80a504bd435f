"""The columns that a model was fitted on, and how any X is brought to have them."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self, cast

import numpy as np

from ..arrays import Positions, frozen
from ..kernels.reading.records import RecordReader
from ..limits import MAX_LEVELS
from .base import Input, Names
from .columns import are_positions, check_columns, column_names, default_names, require_same_names
from .dense import DenseInput
from .forms import as_input
from .label_column import without_column
from .label_sets import LabelForm, read_label_sets
from .records import RecordsInput, has_positions_as_keys
from .records.spelling import Spelling, spelling_of
from .rows import read_labelled
from .selection import by_name, without, without_ignored
from .sparse import SparseInput
from .streams import is_stream
from .texts import (
    TextInput,
    column_texts,
    is_stream_of_frames,
    labelled_texts,
    read_texts,
    texts_in,
)

NO_COLUMNS = frozen(np.empty(0, dtype=np.intp))


@dataclass(frozen=True, eq=False)
class Schema:
    # Whether a row has any number of labels. One more class, the last, then counts every row.
    is_multilabel: ClassVar[bool] = False

    # What messages call the classifier.
    owner: str
    n_columns: int
    names: Names
    # Whether named columns are matched by name, in any order and among any others.
    by_name: bool = False
    # The columns that are never read, and that X need not have.
    ignored: Positions = dataclasses.field(default_factory=lambda: NO_COLUMNS)
    # Each column's kind, if a fit has settled all of them at once.
    kinds: tuple[str | None, ...] | None = None
    # The column that y named, which prediction ignores.
    label_column: str | None = None
    # The column that named the groups, which every later call ignores.
    group_column: str | None = None
    # Whether X without names is worth a warning, if the model has names.
    expects_names: bool = True

    @staticmethod
    def is_stream(X: Any, y: Any) -> bool:
        return is_stream(X)

    @classmethod
    def of_first_rows(cls, owner: str, X: Any, y: Any) -> tuple[Self, Input, Any]:
        """The schema of X, X itself, and the labels that y holds or names."""
        data, labels = read_labelled(X, y)
        return cls(owner, data.n_columns, data.names, label_column=data.label_column), data, labels

    def after(self, data: Input) -> Self:
        """With what these further rows have shown. If that is nothing, the very same schema."""
        if data.label_column in (None, self.label_column):
            return self
        return dataclasses.replace(self, label_column=data.label_column)

    @property
    def fixes_classes(self) -> bool:
        """Whether a class keeps its place when it loses its last row."""
        return False

    def more_facts(self) -> dict[str, Any]:
        """What a subclass adds to a snapshot."""
        return {}

    def with_more_facts(self, facts: Mapping[str, Any]) -> Self:
        return self

    def require_same_columns(self, other: Schema) -> None:
        """For a merge."""
        if (self.names is None) != (other.names is None):
            raise ValueError("The models' columns differ: only some have feature names.")
        check_columns(self, other, self.owner)

    def read(self, X: Any) -> Input:
        """X, in any form but a stream, with this model's columns."""
        if not (self.by_name and self.names):
            X = without_column(without_column(X, self.label_column), self.group_column)
        return self.matched(as_input(X, self.names))

    def read_labelled(self, X: Any, y: Any) -> tuple[Input, Any]:
        data, labels = read_labelled(without_column(X, self.group_column), y)
        return self.matched(data), labels

    def matched(self, data: Input) -> Input:
        """X with this model's columns, in their order. Refuses any that does not have them."""
        # One row of an array must not pay for the rules of names.
        is_like_array = type(data) is DenseInput or type(data) is SparseInput
        if is_like_array and not (self.names or data.names or len(self.ignored)):
            check_columns(self, data, self.owner)
            return data
        if (label := data.label_column) is not None and label in self._spelling(None).names:
            raise ValueError(f"y={label!r} names a column that the model has as a feature.")
        if isinstance(data, RecordsInput):
            data = self._from_records(data)
        names = self._names_to_match(data)
        if self.by_name and names and data.names and data.names != names:
            data = by_name(data, names, self.ignored)
            data.names = self.names
        else:
            data = without(without(data, self.label_column), self.group_column)
            require_same_names(names, data.names)
            check_columns(self, data, self.owner)
            data = without_ignored(data, self.ignored) if len(self.ignored) else data
        data.label_column = label
        return data

    def _names_to_match(self, data: Input) -> Names:
        """The default 0, 1, 2, ... are names where the other side has the same numbers as names.

        Otherwise they stand for an array. If they are X's, it is given them here.
        """
        if self.names:
            if data.has_default_names and are_positions(self.names, data.n_columns):
                data.names = default_names(data.n_columns)
            return self.names
        if data.names and set(data.names).issuperset(range(self.n_columns)):
            return default_names(self.n_columns)
        return None

    def _from_records(self, data: RecordsInput) -> Input:
        if not (self.names or has_positions_as_keys(data.records)):
            raise ValueError(
                f"X holds records, but {self.owner} was fitted without feature names. Fit "
                "it on a table with named columns, or pass rows of values."
            )
        cells = data.with_names(self._spelling(data.label_column))
        if not self.names:
            cells.names = column_names(cells.names or ())
        return cells

    def _spelling(self, label: str | None) -> Spelling:
        names = self.names or default_names(self.n_columns)
        known = label, self.label_column, self.group_column
        others = [name for name in known if name is not None]
        if ignored := [names[column] for column in self.ignored.tolist()]:
            others += ignored
            names = tuple(itertools.filterfalse(set(ignored).__contains__, names))
        return spelling_of(names, tuple(others))

    def record_reader(
        self, columns: Iterable[int], codes: Iterable[dict[Any, int] | None]
    ) -> RecordReader:
        """The short way from records to these columns. Only for a model with names."""
        assert self.names
        names = [self.names[column] for column in columns]
        return RecordReader(names, codes, MAX_LEVELS, self._spelling(None))


class TextSchema(Schema):
    """One column of raw text, which X may also be by itself."""

    @staticmethod
    def is_stream(X: Any, y: Any) -> bool:
        return is_stream_of_frames(X, y)

    @classmethod
    def of_first_rows(cls, owner: str, X: Any, y: Any) -> tuple[Self, Input, Any]:
        unnamed = cls(owner, 1, None)
        data, labels = unnamed.read_labelled(X, y)
        return unnamed.after(data), data, labels

    def after(self, data: Input) -> Self:
        schema = super().after(data)
        return (
            schema
            if self.names or not data.names
            else dataclasses.replace(schema, names=data.names)
        )

    def require_same_columns(self, other: Schema) -> None:
        """Text is text, whatever its column was called."""

    @property
    def _text_column(self) -> str | None:
        return self.names[0] if self.names else None

    def read(self, X: Any) -> Input:
        return TextInput(read_texts(texts_in(X, self._text_column, self.label_column)))

    def read_labelled(self, X: Any, y: Any) -> tuple[Input, Any]:
        texts, labels, name = labelled_texts(X, y, self._text_column, self.label_column)
        data = TextInput(read_texts(texts), None if name is None else (name,))
        data.label_column = y if isinstance(y, str) else None
        return data, labels


class LabelledTexts(TextInput):
    """With the form that y had beside them."""

    label_form: LabelForm


@dataclass(frozen=True, eq=False)
class MultiLabelSchema(TextSchema):
    """The same, with any number of labels a text."""

    is_multilabel = True

    # None until the first rows have come.
    label_form: LabelForm | None = None

    def read(self, X: Any) -> Input:
        """Many texts are read once, and then scored in steps."""
        return X if isinstance(X, TextInput) else super().read(X)

    def read_labelled(self, X: Any, y: Any) -> tuple[Input, Any]:
        texts, labels = super().read_labelled(X, y)
        sets, form = read_label_sets(labels, self.label_form)
        data = LabelledTexts(column_texts(texts, 0), texts.names)
        data.label_column = texts.label_column
        data.label_form = self.label_form.after(form) if self.label_form else form
        return data, sets

    def after(self, data: Input) -> Self:
        schema, form = super().after(data), cast(LabelledTexts, data).label_form
        return schema if form == self.label_form else dataclasses.replace(schema, label_form=form)

    @property
    def fixes_classes(self) -> bool:
        return self.label_form is not None and self.label_form.is_matrix

    def more_facts(self) -> dict[str, Any]:
        assert self.label_form
        return {"label_form": self.label_form.facts()}

    def with_more_facts(self, facts: Mapping[str, Any]) -> Self:
        return dataclasses.replace(self, label_form=LabelForm.restored(facts["label_form"]))

    def require_same_columns(self, other: Schema) -> None:
        ours, theirs = self.label_form, cast(MultiLabelSchema, other).label_form
        assert ours and theirs
        if (ours.is_matrix, ours.names) != (theirs.is_matrix, theirs.names):
            raise ValueError(
                "The models' labels differ in form. Give all of them lists of labels, or all of "
                "them matrices with the same names of columns, or with none."
            )

"""One decision's log odds as a weight per feature, and how that is shown."""

import html
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Mask, Positions, Reals
from ...encoders.bin_names import number_text
from ...inputs.cells import plain
from .json_values import json_value

# With the prior, the rest and the total, the table fits half a terminal.
SHOWN_FEATURES = 10
# The footnote stays within a line or two.
SHOWN_SKIPPED = 8
# So many words of a text fit one line.
SHOWN_WORDS = 6
# More would make the column `given` wider than all the others.
SHOWN_PARENTS = 3
# Characters in a cell, so that two cells fit a terminal.
MAX_TEXT = 40


class Line(NamedTuple):
    feature: str
    value: str
    weight: float


def short_text(value: Any) -> str:
    """A value on one line of a table, with no control characters."""
    if isinstance(value, float | np.floating):
        # It may be a code, which takes no commas.
        text = number_text(float(value)).replace(",", "")
    else:
        text = str(value)
    text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    return text if len(text) <= MAX_TEXT else text[: MAX_TEXT - 3] + "..."


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Why a row is `label` rather than `against`. Print it for a short table.

    `prior + weights.sum()` is `log P(label | row) - log P(against | row)`.

    Attributes
    ----------
    label, against : the two classes
    prior : the log odds before looking at the row
    features, values, weights : each feature's name, its value in the row, and the log odds it adds
    skipped : which cells were missing or held a level not seen in training. They weigh 0.
    bins : for each histogram feature that has a value, by position, the bin that it fell into
    parents : for each feature of an `AutoNB` that depends on others, by position, their names
    words : for each column of text of an `AutoNB`, by position, its weight split among its words
    """

    label: Any
    against: Any
    prior: float
    features: np.ndarray
    values: np.ndarray
    weights: Reals
    skipped: Mask
    bins: dict[int, str] | None = None
    parents: dict[int, list[Any]] | None = None
    words: dict[int, dict[str, float]] | None = None

    @property
    def log_odds(self) -> float:
        """The prior plus all weights."""
        return self.prior + float(self.weights.sum())

    def _shown(self) -> Positions:
        """The features whose weights are largest in size, from most for to most against."""
        largest = np.argsort(-np.abs(self.weights), kind="stable")[:SHOWN_FEATURES]
        largest = largest[self.weights[largest] != 0]
        return largest[np.argsort(-self.weights[largest], kind="stable")]

    def lines(self) -> list[Line]:
        """The prior, the largest weights by size, and one line for all the rest."""
        shown = self._shown()
        lines = [Line("prior", "", self.prior)]
        lines += [
            Line(short_text(self.features[j]), self._value_text(j), float(self.weights[j]))
            for j in shown
        ]
        rest = ~self.skipped
        rest[shown] = False
        if n_rest := int(rest.sum()):
            name = "1 other feature" if n_rest == 1 else f"{n_rest:,} other features"
            lines.append(Line(name, "", float(self.weights[rest].sum())))
        return lines

    def to_dict(self) -> dict[str, Any]:
        """The attributes and `log_odds` as strict JSON values, in lists with an entry per feature.

        A missing cell is None. Times are ISO 8601 text, decimals and bytes are text, and
        infinities are "Infinity" and "-Infinity".
        """
        whole = {name: getattr(self, name) for name in ("label", "against", "prior", "log_odds")}
        lists = {name: getattr(self, name) for name in ("features", "values", "weights", "skipped")}
        places, parents = range(len(self.features)), self.parents or {}
        lists["bins"] = map((self.bins or {}).get, places)
        words = {"words": [self.words.get(j, {}) for j in places]} if self.words else {}
        return {
            **{name: json_value(value) for name, value in whole.items()},
            **{name: list(map(json_value, values)) for name, values in lists.items()},
            "parents": [list(map(json_value, parents.get(j, ()))) for j in places],
            **words,
        }

    def _value_text(self, feature: int) -> str:
        value = self.values[feature]
        if plain(value) is None:
            return "missing"
        bin_name = (self.bins or {}).get(feature)
        if not bin_name:
            return short_text(value)
        is_number = type(plain(value)) in (int, float)
        text = number_text(float(value)) if is_number else short_text(value)
        return text if text == bin_name else f"{text} ({bin_name})"

    def conditions(self) -> list[str]:
        """For each of the `lines`, the parents of its feature in words, or "" if it has none."""
        texts = [""] * len(self.lines())
        for line, feature in enumerate(self._shown().tolist(), 1):
            parents = list(map(short_text, (self.parents or {}).get(feature, ())))
            if len(parents) > SHOWN_PARENTS + 1:
                parents[SHOWN_PARENTS:] = [f"and {len(parents) - SHOWN_PARENTS} more"]
            texts[line] = ", ".join(parents)
        return texts

    def _cells(self) -> list[tuple[str, ...]]:
        lines = [*self.lines(), Line("total", "", self.log_odds)]
        rows: list[tuple[str, ...]] = [("feature", "value", "log odds")]
        rows += [(line.feature, line.value, f"{line.weight:+.3f}") for line in lines]
        conditions = self.conditions()
        if not any(conditions):
            return rows
        return [(*row, given) for row, given in zip(rows, ["given", *conditions, ""], strict=True)]

    @property
    def title(self) -> str:
        """The two classes in words."""
        return f"{short_text(self.label)} rather than {short_text(self.against)}"

    def _footnote(self) -> str:
        skipped, notes = np.flatnonzero(self.skipped), []
        for j in skipped[:SHOWN_SKIPPED]:
            value = plain(self.values[j])
            reason = "missing" if value is None else f"unseen: {short_text(value)}"
            notes.append(f"{short_text(self.features[j])} ({reason})")
        if len(skipped) > SHOWN_SKIPPED:
            notes.append(f"and {len(skipped) - SHOWN_SKIPPED:,} more")
        return f"skipped: {', '.join(notes)}" if notes else ""

    def _word_notes(self) -> list[str]:
        """For each column of text, its words of the largest weights by size."""
        notes = []
        for feature, weights in (self.words or {}).items():
            largest = sorted(weights, key=lambda word: -abs(weights[word]))[:SHOWN_WORDS]
            listed = "  ".join(f"{short_text(word)} {weights[word]:+.2f}" for word in largest)
            notes.append(f"words of {short_text(self.features[feature])}: {listed}")
        return notes

    def __repr__(self) -> str:
        cells = self._cells()
        first, second, third, *_ = (max(map(len, column)) for column in zip(*cells, strict=True))
        table = [
            "  ".join([f.ljust(first), v.ljust(second), w.rjust(third), *filter(None, given)])
            for f, v, w, *given in cells
        ]
        return "\n".join([self.title, *table, *self._word_notes(), self._footnote()]).rstrip("\n")

    def _repr_html_(self) -> str:
        def text(words: str) -> str:
            # In an element of its own, a dollar sign cannot open a formula in a notebook.
            return html.escape(words).replace("$", "<span>$</span>")

        def row(cells: tuple[str, ...], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{text(cell)}</{tag}>" for cell in cells) + "</tr>"

        heading, *body = self._cells()
        rows = row(heading, "th") + "".join(row(cells, "td") for cells in body)
        notes = "".join(f"<p>{text(note)}</p>" for note in [*self._word_notes(), self._footnote()])
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table><caption>{text(self.title)}'
            f"</caption>{rows}</table>{notes}</div>"
        )

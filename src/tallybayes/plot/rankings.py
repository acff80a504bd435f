"""Which features weigh most: in one decision, in the model, and on each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Reals
from ..estimators import NaiveBayesCV
from ..estimators.parameters import Parameters
from ..estimators.selective import InformativeNaiveBayes
from ..explain.common.explanation import Explanation, short_text
from ..explain.explainer import Explainer
from .canvas import (
    AGAINST,
    FIGURE_WIDTH,
    FOR,
    LABEL_ROOM,
    NEUTRAL,
    PLAIN,
    Axes,
    add_legend,
    drawable,
    drawable_explainer,
    identifiers_to_omit,
    new_axes,
    row_limits,
)

# In inches: what the title and the axis take of a chart's height.
FRAME_HEIGHT = 1.2
# In inches: a bar whose name has one line, and one whose name has two.
BAR_HEIGHT, TALL_BAR_HEIGHT = 0.28, 0.46
# In square points: the least dot that can be seen, and what the largest adds within its cell.
LEAST_DOT, DOT_RANGE = 6, 260


def bar_chart(
    ax: Axes | None, names: list[str], lengths: Any, colours: Any, labels: list[str]
) -> Axes:
    ax = new_axes(ax, FIGURE_WIDTH, FRAME_HEIGHT + BAR_HEIGHT * len(names))
    bars = ax.barh(range(len(names)), lengths, color=colours)
    ax.bar_label(bars, labels, padding=3, fontsize="small")
    ax.set_yticks(range(len(names)), names, **PLAIN)
    ax.set_ylim(*row_limits(len(names)))
    ax.use_sticky_edges = min(lengths) >= 0
    ax.margins(x=LABEL_ROOM)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def evidence(explanation: Explanation, ax: Axes | None = None) -> Axes:
    """Draw the lines of an explanation as bars that add up to its log odds."""
    if not isinstance(explanation, Explanation):
        raise TypeError(f"evidence draws what model.explain(row) returns, not {explanation!r}.")
    lines = explanation.lines()
    weights = np.array([line.weight for line in lines])
    names = [f"{line.feature} = {line.value}" if line.value else line.feature for line in lines]
    if any(given := explanation.conditions()):
        names = [f"{n}\ngiven {text}" if text else n for n, text in zip(names, given, strict=True)]
        ax = new_axes(ax, 10, FRAME_HEIGHT + TALL_BAR_HEIGHT * len(names))
    ax = bar_chart(
        ax,
        names,
        drawable(weights),
        [NEUTRAL if not line.value else FOR if line.weight > 0 else AGAINST for line in lines],
        [f"{weight:+.2f}" for weight in weights],
    )
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_title(f"{explanation.title}: log odds {explanation.log_odds:+.2f}", **PLAIN)
    sides = short_text(explanation.against), short_text(explanation.label)
    ax.set_xlabel("← for {}        for {} →".format(*sides), **PLAIN)
    return ax


def information(
    model: Any, top: int = 20, feature_names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the `top` features of a model that has `mutual_information`."""
    model = model.estimator_ if isinstance(model, NaiveBayesCV) else model
    if not isinstance(model, InformativeNaiveBayes):
        raise TypeError(
            f"{type(model).__name__} has no mutual_information to draw. Use plot.importances."
        )
    bits, title = model.mutual_information(base=2), "The most informative features"
    count = Parameters("information", {"top": top}).count("top")
    ax = _draw_ranking(drawable_explainer(model), bits, count, feature_names, title, ax)
    ax.set_xlabel("mutual information with the class, in bits")
    return ax


def importances(
    model: Any, top: int = 20, feature_names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the `top` features by `feature_importances_`."""
    explainer, title = drawable_explainer(model), "The most important features"
    count = Parameters("importances", {"top": top}).count("top")
    ax = _draw_ranking(explainer, model.feature_importances_, count, feature_names, title, ax)
    ax.set_xlabel("share in moving the log odds")
    return ax


def _draw_ranking(
    explainer: Explainer,
    values: Reals,
    count: int | None,
    feature_names: Sequence[str] | None,
    title: str,
    ax: Axes | None,
) -> Axes:
    names, order = explainer.feature_labels(feature_names), np.argsort(-values, kind="stable")
    is_left_out, note = identifiers_to_omit(explainer, names)
    best = order[~is_left_out[order]][:count]
    labels = [f"{value:.3f}" for value in values[best]]
    ax = bar_chart(ax, list(map(short_text, names[best])), values[best], FOR, labels)
    ax.set_title(title + note, **PLAIN)
    return ax


def dependences(
    model: Any, top: int = 15, feature_names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw which features of an `AutoNB` depend on which, for the `top` that do so most.

    A dot's area is how far knowing the parent changes the feature's evidence. Its colour says
    whether the two tell more together, or partly the same.
    """
    explainer = drawable_explainer(model)
    if (gains := explainer.dependences()) is None:
        raise TypeError(
            f"Only an AutoNB has dependences to draw: {type(model).__name__} takes all features "
            "to be independent."
        )
    names = explainer.feature_labels(feature_names)
    most = Parameters("dependences", {"top": top}).count("top", 2) or len(names)
    chosen: set[int] = set()
    for pair in sorted(gains, key=lambda pair: -abs(gains[pair])):
        if len(chosen.union(pair)) <= most:
            chosen.update(pair)
    shown = sorted(chosen, key=lambda column: (-model.feature_importances_[column], column))
    places = {column: place for place, column in enumerate(shown)}
    dots = [(places[p], places[c], g) for (c, p), g in gains.items() if chosen >= {c, p}]
    x, y, sizes = np.reshape(dots, (-1, 3)).T
    ax = new_axes(ax, 5 + 0.3 * len(shown), 2.6 + 0.3 * len(shown))
    n_dependent = len({column for pair in gains for column in pair})
    note = f": the {len(shown)} of {n_dependent:,} that do most" if len(shown) < n_dependent else ""
    ax.set_title(
        f"Features that depend on others{note}" if dots else "No feature depends on another"
    )
    areas = LEAST_DOT + DOT_RANGE * np.abs(sizes) / (np.abs(sizes).max(initial=0) or 1)
    ax.scatter(x, y, areas, [FOR if size > 0 else AGAINST for size in sizes], zorder=2)
    labels, ends = list(map(short_text, names[shown])), row_limits(max(len(shown), 1))
    ax.set_xticks(
        range(len(shown)), labels, rotation=45, ha="right", rotation_mode="anchor", **PLAIN
    )
    ax.set_yticks(range(len(shown)), labels, **PLAIN)
    ax.set(xlim=ends[::-1], ylim=ends, xlabel="given this parent", ylabel="feature")
    ax.grid(color="0.9", linewidth=0.6)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    add_legend(ax, ["more together", "partly the same"], [FOR, AGAINST])
    return ax

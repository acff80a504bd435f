"""One feature's log odds, along its values."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from ..arrays import Reals
from ..encoders.bin_names import distinct_texts
from ..explain.against_rest import log_odds_against_rest
from ..explain.courses import ByLevel, Curve, Steps
from ..explain.explanation import short_text
from ..explain.pairs import class_place, require_two_classes
from .canvas import (
    AGAINST,
    FOR,
    PLAIN,
    Axes,
    add_legend,
    class_colours,
    drawable,
    new_axes,
    table_explainer,
)

MAX_LEVELS = 20


def log_odds(
    model: Any,
    feature: str | int,
    label: Any = None,
    feature_names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the log odds that one feature adds, along its values or for each of its levels.

    They are those of `label` against the rest. By default every class is drawn, or the second of
    two. `feature` is a name or a position. For `AutoNB` they are averaged over its parents.
    """
    explainer = table_explainer(model)
    names, classes = explainer.feature_labels(feature_names), explainer.classes
    require_two_classes(classes)
    column = _column(names.tolist(), feature)
    course, name = explainer.course(column), short_text(names[column])
    if course is None or not len(course.scores):
        raise ValueError(f"The model does not use the feature {name!r}, so it adds no log odds.")
    shown = list(range(len(classes) == 2, len(classes)))
    shown = shown if label is None else [class_place(classes, "label", label)]
    odds = log_odds_against_rest(course.scores, explainer.log_prior)[:, shown]
    colours = [FOR] if len(shown) == 1 else class_colours(len(shown))
    if isinstance(course, ByLevel):
        ax, note = _draw_levels(ax, course, odds, colours)
    else:
        ax, note = _draw_course(ax, course, odds, colours), ""
        ax.set_xlabel(name, **PLAIN)
    if len(shown) > 1:
        title = "each class rather than the rest"
        add_legend(ax, list(map(short_text, classes)), colours)
    else:
        other = short_text(classes[1 - shown[0]]) if len(classes) == 2 else "the rest"
        title = f"{short_text(classes[shown[0]])} rather than {other}"
    ax.set_title(f"{name}: {title}{note}", **PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _column(names: list[Any], feature: Any) -> int:
    if isinstance(feature, str) and feature in names:
        return names.index(feature)
    if isinstance(feature, Integral) and 0 <= int(feature) < len(names):
        return int(feature)
    raise ValueError(
        f"feature must be a name, such as {names[0]!r}, or a position below {len(names):,}. Got "
        f"{feature!r:.200}."
    )


def _draw_levels(
    ax: Axes | None, course: ByLevel, odds: Reals, colours: list[Any]
) -> tuple[Axes, str]:
    """Draws the levels that move most rows furthest."""
    lengths, n_levels = drawable(odds), len(odds)
    moved = course.counts * np.abs(lengths).max(axis=1)
    kept = np.sort(np.argsort(-moved, kind="stable")[:MAX_LEVELS])
    ax, height = new_axes(ax, 7, 1.4 + (0.2 + 0.06 * min(len(colours), 5)) * len(kept)), 0.8
    for number, colour in enumerate(colours):
        own, y = lengths[kept, number], np.arange(len(kept)) - height / 2
        signs = [FOR if length > 0 else AGAINST for length in own]
        y += height * (number + 0.5) / len(colours)
        bars = ax.barh(y, own, height / len(colours), color=colour if colours[1:] else signs)
    if len(colours) == 1:
        ax.bar_label(bars, [f"{w:+.2f}" for w in odds[kept, 0]], padding=3, fontsize="small")
    ax.set_yticks(range(len(kept)), [short_text(course.levels[k]) for k in kept], **PLAIN)
    ax.set(ylim=(len(kept) - 0.4, -0.6), xlabel="log odds")
    ax.use_sticky_edges = False
    ax.margins(x=0.14)
    ax.axvline(0, color="black", linewidth=0.8)
    return ax, f"\nthe {len(kept)} of {n_levels:,} levels that weigh most" * (len(kept) < n_levels)


def _draw_course(ax: Axes | None, course: Curve | Steps, odds: Reals, colours: list[Any]) -> Axes:
    ax, x = new_axes(ax, 7, 3.6), course[0]
    if isinstance(course, Steps):
        # The end bins have no end, and are drawn as wide as their neighbours.
        widths = np.diff(x) if len(x) > 1 else [abs(x[0]) or 1]
        x = np.concatenate([[x[0] - widths[0]], x, [x[-1] + widths[-1]]])
    for heights, colour in zip(drawable(odds).T, colours, strict=True):
        if isinstance(course, Steps):
            ax.stairs(heights, x, baseline=None, color=colour, linewidth=1.6)
        else:
            ax.plot(x, heights, color=colour, linewidth=1.6)
    if isinstance(course, Steps) and 4 * np.median(np.diff(x)) * (len(x) - 1) < x[-1] - x[0]:
        _even_out(ax, x, course)
    elif course.unit:
        moments = np.linspace(x[0], x[-1], 9)[1::2].tolist()
        ax.set_xticks(moments, distinct_texts(moments, course.unit))
    ax.set(xlim=(x[0], x[-1]), ylabel="log odds")
    ax.axhline(0, color="black", linewidth=0.8)
    return ax


def _even_out(ax: Axes, x: Reals, steps: Steps) -> None:
    """A skewed column gets an axis that shows every bin, and a crowded one a little wider."""
    places = np.append(0, np.cumsum(3 * steps.counts.mean() + steps.counts + 1e-300))
    places /= places[-1]
    scale = (lambda v: np.interp(v, x, places)), (lambda p: np.interp(p, places, x))
    ax.set_xscale("function", functions=scale)
    wanted = np.linspace(0.05, 0.92, 4 if steps.unit else 7)
    ticks = x[np.unique(places.searchsorted(wanted).clip(1, len(x) - 2))].tolist()
    ax.set_xticks(ticks, distinct_texts(ticks, steps.unit))

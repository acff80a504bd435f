"""What each class looks like."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from ..arrays import Reals
from ..encoders.bin_names import bins_name, distinct_texts
from ..explain.common.explanation import short_text
from ..explain.common.profiles import Profiles
from ..families.profiles import Bars, Bells, Ranks
from .canvas import (
    MAX_LEGEND,
    NEUTRAL,
    PLAIN,
    Axes,
    add_legend,
    axis_text,
    class_colours,
    drawable_explainer,
    identifiers_to_omit,
    new_axes,
)

# As many rows as fit a page.
MAX_FEATURES = 14
# As many levels as can be named side by side.
MAX_BARS = 8
# The rest of a row holds its ticks.
ROW_HEIGHT = 0.62
# The room for a tick's text, as shares of the axis: at its ends, and between two ticks.
TICK_MARGIN, TICK_GAP = 0.05, 0.17
# In standard deviations: how far the axis follows each bell, and how far its curve is drawn.
AXIS_REACH, BELL_REACH = 3, 4
# Enough for a bell to look smooth.
BELL_POINTS = 81


def class_profiles(
    model: Any,
    shape: tuple[int, int] | None = None,
    feature_names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw what each class looks like to the model.

    With `shape`, each class is an image of its features' expected values. Without it, each feature
    is a row with every class's distribution: at most the 14 in which classes differ most, and no
    identifiers.
    """
    explainer = drawable_explainer(model)
    profiles, classes = explainer.profiles(), list(map(short_text, explainer.classes))
    if shape is not None:
        return _draw_images(profiles, classes, shape, ax)
    names = explainer.feature_labels(feature_names)
    is_left_out, note = identifiers_to_omit(explainer, names)
    profiles.contrast[is_left_out] = -1
    ax = _draw_distributions(profiles, classes, names, ax)
    ax.set_title(ax.get_title() + note, **PLAIN)
    return ax


def _draw_images(
    profiles: Profiles, classes: list[str], shape: tuple[int, int], ax: Axes | None
) -> Axes:
    n_columns = profiles.typical.shape[1]
    is_pair = np.shape(shape) == (2,) and np.asarray(shape).dtype.kind in "iu"
    if not is_pair or min(shape) < 1 or math.prod(shape) != n_columns:
        raise ValueError(f"shape must be (height, width) of {n_columns} cells. Got {shape!r}.")
    if np.isnan(profiles.typical).all():
        raise ValueError("Levels that are matched by value make no image. Leave shape out.")
    height, width = shape
    across = min(len(classes), max(5, math.isqrt(2 * len(classes))))
    down = math.ceil(len(classes) / across)
    heading, gutter = max(height // 4, 1), max(width // 14, 1)
    sheet = np.full((down * (height + heading), across * (width + gutter) - gutter), np.nan)
    ax = new_axes(ax, 8, min(max(8 * len(sheet) / sheet.shape[1], 2), 12))
    for number, (name, image) in enumerate(zip(classes, profiles.typical, strict=True)):
        top = number // across * (height + heading) + heading
        left = number % across * (width + gutter)
        sheet[top : top + height, left : left + width] = image.reshape(shape)
        ax.text(left + (width - 1) / 2, top - 0.6, name, ha="center", va="bottom", **PLAIN)
    ax.imshow(sheet, cmap="magma", interpolation="nearest")
    ax.set_axis_off()
    return ax


def _draw_distributions(
    profiles: Profiles, classes: list[str], names: np.ndarray, ax: Axes | None
) -> Axes:
    shown = np.argsort(-profiles.contrast, kind="stable")[:MAX_FEATURES]
    shown = np.sort(shown[profiles.contrast[shown] >= 0])
    ax = new_axes(ax, 9, 1.2 + max(0.7 * len(shown), 0.22 * min(len(classes), MAX_LEGEND)))
    colours = class_colours(len(classes))
    for floor, column in enumerate(shown):
        distribution = profiles.distribution(column)
        if isinstance(distribution, Bells):
            ticks = _draw_bells(ax, distribution, floor, colours)
        elif isinstance(distribution, Ranks):
            ticks = _draw_ranks(ax, distribution, floor, colours)
        else:
            ticks = _draw_bars(ax, distribution, floor, colours)
        ax.axhline(floor, color=NEUTRAL, linewidth=0.6)
        for x, text in ticks:
            ax.text(x, floor + 0.04, text, ha="center", va="top", fontsize="x-small", **PLAIN)
    ax.set_yticks(
        np.arange(len(shown)) - ROW_HEIGHT / 2, list(map(short_text, names[shown])), **PLAIN
    )
    ax.set(xlim=(0, 1), ylim=(len(shown) - 0.7, -0.8), xticks=[])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    is_cut = np.count_nonzero(profiles.contrast >= 0) > len(shown)
    chosen = f": the {len(shown)} of {len(names):,} that differ most" if is_cut else ""
    ax.set_title(f"Features by class{chosen}")
    add_legend(ax, classes, colours)
    return ax


def _draw_bells(ax: Axes, bells: Bells, floor: int, colours: list[Any]) -> list[tuple[float, str]]:
    means, deviations, unit = bells
    if not deviations.all():
        return [(0.5, "constant, and so ignored")]
    low, high = (means - AXIS_REACH * deviations).min(), (means + AXIS_REACH * deviations).max()
    steps = np.linspace(-BELL_REACH, BELL_REACH, BELL_POINTS)
    for mean, deviation, colour in zip(means, deviations, colours, strict=True):
        x = (mean - low + steps * deviation) / (high - low)
        y = floor - ROW_HEIGHT * np.exp(-(steps**2) / 2) * deviations.min() / deviation
        ax.fill_between(x, floor, y, color=colour, alpha=0.15, linewidth=0)
        ax.plot(x, y, color=colour, linewidth=1.2)
    values = np.asarray(MaxNLocator(6).tick_values(low, high))
    places = (values - low) / (high - low)
    texts = (
        distinct_texts(values.tolist(), unit)
        if unit
        else [axis_text(value, high - low) for value in values]
    )
    return [(x, text) for x, text in zip(places, texts, strict=True) if 0.02 < x < 0.98]


def _draw_ranks(ax: Axes, ranks: Ranks, floor: int, colours: list[Any]) -> list[tuple[float, str]]:
    """The axis is even in rows and not in values, so that a skewed column fills it too."""
    x = np.cumulative_sum(ranks.shares, include_initial=True)
    for heights, colour in zip(ranks.heights, colours, strict=True):
        y = floor - ROW_HEIGHT * heights / ranks.heights.max()
        ax.stairs(y, x, baseline=floor, fill=True, color=colour, alpha=0.15)
        ax.stairs(y, x, baseline=None, color=colour, linewidth=1.2)
    if ranks.unit is None and len(ranks.edges) and np.abs(ranks.edges).max() < ranks.whole_below:
        # No whole number lies at an edge, so the bins are named instead.
        middles = (x[:-1] + x[1:]) / 2
        return [
            (middles[k], bins_name(ranks.edges, k, k, None, ranks.whole_below))
            for k in _with_room(middles)
        ]
    shown = _with_room(x[1:-1])
    texts = distinct_texts(ranks.edges[shown].tolist(), ranks.unit)
    return list(zip(x[1:-1][shown], texts, strict=True))


def _with_room(places: Reals) -> list[int]:
    """The ticks that have room for their texts, or else the first."""
    shown: list[int] = []
    for k, place in enumerate(places):
        is_inside = TICK_MARGIN < place < 1 - TICK_MARGIN
        if is_inside and (not shown or place - places[shown[-1]] > TICK_GAP):
            shown.append(k)
    return [0] if len(places) and not shown else shown


def _draw_bars(ax: Axes, bars: Bars, floor: int, colours: list[Any]) -> list[tuple[float, str]]:
    """Draws the most probable levels, in their own order."""
    kept = np.sort(np.argsort(-bars.heights.max(axis=0), kind="stable")[:MAX_BARS])
    heights, centres = bars.heights[:, kept], (np.arange(len(kept)) + 0.5) / len(kept)
    width = min(0.8 / len(kept) / len(colours), 0.08)
    for number, colour in enumerate(colours):
        x = centres + (number - (len(colours) - 1) / 2) * width
        ax.bar(x, -ROW_HEIGHT * heights[number] / (heights.max() or 1), width, floor, color=colour)
    room = 100 // len(kept)
    texts = [short_text(bars.levels[k]) for k in kept]
    return [
        (x, t if len(t) <= room else t[: room - 1] + "…")
        for x, t in zip(centres, texts, strict=True)
    ]

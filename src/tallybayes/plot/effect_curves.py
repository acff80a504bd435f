"""One feature's log odds, along its values."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from ..arrays import Positions, Reals
from ..encoders.bin_names import distinct_texts
from ..explain.common.against_rest import log_odds_against_rest
from ..explain.common.effect_curves import ByBin, ByLevel, Smooth, Steps
from ..explain.common.explanation import short_text
from ..explain.common.pairs import class_place, require_two_classes
from .bins import draw_bins
from .canvas import (
    AGAINST,
    FIGURE_WIDTH,
    FOR,
    LABEL_ROOM,
    PLAIN,
    Axes,
    add_legend,
    axis_text,
    class_colours,
    drawable,
    drawable_explainer,
    new_axes,
    row_limits,
)

# As many bars as fit a page.
MAX_LEVELS = 40
# A level's bars leave a fifth of its row as a gap.
GROUP_HEIGHT = 0.8
# An even axis would leave most bins too narrow to see if the mean is this many times the median.
SKEWED_WIDTHS = 4
# On a skewed axis, every bin is as wide as its rows and this many average bins.
LEAST_BIN_WIDTH = 3


def log_odds(
    model: Any,
    feature: str | int,
    label: Any = None,
    feature_names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the log odds that one feature adds, along its values or for each of its levels.

    They are those of `label` against the rest. By default every class is drawn, or the second of
    two. `feature` is a name or a position. For `AutoNB` they are averaged over its parents. For
    `ScorecardNB`, each bin also shows its rows, its event rate and its points.
    """
    explainer = drawable_explainer(model)
    names, classes = explainer.feature_labels(feature_names), explainer.classes
    require_two_classes(classes)
    column = _column(names.tolist(), explainer.names or (), feature)
    curve, name = explainer.effect_curve(column), short_text(names[column])
    if curve is None or not len(curve.scores):
        raise ValueError(f"The model does not use the feature {name!r}, so it adds no log odds.")
    shown = _shown_classes(classes, label)
    odds = log_odds_against_rest(curve.scores, explainer.log_prior)[:, shown]
    colours = [FOR] if len(shown) == 1 else class_colours(len(shown))
    if isinstance(curve, ByBin):
        ax, note = draw_bins(ax, curve, odds[:, 0]), ""
    elif isinstance(curve, ByLevel):
        ax, note = _draw_levels(ax, curve, odds, colours)
    else:
        ax, note = _draw_effect_curve(ax, curve, odds, colours), ""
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


def _shown_classes(classes: np.ndarray, label: Any) -> list[int]:
    if label is not None:
        return [class_place(classes, "label", label)]
    return [1] if len(classes) == 2 else list(range(len(classes)))


def _column(names: list[Any], fitted_names: tuple[Any, ...], feature: Any) -> int:
    if isinstance(feature, str) and feature in names:
        return names.index(feature)
    if feature in fitted_names:
        return fitted_names.index(feature)
    if isinstance(feature, Integral) and 0 <= int(feature) < len(names):
        return int(feature)
    raise ValueError(
        f"feature must be a name, such as {names[0]!r}, or a position below {len(names):,}. Got "
        f"{feature!r:.200}."
    )


def _shown_levels(odds: Reals, is_ordered: bool) -> Positions:
    """Those nearest to either extreme of any class: in their own order, or else by log odds."""
    from_lowest = odds.argsort(axis=0, kind="stable").argsort(axis=0)
    from_an_end = np.minimum(from_lowest, len(odds) - 1 - from_lowest).min(axis=1)
    kept = np.sort(np.argsort(from_an_end, kind="stable")[:MAX_LEVELS])
    if is_ordered:
        return kept
    return kept[np.argsort(-odds[kept, 0], kind="stable")]


def _draw_levels(
    ax: Axes | None, curve: ByLevel, odds: Reals, colours: list[Any]
) -> tuple[Axes, str]:
    """Also gives a line for the title, if levels are left out."""
    lengths, kept = drawable(odds), _shown_levels(odds, curve.is_ordered)
    ax = new_axes(ax, FIGURE_WIDTH, 1.4 + (0.16 + 0.06 * min(len(colours), 5)) * len(kept))
    height = GROUP_HEIGHT / len(colours)
    for number, colour in enumerate(colours):
        own = lengths[kept, number]
        y = np.arange(len(kept)) - GROUP_HEIGHT / 2 + height * (number + 0.5)
        by_sign = [FOR if length > 0 else AGAINST for length in own]
        bars = ax.barh(y, own, height, color=colour if len(colours) > 1 else by_sign)
    if len(colours) == 1:
        ax.bar_label(bars, [f"{w:+.2f}" for w in odds[kept, 0]], padding=3, fontsize="small")
    ax.set_yticks(range(len(kept)), [short_text(curve.levels[k]) for k in kept], **PLAIN)
    ax.set(ylim=row_limits(len(kept)), xlabel="log odds")
    ax.use_sticky_edges = False
    ax.margins(x=LABEL_ROOM)
    ax.axvline(0, color="black", linewidth=0.8)
    if len(kept) == len(odds):
        return ax, ""
    return ax, f"\nthe {len(kept)} of {len(odds):,} levels at the extremes"


def _draw_effect_curve(
    ax: Axes | None, curve: Smooth | Steps, odds: Reals, colours: list[Any]
) -> Axes:
    ax, x = new_axes(ax, FIGURE_WIDTH, 3.6), curve[0]
    if isinstance(curve, Steps):
        # The end bins have no end, and are drawn as wide as their neighbours.
        widths = np.diff(x) if len(x) > 1 else [abs(x[0]) or 1]
        x = np.concatenate([[x[0] - widths[0]], x, [x[-1] + widths[-1]]])
    for heights, colour in zip(drawable(odds).T, colours, strict=True):
        if isinstance(curve, Steps):
            ax.stairs(heights, x, baseline=None, color=colour, linewidth=1.6)
        else:
            ax.plot(x, heights, color=colour, linewidth=1.6)
    if isinstance(curve, Steps) and SKEWED_WIDTHS * np.median(np.diff(x)) < np.diff(x).mean():
        _even_out(ax, x, curve)
    elif curve.unit:
        moments = np.linspace(x[0], x[-1], 9)[1::2].tolist()
        ax.set_xticks(moments, distinct_texts(moments, curve.unit))
    else:
        ax.locator_params(axis="x", nbins=6)
        ax.xaxis.set_major_formatter(lambda value, _: axis_text(value, x[-1] - x[0]))
    ax.set(xlim=(x[0], x[-1]), ylabel="log odds")
    ax.axhline(0, color="black", linewidth=0.8)
    return ax


def _even_out(ax: Axes, x: Reals, steps: Steps) -> None:
    """A skewed column gets an axis that shows every bin, and a crowded one a little wider."""
    places = np.cumulative_sum(
        LEAST_BIN_WIDTH * steps.counts.mean() + steps.counts + 1e-300, include_initial=True
    )
    places /= places[-1]
    scale = (lambda v: np.interp(v, x, places)), (lambda p: np.interp(p, places, x))
    ax.set_xscale("function", functions=scale)
    wanted = np.linspace(0.05, 0.92, 4 if steps.unit else 7)
    ticks = x[np.unique(places.searchsorted(wanted).clip(1, len(x) - 2))].tolist()
    ax.set_xticks(ticks, distinct_texts(ticks, steps.unit))

"""A scorecard's feature: the log odds of its bins, beside their sizes and points."""

import textwrap
from typing import Any

import numpy as np

from ..arrays import Reals
from ..encoders.bin_names import number_text
from ..explain.common.chance import ratio
from ..explain.common.effect_curves import ByBin
from .canvas import AGAINST, FOR, NEUTRAL, PLAIN, Axes, new_axes, row_limits, transforms

# In inches. A row has room for a name of two lines.
WIDTH, ROW_HEIGHT = 8.5, 0.4
# A bin may have thousands of categories. So many lines of so many characters name its first ones.
NAME_LINES, NAME_WIDTH = 2, 30
BAR_HEIGHT = 0.62
# The share of an axis that stays free beyond the bars, for their labels.
ODDS_ROOM, SIZE_ROOM = 0.2, 1.2
# In inches to the right of the main axes: the start of the sizes, their width, and a column's.
SIZES_START, SIZES_WIDTH, COLUMN_WIDTH = 0.2, 2.1, 0.7
ROW_DIGITS = 3


def draw_bins(ax: Axes | None, bins: ByBin, odds: Reals) -> Axes:
    """The sizes are on axes of their own, which are a child of these."""
    ax, places = new_axes(ax, WIDTH, 1.4 + ROW_HEIGHT * len(odds)), np.arange(len(odds))
    bars = ax.barh(places, odds, BAR_HEIGHT, color=[FOR if own > 0 else AGAINST for own in odds])
    ax.bar_label(bars, [f"{own:+.2f}" for own in odds], padding=3, fontsize="small")
    ax.set_yticks(places, list(map(_wrapped, bins.names)), fontsize="small", **PLAIN)
    ax.set(ylim=row_limits(len(odds)), xlabel="log odds")
    ax.use_sticky_edges = False
    ax.margins(x=ODDS_ROOM)
    ax.axvline(0, color="black", linewidth=0.8)

    rows = bins.counts.sum(axis=1)
    corners: Any = ax.transAxes
    inches = ax.figure.dpi_scale_trans + transforms.ScaledTranslation(1, 0, corners)
    beside = transforms.blended_transform_factory(inches, ax.transAxes)
    _draw_sizes(ax.inset_axes((SIZES_START, 0, SIZES_WIDTH, 1), transform=beside), rows)
    rates = zip(rows, ratio(bins.counts[:, 1], rows), strict=True)
    columns = {
        "event rate": [f"{rate:.1%}" if n_rows else "" for n_rows, rate in rates],
        "points": [f"{points:,.1f}" for points in bins.points],
    }
    for number, (heading, texts) in enumerate(columns.items(), 1):
        x = SIZES_START + SIZES_WIDTH + number * COLUMN_WIDTH
        style: dict[str, Any] = PLAIN | {"ha": "right", "fontsize": "small"}
        ax.text(x, 1, heading, va="bottom", transform=beside, **style)
        in_rows = transforms.blended_transform_factory(inches, ax.transData)
        for place, text in enumerate(texts):
            ax.text(x, place, text, va="center", transform=in_rows, **style)
    return ax


def _draw_sizes(ax: Axes, rows: Reals) -> None:
    shares = ratio(rows, rows.sum())
    bars = ax.barh(np.arange(len(rows)), shares, BAR_HEIGHT, color=NEUTRAL)
    texts = [f"{number_text(n, ROW_DIGITS)} ({p:.1%})" for n, p in zip(rows, shares, strict=True)]
    ax.bar_label(bars, texts, padding=3, fontsize="small", **PLAIN)
    ax.set(xlim=(0, (1 + SIZE_ROOM) * shares.max()), ylim=row_limits(len(rows)))
    ax.text(0, 1, "rows", va="bottom", fontsize="small", transform=ax.transAxes)
    ax.set_axis_off()


def _wrapped(name: str) -> str:
    # A little more than fits shows that some is left out.
    start = name[: (NAME_LINES + 1) * NAME_WIDTH]
    printable = "".join(char if char.isprintable() else repr(char)[1:-1] for char in start)
    return textwrap.fill(printable, NAME_WIDTH, max_lines=NAME_LINES, placeholder=" ...")

"""What all pictures share."""

from typing import Any

import numpy as np

from ..arrays import Mask, Reals
from ..encoders.bin_names import number_text
from ..estimators.base import Classifier
from ..explain.common.explanation import short_text
from ..explain.explainer import Explainer

try:
    import matplotlib.pyplot as plt
    from matplotlib import transforms as transforms
    from matplotlib.axes import Axes
    from matplotlib.patches import Patch
except ImportError as error:
    raise ImportError(
        "tallybayes.plot needs Matplotlib. Install the extra with: "
        'pip install "path/to/tallybayes[plot]"'
    ) from error

# Users' words are never formulas.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
# Blue and vermilion stay apart for colour-blind eyes.
FOR, AGAINST, NEUTRAL = "#0072B2", "#D55E00", "#999999"
# Beyond this many classes, the colours repeat.
MAX_LEGEND = 20
# As many as fit a line of a title.
NAMED_IDENTIFIERS = 3
# Beyond these digits, a tick's value is only rounding error.
AXIS_DIGITS = 12
# In inches. It fits the width of a page.
FIGURE_WIDTH = 7
# The share of the axis that stays free beyond the bars, for their labels.
LABEL_ROOM = 0.14
# Infinite log odds are drawn this many times as far out as the largest finite ones.
INFINITE_REACH = 1.25


def new_axes(ax: Axes | None, width: float, height: float) -> Axes:
    return plt.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def drawable_explainer(model: Any) -> Explainer:
    if not isinstance(model, Classifier):
        raise TypeError(
            f"model must be a fitted tallybayes classifier, not {type(model).__name__}."
        )
    explainer = model._explainer()
    explainer.check_drawable()
    return explainer


def identifiers_to_omit(explainer: Explainer, names: np.ndarray) -> tuple[Mask, str]:
    """The columns to leave out, unless they are all there is, and a line of a title to say so."""
    found = explainer.identifiers()
    if found.all() or not found.any():
        return np.zeros_like(found), ""
    listed = list(map(short_text, names[found][:NAMED_IDENTIFIERS]))
    if found.sum() > NAMED_IDENTIFIERS:
        listed.append("...")
    return found, f"\nleft out as identifiers: {', '.join(listed)}"


def class_colours(n_classes: int) -> list[Any]:
    palette = plt.get_cmap("tab10" if n_classes <= 10 else "tab20")
    return [palette(number % palette.N) for number in range(n_classes)]


def row_limits(n_rows: int) -> tuple[float, float]:
    """The ends of a y axis whose rows run from the top down, with a little room around them."""
    room = 0.6
    return n_rows - 1 + room, -room


def add_legend(ax: Axes, classes: list[str], colours: list[Any]) -> None:
    # Matplotlib hides legend entries that start with an underscore, so the names go in afterwards.
    handles = [Patch(color=colour, label=" ") for colour in colours[:MAX_LEGEND]]
    legend = ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for entry, name in zip(legend.get_texts(), classes, strict=False):
        entry.set(text=name, **PLAIN)


def axis_text(value: float, span: float) -> str:
    """A round number on an axis that is `span` long."""
    is_zero = abs(value) < span * 10.0**-AXIS_DIGITS
    return "0" if is_zero else number_text(value, AXIS_DIGITS)


def drawable(log_odds: Reals) -> Reals:
    """Infinite log odds lie a little beyond all others."""
    limit = INFINITE_REACH * np.abs(log_odds[np.isfinite(log_odds)]).max(initial=1)
    return log_odds.clip(-limit, limit)

"""Pictures of models and decisions. Each function draws on `ax`, or a new one, and returns it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .estimators import NaiveBayesCV, TextNB
from .estimators.base import TallyClassifier
from .estimators.parameters import Parameters
from .estimators.selective import InformativeNaiveBayes
from .explain.explanation import Explanation, short_text
from .explain.profiles import Profiles
from .families.shapes import Bars, Bells, Ranks
from .inputs.columns import feature_labels
from .inputs.times import distinct_texts
from .threads import lock_for

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.patches import Patch
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError(
        "tallybayes.plot needs Matplotlib. Install the extra with: "
        'pip install "path/to/tallybayes[plot]"'
    ) from error

__all__ = ["class_profiles", "evidence", "information"]

# Users' words are never formulas.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
FOR, AGAINST, NEUTRAL = "#0072B2", "#D55E00", "#999999"
MAX_FEATURES = 14
MAX_BARS = 8
# Beyond this many classes, the colours repeat.
MAX_LEGEND = 20
ROW_HEIGHT = 0.62


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    return plt.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def _bar_chart(
    ax: Axes | None, names: list[str], lengths: Any, colours: Any, labels: list[str]
) -> Axes:
    ax = _axes(ax, 7, 1.2 + 0.28 * len(names))
    bars = ax.barh(range(len(names)), lengths, color=colours)
    ax.bar_label(bars, labels, padding=3, fontsize="small")
    ax.set_yticks(range(len(names)), names, **PLAIN)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.use_sticky_edges = min(lengths) >= 0
    ax.margins(x=0.14)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def evidence(explanation: Explanation, ax: Axes | None = None) -> Axes:
    """Draw the lines of an explanation as bars that add up to its log odds."""
    if not isinstance(explanation, Explanation):
        raise TypeError(f"evidence draws what model.explain(row) returns, not {explanation!r}.")
    lines = explanation.lines()
    weights = np.array([line.weight for line in lines])
    # An infinite weight gets the longest bar, and says so in its label.
    limit = 1.25 * np.abs(weights[np.isfinite(weights)]).max(initial=1)
    ax = _bar_chart(
        ax,
        [f"{line.feature} = {line.value}" if line.value else line.feature for line in lines],
        weights.clip(-limit, limit),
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
        raise TypeError(f"{type(model).__name__} has no mutual_information to draw.")
    tally, bits = model._fitted_tally(), model.mutual_information(base=2)
    best = np.argsort(-bits, kind="stable")[: Parameters("information", {"top": top}).count("top")]
    names = feature_labels(feature_names, tally.names, tally.n_columns)[best]
    ax = _bar_chart(
        ax, list(map(short_text, names)), bits[best], FOR, [f"{b:.3f}" for b in bits[best]]
    )
    ax.set_title("The most informative features")
    ax.set_xlabel("mutual information with the class, in bits")
    return ax


def class_profiles(
    model: TallyClassifier,
    shape: tuple[int, int] | None = None,
    feature_names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw what each class looks like to the model.

    With `shape`, each class is an image of its features' expected values. Without it, each feature
    is a row with every class's distribution: at most the 14 in which classes differ most.
    """
    if isinstance(model, TextNB):
        raise TypeError("TextNB has too many terms to draw. Use its top_terms, or plot.evidence.")
    if not isinstance(model, TallyClassifier):
        raise TypeError(
            f"model must be a fitted tallybayes classifier, not {type(model).__name__}."
        )
    tally = model._fitted_tally()
    with lock_for(tally):
        profiles = Profiles(tally)
    classes = [short_text(label) for label in tally.classes]
    if shape is not None:
        return _draw_images(profiles, classes, shape, ax)
    names = feature_labels(feature_names, tally.names, tally.n_columns)
    return _draw_distributions(profiles, classes, names, ax)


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
    down, heading, gutter = -(-len(classes) // across), max(height // 4, 1), max(width // 14, 1)
    sheet = np.full((down * (height + heading), across * (width + gutter) - gutter), np.nan)
    ax = _axes(ax, 8, min(max(8 * len(sheet) / sheet.shape[1], 2), 12))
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
    ax = _axes(ax, 9, 1.2 + max(0.7 * len(shown), 0.22 * min(len(classes), MAX_LEGEND)))
    palette = plt.get_cmap("tab10" if len(classes) <= 10 else "tab20")
    colours = [palette(number % palette.N) for number in range(len(classes))]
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
    chosen = f": the {len(shown)} of {len(names):,} that differ most" * (len(shown) < len(names))
    ax.set_title(f"Features by class{chosen}")
    # Matplotlib hides legend entries that start with an underscore, so the names go in afterwards.
    handles = [Patch(color=colour, label=" ") for colour in colours[:MAX_LEGEND]]
    legend = ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for entry, name in zip(legend.get_texts(), classes, strict=False):
        entry.set(text=name, **PLAIN)
    return ax


def _draw_bells(ax: Axes, bells: Bells, floor: int, colours: list[Any]) -> list[tuple[float, str]]:
    means, deviations, unit = bells
    if not deviations.all():
        return [(0.5, "constant, and so ignored")]
    low, high = (means - 3 * deviations).min(), (means + 3 * deviations).max()
    steps = np.linspace(-4, 4, 81)
    for mean, deviation, colour in zip(means, deviations, colours, strict=True):
        x = (mean - low + steps * deviation) / (high - low)
        y = floor - ROW_HEIGHT * np.exp(-(steps**2) / 2) * deviations.min() / deviation
        ax.fill_between(x, floor, y, color=colour, alpha=0.15, linewidth=0)
        ax.plot(x, y, color=colour, linewidth=1.2)
    values = MaxNLocator(6).tick_values(low, high)
    places = (values - low) / (high - low)
    texts = distinct_texts(values, unit) if unit else [f"{value:.12g}" for value in values]
    return [(x, text) for x, text in zip(places, texts, strict=True) if 0.02 < x < 0.98]


def _draw_ranks(ax: Axes, ranks: Ranks, floor: int, colours: list[Any]) -> list[tuple[float, str]]:
    """The axis is even in rows and not in values, so that a skewed column fills it too."""
    x = np.append(0, ranks.shares.cumsum())
    for heights, colour in zip(ranks.heights, colours, strict=True):
        y = floor - ROW_HEIGHT * heights / ranks.heights.max()
        ax.stairs(y, x, baseline=floor, fill=True, color=colour, alpha=0.15)
        ax.stairs(y, x, baseline=None, color=colour, linewidth=1.2)
    shown = [0]
    for k in range(1, len(x) - 1):
        if x[k] - x[shown[-1]] > (0.17 if len(shown) > 1 else 0.05) and x[k] < 0.95:
            shown.append(k)
    shown = shown[1:] or list(range(1, len(x) - 1))[:1]
    texts = distinct_texts([ranks.edges[k - 1] for k in shown], ranks.unit)
    return [(x[k], text) for k, text in zip(shown, texts, strict=True)]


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

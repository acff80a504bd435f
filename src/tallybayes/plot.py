"""Pictures of models and decisions. Each function draws on `ax`, or a new one, and returns it."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from .arrays import Mask, Reals
from .estimators import NaiveBayesCV
from .estimators.base import Classifier
from .estimators.explaining import explainer_of
from .estimators.parameters import Parameters
from .estimators.selective import InformativeNaiveBayes
from .explain.against_rest import log_odds_against_rest
from .explain.auto.explainer import AutoExplainer
from .explain.courses import ByLevel, Curve, Steps
from .explain.explainers import TableExplainer
from .explain.explanation import Explanation, short_text
from .explain.pairs import class_place, require_two_classes
from .explain.profiles import Profiles
from .families.shapes import Bars, Bells, Ranks
from .inputs.times import distinct_texts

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

__all__ = ["class_profiles", "dependences", "evidence", "importances", "information", "log_odds"]

# Users' words are never formulas.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
FOR, AGAINST, NEUTRAL = "#0072B2", "#D55E00", "#999999"
MAX_FEATURES = 14
MAX_BARS = 8
MAX_LEVELS = 20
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


def _explainer(model: Any) -> TableExplainer:
    if not isinstance(model, Classifier):
        raise TypeError(
            f"model must be a fitted tallybayes classifier, not {type(model).__name__}."
        )
    if not isinstance(explainer := explainer_of(model), TableExplainer):
        raise TypeError("TextNB has too many terms to draw. Use its top_terms, or plot.evidence.")
    return explainer


def _identifiers(explainer: TableExplainer, names: np.ndarray) -> tuple[Mask, str]:
    """The columns to leave out, unless they are all there is, and a line of a title to say so."""
    found = explainer.identifiers()
    if found.all() or not found.any():
        return np.zeros_like(found), ""
    listed = [*map(short_text, names[found][:3]), *["..."] * int(found.sum() > 3)]
    return found, f"\nleft out as identifiers: {', '.join(listed)}"


def _colours(n_classes: int) -> list[Any]:
    palette = plt.get_cmap("tab10" if n_classes <= 10 else "tab20")
    return [palette(number % palette.N) for number in range(n_classes)]


def _legend(ax: Axes, classes: list[str], colours: list[Any]) -> None:
    # Matplotlib hides legend entries that start with an underscore, so the names go in afterwards.
    handles = [Patch(color=colour, label=" ") for colour in colours[:MAX_LEGEND]]
    legend = ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for entry, name in zip(legend.get_texts(), classes, strict=False):
        entry.set(text=name, **PLAIN)


def _drawable(log_odds: Reals) -> Reals:
    """Infinite log odds lie a little beyond all others."""
    limit = 1.25 * np.abs(log_odds[np.isfinite(log_odds)]).max(initial=1)
    return log_odds.clip(-limit, limit)


def evidence(explanation: Explanation, ax: Axes | None = None) -> Axes:
    """Draw the lines of an explanation as bars that add up to its log odds."""
    if not isinstance(explanation, Explanation):
        raise TypeError(f"evidence draws what model.explain(row) returns, not {explanation!r}.")
    lines = explanation.lines()
    weights = np.array([line.weight for line in lines])
    names = [f"{line.feature} = {line.value}" if line.value else line.feature for line in lines]
    if any(given := explanation.conditions()):
        names = [f"{n}\ngiven {text}" if text else n for n, text in zip(names, given, strict=True)]
        ax = _axes(ax, 10, 1.2 + 0.46 * len(names))
    ax = _bar_chart(
        ax,
        names,
        _drawable(weights),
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
    ax = _draw_ranking(_explainer(model), bits, count, feature_names, title, ax)
    ax.set_xlabel("mutual information with the class, in bits")
    return ax


def importances(
    model: Any, top: int = 20, feature_names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the `top` features by `feature_importances_`."""
    explainer, title = _explainer(model), "The most important features"
    count = Parameters("importances", {"top": top}).count("top")
    ax = _draw_ranking(explainer, model.feature_importances_, count, feature_names, title, ax)
    ax.set_xlabel("share in moving the log odds")
    return ax


def _draw_ranking(
    explainer: TableExplainer,
    values: Reals,
    count: int | None,
    feature_names: Sequence[str] | None,
    title: str,
    ax: Axes | None,
) -> Axes:
    names, order = explainer.feature_labels(feature_names), np.argsort(-values, kind="stable")
    is_left_out, note = _identifiers(explainer, names)
    best = order[~is_left_out[order]][:count]
    labels = [f"{value:.3f}" for value in values[best]]
    ax = _bar_chart(ax, list(map(short_text, names[best])), values[best], FOR, labels)
    ax.set_title(title + note, **PLAIN)
    return ax


def dependences(
    model: Any, top: int = 15, feature_names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw which features of an `AutoNB` depend on which, for the `top` that do so most.

    A dot's area is how far knowing the parent changes the feature's evidence. Its colour says
    whether the two tell more together, or partly the same.
    """
    if not isinstance(explainer := _explainer(model), AutoExplainer):
        raise TypeError(
            f"Only an AutoNB has dependences to draw: {type(model).__name__} takes all features "
            "to be independent."
        )
    names, gains = explainer.feature_labels(feature_names), explainer.separations().gains
    most = Parameters("dependences", {"top": top}).count("top", 2) or len(names)
    chosen: set[int] = set()
    for pair in sorted(gains, key=lambda pair: -abs(gains[pair])):
        if len(chosen.union(pair)) <= most:
            chosen.update(pair)
    shown = sorted(chosen, key=lambda column: (-model.feature_importances_[column], column))
    places = {column: place for place, column in enumerate(shown)}
    dots = [(places[p], places[c], g) for (c, p), g in gains.items() if chosen >= {c, p}]
    x, y, sizes = np.reshape(dots, (-1, 3)).T
    ax = _axes(ax, 5 + 0.3 * len(shown), 2.6 + 0.3 * len(shown))
    n_linked = len({column for pair in gains for column in pair})
    note = f": the {len(shown)} of {n_linked:,} that do most" * (len(shown) < n_linked)
    ax.set_title(
        f"Features that depend on others{note}" if dots else "No feature depends on another"
    )
    areas = 6 + 260 * np.abs(sizes) / (np.abs(sizes).max(initial=0) or 1)
    ax.scatter(x, y, areas, [FOR if size > 0 else AGAINST for size in sizes], zorder=2)
    labels, ends = list(map(short_text, names[shown])), (-0.6, max(len(shown), 1) - 0.4)
    ax.set_xticks(
        range(len(shown)), labels, rotation=45, ha="right", rotation_mode="anchor", **PLAIN
    )
    ax.set_yticks(range(len(shown)), labels, **PLAIN)
    ax.set(xlim=ends, ylim=ends[::-1], xlabel="given this parent", ylabel="feature")
    ax.grid(color="0.9", linewidth=0.6)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    _legend(ax, ["more together", "partly the same"], [FOR, AGAINST])
    return ax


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
    explainer = _explainer(model)
    names, classes = explainer.feature_labels(feature_names), explainer.classes
    require_two_classes(classes)
    column = _column(names.tolist(), feature)
    course, name = explainer.course(column), short_text(names[column])
    if course is None or not len(course.scores):
        raise ValueError(f"The model does not use the feature {name!r}, so it adds no log odds.")
    shown = list(range(len(classes) == 2, len(classes)))
    shown = shown if label is None else [class_place(classes, "label", label)]
    odds = log_odds_against_rest(course.scores, explainer.log_prior)[:, shown]
    colours = [FOR] if len(shown) == 1 else _colours(len(shown))
    if isinstance(course, ByLevel):
        ax, note = _draw_levels(ax, course, odds, colours)
    else:
        ax, note = _draw_course(ax, course, odds, colours), ""
        ax.set_xlabel(name, **PLAIN)
    if len(shown) > 1:
        title = "each class rather than the rest"
        _legend(ax, list(map(short_text, classes)), colours)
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
    lengths, n_levels = _drawable(odds), len(odds)
    moved = course.counts * np.abs(lengths).max(axis=1)
    kept = np.sort(np.argsort(-moved, kind="stable")[:MAX_LEVELS])
    ax, height = _axes(ax, 7, 1.4 + (0.2 + 0.06 * min(len(colours), 5)) * len(kept)), 0.8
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
    ax, x = _axes(ax, 7, 3.6), course[0]
    if isinstance(course, Steps):
        # The end bins have no end, and are drawn as wide as their neighbours.
        widths = np.diff(x) if len(x) > 1 else [abs(x[0]) or 1]
        x = np.concatenate([[x[0] - widths[0]], x, [x[-1] + widths[-1]]])
    for heights, colour in zip(_drawable(odds).T, colours, strict=True):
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
    explainer = _explainer(model)
    profiles, classes = explainer.profiles(), list(map(short_text, explainer.classes))
    if shape is not None:
        return _draw_images(profiles, classes, shape, ax)
    names = explainer.feature_labels(feature_names)
    is_left_out, note = _identifiers(explainer, names)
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
    colours = _colours(len(classes))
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
    chosen = f": the {len(shown)} of {len(names):,} that differ most" * bool(is_cut)
    ax.set_title(f"Features by class{chosen}")
    _legend(ax, classes, colours)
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

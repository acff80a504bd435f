"""Draw what `python -m bench.targets` or `bench.quality` wrote with `--json FILE`."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np


def answers(by_folder):
    figure = plt.figure(figsize=(8, 3.6 * len(by_folder)), layout="constrained")
    for number, (title, results) in enumerate(by_folder.items(), 1):
        _answers_on(figure.add_subplot(len(by_folder), 1, number, title=title), results)
    return figure


def _answers_on(ax, results):
    means = {name: np.mean(list(found.values()), axis=0) for name, found in results.items()}
    placed, step = [], 4.5 * np.ptp([accuracy for accuracy, *_ in means.values()])
    for name, (accuracy, loss, took) in sorted(means.items(), key=lambda item: -item[1][0]):
        x, y = took * len(results[name]), 100 * accuracy
        # Labels step down from the best model, so that none covers a neighbour.
        height = min([y, *(other - step for near, other in placed if 1 / 4 < x / near < 4)])
        placed.append((x, height))
        colour = "#0072B2" if "NB" in name else "#666"
        ax.plot(x, y, "o", color=colour)
        ax.text(1.1 * x, height, f"{name} ({loss:.3f})", va="center", color=colour, size="small")
    ax.set(xscale="log", xlabel="seconds to fit and predict all tables, on one thread")
    ax.set(ylabel="mean accuracy, % (and log loss)", xmargin=0.06, ymargin=0.1)
    ax.set_xlim(right=8 * ax.get_xlim()[1])
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter("")
    ax.spines[["top", "right"]].set_visible(False)


def speeds(results):
    ratios = {(r["work"], r["call"]): r["ratio"] for r in results}
    works = [work for work, call in ratios if call == "fit"]

    figure, ax = plt.subplots(figsize=(8, 1.2 + 0.45 * len(works)), layout="constrained")
    for shift, call, colour in ((-0.2, "fit", "#0072B2"), (0.2, "predict_proba", "#E69F00")):
        lengths = [ratios[work, call] for work in works]
        places = [number + shift for number in range(len(works))]
        bars = ax.barh(places, lengths, 0.38, color=colour, label=call)
        ax.bar_label(
            bars,
            [f"{length:.0f}" if length > 9.5 else f"{length:.1f}" for length in lengths],
            padding=3,
        )
    ax.set_yticks(range(len(works)), works)
    ax.set(xscale="log", xlim=(1, 300), xlabel="times faster than scikit-learn")
    ax.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="several give a panel each")
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    by_name = {path.stem: json.loads(path.read_text()) for path in options.results}
    first = next(iter(by_name.values()))
    figure = answers(by_name) if isinstance(first, dict) else speeds(first)
    figure.savefig(options.picture, dpi=90)


if __name__ == "__main__":
    main()

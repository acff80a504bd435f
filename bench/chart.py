"""Draw the ratios that `python -m bench.targets --json FILE` wrote."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    ratios = {(r["work"], r["call"]): r["ratio"] for r in json.loads(options.results.read_text())}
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
    figure.savefig(options.picture, dpi=90)


if __name__ == "__main__":
    main()

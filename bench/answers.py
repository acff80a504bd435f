"""Record the classifiers' answers on the public data, or compare them with a recording.

    python -m bench.answers record FILE --data FOLDER
    python -m bench.answers compare FILE --data FOLDER

Record before a change that should leave the answers alone, and compare after it. The comparison
prints the largest difference by model and data set, and fails if one is past the tolerance.
"""

import argparse
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import tallybayes as tb

from . import public_data

TABLE_MODELS = {
    "AutoNB": tb.AutoNB,
    "AutoNB(max_parents=0)": lambda: tb.AutoNB(max_parents=0),
    "MixedNB": tb.MixedNB,
    "NaiveBayesCV(MixedNB)": lambda: tb.NaiveBayesCV(tb.MixedNB()),
}
# These have categories, gaps, many classes and an unspaced script between them.
REVISED_SETS = ("adult", "house-votes", "penguins", "vowel", "sms", "thucnews", "trec")
# Enough to meet most cells of a model, in a file of moderate size.
N_TEST_ROWS = 500
# AutoNB's log tables are float32, whose last bit may differ between kernel builds.
TOLERANCE = 1e-5

type Split = tuple[Any, Any, pd.Series]
type Answers = Iterator[tuple[str, np.ndarray]]


def evenly_spaced(X: Any) -> Any:
    """Test rows from all over X, as some sets are ordered by class."""
    return X.iloc[:: max(1, len(X) // N_TEST_ROWS)]


def text_split(path: Path) -> Split:
    frame = pd.read_csv(path, keep_default_na=False)
    train, test = frame[frame["split"] == "train"], frame[frame["split"] == "test"]
    return train["text"], test["text"], train["class"]


def trials(folder: Path) -> Iterator[tuple[str, str, Any, Split]]:
    """The names of a model and a data set, what makes the model, and X, X_test and y."""
    for data_name, (X, X_test, y, _) in public_data.tables(folder / "tables").items():
        for model_name, make in TABLE_MODELS.items():
            yield model_name, data_name, make, (X, X_test, y)
    for path in sorted((folder / "text").glob("*.csv*")):
        yield "TextNB", path.name.partition(".")[0], tb.TextNB, text_split(path)


def answers(model: Any, X_test: Any, stage: str) -> Answers:
    yield f"{stage} probabilities", model.predict_proba(X_test)
    # The classes are named, as rounding could otherwise pick another pair from a tie.
    label, against = model.classes_[:2]
    yield f"{stage} contributions", model.contributions(X_test, label=label, against=against)
    yield f"{stage} importances", model.feature_importances_


def revised_answers(model: Any, X: Any, X_test: Any, y: pd.Series) -> Answers:
    """After a fit on three rows of four: adding the others, forgetting half of those, and decay."""
    is_late = np.arange(len(y)) % 4 == 3
    X_late, y_late = X[is_late], y[is_late]
    model.fit(X[~is_late], y[~is_late])
    add = model.partial_fit if hasattr(model, "partial_fit") else model.update
    yield from answers(add(X_late, y_late), X_test, "update")
    yield from answers(model.forget(X_late.iloc[::2], y_late.iloc[::2]), X_test, "forget")
    yield from answers(model.decay(0.5), X_test, "decay")


def all_answers(folder: Path, only: str) -> dict[str, np.ndarray]:
    found: dict[str, np.ndarray] = {}
    for model_name, data_name, make, (X, X_test, y) in trials(folder):
        trial = f"{model_name} on {data_name}"
        if not re.search(only, trial):
            continue
        X_test = evenly_spaced(X_test)
        results = dict(answers(make().fit(X, y), X_test, "fit"))
        if data_name in REVISED_SETS:
            results.update(revised_answers(make(), X, X_test, y))
        found |= {f"{trial}: {name}": values for name, values in results.items()}
    return found


def largest_difference(then: np.ndarray | None, now: np.ndarray | None) -> float:
    """Relative for values above 1. Infinite if one side is absent, or has a NaN of its own."""
    if then is None or now is None or then.shape != now.shape:
        return np.inf
    differs = (then != now) & ~(np.isnan(then) & np.isnan(now))
    then, now = then[differs], now[differs]
    if not (np.isfinite(then).all() and np.isfinite(now).all()):
        return np.inf
    return float(np.max(np.abs(then - now) / np.maximum(np.abs(then), 1), initial=0))


def compare(recorded: dict[str, np.ndarray], found: dict[str, np.ndarray], only: str) -> float:
    """Print a line for each model and data set, and return the largest difference of all."""
    by_trial: dict[str, dict[str, float]] = defaultdict(dict)
    for key in recorded | found:
        trial, _, name = key.partition(": ")
        if re.search(only, trial):
            by_trial[trial][name] = largest_difference(recorded.get(key), found.get(key))
    for trial, differences in sorted(by_trial.items()):
        name = max(differences, key=differences.__getitem__)
        print(f"{trial:42}{differences[name]:9.2g}  {name if differences[name] else ''}")
    return max(max(differences.values()) for differences in by_trial.values())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("file", type=Path)
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("TALLYBAYES_DATA") or None,
        help="the folder of tables/ and text/, by default TALLYBAYES_DATA",
    )
    parser.add_argument("--only", default="", help='a pattern to find in "MODEL on SET"')
    parser.add_argument("--tolerance", type=float, default=TOLERANCE)
    options = parser.parse_args()
    if options.data is None:
        raise SystemExit("This needs the public data: pass --data FOLDER.")
    found = all_answers(options.data, options.only)
    if not found:
        raise SystemExit(f"No data set in {options.data} matches {options.only!r}.")
    if options.action == "record":
        with options.file.open("wb") as file:
            np.savez(file, allow_pickle=False, **found)
        print(f"Recorded {len(found)} arrays from {Path(tb.__file__).parent}.")
        return
    with np.load(options.file) as recorded:
        largest = compare(dict(recorded), found, options.only)
    print(f"The largest difference is {largest:.2g}.")
    if largest > options.tolerance:
        raise SystemExit(f"That is past the tolerance of {options.tolerance:g}.")


if __name__ == "__main__":
    main()

"""Time every classifier and public call on a seeded sample of shapes, dtypes and layouts.

The report lists the worst first.
"""

import contextlib
import itertools
import re
import tempfile
import warnings
from pathlib import Path

import narwhals.stable.v2 as nw
import numpy as np
from tqdm import tqdm

import tallybayes as tb

from . import measure, peers, table_cells, text_cells

BUDGET, ROUNDS = 0.02, 3
# The exports write a node or a term for each column.
MAX_EXPORTED_COLUMNS = 1_000


def sample(per_model, seed):
    """The same number of cells for each model and number of rows, each with its module."""
    rng = np.random.default_rng(seed)
    for module in table_cells, text_cells:
        for model, rows in itertools.product(module.MODELS, module.AXES["rows"]):
            space = itertools.product([model], [rows], *list(module.AXES.values())[1:])
            cells = [cell for cell in itertools.starmap(module.Cell, space) if cell.is_sensible()]
            yield from (
                (module, cells[k]) for k in rng.choice(len(cells), per_model // 4, replace=False)
            )


def sql_or_refusal(model):
    """A model that is too large for a query is refused, and that should be quick too."""
    with contextlib.suppress(ValueError):
        tb.export.to_sql(model, "rows")


def own_calls(model, X, y, weights, folder):
    """The public calls that no peer has."""
    path, first = Path(folder, "model"), X[:1]
    model.save(path)
    other = tb.load(path)
    learn = getattr(other, "partial_fit", None) or other.update
    calls = {
        "explain": lambda: model.explain(first),
        "contributions": lambda: model.contributions(X),
        "decay, then feature_importances_": lambda: other.decay(1).feature_importances_,
        "scorecard": model.scorecard,
        "learn, then forget": lambda: learn(X, y, sample_weight=weights).forget(X, y, weights),
        "save": lambda: model.save(path),
        "load": lambda: tb.load(path),
    }
    if hasattr(model, "feature_names_in_") and len(y) <= 10_000:
        records = nw.from_native(X).rows(named=True)
        calls["predict_proba, records"] = lambda: model.predict_proba(records)
    if isinstance(model, tb.TextNB):
        calls["top_terms"] = lambda: model.top_terms(y[0])
    elif (
        model.n_features_in_ <= MAX_EXPORTED_COLUMNS
        and "text" not in getattr(model, "kinds_", {}).values()
    ):
        calls["to_onnx"] = lambda: tb.export.to_onnx(model)
        calls["to_sql"] = lambda: sql_or_refusal(model)
    if not isinstance(model, tb.AutoNB):
        calls["merge"] = lambda: tb.merge([model, model])
    if isinstance(model, tb.AutoNB | tb.TextNB):
        return calls
    if len(y) > 1:
        calls["loo_predict_proba"] = lambda: tb.loo_predict_proba(model, X, y, weights)
        calls["NaiveBayesCV.fit"] = lambda: tb.NaiveBayesCV(model, [0.1, 1]).fit(X, y, weights)
    if hasattr(model, "mutual_information"):
        calls["mutual_information"] = model.mutual_information
    return calls


def run_cell(module, cell, folder, with_others):
    ours, data, values, rivals = module.contest(cell, with_others)
    calls = peers.scikit_learn(ours, *data)
    if with_others:
        calls |= own_calls(ours, *data, folder)
    rivals = {peer: found for peer, found in rivals.items() if found}
    times, *their_times = measure.groups_side_by_side([calls, *rivals.values()], ROUNDS, BUDGET)
    read = measure.read_seconds(values, BUDGET)
    for name, taken in times.items():
        yield {
            "cell": str(cell),
            "call": name,
            "seconds": taken,
            "peak": measure.peak_bytes(calls[name]),
            "reads": taken / read,
            "ratios": {
                peer: found[name] / taken
                for peer, found in zip(rivals, their_times, strict=True)
                if name in found
            },
        }


def report(results, n_shown):
    compared = sorted((r for r in results if r["ratios"]), key=lambda r: min(r["ratios"].values()))
    alone = sorted((r for r in results if not r["ratios"]), key=lambda r: -r["seconds"])
    measure.show_header(
        "cell",
        "call",
        "time",
        "peak MB",
        "reads of X",
        "times scikit-learn",
        "times the fastest peer",
    )
    for result in compared[:n_shown] + alone[: n_shown // 4]:
        ratios = result["ratios"]
        fastest = min(ratios, key=ratios.get, default=None)
        measure.show_row(
            result["cell"],
            result["call"],
            measure.duration(result["seconds"]),
            f"{result['peak'] / 1e6:.1f}",
            f"{result['reads']:.1f}",
            f"{ratios['scikit-learn']:.1f}" if ratios else "",
            f"{ratios[fastest]:.1f} ({fastest})" if ratios else "",
        )
    print()
    measure.show_header("peer", "timings", "lowest", "median", "under 1", "under 2")
    for peer in dict.fromkeys(peer for result in compared for peer in result["ratios"]):
        ratios = np.array(
            [result["ratios"][peer] for result in compared if peer in result["ratios"]]
        )
        measure.show_row(
            peer,
            len(ratios),
            f"{ratios.min():.2f}",
            f"{np.median(ratios):.1f}",
            (ratios < 1).sum(),
            (ratios < 2).sum(),
        )


def main():
    options = measure.arguments(
        __doc__,
        cells={"type": int, "default": 24, "help": "cells per classifier"},
        seed={"type": int, "default": 0},
        show={"type": int, "default": 40, "help": "how many of the worst lines to print"},
    )
    measure.show_setup()
    cells = [
        pair
        for pair in sample(options.cells, options.seed)
        if re.search(options.only, str(pair[1]))
    ]
    results = []
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for module, cell in tqdm(cells, unit="cell"):
            results += run_cell(module, cell, folder, not options.alone)
            measure.write_json(options.json, results)
    report(results, options.show)


if __name__ == "__main__":
    main()

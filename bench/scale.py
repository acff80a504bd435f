"""Measure memory over a long stream, the cost of Dask, and the gain from a second thread."""

import pickle

import dask.array as da
import numpy as np
import psutil
from tqdm import tqdm

import tallybayes as tb
import tallybayes.dask

from . import measure, workloads

BATCH = 1_000_000


def stream(n_rows):
    """Resident memory, which unlike traced memory includes what the kernels allocate."""
    rng, process = np.random.default_rng(0), psutil.Process()
    models, resident = [tb.GaussianNB(), tb.CategoricalNB(levels=16), tb.MultinomialNB()], []
    for _ in tqdm(range(n_rows // BATCH), unit="batch"):
        X, y = rng.integers(0, 256, (BATCH, 20), dtype=np.uint8), rng.integers(0, 10, BATCH)
        for model in models:
            model.partial_fit(X, y)
        resident.append(process.memory_info().rss / 1e6)
    tenth = len(resident) // 10
    measure.show_header("rows streamed", "peak MB in the first tenth", "peak MB overall")
    measure.show_row(
        f"{models[0].class_count_.sum():,.0f}",
        f"{max(resident[: tenth + 1]):.0f}",
        f"{max(resident):.0f}",
    )


def dask_cost():
    measure.show_header("8 partitions of 100 MB", "direct", "Dask, threads", "ratio", "tally, kB")
    rng = np.random.default_rng(0)
    for model, dtype, n_columns in (
        (tb.GaussianNB(), np.float64, 100),
        (tb.MultinomialNB(), np.float64, 100),
        (tb.BernoulliNB(binarize=127), np.uint8, 784),
        (tb.CategoricalNB(levels=16), np.uint8, 784),
    ):
        size = 100_000_000 // (n_columns * np.dtype(dtype).itemsize)
        X = rng.integers(0, 256, (8 * size, n_columns), dtype=np.uint8).astype(dtype, copy=False)
        y = rng.integers(0, 10, len(X))
        lazy = [da.from_array(array, (size, -1)[: array.ndim], name=False) for array in (X, y)]
        direct = measure.seconds(lambda model=model, X=X, y=y: model.fit(X, y))
        through = measure.seconds(lambda model=model, lazy=lazy: tb.dask.fit(model, *lazy))
        measure.show_row(
            f"{model}, {n_columns} columns of {X.dtype}",
            measure.duration(direct),
            measure.duration(through),
            f"{through / direct:.2f}",
            f"{len(pickle.dumps(model)) / 1e3:,.0f}",
        )


def thread_gain(folder):
    X, y = workloads.images(folder)
    measure.show_header("two threads against one, images", "fit", "predict_proba")
    for model in (
        tb.BernoulliNB(binarize=127),
        tb.CategoricalNB(levels=16),
        tb.GaussianNB(),
        tb.MultinomialNB(),
    ):
        gains = []
        for call in (lambda m=model: m.fit(X, y), lambda m=model: m.predict_proba(X)):
            one, two = (model.set_params(n_threads=n) and measure.seconds(call) for n in (1, 2))
            gains.append(f"{one / two:.2f}")
        measure.show_row(type(model).__name__, *gains)


def main():
    options = measure.arguments(__doc__, rows={"type": int, "default": 100_000_000})
    measure.show_setup()
    for part in (lambda: stream(options.rows), dask_cost, lambda: thread_gain(options.data)):
        part()
        print()


if __name__ == "__main__":
    main()

"""Timing, memory and reporting."""

import argparse
import contextlib
import ctypes
import gc
import io
import json
import os
import re
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import scipy.sparse

import tallybayes as tb
from tallybayes.threads import parallel_map

PR_SET_THP_DISABLE = 41


def arguments(description, **extra):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="the folder of public data; default: generated")
    parser.add_argument("--only", default="", help="run only the lines that match this pattern")
    parser.add_argument("--alone", action="store_true", help="only scikit-learn as the peer")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    for name, options in extra.items():
        parser.add_argument(f"--{name}", **options)
    return parser.parse_args()


def seconds(call, budget=0.5):
    """The best of as many runs as fit the budget, and of at least two unless one is very slow."""
    best, spent, runs, batch = np.inf, 0.0, 0, 1
    while spent < budget or (runs < 2 and spent < 4 * budget):
        start = time.perf_counter()
        for _ in range(batch):
            call()
        took = time.perf_counter() - start
        best, spent, runs = min(best, took / batch), spent + took, runs + 1
        batch = max(int(1e-3 / best), 1)
    return best


def groups_side_by_side(groups, n_rounds=5, budget=0.15):
    """For each dict of calls, their median times over rounds in which the dicts take turns.

    Rounds that take seconds are run three times, or once if they take half a minute.
    """
    rounds = []
    while len(rounds) < n_rounds:
        rounds.append([rest() or [seconds(c, budget) for c in g.values()] for g in groups])
        spent = sum(map(sum, rounds[0]))
        n_rounds = min(n_rounds, 1 if spent > 30 else 3 if spent > 2 else n_rounds)
    return [
        dict(zip(group, np.median(times, axis=0).tolist(), strict=True))
        for group, *times in zip(groups, *rounds, strict=True)
    ]


def side_by_side(calls):
    return [times[0] for times in groups_side_by_side([{0: call} for call in calls])]


def ratio_text(ratio, target):
    """Bold if it misses the target."""
    text = f"{ratio:.0f}" if ratio >= 20 else f"{ratio:.1f}" if ratio >= 1 else f"{ratio:.2f}"
    return text if ratio >= target else f"**{text}**"


def rest():
    """Let the peers' BLAS and OpenMP threads stop spinning, so that they don't take our cores."""
    time.sleep(0.15)


def restart_process_peak():
    """Count the process's peak memory from now on. Returns whether this system can."""
    if sys.platform != "linux":
        return False
    libc = ctypes.CDLL(None)
    # AddressSanitizer holds freed memory back, so under it the process's size means nothing.
    if hasattr(libc, "__asan_init") or not hasattr(libc, "malloc_trim"):
        return False
    # Memory that is free but still resident would be used again unseen.
    gc.collect()
    libc.malloc_trim(0)
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return False
    return True


def _process_peak():
    """Without the pages of files, such as code that runs for the first time."""
    sizes = dict(re.findall(r"(\w+):\s+(\d+) kB", Path("/proc/self/status").read_text()))
    return 1024 * (int(sizes["VmHWM"]) - int(sizes["RssFile"]))


def traced_bytes(call):
    """The most that Python and NumPy hold during a call, to the byte. Blind to `malloc`."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def peak_bytes(call):
    """The most memory that a call adds, its result included.

    The process's size shows the kernels' `malloc`, and tracing shows arrays that are never touched,
    so this is the larger of the two. Where the first cannot be measured, it is the second.
    """
    if not restart_process_peak():
        return traced_bytes(call)
    # The kernel fills up huge pages in the background, which would count as the call's.
    prctl, unused = ctypes.CDLL(None).prctl, [ctypes.c_ulong(0)] * 3
    prctl(PR_SET_THP_DISABLE, ctypes.c_ulong(1), *unused)
    try:
        before = _process_peak()
        return max(traced_bytes(call), _process_peak() - before)
    finally:
        prctl(PR_SET_THP_DISABLE, ctypes.c_ulong(0), *unused)


def read_seconds(X, budget=0.05):
    """The time to read X's bytes once, on all cores."""
    parts = [X.data, X.indices] if scipy.sparse.issparse(X) else [np.asarray(X)]
    flat = [part.ravel(order="K").view(np.uint8) for part in parts if part.size]

    def read():
        for part in flat:
            pieces = np.array_split(part, 8) if len(part) > 2**21 else [part]
            parallel_map(np.max, pieces, None)

    return seconds(read, budget)


def show_setup():
    with contextlib.redirect_stdout(io.StringIO()) as text:
        tb.show_config()
    print("; ".join(" ".join(line.split()) for line in text.getvalue().splitlines()))
    if "OPENBLAS_CORETYPE" in os.environ:
        print("OPENBLAS_CORETYPE is set, which may slow the peers. Unset it for a fair run.")
    print()


def duration(time_taken):
    if time_taken < 1e-3:
        return f"{time_taken * 1e6:.3g} µs"
    return f"{time_taken * 1e3:.3g} ms" if time_taken < 1 else f"{time_taken:.3g} s"


def show_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def show_header(*names):
    show_row(*names)
    show_row(*["---"] * len(names))


def write_json(path, results):
    if path:
        path.write_text(json.dumps(results, indent=1))

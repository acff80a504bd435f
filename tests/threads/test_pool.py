"""Threads, processes and interrupts."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
import threadpoolctl

import tallybayes as tb
from tallybayes.threads.blas import one_blas_thread
from tests.helpers.cases import MODELS, make_case


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("shape", "form"),
    [
        ((60_000, 20, 3), np.asarray),
        ((2000, 600, 500), np.asarray),
        ((2000, 700, 400), scipy.sparse.csr_array),
    ],
    ids=["spans", "tiles of columns", "tiles of classes"],
)
def test_results_do_not_depend_on_threads(name, shape, form):
    if name == "mixed" and shape[1] > 20:
        shape = (shape[0] * 10, 60, 1000)
    case = make_case(name, *shape, gaps=0.01, weights="fractional", whole=False)
    X = form(case.values)
    one, *others = (
        case.fit(X, n_threads=n).predict_log_proba(X[: 40_000_000 // np.prod(shape[1:])])
        for n in (1, 2, 5)
    )
    for other in others:
        np.testing.assert_array_equal(other, one)


@pytest.mark.parametrize("name", MODELS)
def test_readers_see_the_old_model_or_the_new(name):
    case = make_case(name, 400, 30, 9, gaps=0.05)
    batches = [case.rows(slice(start, start + 5)) for start in range(0, 400, 5)]
    queries, model, states = case.values[:50], case.model(), set()
    for batch in batches:
        states.add(model.partial_fit(**batch).predict_proba(queries).tobytes())
    model, done = case.model().partial_fit(**batches[0]), threading.Event()

    def read(through_pickle):
        seen = set()
        while not done.is_set() or not seen:
            seen.add(
                (pickle.loads(pickle.dumps(model)) if through_pickle else model)
                .predict_proba(queries)
                .tobytes()
            )
        return seen

    with ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(read, number == 0) for number in range(4)]
        try:
            for batch in batches[1:]:
                model.partial_fit(**batch)
                time.sleep(0.0005)
        finally:
            done.set()
        seen = set.union(*(reader.result() for reader in readers))
    assert len(seen) > 1
    assert seen <= states


def test_writers_lose_no_rows():
    model = tb.CategoricalNB()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: model.partial_fit([[k // 9]], [k % 13]), range(500)))
    assert model.category_count_[0].sum() == model.class_count_.sum() == 500


def learn_more(model):
    X = np.ones((200_000, 10))
    return model.partial_fit(X, np.zeros(len(X), dtype=int)).predict(X).sum(), model.class_count_[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods()))
)
def test_in_a_child_process(method):
    model = tb.MultinomialNB(n_threads=2)
    assert learn_more(model) == (0, 200_000)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(learn_more, [model]).get(60) == (0, 400_000)


def run_script(code, *options):
    result = subprocess.run(
        [sys.executable, *options, "-c", f"if True:\n{code}"],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


@pytest.mark.slow
@pytest.mark.parametrize("inherit", [0, 1])
def test_each_task_has_its_callers_context(inherit):
    code = """
        import threading, numpy as np
        from tallybayes.threads import parallel_map
        on_three_threads = threading.Barrier(3, timeout=60)
        def error_state(_):
            on_three_threads.wait()
            return np.geterr()["divide"]
        with np.errstate(all="raise"):
            print(*parallel_map(error_state, range(3), 3))
        print(*parallel_map(error_state, range(3), 3))
    """
    assert run_script(code, f"-Xthread_inherit_context={inherit}") == ["raise"] * 3 + ["warn"] * 3


def test_the_last_caller_to_leave_gives_blas_its_threads_back():
    blas = threadpoolctl.ThreadpoolController().select(user_api="blas")
    if not blas.info():
        pytest.skip("the threads of this BLAS cannot be limited")

    def thread_counts():
        return {library["num_threads"] for library in blas.info()}

    first, second = one_blas_thread(), one_blas_thread()
    with blas.limit(limits=2):
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert 1 in thread_counts()
        assert thread_counts() == {2}


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_fork_while_another_thread_learns():
    assert (
        run_script("""
        import os, signal, threading, numpy as np, tallybayes as tb
        X, y = np.ones((300_000, 10)), np.zeros(300_000)
        model, done = tb.MultinomialNB(n_threads=2).fit(X, y), threading.Event()
        def learn():
            while not done.is_set():
                model.partial_fit(X, y)
        threading.Thread(target=learn).start()
        for _ in range(5):
            if not os.fork():
                signal.alarm(30)
                os._exit(int(model.partial_fit(X, y).class_count_[0] % 300_000))
            print(os.wait()[1], flush=True)
        done.set()
    """)
        == ["0"] * 5
    )


@pytest.mark.slow
def test_at_interpreter_exit():
    assert run_script("""
        import atexit, numpy as np, tallybayes as tb
        X, y = np.ones((300_000, 10)), np.zeros(300_000)
        model = tb.GaussianNB(n_threads=2).fit(X, y)
        atexit.register(lambda: print(len(model.partial_fit(X, y).predict(X))))
    """) == ["300000"]


@pytest.mark.slow
def test_ctrl_c_stops_a_long_call_and_changes_nothing():
    """Uninterrupted, each call would take many minutes."""
    assert (
        run_script("""
        import _thread, signal, threading, numpy as np, tallybayes as tb
        # A shell's background job starts out deaf to Ctrl-C.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.broadcast_to(np.arange(50_000.0), (30_000_000, 50_000))
        y = np.zeros(len(X), np.uint8)
        model = tb.GaussianNB().fit(X[:2], [0, 1])
        for call in (model.fit, model.partial_fit, lambda X, y: model.predict(X)):
            threading.Timer(1, _thread.interrupt_main).start()
            try:
                call(X, y)
            except KeyboardInterrupt:
                print(model.class_count_.sum())
    """)
        == ["2.0"] * 3
    )

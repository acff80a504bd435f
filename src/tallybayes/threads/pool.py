"""A kept pool of Python threads, and locks that survive a fork."""

import contextlib
import contextvars
import functools
import os
import queue
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import joblib

# More than most machines have cores. The pool starts only those that are asked for.
MAX_THREADS = 256
# In place of a task's number, for an interrupt of the calling thread.
CALLER = -1

_pool: ThreadPoolExecutor
_locks: weakref.WeakKeyDictionary[Any, threading.RLock]
_cpu_count = functools.cache(joblib.cpu_count)


def _start_afresh() -> None:
    global _pool, _locks
    _pool = ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="tallybayes")
    _locks = weakref.WeakKeyDictionary()
    _cpu_count.cache_clear()


_start_afresh()
if hasattr(os, "register_at_fork"):
    # A child has none of its parent's threads, so their queue and their locks would hang it.
    os.register_at_fork(after_in_child=_start_afresh)


def lock_for(owner: object) -> threading.RLock:
    """The object's lock. It is kept out here so that the object can be copied and pickled."""
    return _locks.get(owner) or _locks.setdefault(owner, threading.RLock())


def thread_count(n_threads: int | None) -> int:
    if n_threads is None:
        n_threads = _cpu_count()
        # OpenMP's setting may list a number for each depth of nesting.
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        if limit.isdecimal() and int(limit) > 0:
            n_threads = min(n_threads, int(limit))
    return min(n_threads, MAX_THREADS)


def _start_helpers(work: Callable[[], None], n_helpers: int) -> None:
    # At interpreter exit, or if the system has no thread to give, the caller does it all.
    with contextlib.suppress(RuntimeError):
        for _ in range(n_helpers):
            # NumPy's error state and the filters of warnings must be this caller's, and not those
            # of whoever started the thread. A context can only be in one thread at a time.
            _pool.submit(contextvars.copy_context().run, work)


def run(tasks: Sequence[Iterator[object]], n_threads: int | None) -> None:
    """Exhaust the iterators. After an error or Ctrl-C, each stops at the end of its step."""
    pending = list(enumerate(tasks))
    pending.reverse()
    # By the task's number, so that the error that is raised is the earliest task's.
    errors: dict[int, BaseException] = {}
    # A helper that the system refused a thread stays queued, and may join at any time. So the
    # caller waits for the tasks that were begun, and not for the helpers that it knows of.
    ended: queue.SimpleQueue[None] = queue.SimpleQueue()

    def work() -> None:
        while pending:
            try:
                number, task = pending.pop()
            except IndexError:  # another thread took the last one
                return
            try:
                if not errors:
                    for _ in task:
                        if errors:
                            break
            except Exception as error:
                errors[number] = error
            finally:
                ended.put(None)

    try:
        if len(tasks) > 1:
            _start_helpers(work, min(len(tasks), thread_count(n_threads)) - 1)
        work()
        for _ in tasks:
            ended.get()
    except BaseException as interrupt:
        errors[CALLER] = interrupt
        raise
    if errors:
        raise errors[min(errors)]


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int | None
) -> list[Result]:
    if len(items) == 1:
        return [function(items[0])]
    results: dict[int, Result] = {}

    def task(number: int) -> Iterator[None]:
        results[number] = function(items[number])
        yield

    run([task(number) for number in range(len(items))], n_threads)
    return [results[number] for number in range(len(items))]

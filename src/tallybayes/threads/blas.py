"""Keep BLAS's threads asleep while ours work."""

import contextlib
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from threadpoolctl import ThreadpoolController

from .pool import lock_for


@dataclass
class _Hold:
    """What gives BLAS its threads back, and how many callers still need it to wait."""

    limit: Any
    n_callers: int = 0


# By process, as the callers that were inside at a fork never leave in the child.
_holds: dict[int, _Hold] = {}


@functools.cache
def _controller() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """SciPy's L-BFGS-B wakes them for tiny matrices, and they then spin on our cores.

    The limit is the whole process's, so the last caller to leave lifts it.
    """
    with lock_for(_controller):
        if os.getpid() not in _holds:
            _holds[os.getpid()] = _Hold(_controller().limit(limits=1))
        hold = _holds[os.getpid()]
        hold.n_callers += 1
    try:
        yield
    finally:
        with lock_for(_controller):
            hold.n_callers -= 1
            if hold.n_callers == 0:
                del _holds[os.getpid()]
                hold.limit.restore_original_limits()

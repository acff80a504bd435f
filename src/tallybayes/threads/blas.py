"""Keep BLAS's threads asleep while ours work."""

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import Any

from threadpoolctl import ThreadpoolController

from .pool import lock_for

# By process: how many callers are inside, and what gives BLAS its threads back.
_inside: dict[int, tuple[int, Any]] = {}


@functools.cache
def _controller() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """SciPy's L-BFGS-B wakes them for tiny matrices, and they then spin on our cores.

    The limit is the whole process's, so the last caller to leave lifts it.
    """
    with lock_for(_controller):
        n, limit = _inside.get(os.getpid()) or (0, _controller().limit(limits=1))
        _inside[os.getpid()] = n + 1, limit
    try:
        yield
    finally:
        with lock_for(_controller):
            n, limit = _inside.pop(os.getpid())
            if n > 1:
                _inside[os.getpid()] = n - 1, limit
            else:
                limit.restore_original_limits()

"""Holding BLAS to one thread, so that our own threads fill the cores and sums keep their order.

Some libraries (MKL) have a limit per thread, so every thread that works sets its own. OpenBLAS has one for the
process, which threadpoolctl lets only the thread that set it lift again. Calls from several threads can end in any
order, so a keeper thread holds that limit from the start of the first call to the end of the last.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, which numba's `dot` uses, before we list the libraries)
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_kept = ExitStack()
_holders = 0


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Limit BLAS to one thread for the work that this thread does."""
    global _holders
    with _lock:
        if not _holders:
            _kept.enter_context(_keeper())
        _holders += 1
    try:
        with _limit():
            yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _kept.close()


@contextmanager
def _keeper() -> Iterator[None]:
    limit = ExitStack()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(lambda: limit.enter_context(_limit())).result()
        yield
        thread.submit(limit.close).result()


def _limit() -> AbstractContextManager[object]:
    return _libraries().limit(limits=1)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")

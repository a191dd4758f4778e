"""The one way in which this package compiles a function."""

from collections.abc import Callable
from typing import Any

import numba


def _compile(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    # Never parallel=True: that kills forked children and sums differently at each thread count.
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # no cache folder is writable, as in containers and shared installs
        return numba.njit(function, **options)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial function on its first call. It releases the GIL and rounds as written."""
    return _compile(function)


def vector_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile like `kernel`, but allow sums to be regrouped, so that their loops use SIMD."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})

"""The one way in which this package compiles a function."""

from collections.abc import Callable
from typing import Any

import numba

# Never parallel=True: that kills forked children and sums differently at each thread count. Never fastmath: a kernel
# loaded from the cache then adds in another order than when it was compiled, so results differ from run to run.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial function on its first call. It releases the GIL, rounds as written, and makes no new array.

    So it need not count references to arrays, which takes a lock at each call and makes threads wait for each other.
    """
    return _compile(function, _nrt=False)


def allocating_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a `kernel` that makes or returns arrays."""
    return _compile(function, _nrt=True)


def _compile(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    try:
        return numba.njit(function, cache=True, **_OPTIONS, **options)
    except RuntimeError:  # no cache folder is writable, as in containers and shared installs
        return numba.njit(function, **_OPTIONS, **options)

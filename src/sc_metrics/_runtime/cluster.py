"""Running tasks on a `dask.distributed` cluster. Dask does all the scheduling."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import dask
from distributed import Client, Future

from sc_metrics._runtime.blas import single_threaded_blas

# Dask spends milliseconds on a task, so short ones go in bundles, still enough to share out evenly.
_BUNDLES_PER_THREAD = 24
_PATIENCE_SECONDS = 1

_configuring = threading.Lock()


@dataclass
class _Parcel:
    """Contents that Dask passes on whole, where it would search a tuple or a list for futures."""

    contents: Any


def send(client: Client, shared: Any) -> Future:
    """Put `shared` on every worker.

    It goes as a task and is not scattered: Dask cannot restore scattered data once the workers holding it have died.
    """
    with _configuring, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        remote = client.submit(_unwrap, _Parcel(shared), pure=False)
    client.replicate(remote)
    return remote


def run(
    client: Client, function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any], check: Callable[[], None]
) -> Iterator[Any]:
    """Yield `function(shared, item)` for each item, in order. `shared` may have been sent already.

    `check` is called while waiting, and may raise to give up.
    """
    remote = shared if isinstance(shared, Future) else send(client, shared)
    size = 1 + len(items) // (_BUNDLES_PER_THREAD * max(1, sum(client.nthreads().values())))
    name = f"{function.__name__.strip('_')}-{uuid4().hex}"
    pending = deque(
        client.submit(_run_bundle, function, remote, _Parcel(items[first : first + size]), key=(name, first))
        for first in range(0, len(items), size)
    )
    # Dask cancels a task when its future is dropped, so an error or Ctrl-C leaves no work behind.
    try:
        while pending:
            check()
            if _finishes_soon(pending[0]):
                yield from pending.popleft().result().contents
    finally:
        pending.clear()


def _finishes_soon(future: Future) -> bool:
    with suppress(TimeoutError):
        future.exception(timeout=_PATIENCE_SECONDS)
    return future.done()


def _unwrap(parcel: _Parcel) -> Any:
    return parcel.contents


@single_threaded_blas()
def _run_bundle(function: Callable[[Any, Any], Any], shared: Any, items: _Parcel) -> _Parcel:
    return _Parcel([function(shared, item) for item in items.contents])

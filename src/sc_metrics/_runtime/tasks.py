"""Running independent tasks on threads or on a Dask cluster, with results in a fixed order."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar

from joblib import cpu_count

from sc_metrics._runtime.blas import single_threaded_blas
from sc_metrics._runtime.progress import Progress

if TYPE_CHECKING:
    from distributed import Client

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

# Enough queued work to cover one slow task, and few enough finished results to bound memory.
_TASKS_AHEAD_PER_THREAD = 8

# Each job keeps its own copies of an embedding in this process.
_JOBS_AT_ONCE = 4

_this_thread = threading.local()


@dataclass(frozen=True)
class Runner:
    """Where tasks run. Callers cut work by its size alone, so no result depends on the runner."""

    n_threads: int = 1
    client: "Client | None" = None
    progress: Progress = field(default_factory=Progress)

    def map(
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item], stage: str
    ) -> Iterator[Result]:
        """Yield `function(shared, item)` for each item, in order.

        `shared` holds the large arrays, and travels to each worker of a cluster once.
        """
        if self.client is not None:
            from sc_metrics._runtime import cluster

            results = cluster.run(self.client, function, shared, items, stop_if_abandoned)
        elif self.n_threads > 1 and len(items) > 1:
            results = _on_threads(self.n_threads, partial(function, shared), items)
        else:
            results = (function(shared, item) for item in items)
        return self.progress.track(results, len(items), stage)

    def drive(self, job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Run jobs that themselves call `map`: in turn on this machine, and several at once to fill a cluster."""
        if self.client is None:
            return [job(item) for item in items]
        return list(_on_threads(_JOBS_AT_ONCE, job, items))

    def share(self, shared: Any) -> Any:
        """Return a stand-in for `shared` that several calls of `map` can use without sending it again."""
        if self.client is None:
            return shared
        from sc_metrics._runtime import cluster

        return cluster.send(self.client, shared)

    def local(self) -> "Runner":
        """Return a runner for work that is cheaper to do here than to send to a cluster."""
        return Runner(self.n_threads, None, self.progress)

    def threaded_if(self, long_tasks: bool) -> "Runner":
        """Return a runner that uses threads only for long tasks. On short ones they wait for each other's Python."""
        return self if long_tasks else replace(self, n_threads=1)


@contextmanager
def open_runner(
    n_jobs: int | None = None, *, client: "Client | None" = None, progress: bool | None = None
) -> Iterator[Runner]:
    """Provide the runner for one public call. `n_jobs` of None or -1 means every core the process may use."""
    with single_threaded_blas():
        yield Runner(_thread_count(n_jobs), client, Progress.start(progress))


def stop_if_abandoned() -> None:
    """End a long task early when nobody waits for it any more, as after Ctrl-C."""
    abandoned = getattr(_this_thread, "abandoned", None)
    if abandoned is not None and abandoned.is_set():
        raise CancelledError


def spans(start: int, stop: int, size: int) -> list[slice]:
    """Cut a range into consecutive slices of at most `size`."""
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def _thread_count(n_jobs: int | None) -> int:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a positive number of threads, or -1 for all cores; got {n_jobs!r}.")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    return max(1, cpu_count() + 1 + (n_jobs or -1))


def _on_threads(n_threads: int, task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    # A pool per call: one kept between calls would be dead in a forked child.
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(n_threads, initializer=setattr, initargs=(_this_thread, "abandoned", abandoned))
    task = single_threaded_blas()(task)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(task, item))
            if len(pending) > _TASKS_AHEAD_PER_THREAD * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)

"""Progress bars for work that turns out to be long."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_QUIET_SECONDS = 1.5


class Progress:
    """Shows a bar for each stage of a job, once the job has run for a moment.

    With `enabled=None` bars appear in terminals and notebooks, and never in logs.
    """

    def __init__(self, enabled: bool | None = None) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._enabled = watched if enabled is None else enabled
        self._first_shown = time.monotonic() + (0 if enabled else _QUIET_SECONDS)
        self.subject = ""

    def track(self, results: Iterable[T], total: int, stage: str) -> Iterator[T]:
        """Yield `results`, advancing a bar named after the current subject and `stage`."""
        if not self._enabled:
            return iter(results)
        from tqdm import tqdm

        delay = max(0.0, self._first_shown - time.monotonic())
        title = f"{self.subject}: {stage}" if self.subject else stage
        return iter(tqdm(results, total=total, desc=title, delay=delay, leave=False, unit="task"))

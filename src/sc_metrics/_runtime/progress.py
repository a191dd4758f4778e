"""Progress bars for work that turns out to be long."""

import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

T = TypeVar("T")

_QUIET_SECONDS = 1.5


@dataclass(frozen=True)
class Progress:
    """Shows a bar for each stage of a job from the time `shown_from`, or never if that is None."""

    shown_from: float | None = None
    subject: str = ""

    @classmethod
    def start(cls, enabled: bool | None = None) -> "Progress":
        """Begin a job. By default bars appear after a moment in terminals and notebooks, and never in logs."""
        if enabled is not None:
            return cls(time.monotonic() if enabled else None)
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        return cls(time.monotonic() + _QUIET_SECONDS if watched else None)

    def about(self, subject: str) -> "Progress":
        """Return the same job's progress, with bars that name `subject`."""
        return replace(self, subject=f"{subject}: ")

    def track(self, results: Iterable[T], total: int, stage: str) -> Iterator[T]:
        """Yield `results`, advancing a bar."""
        if self.shown_from is None:
            return iter(results)
        from tqdm import tqdm

        delay = max(0.0, self.shown_from - time.monotonic())
        return iter(tqdm(results, total=total, desc=self.subject + stage, delay=delay, leave=False, unit="task"))

"""The named errors and warnings of this package."""

import inspect
import warnings
from collections.abc import Iterable, Sequence


class MissingKeyError(KeyError, ValueError):
    """A named column, embedding or graph is not in the data."""

    def __str__(self) -> str:
        # KeyError would print the sentence as a quoted string.
        return str(self.args[0])


class UndefinedMetricError(ValueError):
    """The input is valid but the metric has no value for it, as with a single batch. `evaluate` gives NaN instead."""


class LeftOutWarning(UserWarning):
    """Some cells could not be scored as usual. The message says how many, and why."""


def first_few(items: Sequence[str], n_shown: int) -> str:
    """List items for a message, as "a, b, and 3 more". A single one more is named, since that is no longer."""
    rest = len(items) - n_shown
    return ", ".join(items if rest < 2 else [*items[:n_shown], f"and {rest:,} more"])


def warn_left_out(messages: Iterable[str]) -> None:
    """Warn with each message, pointing at the user's own line, however deep the call into this package is."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("sc_metrics.", "contextlib")):
        level, frame = level + 1, frame.f_back
    for message in messages:
        warnings.warn(message, LeftOutWarning, stacklevel=level)

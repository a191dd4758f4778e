"""Errors for a name or option that is not among those on offer."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral
from typing import Any

from sc_metrics._inputs.errors import MissingKeyError

_SUGGESTIONS = 5


def check_key(key: Any, available: Iterable[Any], place: str) -> None:
    """Refuse a key that `place` lacks, and name the nearest ones that it has."""
    keys = list(available)
    if not isinstance(key, str | Integral):
        raise TypeError(f"Expected the name of an entry in {place}, not a {type(key).__name__}.")
    if key in keys:
        return
    by_folded_name = {str(name).casefold(): name for name in keys}
    nearest = get_close_matches(str(key).casefold(), by_folded_name, n=_SUGGESTIONS, cutoff=0)
    offer = "Nearest: " + ", ".join(repr(by_folded_name[name]) for name in nearest) if nearest else "It is empty"
    raise MissingKeyError(f"{key!r} is not in {place}. {offer}.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse an option's value that is not one of `choices`."""
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse an option's value that is not a whole number of at least `least`."""
    if not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")

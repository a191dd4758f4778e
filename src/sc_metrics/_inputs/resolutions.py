"""The resolutions of a Leiden sweep."""

from collections.abc import Iterable

import numpy as np

RESOLUTIONS = tuple(step / 10 for step in range(1, 21))


def as_resolutions(resolutions: Iterable[float] | float | None) -> tuple[float, ...]:
    """Check the resolutions asked for, or return the default ones."""
    if resolutions is None:
        return RESOLUTIONS
    values = np.array(list(resolutions) if isinstance(resolutions, Iterable) else [resolutions], float)
    if not values.size or not (np.isfinite(values) & (values > 0)).all():
        raise ValueError(f"resolutions must be one or more positive numbers; got {values.tolist()}.")
    return tuple(dict.fromkeys(values.tolist()))

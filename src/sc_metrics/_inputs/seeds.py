"""The `rng` of a public function, as a generator or a seed."""

from typing import TypeAlias

import numpy as np

Seed: TypeAlias = int | np.random.Generator | None


def as_generator(rng: Seed) -> np.random.Generator:
    """Return the generator that was given, or a new one for a seed or None."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise ValueError(f"rng must be a whole number from 0 up, a NumPy Generator or None; got {rng!r}.") from error


def as_seed(rng: Seed) -> int:
    """Draw the one number from which all of a call's randomness follows."""
    return int(as_generator(rng).integers(2**63))

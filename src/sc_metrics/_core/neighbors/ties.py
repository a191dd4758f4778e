"""The order among equally distant cells."""

import numpy as np

from sc_metrics._runtime.jit import kernel


@kernel
def tie_break(cell: int, other: int) -> np.uint64:
    """Return a rank for `other` that looks random, differs for each `cell` and never repeats.

    Row order must not decide ties: files are often sorted by batch, so identical cells would look unmixed.
    The mixing steps are SplitMix64's (Steele, Lea and Flood 2014).
    """
    bits = (np.uint64(cell) << np.uint64(32)) | np.uint64(other)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))

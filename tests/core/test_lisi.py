import numpy as np
import pytest

from sc_metrics._core.lisi import inverse_simpson
from sc_metrics._core.neighbors.lists import Neighbors

import reference


@pytest.mark.parametrize("length", [4, 15, 16, 17, 89, 600])
@pytest.mark.parametrize("tail", [0.01, 1, 4], ids=["nearly equal", "ordinary", "over many magnitudes"])
def test_weights_reach_the_perplexity_as_bisection_does(length, tail):
    rng = np.random.default_rng(length)
    indices, distances = rng.integers(200, size=(200, length)), np.sort(rng.lognormal(0, tail, (200, length)))
    groups, perplexity = np.arange(200, dtype=np.int32) % 5, max(2, length // 3)
    found = inverse_simpson(Neighbors(indices.astype(np.int32), distances), perplexity, groups[:, None])
    np.testing.assert_allclose(found[:, 0], reference.lisi(indices, distances, groups, perplexity), rtol=1e-8)

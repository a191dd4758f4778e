import numba
import numpy as np
import pytest

from sc_metrics._runtime import lanes


@numba.njit
def apply_each(values, results):
    left, right = lanes.load(values, (0, 1), 16), lanes.load(values, (1, 3), 16)
    lanes.store(results, (0, 0), (left + right) * left - 2)
    lanes.store(results, (1, 0), lanes.multiply_add(left, 3, right))
    lanes.store(results, (2, 0), lanes.root(left))
    lanes.store(results, (3, 0), lanes.lesser(left, right))
    lanes.store(results, (4, 0), lanes.finite(lanes.load(values, (2, 0), 16)))
    lanes.store(results, (5, 0), lanes.widen(left) * 0.1 + lanes.spread(1.0, 16))
    under = left < right
    return lanes.total(left), lanes.least(left), under, left <= 4, lanes.first_lane(under), lanes.count_lanes(under)


def test_a_bounds_check_covers_the_last_lane():
    add_up = numba.njit(lambda values, first: lanes.total(lanes.load(values, (first,), 4)), boundscheck=True)
    assert add_up(np.arange(6.0), 2) == 14
    with pytest.raises(IndexError):
        add_up(np.arange(6.0), 3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(3))
def test_every_operation_equals_numpys(dtype, seed):
    values = np.random.default_rng(seed).integers(1, 9, size=(3, 19)).astype(dtype)
    values[2, ::3] = np.inf
    left, right, results = values[0, 1:17], values[1, 3:], np.zeros((6, 17))

    total, least, under, at_most, first, count = apply_each(values, results)

    expected = [
        (left + right) * left - 2,
        left * 3 + right,
        np.sqrt(left),
        np.minimum(left, right),
        np.nan_to_num(values[2, :16], posinf=0),
        left.astype(float) * 0.1 + 1,
    ]
    np.testing.assert_array_equal(results, np.c_[expected, np.zeros(6)])
    assert (total, least, first, count) == (left.sum(), left.min(), (left < right).argmax(), (left < right).sum())
    assert (under, at_most) == ((left < right) @ 2 ** np.arange(16), (left <= 4) @ 2 ** np.arange(16))

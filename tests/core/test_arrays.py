import numpy as np
import pytest

from sc_metrics._core.arrays import without_gaps


@pytest.mark.parametrize(
    ("codes", "expected", "dtype"),
    [
        ([7, -1, 2, 7, 4], [2, -1, 0, 2, 1], np.int32),
        ([5, 3, 5], [1, 0, 1], np.uint32),
        ([-1, -1], [-1, -1], np.intp),
        ([], [], np.intp),
    ],
)
def test_closing_gaps_keeps_order_type_and_missing_values(codes, expected, dtype):
    np.testing.assert_array_equal(without_gaps(np.array(codes, dtype)), np.array(expected, dtype), strict=True)

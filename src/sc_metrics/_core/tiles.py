"""Squared Euclidean distances as one single-precision matrix product.

With x and y measured from a nearby centre, the rows [-2x, |x|^2, 1] and [y, 1, |y|^2] multiply to |x - y|^2.
The product's rounding error is proportional to |x|^2 + |y|^2, which is why the centre must be near.
"""

import numpy as np

from sc_metrics._core.arrays import squared_norms
from sc_metrics._runtime.jit import kernel

# A product of this many queries with a few hundred members stays in the second-level cache.
QUERIES_PER_TILE = 128


@kernel
def pack_queries(points: np.ndarray, queries: np.ndarray, centre: np.ndarray, packed: np.ndarray) -> None:
    """Fill the first rows of `packed` with [-2x, |x|^2, 1] for the points at `queries`."""
    n_dims = len(centre)
    for row in range(len(queries)):
        query = queries[row]
        for dim in range(n_dims):
            packed[row, dim] = -2 * (points[query, dim] - centre[dim])
    for row in range(len(queries)):
        even = odd = np.float32(0)
        packed[row, n_dims] = 0  # completes the last pair
        for pair in range((n_dims + 1) // 2):
            even += packed[row, 2 * pair] * packed[row, 2 * pair]
            odd += packed[row, 2 * pair + 1] * packed[row, 2 * pair + 1]
        packed[row, n_dims], packed[row, n_dims + 1] = (even + odd) / 4, 1


@kernel
def multiply(packed_queries: np.ndarray, packed_members: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Return queries x members of squared distances, in the flat array `room`.

    A new array for each tile would do, except on Dask's workers, whose allocator gives every one back to the system.
    """
    shape = len(packed_queries), len(packed_members)
    return np.dot(packed_queries, packed_members.T, room[: shape[0] * shape[1]].reshape(shape))


def pack_members(offsets: np.ndarray, packed: np.ndarray) -> None:
    """Fill `packed` with [y, 1, |y|^2] for points given as offsets from their centre."""
    packed[:, :-2] = offsets
    packed[:, -2] = 1
    packed[:, -1] = squared_norms(offsets)


@kernel
def squared_distance(points: np.ndarray, first: int, second: int) -> float:
    """Return the squared distance between two points, computed directly in double precision."""
    n_dims = points.shape[1]
    a = b = c = d = 0.0  # four sums, so that an addition need not wait for the one before
    for quad in range(n_dims // 4):
        a += (np.float64(points[first, 4 * quad]) - points[second, 4 * quad]) ** 2
        b += (np.float64(points[first, 4 * quad + 1]) - points[second, 4 * quad + 1]) ** 2
        c += (np.float64(points[first, 4 * quad + 2]) - points[second, 4 * quad + 2]) ** 2
        d += (np.float64(points[first, 4 * quad + 3]) - points[second, 4 * quad + 3]) ** 2
    for dim in range(n_dims - n_dims % 4, n_dims):
        a += (np.float64(points[first, dim]) - points[second, dim]) ** 2
    return (a + b) + (c + d)

"""Squared Euclidean distances as one single-precision matrix product.

With x and y measured from a nearby centre, the rows [-2x, |x|^2, 1] and [y, 1, |y|^2] multiply to |x - y|^2.
The product's rounding error is proportional to |x|^2 + |y|^2, which is why the centre must be near.
"""

import numpy as np

from sc_metrics._runtime.jit import vector_kernel

# A product of this many queries with a few hundred members stays in the second-level cache.
QUERIES_PER_TILE = 128


@vector_kernel
def pack_queries(points: np.ndarray, queries: np.ndarray, centre: np.ndarray, packed: np.ndarray) -> None:
    """Fill the first rows of `packed` with [-2x, |x|^2, 1] for the points at `queries`."""
    n_dims = len(centre)
    for row in range(len(queries)):
        query = queries[row]
        norm = 0.0
        for dim in range(n_dims):
            offset = points[query, dim] - centre[dim]
            packed[row, dim] = -2 * offset
            norm += offset * offset
        packed[row, n_dims] = norm
        packed[row, n_dims + 1] = 1


def pack_members(offsets: np.ndarray, packed: np.ndarray) -> None:
    """Fill `packed` with [y, 1, |y|^2] for points given as offsets from their centre."""
    packed[:, :-2] = offsets
    packed[:, -2] = 1
    packed[:, -1] = np.einsum("ij,ij->i", offsets, offsets)


@vector_kernel
def squared_distance(points: np.ndarray, first: int, second: int) -> float:
    """Return the squared distance between two points, computed directly in double precision."""
    total = 0.0
    for dim in range(points.shape[1]):
        difference = np.float64(points[first, dim]) - points[second, dim]
        total += difference * difference
    return total

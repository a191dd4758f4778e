"""A few leading eigenpairs of a graph's normalised weights, in double precision.

Pseudotime and the choice of K depend on eigenvalues that all but equal 1, and on counting those that do. For a
hundred pairs of which a few digits will do, `subspace` is quicker.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh, splu

from sc_metrics._core.components import components
from sc_metrics._core.transitions import symmetric_walk

Operator = Callable[[np.ndarray], np.ndarray]

_DIRECT_NODES = 300  # up to here LAPACK beats iteration
_DENSE_SHARE = 0.2  # with this share of all pairs linked, a dense product beats a sparse one
_NARROW_BAND = 128  # up to here a factorisation is cheap
_MAX_ROUNDS = 300
_TOLERANCE = 1e-8
_CROWDED_TOLERANCE = 1e-11


def top_eigenpairs(graph: sparse.csr_array, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `count` largest eigenvalues of T^-1/2 W T^-1/2, in falling order, and their vectors as columns.

    W is `graph`, symmetric with positive stored weights, and T holds its row sums. Each connected piece is solved
    alone and has the eigenvalue 1; those come first, larger pieces before smaller. Nodes without an edge get rows of
    zeros, and no more pairs are returned than there are other nodes.
    """
    rng = np.random.default_rng(seed)
    pieces = _largest_pieces(graph, count)
    found = []
    for nodes in pieces:
        piece = graph if len(nodes) == graph.shape[0] else graph[nodes][:, nodes]
        values, vectors = _solve_piece(piece, min(count - len(pieces), len(nodes) - 1), rng)
        found += [(value, nodes, vector) for value, vector in zip(values, vectors.T, strict=True)]
    found.sort(key=lambda pair: -pair[0])
    del found[count:]
    columns = np.zeros((graph.shape[0], len(found)))
    for column, (_, nodes, vector) in zip(columns.T, found, strict=True):
        column[nodes] = vector
    return np.array([value for value, _, _ in found]), columns


def _largest_pieces(graph: sparse.csr_array, limit: int) -> list[np.ndarray]:
    """Return the nodes of the `limit` largest connected pieces that have an edge, largest first."""
    piece_of = components(graph)
    sizes = np.bincount(piece_of, weights=np.diff(graph.indptr) > 0)
    return [np.flatnonzero(piece_of == piece) for piece in np.argsort(-sizes, kind="stable")[:limit] if sizes[piece]]


def _solve_piece(piece: sparse.csr_array, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a connected graph's eigenpair at 1, which is known, and the `count` next."""
    piece = piece.astype(np.float64, copy=False)
    roots = np.sqrt(piece.sum(axis=1))
    known = (roots / linalg.norm(roots))[:, None]
    if count == 0:
        return np.ones(1), known
    matrix = symmetric_walk(piece)
    dense = _is_small(len(roots), count) or matrix.nnz >= _DENSE_SHARE * len(roots) ** 2
    vectors = (_solve_dense if dense else _solve_sparse)(matrix, known, count, rng)
    # Rounding must not lift any other eigenvalue to the known one.
    below_one = np.nextafter(1, 0)
    values = np.einsum("ij,ij->j", vectors, matrix @ vectors).clip(-below_one, below_one)
    return np.append(1.0, values), np.hstack([known, vectors])


def _is_small(n_nodes: int, count: int) -> bool:
    return n_nodes <= max(_DIRECT_NODES, 8 * count)


def _solve_dense(matrix: sparse.csr_array, known: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    dense = matrix.toarray().T
    if not _is_small(len(known), count):
        with suppress(ArpackNoConvergence):
            return _iterate(_shifted(partial(linalg.blas.dsymv, 1.0, dense)), known, count, rng)
    dense -= 3 * known * known.T  # sends the known eigenvalue to -2, below all others
    # The driver that computes only some eigenpairs fails on often repeated eigenvalues, such as a clique's.
    return linalg.eigh(dense, driver="evd", overwrite_a=True)[1][:, -count:]


def _solve_sparse(matrix: sparse.csr_array, known: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    # Numbering neighbours close together keeps a product in cache, and shows whether the graph is long and thin.
    order = csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True)
    matrix, known, restore = matrix[order][:, order], known[order], np.argsort(order)
    band = np.max(np.arange(len(order)) - np.minimum.reduceat(matrix.indices, matrix.indptr[:-1]))
    if band > min(_NARROW_BAND, len(order) / (4 * _search_width(count))):
        with suppress(ArpackNoConvergence):
            return _iterate(_shifted(matrix.dot), known, count, rng)[restore]
    return _iterate_inverse(matrix, known, count, rng)[restore]


def _search_width(count: int) -> int:
    return 2 * count + 20


def _shifted(product: Operator) -> Operator:
    """Raise the eigenvalues so that the wanted ones have the largest magnitude, and none is 0, where ARPACK fails."""
    return lambda vector: product(vector) + 2 * vector


def _iterate(operator: Operator, known: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the `count` eigenvectors of largest magnitude, besides `known`."""
    sizes, vectors = _lanczos(operator, known, count, rng)
    # A Lanczos run can miss copies of a repeated eigenvalue, so look again until nothing larger is left.
    while True:
        (size,), vector = _lanczos(operator, np.hstack([known, vectors]), 1, rng)
        least = sizes.argmin()
        if size <= sizes[least] * (1 + _TOLERANCE) + _TOLERANCE:
            return vectors
        sizes[least], vectors[:, least] = size, vector[:, 0]


def _lanczos(
    operator: Operator, known: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `count` largest absolute eigenvalues, and their vectors, at right angles to those `known`."""

    def beside_known(vector: np.ndarray) -> np.ndarray:
        return vector - known.dot(vector.dot(known))

    size = len(known)
    restricted = LinearOperator((size, size), lambda vector: beside_known(operator(beside_known(vector))), dtype=float)
    values, vectors = eigsh(restricted, count, ncv=_search_width(count), maxiter=_MAX_ROUNDS, tol=_TOLERANCE, rng=rng)
    return np.abs(values), vectors


def _iterate_inverse(matrix: sparse.csr_array, known: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Find eigenvectors whose values crowd too close to 1 for Lanczos, as in long chains and barely linked graphs.

    The inverse of (just over 1) - `matrix` spreads those values apart, at the price of a factorisation.
    """
    edge = (1 + _CROWDED_TOLERANCE / 10) * sparse.eye_array(len(known))
    factors = splu((edge - matrix).tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    basis = rng.normal(size=(len(known), _search_width(count)))
    for _ in range(_MAX_ROUNDS):
        basis = linalg.qr(np.hstack([known, factors.solve(basis)]), mode="economic")[0][:, 1:]
        values, rotation = linalg.eigh(basis.T @ (matrix @ basis), driver="evd")
        basis = basis @ rotation
        best = basis[:, -count:]
        if linalg.norm(matrix @ best - best * values[-count:], axis=0).max() < _CROWDED_TOLERANCE:
            return best
    raise linalg.LinAlgError(f"The graph's top {count + 1} eigenvalues are too close together to tell apart.")

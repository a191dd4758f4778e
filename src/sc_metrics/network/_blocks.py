"""Random networks with known clusters."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from sc_metrics._inputs.seeds import Seed, as_generator

Edges = tuple[np.ndarray, np.ndarray, np.ndarray]


def stochastic_block_model(
    sizes: Sequence[int],
    p_within: float = 1.0,
    p_between: float = 1.0,
    *,
    weights_within: tuple[float, float] = (1.0, 1.0),
    weights_between: tuple[float, float] = (1.0, 1.0),
    rng: Seed = 0,
) -> tuple[sparse.csr_array, np.ndarray]:
    """Draw an undirected network whose nodes fall into known blocks.

    Each pair of nodes is linked independently, and each link draws its weight from a uniform distribution. Give the
    probabilities alone for an unweighted network, the weights alone for a fully connected one, or both. Time and
    memory grow with the number of nodes and edges, not with the number of pairs.

    Parameters
    ----------
    sizes
        The number of nodes in each block, such as ``[80, 80, 80]`` or ``[216, 12, 12]``.
    p_within, p_between
        The probability that two nodes are linked, when in the same block and when in different blocks.
    weights_within, weights_between
        The ``(low, high)`` range of those links' weights, inside [0, 1].
    rng
        A seed or a NumPy generator.

    Returns
    -------
    adjacency
        The symmetric matrix of weights, with an empty diagonal.
    blocks
        Each node's block, counted from 0. Nodes are in the order of their blocks.

    Examples
    --------
    >>> from sc_metrics import network
    >>> adjacency, blocks = network.stochastic_block_model([3, 2], p_within=1, p_between=0)
    >>> adjacency.sum(axis=1)
    array([2., 2., 2., 1., 1.])
    >>> blocks
    array([0, 0, 0, 1, 1])
    """
    counts = np.asarray(sizes)
    if counts.ndim != 1 or counts.dtype.kind not in "iu" or not counts.size or counts.min() < 1:
        raise ValueError(f"sizes must list each block's number of nodes, such as [80, 80, 80]; got {sizes!r}.")
    _check_links("within", p_within, weights_within)
    _check_links("between", p_between, weights_between)

    rng = as_generator(rng)
    n_nodes = int(counts.sum())
    edges = []
    for stop, size in zip(counts.cumsum().tolist(), counts.tolist(), strict=True):
        block = range(stop - size, stop)
        edges.append(_draw_edges(block, block, p_within, weights_within, rng))
        edges.append(_draw_edges(block, range(stop, n_nodes), p_between, weights_between, rng))
    rows, columns, weights = map(np.concatenate, zip(*edges, strict=True))
    upper = sparse.csr_array((weights, (rows, columns)), shape=(n_nodes, n_nodes))
    return upper + upper.T, np.repeat(np.arange(len(counts)), counts)


def _check_links(kind: str, probability: float, weights: tuple[float, float]) -> None:
    if not 0 <= probability <= 1:
        raise ValueError(f"p_{kind} must be a probability from 0 to 1; got {probability!r}.")
    if np.shape(weights) != (2,) or not 0 <= weights[0] <= weights[1] <= 1:
        raise ValueError(f"weights_{kind} must be (low, high) with 0 <= low <= high <= 1; got {weights!r}.")


def _draw_edges(
    rows: range, columns: range, probability: float, weights: tuple[float, float], rng: np.random.Generator
) -> Edges:
    """Draw the edges of a rectangle of the matrix that lie above the diagonal."""
    n_pairs = len(rows) * len(columns)
    pairs = rng.choice(n_pairs, rng.binomial(n_pairs, probability), replace=False, shuffle=False)
    row, column = rows.start + pairs // len(columns), columns.start + pairs % len(columns)
    above = row < column
    # scikit-learn refuses sparse matrices with 64-bit indices.
    return row[above].astype(np.int32), column[above].astype(np.int32), rng.uniform(*weights, above.sum())

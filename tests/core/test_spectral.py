import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.spatial.distance import cdist

from sc_metrics._core.spectral import top_eigenpairs
from sc_metrics._runtime.blas import single_threaded_blas
from sc_metrics.network import stochastic_block_model

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture
def one_thread():
    with single_threaded_blas():
        yield


def ring(n_nodes):
    return linalg.circulant(np.isin(np.arange(n_nodes), [1, n_nodes - 1])).astype(float)


def blocks(sizes, *probabilities):
    return stochastic_block_model(sizes, *probabilities, weights_within=(0.1, 1))[0].toarray()


def star(n_nodes):
    hub = np.arange(n_nodes) == 0
    return (hub[:, None] != hub).astype(float)


def narrow_kernel(cutoff):
    """Weights over many orders of magnitude, whose top eigenvalues all but equal 1."""
    points = np.random.default_rng(0).random((310, 2))
    weights = np.exp(-4000 * cdist(points, points, "sqeuclidean")) * (1 - np.eye(310))
    return np.where(weights > cutoff, weights, 0)


# Over 300 nodes the solvers are iterative. Symmetric shapes have repeated eigenvalues, which those can miss.
GRAPHS = {
    "small": lambda: blocks([30, 20], 0.5, 0.1),
    "sparse": lambda: blocks([200, 160], 0.08, 0.02),
    "dense": lambda: blocks([200, 160], 0.9, 0.5),
    "ring": lambda: ring(360),
    "cube": lambda: (np.bitwise_count(np.arange(512)[:, None] ^ np.arange(512)) == 1).astype(float),
    "star": lambda: star(360),
    "complete": lambda: 1 - np.eye(360),
    "barely linked": lambda: linalg.block_diag(*[1 - np.eye(30)] * 12) + 1e-30,
    "crowded, dense": lambda: narrow_kernel(0),
    "crowded, sparse": lambda: narrow_kernel(1e-40),
    "pieces": lambda: linalg.block_diag(ring(9), blocks([360], 0.06), ring(9), star(2), [[1.0]]),
}


@pytest.mark.parametrize("shape", GRAPHS)
def test_eigenpairs_equal_the_dense_ones(shape):
    weights = GRAPHS[shape]()
    matrix = weights / np.sqrt(np.outer(weights.sum(axis=1), weights.sum(axis=1)))
    values, vectors = top_eigenpairs(sparse.csr_array(weights), 16, 0)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrix)[::-1][:16], atol=1e-9)
    np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=1e-7)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(16), atol=1e-9)


def test_a_long_ring_has_its_known_eigenvalues():
    upper = sparse.diags_array([1.0, 1.0], offsets=[1, 19_999], shape=(20_000, 20_000), format="csr")
    values, _ = top_eigenpairs(upper + upper.T, 5, 0)
    np.testing.assert_allclose(1 - values, 1 - np.cos(2 * np.pi * np.array([0, 1, 1, 2, 2]) / 20_000), rtol=1e-5)


def test_larger_pieces_come_first_and_isolated_nodes_not_at_all():
    graph = sparse.csr_array(linalg.block_diag([[0.0]], star(2), ring(5), ring(3)))
    values, vectors = top_eigenpairs(graph, 2, 0)
    assert values.tolist() == [1, 1]
    assert [np.flatnonzero(vector).tolist() for vector in vectors.T] == [[3, 4, 5, 6, 7], [8, 9, 10]]
    assert top_eigenpairs(graph, 50, 0)[1].shape == (11, 10)


@pytest.mark.parametrize("shape", ["sparse", "complete"])
def test_a_seed_repeats_to_the_bit(shape):
    graph = sparse.csr_array(GRAPHS[shape]())
    np.testing.assert_array_equal(top_eigenpairs(graph, 8, 3)[1], top_eigenpairs(graph, 8, 3)[1])

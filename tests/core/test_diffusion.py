import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from sc_metrics._core.connectivities import connectivities
from sc_metrics._core.diffusion import diffusion_neighbors
from sc_metrics._core.neighbors.search import Search, nearest_neighbors
from sc_metrics._core.subspace import dominant_eigenpairs
from sc_metrics._runtime.blas import single_threaded_blas
from sc_metrics._runtime.tasks import Runner


@pytest.fixture(autouse=True)
def _one_thread():
    with single_threaded_blas():
        yield


def umap_graph(points, n_neighbors=30):
    return connectivities(nearest_neighbors(points, Search(n_neighbors), Runner()), Runner()).astype(float)


def normalised(weights):
    roots = np.sqrt(weights.sum(axis=1))
    return weights / roots / roots[:, None]


def naive_distances(graph, n_components):
    weights = graph.toarray()
    density = weights.sum(axis=1)
    values, vectors = np.linalg.eigh(normalised(weights / density / density[:, None]))
    kept = np.argsort(-abs(values))[:n_components]
    coordinates = vectors[:, kept] * [1 if value > 1 - 1e-12 else value / (1 - value) for value in values[kept]]
    return cdist(coordinates, coordinates)


rng = np.random.default_rng(0)
SHAPES = {
    "small": rng.normal(size=(120, 5)),
    "noise": rng.normal(size=(500, 40)),
    "line": rng.random((700, 1)),
    "pieces": rng.normal(size=(600, 4)) + 100 * (np.arange(600) % 3)[:, None],
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n_components", [10, 100])
def test_neighbours_are_those_of_a_dense_float64_diffusion_map(shape, n_components):
    graph = umap_graph(SHAPES[shape])
    distances = naive_distances(graph, n_components)
    rounding = np.finfo(np.float32).eps * distances.max()
    np.fill_diagonal(distances, np.inf)
    found = diffusion_neighbors(graph, 20, n_components, Runner())
    expected = np.argsort(distances, axis=1)[:, :20]
    assert (found.indices[:, :, None] == expected[:, None, :]).any(axis=2).mean() > 0.995
    np.testing.assert_allclose(found.distances, np.take_along_axis(distances, expected, axis=1), 0.01, rounding)


def ring(size):
    return np.roll(np.eye(size), 1, axis=0) + np.roll(np.eye(size), -1, axis=0)


def star(size):
    weights = np.zeros((size, size))
    weights[0, 1:] = weights[1:, 0] = 1
    return weights


@pytest.mark.parametrize("weights", [ring(400), star(400), 1 - np.eye(400)], ids=["ring", "star", "clique"])
def test_repeated_negative_and_zero_eigenvalues_are_found(weights):
    matrix = normalised(weights)
    values, vectors = dominant_eigenpairs(sparse.csr_array(matrix), 18)
    np.testing.assert_allclose(abs(values), np.sort(abs(np.linalg.eigvalsh(matrix)))[::-1][:18], atol=1e-5)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(18), atol=1e-4)
    np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=1e-4)

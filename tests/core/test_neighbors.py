import numpy as np
import pytest
from scipy import sparse

from sc_metrics._core.connectivities import connectivities
from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._core.neighbors.paths import map_path_neighbors
from sc_metrics._core.neighbors.search import Search, map_neighbors, nearest_neighbors
from sc_metrics._core.neighbors.ties import tie_break

import reference
from helpers import AWKWARD_SHAPES, awkward_points


def collect(blocks, n_cells, k):
    found = Neighbors.empty(n_cells, k)
    for cells, (indices, distances) in blocks:
        found.indices[cells, : indices.shape[1]], found.distances[cells, : indices.shape[1]] = indices, distances
    return found


def keep(cells, neighbors):
    return neighbors


@pytest.mark.parametrize("shape", AWKWARD_SHAPES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_search_equals_float64_brute_force(shape, dtype, runner):
    points = awkward_points(shape)[0].astype(dtype).astype(float)
    _, expected = reference.neighbors(points, 89)
    for k in (1, 14, 89):
        indices, distances = nearest_neighbors(points.astype(dtype), Search(k), runner)
        np.testing.assert_allclose(distances, expected[:, :k], rtol=1e-12)
    np.testing.assert_allclose(
        np.linalg.norm(points[indices[::9]] - points[::9, None], axis=2), distances[::9], rtol=1e-12
    )
    assert (np.diff(np.sort(np.c_[indices, np.arange(len(points))], axis=1), axis=1) > 0).all()


@pytest.mark.parametrize(("n_cells", "k"), [(2, 5), (15, 14), (16, 14), (90, 89), (1500, 31), (1500, 32), (1100, 900)])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_any_size_and_metric(n_cells, k, metric, runner):
    points = awkward_points("clusters", n_cells)[0].astype(np.float32)
    indices, distances = reference.neighbors(points, min(k, n_cells - 1), metric)
    found = nearest_neighbors(points, Search(k, metric), runner)
    np.testing.assert_array_equal(found.indices, indices)
    np.testing.assert_allclose(found.distances, distances, rtol=1e-9)


@pytest.mark.parametrize("n_dims", [63, 64, 65, 129, 300])
@pytest.mark.parametrize("telling", ["first", "last", "all"])
def test_pairs_given_up_after_some_dimensions_are_never_neighbours(n_dims, telling, runner):
    rng = np.random.default_rng(n_dims)
    spreads = {"first": 0.9 ** np.arange(n_dims), "last": 0.9 ** np.arange(n_dims)[::-1], "all": 1}[telling]
    points = (rng.normal(size=(1300, n_dims)) + 2 * rng.normal(size=(9, n_dims))[np.arange(1300) % 9]) * spreads
    np.testing.assert_array_equal(
        nearest_neighbors(points, Search(20), runner).indices, reference.neighbors(points, 20)[0]
    )


def test_a_fill_value_in_single_precision_costs_the_other_cells_no_digit(runner):
    points = 1e-3 * np.random.default_rng(0).standard_normal((500, 10), np.float32)
    points[0] = np.finfo(np.float32).max
    found, (indices, distances) = nearest_neighbors(points, Search(15), runner), reference.neighbors(points, 15)
    np.testing.assert_array_equal(found.indices[1:], indices[1:])
    np.testing.assert_allclose(found.distances, distances, rtol=1e-12)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_point_that_is_not_a_number_is_an_error_and_no_crash(runner):
    points = np.random.default_rng(0).normal(size=(300, 10))
    points[0] = np.nan
    with pytest.raises(ValueError, match="not a number"):
        nearest_neighbors(points, Search(15), runner)


def test_search_within_parts_for_some_queries(runner):
    points, parts = awkward_points("no structure", 4000)
    parts[parts == 2] = -1
    queries = np.arange(4000) % 4 > 0
    found = collect(map_neighbors(keep, points, Search(60), runner, parts=parts, queries=queries), 4000, 60)
    expected = np.full((4000, 60), -1)
    for part in (0, 1, 3, 4, 5):
        cells = np.flatnonzero(parts == part)
        k = min(60, len(cells) - 1)
        expected[cells, :k] = cells[reference.neighbors(points[cells], k)[0]]
    np.testing.assert_array_equal(found.indices, np.where(queries[:, None], expected, -1))


def test_distances_that_single_precision_cannot_tell_apart_are_ordered(runner):
    rng = np.random.default_rng(0)
    points = rng.integers(3, size=(1200, 4)) + 1e-9 * rng.normal(size=(1200, 4))
    np.testing.assert_array_equal(
        nearest_neighbors(points, Search(89), runner).indices, reference.neighbors(points, 89)[0]
    )


@pytest.mark.parametrize("n_values", [2, 4])
def test_ties_at_any_distance_go_to_the_lowest_rank(n_values, runner):
    points = np.random.default_rng(0).integers(n_values, size=(1500, 3)).astype(float)
    indices = nearest_neighbors(points, Search(89), runner).indices
    for cell in range(0, 1500, 50):
        ranks = np.array([tie_break(cell, other) for other in range(1500)], np.uint64)
        order = np.lexsort((ranks, np.square(points - points[cell]).sum(axis=1)))
        np.testing.assert_array_equal(indices[cell], order[order != cell][:89])


def test_ties_favour_no_rows_and_a_longer_search_starts_with_a_shorter_one(runner):
    points = np.ones((2000, 3))
    indices = nearest_neighbors(points, Search(89), runner).indices
    assert np.bincount(indices.ravel() // 200) == pytest.approx(np.full(10, 17_800), rel=0.03)
    np.testing.assert_array_equal(indices[:, :14], nearest_neighbors(points, Search(14), runner).indices)


@pytest.mark.slow
def test_approximate_search_finds_nearly_all(runner):
    points = awkward_points("clusters", 4200)[0] + 1e4
    for metric in ("euclidean", "cosine"):
        exact = nearest_neighbors(points, Search(14, metric), runner)
        found = nearest_neighbors(points, Search(14, metric, approximate=True), runner)
        assert (found.indices[:, :, None] == exact.indices[:, None]).any(axis=2).mean() > 0.97
        same = found.indices == exact.indices
        np.testing.assert_allclose(found.distances[same], exact.distances[same], rtol=1e-3)


def test_supplied_lists_lose_the_cell_itself_and_their_padding():
    indices = np.array([[0, 2, 1], [-1, 0, 1], [1, 0, -1]])
    found = Neighbors.without_self(indices, np.array([[0, 5, 3], [0, 3, 0], [4, 5, 0]]), 2)
    assert found.indices.tolist() == [[1, 2], [0, -1], [1, 0]]
    assert found.distances.tolist() == [[3, 5], [3, np.inf], [4, 5]]


@pytest.mark.parametrize("seed", range(20))
def test_supplied_lists_are_sorted_whichever_rows_need_it(seed):
    rng = np.random.default_rng(seed)
    indices, distances = rng.integers(100, size=(40, 6)), np.sort(rng.integers(5, size=(40, 6))).astype(np.float32)
    distances[::3] = rng.permuted(distances[::3], axis=1)
    absent, k = rng.random((40, 6)) < rng.choice([0, 0.1]), rng.integers(1, 8)
    absent[:, 0] |= seed % 2 == 0
    found = Neighbors.sorted(indices, distances, absent, k)
    for row in range(40):
        entries = sorted(zip(distances[row, ~absent[row]], indices[row, ~absent[row]], strict=True), key=lambda e: e[0])
        expected = [*entries, *[(np.inf, -1)] * 6][: min(k, 6)]
        assert list(zip(found.distances[row], found.indices[row], strict=True)) == expected


@pytest.mark.parametrize("density", [0.004, 0.02, 0.5])
def test_paths_equal_dijkstra(density, runner):
    upper = sparse.triu(sparse.random_array((300, 300), density=2 * density, rng=0), 1)
    graph, parts = (upper + upper.T).tocsr(), np.arange(300) % 5 == 0
    found = collect(map_path_neighbors(keep, graph, 40, runner, parts=parts), 300, 40)
    indices, distances = reference.path_neighbors((graph * (parts == parts[:, None])).toarray(), 40)
    np.testing.assert_allclose(found.distances, distances, rtol=1e-10)
    np.testing.assert_array_equal(found.indices, np.where(np.isfinite(distances), indices, -1))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shape", ["clusters", "two dimensions", "duplicates", "trajectory"])
def test_connectivities_equal_scanpys_on_the_same_neighbours(shape, runner):
    from scanpy.neighbors._connectivity import umap

    points, _ = awkward_points(shape)
    points[:6] = points[0]
    found = nearest_neighbors(points, Search(14), runner)
    with_self = np.c_[np.arange(len(points)), found.indices], np.c_[np.zeros(len(points)), found.distances]
    expected = umap(*with_self, n_obs=len(points), n_neighbors=15)
    assert abs(connectivities(found, runner) - sparse.csr_array(expected)).max() < 1e-5

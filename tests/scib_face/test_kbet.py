"""scib's kBET against a naive version of its definition, on whole dense matrices."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components

import sc_metrics.scib as scib
from sc_metrics import LeftOutWarning
from sc_metrics._core.connectivities import connectivities
from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._core.walks import walk_neighbors
from sc_metrics._runtime.tasks import Runner
from sc_metrics.scib.metrics.utils import NeighborsError, diffusion_conn, diffusion_nn

import reference
from helpers import arrays, from_arrays, make_adata


def graph_of(points, n_neighbors):
    indices, distances = reference.neighbors(points, n_neighbors - 1)
    return connectivities(Neighbors(indices.astype(np.int32), distances), Runner()).toarray().astype(float)


def summed_powers(step, least_power, rows, n_entries):
    total = power = step
    for exponent in range(1, 26):
        if exponent >= least_power and ((total[rows] > 0).sum(axis=1) >= n_entries).all():
            return total - np.diag(total.diagonal())
        power = power @ step
        total = total + power
    return None


def in_components_of(graph, size):
    component = connected_components(sparse.csr_array(graph))[1]
    return np.bincount(component)[component] >= size


def widened(graph):
    return summed_powers(graph / graph.sum(axis=1).max(), 1, in_components_of(graph, 50), 50)


def label_rate(graph, batches):
    names, counts = np.unique(batches, return_counts=True)
    if len(batches) < 10 or len(names) == 1:
        return np.nan
    size = min(70, max(10, len(batches) // (4 * len(names))))
    kept = np.flatnonzero(in_components_of(graph, min(3 * size, len(batches))))
    if len(kept) < 0.75 * len(batches):
        return 1
    graph = graph[np.ix_(kept, kept)]
    visits = summed_powers(graph / graph.sum(axis=1, keepdims=True), 3, slice(None), size + 1)
    if visits is None:
        return 1
    members = np.column_stack([kept, kept[np.argsort(-visits, axis=1)[:, : size - 1]]])
    observed = (batches[members][:, :, None] == names).sum(axis=1)
    passed = stats.chisquare(observed, size * counts / counts.sum(), axis=1).pvalue >= 0.05
    return 1 - passed.sum() / len(batches)


def assert_matches(adata, graph, type_, embed=None):
    _, batches, labels = arrays(adata)
    expected = pd.Series(
        {
            name: label_rate(graph[np.ix_(labels == name, labels == name)], batches[labels == name])
            for name in set(labels)
        }
    )
    table = scib.me.kBET(adata, "batch", "cell_type", type_, embed, return_df=True)
    assert list(table.columns) == ["cluster", "kBET"]
    np.testing.assert_allclose(table["kBET"], expected[table["cluster"]], atol=1e-12)
    assert scib.me.kBET(adata, "batch", "cell_type", type_, embed) == pytest.approx(1 - expected.mean())
    assert scib.me.kBET(adata, "batch", "cell_type", type_, embed, False) == pytest.approx(expected.mean())
    return expected


@pytest.mark.parametrize(("n_batches", "shift"), [(2, 0.3), (4, 0.4), (7, 0.0)])
def test_an_embedding(n_batches, shift):
    adata = make_adata(700, n_labels=2, n_batches=n_batches, batch_shift=shift, seed=n_batches)
    rates = assert_matches(adata, graph_of(adata.obsm["X_emb"], 50), "embed", "X_emb")
    assert rates.between(0, 0.99).all()


@pytest.mark.parametrize("type_", ["knn", "full"])
def test_a_thin_graph_is_widened_first(type_):
    adata = make_adata(500, n_dims=3, batch_shift=0.3)
    adata.obsp["connectivities"] = sparse.csr_matrix(graph := graph_of(adata.obsm["X_emb"], 6))
    assert_matches(adata, widened(graph), type_)
    stored = diffusion_conn(adata).uns["neighbors"]["diffusion_connectivities"]
    np.testing.assert_allclose(stored.toarray(), widened(graph), atol=1e-12)
    assert "neighbors" not in adata.uns


def test_small_components_are_dropped_without_shifting_the_batches():
    rng = np.random.default_rng(0)
    points, labels = rng.normal(size=(520, 4)), np.repeat(["host", "split", "shattered"], [200, 240, 80])
    points[:220] += 100  # the first 20 cells of "split" sit among the hosts
    points[440:460] += 100
    points[460:480] -= 100
    points[480:500] -= 200
    batches = np.where(points[:, 0] % 100 < 50, "left", "right")
    batches[rng.random(520) < 0.7] = "everywhere"
    adata = from_arrays(points, labels, batches)
    with pytest.warns(LeftOutWarning, match="100 cells reach too few.*'shattered', 'split'"):
        rates = assert_matches(adata, graph_of(points, 50), "embed", "X_emb")
    assert rates["shattered"] == 1
    assert 20 / 240 <= rates["split"] < 1


def test_small_and_one_batch_labels():
    sizes = {"nine": 9, "ten": 10, "sixteen": 16, "alone": 60, "large": 200}
    labels = np.repeat(list(sizes), list(sizes.values()))
    points = np.random.default_rng(1).normal(size=(295, 5)) + 6 * np.eye(5)[pd.factorize(labels)[0]]
    adata = from_arrays(points, labels, np.where(labels == "alone", 0, np.arange(295) % 2))
    with pytest.warns(LeftOutWarning, match="'ten'"):
        rates = assert_matches(adata, graph_of(points, 50), "embed", "X_emb")
    assert rates[["nine", "alone"]].isna().all()
    assert rates["ten"] == 1
    assert rates["sixteen"] < 0.2


def chain(n_cells):
    return sparse.diags_array([np.ones(n_cells - 1)] * 2, offsets=[-1, 1], format="csr")


def test_walks_grow_until_every_cell_has_enough_neighbours():
    assert walk_neighbors(chain(200), 25, Runner())[0].tolist() == list(range(1, 26))
    assert walk_neighbors(chain(200), 26, Runner()) is None
    adata = make_adata(200)
    adata.obsp["connectivities"] = chain(200)
    with pytest.raises(NeighborsError, match="30 others"):
        diffusion_nn(adata, 30)
    with pytest.raises(NeighborsError, match="too thin"):
        scib.me.kBET(adata, "batch", "cell_type", "knn")


def test_walks_repeat_at_any_thread_count_and_do_not_break_ties_by_row():
    clique = sparse.csr_array(1 - np.eye(256))
    found = walk_neighbors(clique, 100, Runner())
    np.testing.assert_array_equal(found, walk_neighbors(clique, 100, Runner(3)))
    assert (found != np.arange(256)[:, None]).all()
    assert np.mean(found < 128) == pytest.approx(0.5, abs=0.15)

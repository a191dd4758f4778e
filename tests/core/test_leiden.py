import random

import anndata
import igraph
import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from sc_metrics._core.agreement import adjusted_rand, contingency, normalized_mutual_information
from sc_metrics._core.connectivities import connectivities
from sc_metrics._core.leiden.sweep import leiden_clusters
from sc_metrics._core.neighbors.search import Search, nearest_neighbors

from helpers import awkward_points

RESOLUTIONS = [0.2, 1, 2]


def graph_of(points, runner):
    return connectivities(nearest_neighbors(points, Search(14), runner), runner)


def assert_connected(graph, clusters):
    edges = graph.tocoo()
    inside = clusters[edges.row] == clusters[edges.col]
    within = sparse.coo_array((edges.data[inside], (edges.row[inside], edges.col[inside])), graph.shape)
    assert connected_components(within)[0] == len(set(clusters)) == clusters.max() + 1


def assert_level_with_igraph(graph, runner, n_seeds):
    upper = sparse.triu(graph).tocoo()
    peer = igraph.Graph(
        graph.shape[0], np.c_[upper.row, upper.col].tolist(), edge_attrs={"weight": upper.data.tolist()}
    )
    ours, theirs = np.zeros(3), np.zeros(3)
    for seed in range(n_seeds):
        random.seed(seed)
        for slot, clusters in enumerate(leiden_clusters(graph, RESOLUTIONS, seed, runner)):
            assert_connected(graph, clusters)
            options = {"weights": "weight", "resolution": RESOLUTIONS[slot]}
            ours[slot] += peer.modularity(clusters.tolist(), **options)
            theirs[slot] += peer.modularity(peer.community_leiden("modularity", **options), **options)
    assert (ours >= 0.998 * theirs).all(), ours / theirs


@pytest.mark.parametrize("shape", ["clusters", "no structure", "trajectory"])
def test_modularity_is_level_with_igraphs(shape, runner):
    assert_level_with_igraph(graph_of(awkward_points(shape)[0], runner), runner, n_seeds=10)


@pytest.mark.parametrize(
    ("name", "embed", "n_seeds"),
    [
        ("bone_marrow", "X_optimized", 5),
        ("covid_pbmc_stephenson", "X_harmony", 5),
        ("synovium_amp_ra", "X_pca", 10),
        ("pancreas_wang_xin", "X_harmony", 30),
    ],
)
def test_modularity_is_level_with_igraphs_on_real_graphs(name, embed, n_seeds, reference_data, runner):
    points = anndata.read_h5ad(reference_data / f"{name}.h5ad").obsm[embed]
    assert_level_with_igraph(graph_of(points, runner), runner, n_seeds)


@pytest.mark.parametrize("seed", range(8))
def test_clusters_are_connected_on_any_graph(seed, runner):
    upper = sparse.triu(sparse.random_array((200, 200), density=0.004 * 2**seed, rng=seed), 1) ** (1 + 10 * (seed % 3))
    graph = (upper + upper.T).tocsr()
    for clusters in leiden_clusters(graph, [1e-4, 1, 30, 1e4], seed, runner):
        assert_connected(graph, clusters)


def test_a_resolution_does_not_depend_on_the_others(runner):
    graph = graph_of(awkward_points("no structure")[0], runner)
    (alone,) = leiden_clusters(graph, [1], 3, runner)
    np.testing.assert_array_equal(list(leiden_clusters(graph, RESOLUTIONS, 3, runner))[1], alone)


@pytest.mark.parametrize(("n_labels", "n_clusters"), [(1, 1), (1, 4), (3, 5), (40, 90)])
def test_ari_and_nmi_equal_scikit_learns(n_labels, n_clusters):
    rng = np.random.default_rng(0)
    labels = rng.integers(n_labels, size=200)
    clusters = (labels + rng.integers(2, size=200) * rng.integers(n_clusters, size=200)) % n_clusters
    table = contingency(labels, clusters)
    assert adjusted_rand(table) == pytest.approx(adjusted_rand_score(labels, clusters), abs=1e-12)
    assert normalized_mutual_information(table) == pytest.approx(
        normalized_mutual_info_score(labels, clusters), abs=1e-12
    )

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.neighbors import kneighbors_graph

from sc_metrics.network import select_k, silhouette, stochastic_block_model

EQUAL = [80, 80, 80]


def weighted(sizes=EQUAL, p=(0.6, 0.1), between=(0, 0.2), seed=0):
    return stochastic_block_model(sizes, *p, weights_within=(0.5, 1), weights_between=between, rng=seed)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("between", [(0, 0.2), (0.3, 0.5)])
@pytest.mark.parametrize("p", [(0.3, 0.1), (0.6, 0.1), (1, 1)])
def test_equal_separate_blocks_are_found_exactly(p, between, seed):
    adjacency, blocks = weighted(EQUAL, p, between, seed)
    selection = select_k(adjacency)
    assert (selection.k, selection.sizes.tolist(), selection.warnings) == (3, EQUAL, {})
    assert adjusted_rand_score(blocks, selection.labels) == 1


@pytest.mark.parametrize("seed", range(5))
def test_two_small_blocks_beside_a_dominant_one_are_merged_with_a_warning(seed):
    adjacency, blocks = weighted([216, 12, 12], (1, 1), (0.5, 0.7), seed)
    selection = select_k(adjacency)
    assert selection.k == 2
    assert adjusted_rand_score(blocks, selection.labels) > 0.9
    assert "dominant_cluster: One cluster holds 90%" in repr(selection)


def test_the_curve_follows_the_method_written_out_densely():
    weights = weighted([70, 50, 35, 25, 20], between=(0.3, 0.5))[0].toarray()
    strengths = weights.sum(axis=1)
    _, vectors = np.linalg.eigh(np.eye(200) - weights / np.sqrt(np.outer(strengths, strengths)))
    selection = select_k(weights, k_max=5)
    for k in range(2, 6):
        points = vectors[:, :k] / np.linalg.norm(vectors[:, :k], axis=1, keepdims=True)
        labels = KMeans(k, n_init=10, random_state=0).fit_predict(points)
        expected = silhouette_score(1 - weights - np.eye(200), labels, metric="precomputed")
        assert selection.scores[k] == pytest.approx(expected, abs=1e-10)
    assert selection.score == selection.scores.max() == silhouette(weights, selection.labels)
    assert selection.sizes.tolist() == [70, 50, 35, 25, 20]


def test_the_same_seed_gives_the_same_bits_on_any_number_of_threads():
    adjacency, _ = weighted([400, 400], (0.05, 0.03))
    one, three, other = (select_k(adjacency, 8, seed, n_jobs=n_jobs) for seed, n_jobs in [(1, 1), (1, 3), (2, 1)])
    np.testing.assert_array_equal(one.labels, three.labels)
    assert one.scores.tolist() == three.scores.tolist() != other.scores.tolist()


def test_reads_an_anndatas_graph_whatever_the_order_of_the_rows():
    adjacency, blocks = weighted([50, 80, 110])
    order = np.random.default_rng(0).permutation(240)
    adata = anndata.AnnData(obs=pd.DataFrame(index=order.astype(str)), obsp={"links": adjacency[order][:, order]})
    np.testing.assert_array_equal(select_k(adata, key="links").labels, 2 - blocks[order])


def test_unlinked_blocks_are_clusters():
    adjacency, blocks = weighted([60, 50, 40, 30], (0.5, 0))
    selection = select_k(adjacency)
    np.testing.assert_array_equal(selection.labels, blocks)
    assert "disconnected" not in selection.warnings


def test_isolated_nodes_do_not_use_up_clusters():
    adjacency, blocks = weighted()
    selection = select_k(sparse.block_diag([adjacency, np.zeros((30, 30))]))
    np.testing.assert_array_equal(selection.labels, np.append(blocks, [0] * 30))
    assert list(selection.warnings) == ["isolated_nodes"]


def test_more_pieces_than_clusters_are_reported():
    selection = select_k(weighted([20] * 9, (0.9, 0))[0], k_max=5)
    assert {"disconnected", "at_k_max"} <= set(selection.warnings)
    assert selection.sizes.tolist() == [100, 20, 20, 20, 20]


def test_a_single_node_cluster_is_reported():
    weights = linalg.block_diag(1 - np.eye(2), [[0]])
    weights[0, 2] = weights[2, 0] = 0.01
    weights[1, 2] = weights[2, 1] = 1
    selection = select_k(weights)
    assert selection.scores.index.tolist() == [2]
    assert "singletons" in selection.warnings


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("p", [0.1, 0.5, 1])
def test_a_network_without_clusters_is_reported(p, seed):
    assert "weak_separation" in select_k(weighted([240], (p, 0), seed=seed)[0]).warnings


def test_a_flat_curve_is_reported():
    selection = select_k(1 - np.eye(30))
    assert selection.k == 2
    assert (selection.scores == 0).all()
    assert "flat_curve" in selection.warnings


def test_a_neighbour_graph_runs_into_k_max_and_says_so():
    points = np.random.default_rng(0).normal(size=(900, 2)) + 20 * (np.arange(900) % 2)[:, None]
    directed = kneighbors_graph(points, 10)
    selection = select_k(directed.maximum(directed.T), k_max=10)
    assert selection.k == 10
    assert "at_k_max" in selection.warnings


@pytest.mark.parametrize(
    ("weights", "k_max", "message"),
    [
        (np.ones((5, 5)), 1, "k_max must be a whole number of at least 2"),
        (np.eye(5), 20, "at least 3 nodes with an edge"),
        (np.tri(5), 20, "not symmetric"),
        (np.full((5, 5), 3), 20, "must lie in"),
    ],
)
def test_refuses_what_it_cannot_cluster(weights, k_max, message):
    with pytest.raises(ValueError, match=message):
        select_k(weights, k_max)

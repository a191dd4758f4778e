import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import silhouette_samples

from sc_metrics import LeftOutWarning
from sc_metrics.network import silhouette, stochastic_block_model


def dense_widths(weights, labels):
    distances = 1 - np.asarray(weights, dtype=float)
    np.fill_diagonal(distances, 0)
    return silhouette_samples(distances, labels, metric="precomputed")


@pytest.fixture
def weights():
    return stochastic_block_model([20, 15, 5], 0.6, 0.2, weights_within=(0.5, 1), weights_between=(0, 1))[0].toarray()


@pytest.fixture
def labels():
    return np.repeat(["T/NK", "B", "é"], [20, 15, 5])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("p_within", "p_between"), [(1, 1), (0.5, 0.2), (0.3, 0), (0.03, 0.005), (0, 0)])
def test_widths_equal_scikit_learns(seed, p_within, p_between):
    adjacency, blocks = stochastic_block_model(
        [40, 25, 9, 2, 1], p_within, p_between, weights_within=(0.3, 1), weights_between=(0, 0.8), rng=seed
    )
    for labels in blocks, np.random.default_rng(seed).integers(2 + 12 * seed, size=len(blocks)):
        expected = dense_widths(adjacency.toarray(), labels)
        np.testing.assert_allclose(silhouette(adjacency, labels, per="node"), expected, rtol=0, atol=1e-10)
        assert silhouette(adjacency, labels) == pytest.approx(expected.mean(), abs=1e-10)


@pytest.mark.parametrize("scale", [1e-12, 0])
def test_weights_at_or_near_one_keep_their_digits(weights, labels, scale):
    near_one = 1 - scale * weights
    np.testing.assert_allclose(silhouette(near_one, labels, per="node"), dense_widths(near_one, labels), atol=1e-10)


@pytest.mark.parametrize(
    "store",
    [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, pd.DataFrame, np.asfortranarray, np.ndarray.tolist],
)
def test_any_storage_gives_the_same_score(weights, labels, store):
    assert silhouette(store(weights), labels) == silhouette(weights, labels)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float16, np.float32])
def test_any_number_type_is_scored_in_double_precision(weights, labels, dtype):
    weights = (weights if np.issubdtype(dtype, np.floating) else weights > 0).astype(dtype)
    np.testing.assert_allclose(silhouette(weights, labels, per="node"), dense_widths(weights, labels), atol=1e-10)


def test_self_loops_are_ignored_and_left_in_place(weights, labels):
    looped = sparse.csr_array(weights + 7 * np.eye(40))
    assert silhouette(looped, labels) == silhouette(weights, labels)
    np.testing.assert_array_equal(looped.toarray(), weights + 7 * np.eye(40))


def test_reads_an_anndatas_graph_and_column(weights, labels):
    obs = pd.DataFrame({"type": pd.Categorical(labels, ["unused", *set(labels)])}, [f"c{i}" for i in range(40)])
    adata = anndata.AnnData(obs=obs, obsp={"connectivities": sparse.csr_matrix(weights), "other": weights / 2})
    expected = pd.Series(dense_widths(weights, labels), obs.index, name="silhouette")
    pd.testing.assert_series_equal(silhouette(adata, "type", per="cell"), expected, rtol=1e-10)
    assert silhouette(adata, "type", per="label").to_dict() == pytest.approx(expected.groupby(labels).mean().to_dict())
    assert silhouette(adata, labels, key="other") == silhouette(weights / 2, labels)
    assert silhouette(adata[10:], "type") == pytest.approx(silhouette(weights[10:, 10:], labels[10:]))
    with pytest.raises(ValueError, match="Nearest: 'other'"):
        silhouette(adata, "type", key="othr")


def test_unlabelled_nodes_are_left_out(weights, labels):
    with pytest.warns(LeftOutWarning, match="Left out 2 nodes"):
        widths = silhouette(weights, [None, np.nan, *labels[2:]], per="node")
    np.testing.assert_allclose(widths, [np.nan, np.nan, *dense_widths(weights[2:, 2:], labels[2:])], atol=1e-10)


def test_many_nodes_in_many_clusters_need_no_table_of_both():
    pairs = sparse.kron(sparse.eye_array(100_000), [[0, 0.75], [0.75, 0]])
    assert silhouette(pairs, np.arange(200_000) // 2) == 0.75


def test_a_weight_rounded_above_one_counts_as_one(weights, labels):
    links = (weights > 0).astype(np.float32)
    assert silhouette(links * np.nextafter(np.float32(1), 2), labels) == silhouette(links, labels)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.triu, "not symmetric"),
        (lambda weights: weights * 2, r"must lie in \[0, 1\]"),
        (np.negative, "negative"),
        (lambda weights: weights * np.nan, "NaN"),
        (lambda weights: weights[1:], "square"),
        (lambda weights: weights[1:, 1:], "40 values for 39"),
    ],
)
def test_refuses_bad_weights(weights, labels, spoil, message):
    with pytest.raises(ValueError, match=message):
        silhouette(spoil(weights), labels)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": np.zeros(40)}, "has 1 among 40"),
        ({"labels": np.arange(40)}, "has 40 among 40"),
        ({"labels": "type"}, "needs an AnnData"),
        ({"key": "connectivities"}, "AnnData's obsp"),
        ({"per": "edge"}, "per must be one of"),
    ],
)
def test_refuses_bad_arguments(weights, labels, arguments, message):
    with pytest.raises(ValueError, match=message):
        silhouette(weights, **{"labels": labels} | arguments)


def test_a_series_of_labels_is_matched_to_the_nodes_by_name(weights, labels):
    names = [f"node{node}" for node in range(40)]
    by_name, expected = pd.Series(labels, names).sort_index(), silhouette(weights, labels)
    assert silhouette(pd.DataFrame(weights, names, names), by_name) == expected
    assert (
        silhouette(anndata.AnnData(obs=pd.DataFrame(index=names), obsp={"connectivities": weights}), by_name)
        == expected
    )
    assert silhouette(weights, pd.Series(labels, np.arange(40)[::-1])) == expected

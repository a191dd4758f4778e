"""The face's numbers against scikit-learn, SciPy and the native functions, so without scib-metrics."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.linear_model import LinearRegression
from sklearn.metrics import silhouette_samples
from sklearn.neighbors import NearestNeighbors

import sc_metrics
import sc_metrics.scib_metrics as face
from sc_metrics import LeftOutWarning
from sc_metrics.scib_metrics.nearest_neighbors import NeighborsResults, jax_approx_min_k, pynndescent


@pytest.fixture
def arrays(adata):
    return adata.obsm["X_emb"], adata.obs["cell_type"], adata.obs["batch"]


@pytest.mark.parametrize("search", [pynndescent, jax_approx_min_k])
def test_searches_are_exact_and_start_with_the_cell(arrays, search):
    points = arrays[0].astype(float)
    distances, indices = NearestNeighbors(n_neighbors=12).fit(points).kneighbors(points)
    found = search(points, 20).subset_neighbors(12)
    np.testing.assert_array_equal(found.indices, indices)
    np.testing.assert_allclose(found.distances, distances, atol=1e-9)


def test_silhouettes(arrays):
    points, labels, batches = arrays
    widths = silhouette_samples(points.astype(float), labels)
    np.testing.assert_allclose(face.utils.silhouette_samples(points, labels), widths, atol=1e-5)
    assert face.silhouette_label(points, labels, rescale=False) == pytest.approx(widths.mean(), abs=1e-6)
    every_label = pd.Series(widths).groupby(labels.to_numpy()).mean().mean()
    assert face.isolated_labels(points, labels, batches, False) == pytest.approx(every_label, abs=1e-6)
    rare = (labels == "type1").to_numpy()
    found = face.isolated_labels(points, labels, batches.mask(rare, "batch0"))
    assert found == pytest.approx((widths[rare].mean() + 1) / 2, abs=1e-6)


def test_the_native_functions_agree(adata, arrays):
    points, labels, batches = arrays
    lists = pynndescent(points, 90)
    keys = adata, "batch", "cell_type", "X_emb"
    assert face.bras(*arrays) == sc_metrics.bras(*keys)
    assert face.silhouette_batch(*arrays, rescale=False) == 1 - sc_metrics.batch_asw(*keys)
    assert face.ilisi_knn(lists, batches) == pytest.approx(sc_metrics.ilisi(adata, "batch", "X_emb"))
    assert face.clisi_knn(lists, labels) == pytest.approx(sc_metrics.clisi(adata, "cell_type", "X_emb"))
    lisi = sc_metrics.lisi(adata, "batch", "X_emb").to_numpy()
    assert face.ilisi_knn(lists, batches, scale=False) == pytest.approx(np.median(lisi))
    some = np.arange(5, 600, 9)
    simpson = face.utils.compute_simpson_index(lists.distances[some], lists.indices[some], some[:, None], batches, 4)
    np.testing.assert_allclose(simpson, 1 / lisi[some])
    sweep = sc_metrics.leiden_sweep(adata, "cell_type", "X_emb", resolutions=np.arange(1, 11) / 5, rng=42)
    best = sweep.loc[sweep["nmi"].idxmax(), ["nmi", "ari"]].to_dict()
    assert face.nmi_ari_cluster_labels_leiden(lists.subset_neighbors(15), labels) == pytest.approx(best)


def test_kbet_is_pearsons_test(arrays):
    lists, codes = pynndescent(arrays[0], 25), arrays[2].cat.codes.to_numpy()
    counts = np.array([np.bincount(row, minlength=4) for row in codes[lists.indices]])
    expected = stats.chisquare(counts, 25 * np.bincount(codes) / 600, axis=1)
    rate, statistics, p_values = face.kbet(lists, codes, alpha=0.01)
    np.testing.assert_allclose(statistics, expected.statistic, atol=1e-9)
    np.testing.assert_allclose(p_values, expected.pvalue, atol=1e-9)
    assert rate == np.mean(expected.pvalue >= 0.01)


def test_kbet_per_label_follows_its_rules_for_small_and_split_labels():
    rng = np.random.default_rng(0)
    groups = {  # the centre of each cell, and its batch
        "a: too few": ([0] * 9, np.arange(9) % 2),
        "b: one batch": ([100] * 30, np.zeros(30, int)),
        "c: in pieces": ([200] * 25 + [300] * 25, np.arange(50) % 2),
        "d: small": ([400] * 20, np.arange(20) % 2),
        "e: with strays": ([500] * 200 + [600] * 20, np.arange(220) % 2),
    }
    centres, batches = (np.concatenate(column) for column in zip(*groups.values(), strict=True))
    labels = np.repeat(list(groups), [len(group[0]) for group in groups.values()])
    lists = pynndescent(centres[:, None] + rng.normal(size=(len(centres), 3)), 15)
    with pytest.warns(LeftOutWarning, match=r"1 of 3 labels fall into small pieces.*c: in pieces"):
        score, table = face.kbet_per_label(lists, batches, labels, return_df=True)
    assert table["cluster"].tolist() == list(groups)
    np.testing.assert_array_equal(table["kBET"][:3], [np.nan, np.nan, 0])
    assert score == pytest.approx(table["kBET"][2:].mean())
    # Its size is a quarter of the whole label's mean batch, and the small label before it changes nothing.
    main = centres == 500
    neighbors = face.utils.diffusion_nn(lists.knn_graph_connectivities[main][:, main], 220 // 8)
    assert table["kBET"][4] == face.kbet(neighbors, batches[main])[0]


def test_graph_connectivity_is_directed():
    # Cell 2 lists cell 1, but no cell lists it. Identical cells are linked too.
    lists = NeighborsResults(np.array([[1], [0], [1], [4], [3]]), np.array([[0.0], [0], [1], [1], [1]]))
    assert face.graph_connectivity(lists, list("aaabb")) == pytest.approx((2 / 3 + 1) / 2)


def test_sbee_warns_of_the_published_rules(arrays):
    points, labels, batches = arrays
    lists = pynndescent(points, 90)
    with pytest.warns(LeftOutWarning, match="labels with one batch: 1"):
        found = face.sbee(lists, points, batches.mask(labels == "type1", "batch0"), labels)
    assert found > face.sbee(lists, points, batches, labels)


def test_regression(arrays):
    points, _, batches = arrays

    def explained(points, design):
        residuals = points - LinearRegression().fit(design, points).predict(design)
        return 1 - residuals.var(axis=0).sum() / points.var(axis=0).sum()

    codes, dummies = batches.cat.codes.to_numpy(), pd.get_dummies(batches).to_numpy(float)
    before = points + codes[:, None] % 2
    regress = face.utils.principal_component_regression
    assert regress(points, codes) == pytest.approx(explained(points, codes[:, None]), abs=1e-6)
    assert regress(points, codes, categorical=True) == pytest.approx(explained(points, dummies), abs=1e-6)
    assert regress(points, pd.Categorical(codes)) == pytest.approx(explained(points, dummies), abs=1e-6)
    ratio = explained(points, dummies) / explained(before, dummies)
    assert face.pcr_comparison(before, points, codes) == pytest.approx(1 - ratio, abs=1e-6)
    depths = np.round(1000 + 100 * before[:, 0]).astype(int)
    for numbers, options in ((codes, {"categorical": False}), (depths, {})):
        change = explained(points, numbers[:, None]) - explained(before, numbers[:, None])
        assert face.pcr_comparison(before, points, numbers, False, **options) == pytest.approx(change, abs=1e-6)
    with pytest.warns(LeftOutWarning, match="more variance"):
        assert face.pcr_comparison(points, before, batches) == 0


def test_uneven_graphs_become_padded_lists():
    graph = sparse.csr_matrix(([2.0, 1.0, 0.0], [1, 2, 0], [0, 2, 3, 3]), shape=(3, 3))
    distances, indices = face.utils.convert_knn_graph_to_idx(graph)
    assert indices.tolist() == [[2, 1], [0, -1], [-1, -1]]
    assert distances.tolist() == [[1, 2], [0, np.inf], [np.inf, np.inf]]
    assert (NeighborsResults(indices, distances).knn_graph_distances != graph).nnz == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, lists, groups: face.silhouette_label(X, groups, metric="manhatan"), "metric must be"),
        (lambda X, lists, groups: face.bras(X, groups, groups, between_cluster_distances="far"), "between_cluster"),
        (lambda X, lists, groups: face.kbet(lists, groups, alpha=5), "alpha"),
        (lambda X, lists, groups: face.lisi_knn(lists, groups, perplexity=0), "perplexity"),
        (lambda X, lists, groups: face.sbee(lists, X, groups, groups, sensitivity=0), "sensitivity"),
        (lambda X, lists, groups: face.sbee(lists, X[1:], groups, groups), "599 rows for 600"),
        (lambda X, lists, groups: face.pcr_comparison(X[1:], X, groups), "599 cells"),
        (lambda X, lists, groups: face.utils.principal_component_regression(X, np.ones(600)), "only one value"),
        (lambda X, lists, groups: face.utils.diffusion_nn(lists.knn_graph_distances, 5), "not symmetric"),
        (lambda X, lists, groups: lists.subset_neighbors(11), "only 10"),
    ],
)
def test_bad_options_are_refused(arrays, call, message):
    with pytest.raises(ValueError, match=message):
        call(arrays[0], pynndescent(arrays[0], 10), arrays[1])

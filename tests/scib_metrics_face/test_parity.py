"""Side by side with the installed scib-metrics, on inputs where none of its faults applies."""

import dataclasses
import inspect
import warnings
from operator import attrgetter
from types import SimpleNamespace

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score, pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors, kneighbors_graph

import sc_metrics.scib_metrics as ours

from helpers import make_adata

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    peer = pytest.importorskip("scib_metrics")
    pytest.importorskip("scib_metrics.benchmark")

# The peer and its libraries warn of deprecations, and we warn of labels that it scores 0 in silence.
pytestmark = pytest.mark.filterwarnings("ignore")

NAMES = [
    *peer.metrics.__all__,
    *(f"nearest_neighbors.{name}" for name in peer.nearest_neighbors.__all__),
    *(f"benchmark.{name}" for name in peer.benchmark.__all__),
    *(f"utils.{name}" for name in ours.utils.__all__),
    "nearest_neighbors.NeighborsResults.subset_neighbors",
    *(f"benchmark.Benchmarker.{name}" for name in vars(peer.benchmark.Benchmarker) if not name.startswith("_")),
]


def parameters(function):
    return [
        (
            name,
            value.kind,
            dataclasses.asdict(value.default) if dataclasses.is_dataclass(value.default) else value.default,
        )
        for name, value in inspect.signature(function).parameters.items()
    ]


@pytest.mark.parametrize("name", NAMES)
def test_signature(name):
    assert parameters(attrgetter(name)(ours)) == parameters(attrgetter(name)(peer))


def search(points, n_neighbors):
    distances, indices = NearestNeighbors(n_neighbors=n_neighbors, algorithm="kd_tree").fit(points).kneighbors(points)
    return peer.nearest_neighbors.NeighborsResults(indices, distances.astype(np.float32))


@pytest.fixture(scope="module", params=["generated", "pancreas_wang_xin"])
def data(request):
    if request.param == "generated":
        adata = make_adata(1200, batch_shift=0.15)
        X = np.random.default_rng(0).normal(size=(1200, 60)) + adata.obs["batch"].cat.codes.to_numpy()[:, None]
        adata = anndata.AnnData(X, obs=adata.obs, obsm=dict(adata.obsm))
        adata.obsm["X_before"] = make_adata(1200, batch_shift=1).obsm["X_emb"]
    else:
        adata = anndata.read_h5ad(request.getfixturevalue("reference_data") / f"{request.param}.h5ad")
        adata.obsm = {"X_emb": adata.obsm["X_harmony"], "X_before": adata.obsm["X_pca"]}
    # In the peer a small label lowers kBET's eigenvector count for all later ones, so the small ones go last.
    ranks = {label: f"type{rank}" for rank, label in enumerate(adata.obs["cell_type"].value_counts().index)}
    labels = np.array([ranks[label] for label in adata.obs["cell_type"]])
    adata.obs["cell_type"] = labels
    points = adata.obsm["X_emb"]
    return SimpleNamespace(
        adata=adata,
        X=points,
        before=adata.obsm["X_before"],
        labels=labels,
        batches=np.array(adata.obs["batch"].tolist()),
        lists=search(points, 90),
    )


def simpson(module, d):
    codes = np.unique(d.batches, return_inverse=True)[1]
    some = np.arange(0, len(codes), 7)
    lists = d.lists.distances[some], d.lists.indices[some]
    return module.utils.compute_simpson_index(*lists, some[:, None], codes, codes.max() + 1)


EXACT = {
    "silhouette_label": lambda m, d: m.silhouette_label(d.X, d.labels),
    "raw cosine silhouette_label": lambda m, d: m.silhouette_label(d.X, d.labels, False, metric="cosine"),
    "silhouette_batch": lambda m, d: m.silhouette_batch(d.X, d.labels, d.batches),
    "raw silhouette_batch": lambda m, d: m.silhouette_batch(d.X, d.labels, d.batches, False),
    "bras": lambda m, d: m.bras(d.X, d.labels, d.batches),
    "isolated_labels": lambda m, d: m.isolated_labels(d.X, d.labels, d.batches),
    "raw isolated_labels": lambda m, d: m.isolated_labels(d.X, d.labels, d.batches, False, 4),
    "no isolated_labels": lambda m, d: m.isolated_labels(d.X, d.labels, d.batches, iso_threshold=0),
    "silhouette_samples": lambda m, d: m.utils.silhouette_samples(d.X, d.labels, 256, "euclidean", "furthest"),
    "graph_connectivity": lambda m, d: m.graph_connectivity(d.lists.subset_neighbors(15), d.labels),
    "kbet": lambda m, d: m.kbet(d.lists, d.batches, 0.01)[0],
    "kbet statistics": lambda m, d: np.log1p(m.kbet(d.lists, d.batches)[1]),
    "kbet p-values": lambda m, d: m.kbet(d.lists, d.batches)[2],
    "sbee": lambda m, d: m.sbee(d.lists, d.X, d.batches, d.labels, 0.2),
    "pcr_comparison": lambda m, d: m.pcr_comparison(d.before, d.X, d.batches, categorical=True),
    "raw pcr_comparison": lambda m, d: m.pcr_comparison(d.before, d.X, d.batches, False, categorical=True),
    "numeric regression": lambda m, d: m.utils.principal_component_regression(d.X, d.before[:, 1], n_components=3),
}

LISI = {
    "lisi_knn": lambda m, d: m.lisi_knn(d.lists, d.batches),
    "ilisi_knn": lambda m, d: m.ilisi_knn(d.lists, d.batches),
    "raw ilisi_knn": lambda m, d: m.ilisi_knn(d.lists, d.batches, 12, False),
    "clisi_knn": lambda m, d: m.clisi_knn(d.lists, d.labels),
    "compute_simpson_index": simpson,
}


@pytest.mark.parametrize("name", EXACT | LISI)
def test_deterministic_metric(data, name):
    call = (EXACT | LISI)[name]
    found, expected = call(ours, data), call(peer, data)
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 if name in EXACT else 1e-3)


def test_kbet_per_label(data):
    arguments = data.lists.subset_neighbors(50), data.batches, data.labels
    (score, table), (expected, expected_table) = (m.kbet_per_label(*arguments, return_df=True) for m in (ours, peer))
    assert score == pytest.approx(expected, abs=0.01)
    pd.testing.assert_frame_equal(table, expected_table, atol=0.03)


def test_graphs(data):
    expected = data.lists.subset_neighbors(15)
    found = ours.nearest_neighbors.pynndescent(data.X, 15)
    np.testing.assert_array_equal(found.indices, expected.indices)
    for name in ("knn_graph_distances", "knn_graph_connectivities"):
        assert type(getattr(found, name)) is type(getattr(expected, name))
        assert abs(getattr(found, name) - getattr(expected, name)).max() < 1e-4
    graph = kneighbors_graph(data.X, 10, mode="distance")
    np.testing.assert_array_equal(*(m.utils.convert_knn_graph_to_idx(graph) for m in (ours, peer)))


def test_diffusion_nn():
    graph = search(make_adata(500, n_labels=1).obsm["X_emb"], 50).knn_graph_connectivities
    found, expected = (m.utils.diffusion_nn(graph, 20).indices for m in (ours, peer))
    assert found.shape == expected.shape
    assert (found[:, :, None] == expected[:, None, :]).any(axis=2).mean() > 0.99


def assert_within_spread(found, runs):
    for name, value in found.items():
        values = [run[name] for run in runs]
        assert min(values) - 1e-9 <= value <= max(values) + 1e-9, name


def test_kmeans_is_within_the_spread_over_seeds(data):
    model, runs = peer.utils.KMeans(len(set(data.labels))).fit(data.X.copy()), []
    for seed in range(50):
        # The public `fit` would compile again for every seed.
        centres, _ = model._kmeans_full_run(data.X, peer.utils._utils.validate_seed(seed))
        clusters = pairwise_distances_argmin(data.X, np.asarray(centres))
        scores = normalized_mutual_info_score(data.labels, clusters), adjusted_rand_score(data.labels, clusters)
        runs.append(dict(zip(("nmi", "ari"), scores, strict=True)))
    assert_within_spread(ours.nmi_ari_cluster_labels_kmeans(data.X, data.labels), runs)


@pytest.mark.parametrize("optimize", [True, False])
def test_leiden_is_within_the_spread_over_seeds(data, optimize):
    arguments = data.lists.subset_neighbors(15), data.labels, optimize
    runs = [peer.nmi_ari_cluster_labels_leiden(*arguments, seed=seed) for seed in range(10 if optimize else 20)]
    found = pd.DataFrame([ours.nmi_ari_cluster_labels_leiden(*arguments, seed=seed) for seed in range(5)])
    assert_within_spread(found.median(), runs)


def test_benchmarker(data, monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: 0)  # the peer collects before every metric, which is most of its time
    benchmarkers = []
    for module in (ours, peer):
        benchmarker = module.benchmark.Benchmarker(
            data.adata.copy(), "batch", "cell_type", ["X_emb"], progress_bar=False
        )
        benchmarker.prepare(search)
        benchmarker.benchmark()
        benchmarkers.append(benchmarker)
    found, expected = (benchmarker._results for benchmarker in benchmarkers)
    pd.testing.assert_series_equal(found["Metric Type"], expected["Metric Type"])
    tolerances = {"kbet_per_label": 0.01, "ilisi_knn": 1e-3, "clisi_knn": 1e-3}
    for name in expected.index[~expected.index.str.contains("kmeans")]:
        assert found.loc[name, "X_emb"] == pytest.approx(expected.loc[name, "X_emb"], abs=tolerances.get(name, 1e-5))

    # Given the same scores, the tables are the same.
    benchmarkers[0]._results = expected.copy()
    for clean_names in (True, False):
        pd.testing.assert_frame_equal(*(benchmarker.get_results(False, clean_names) for benchmarker in benchmarkers))

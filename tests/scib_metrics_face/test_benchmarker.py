import multiprocessing
import pickle
from xml.etree import ElementTree

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA

import sc_metrics.scib_metrics as face
from sc_metrics import LeftOutWarning, MissingKeyError
from sc_metrics.scib_metrics.benchmark import BatchCorrection, Benchmarker, BioConservation
from sc_metrics.scib_metrics.nearest_neighbors import pynndescent

from helpers import make_adata

AGGREGATES = ["Batch correction", "Bio conservation", "Total"]


def make():
    adata = make_adata(300, batch_shift=0.1)
    adata.obsm["X_pca"] = make_adata(300, batch_shift=0.6).obsm["X_emb"]
    return adata


def with_expression(adata):
    rng = np.random.default_rng(0)
    X = (make_adata(300, batch_shift=1).obsm["X_emb"] @ rng.normal(size=(8, 70)) + rng.normal(size=(300, 70))).clip(0)
    return anndata.AnnData(sparse.csr_matrix(X), obs=adata.obs, obsm=dict(adata.obsm))


def run(adata, keys=("X_pca", "X_emb"), baseline="X_pca", **options):
    benchmarker = Benchmarker(
        adata, "batch", "cell_type", keys, pre_integrated_embedding_obsm_key=baseline, progress_bar=False, **options
    )
    benchmarker.benchmark()
    return benchmarker


def scores(benchmarker, **options):
    return benchmarker.get_results(**options).drop(index="Metric Type").astype(float)


@pytest.fixture(scope="module")
def finished():
    return run(make())


def test_each_column_is_its_function_and_the_aggregates_follow():
    adata = make()
    benchmarker = run(
        adata,
        bio_conservation_metrics=BioConservation(nmi_ari_cluster_labels_leiden=True),
        batch_correction_metrics=BatchCorrection(bras={"metric": "euclidean"}, sbee=True),
    )
    points, labels, batches = adata.obsm["X_emb"], adata.obs["cell_type"], adata.obs["batch"]
    lists = {size: pynndescent(points, size) for size in (15, 50, 90)}
    leiden = face.nmi_ari_cluster_labels_leiden(lists[15], labels)
    kmeans = face.nmi_ari_cluster_labels_kmeans(points, labels)
    bio = {
        "Isolated labels": face.isolated_labels(points, labels, batches),
        "Leiden NMI": leiden["nmi"],
        "Leiden ARI": leiden["ari"],
        "KMeans NMI": kmeans["nmi"],
        "KMeans ARI": kmeans["ari"],
        "Silhouette label": face.silhouette_label(points, labels),
        "cLISI": face.clisi_knn(lists[90], labels),
    }
    batch = {
        "BRAS": face.bras(points, labels, batches, metric="euclidean"),
        "iLISI": face.ilisi_knn(lists[90], batches),
        "KBET": face.kbet_per_label(lists[50], batches, labels),
        "Graph connectivity": face.graph_connectivity(lists[15], labels),
        "PCR comparison": face.pcr_comparison(adata.obsm["X_pca"], points, batches),
        "sBEE": face.sbee(lists[90], points, batches, labels),
    }
    means = [np.mean(list(family.values())) for family in (batch, bio)]
    expected = bio | batch | dict(zip(AGGREGATES, [*means, 0.4 * means[0] + 0.6 * means[1]], strict=True))
    pd.testing.assert_series_equal(scores(benchmarker).loc["X_emb"], pd.Series(expected, name="X_emb"))
    types = benchmarker.get_results().loc["Metric Type"].tolist()
    assert types == ["Bio conservation"] * 7 + ["Batch correction"] * 6 + ["Aggregate score"] * 3


def test_bone_marrow_scores_as_in_scib_metrics(bone_marrow):
    # From scib-metrics 0.6.1 with its own approximate neighbours. Its k-means has another seed.
    recorded = {
        "Isolated labels": (0.723932, 1e-5),
        "Silhouette label": (0.580359, 1e-5),
        "cLISI": (0.995882, 1e-3),
        "BRAS": (0.837589, 1e-5),
        "iLISI": (0.424277, 1e-3),
        "KBET": (0.451058, 0.01),
        "Graph connectivity": (0.906581, 1e-5),
        "PCR comparison": (0.049619, 1e-5),
    }
    found = scores(run(bone_marrow, "X_optimized", "X_effective")).iloc[0]
    for title, (value, tolerance) in recorded.items():
        assert found[title] == pytest.approx(value, abs=tolerance), title


def test_min_max_scaling(finished):
    raw, scaled = (scores(finished, min_max_scale=scale, clean_names=False) for scale in (False, True))
    metrics = finished._results.index
    pd.testing.assert_frame_equal(scaled[metrics], (raw[metrics] > raw[metrics].min()).astype(float))
    assert scaled.loc["X_emb", "Bio conservation"] == pytest.approx(scaled.loc["X_emb"].iloc[:5].mean())


def test_runs_merge_through_their_results(finished):
    first, second = run(make(), "X_pca"), run(make(), ["X_emb"])
    merged = Benchmarker(None, "batch", "cell_type", ["X_pca", "X_emb"])
    with pytest.raises(ValueError, match="no results yet"):
        merged.get_results()
    merged._results = pd.concat([first._results.drop(columns="Metric Type"), second._results], axis=1)
    merged._benchmarked = True
    pd.testing.assert_frame_equal(merged.get_results(), finished.get_results())


def test_a_second_run_warns_and_repeats(finished):
    before = finished.get_results()
    with pytest.warns(UserWarning, match="already been run"):
        finished.benchmark()
    pd.testing.assert_frame_equal(finished.get_results(), before, check_exact=True)


def test_one_family_has_no_total_and_needs_no_expression():
    assert list(scores(run(make(), baseline=None, batch_correction_metrics=None)))[-2:] == ["cLISI", "Bio conservation"]


def test_the_pca_of_x_is_the_baseline_and_replaces_nothing(finished):
    adata = with_expression(make())
    original = adata.copy()
    found = scores(run(adata, baseline=None))
    assert (list(adata.obs), list(adata.obsm), list(adata.uns)) == (list(original.obs), list(original.obsm), [])
    np.testing.assert_equal(dict(adata.obsm), dict(original.obsm))
    assert found["Silhouette label"].equals(scores(finished)["Silhouette label"])
    pca = PCA(50, svd_solver="full").fit_transform(adata.X.toarray())
    expected = face.pcr_comparison(pca, adata.obsm["X_emb"], adata.obs["batch"])
    assert found.loc["X_emb", "PCR comparison"] == pytest.approx(expected)
    del adata.obsm["X_pca"]
    found = scores(run(adata, baseline=None)).loc["X_pca", "Silhouette label"]
    assert found == pytest.approx(face.silhouette_label(pca, adata.obs["cell_type"]))


def test_a_neighbour_computer_is_called_once_per_embedding(finished):
    sizes = []

    def computer(points, n_neighbors):
        sizes.append((len(points), n_neighbors))
        return pynndescent(points, n_neighbors)

    benchmarker = Benchmarker(
        make(), "batch", "cell_type", ["X_pca", "X_emb"], pre_integrated_embedding_obsm_key="X_pca"
    )
    benchmarker.prepare(neighbor_computer=computer)
    benchmarker.benchmark()
    assert sizes == [(300, 90)] * 2
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(benchmarker)).get_results(), finished.get_results())
    with pytest.raises(ValueError, match="asked for 90 neighbours of 300 cells, but returned 15"):
        benchmarker.prepare(lambda points, _: pynndescent(points, 15))


@pytest.mark.filterwarnings("ignore:.*names are not unique")
def test_views_and_files_score_the_same(tmp_path):
    adata = with_expression(make())
    expected = scores(run(adata, "X_emb", None))
    adata.write_h5ad(tmp_path / "data.h5ad")
    backed = anndata.read_h5ad(tmp_path / "data.h5ad", backed="r")
    view = anndata.concat([adata, adata])[:300]
    for other in (view, backed):
        pd.testing.assert_frame_equal(scores(run(other, "X_emb", None)), expected)
    backed.file.close()
    assert view.is_view


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_with_two_threads_gets_the_same_bits(finished):
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    worker = context.Process(target=lambda: queue.put(scores(run(make(), n_jobs=2))), daemon=True)
    worker.start()
    pd.testing.assert_frame_equal(queue.get(timeout=60), scores(finished), check_exact=True)
    worker.join()


def test_cells_without_a_label_leave_only_the_metrics_that_use_labels(finished):
    adata = make()
    adata.obs.loc[adata.obs_names[:30], "cell_type"] = np.nan
    with pytest.warns(LeftOutWarning, match="30 cells have no value in 'cell_type'") as caught:
        found = scores(run(adata)).drop(columns=AGGREGATES)
    assert len(caught) == 1
    expected = scores(run(make()[30:])).drop(columns=AGGREGATES)
    expected[["iLISI", "PCR comparison"]] = scores(finished)[["iLISI", "PCR comparison"]]
    pd.testing.assert_frame_equal(found, expected)


def test_undefined_metrics_are_nan_and_the_others_stay(finished):
    adata = make()
    adata.obs["batch"] = adata.obs["cell_type"]
    with pytest.warns(LeftOutWarning, match="is NaN") as caught:
        found = scores(run(adata, "X_pca")).loc["X_pca"]
    assert "BRAS is NaN for 'X_pca'. No label in 'cell_type'" in str(caught[0].message)
    assert found.index[found.isna()].tolist() == ["BRAS", "KBET", "Batch correction", "Total"]
    assert found["Bio conservation"] == scores(finished).loc["X_pca", "Bio conservation"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"keys": ["X_emd"]}, MissingKeyError, "Nearest: 'X_emb'"),
        ({"keys": []}, ValueError, "is empty"),
        ({"baseline": None}, ValueError, "pre_integrated_embedding_obsm_key"),
        ({"bio_conservation_metrics": None, "batch_correction_metrics": None}, ValueError, "No metric"),
        ({"batch_correction_metrics": BatchCorrection(bras={"metrik": "cosine"})}, TypeError, "metrik"),
    ],
)
def test_bad_requests_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        run(make(), **options)


def test_the_plot_shows_every_score_best_first_and_names_stay_text(finished, tmp_path):
    benchmarker, name = Benchmarker(None, "batch", "cell_type", []), r"$\oops$ <b>"
    benchmarker._results = finished._results.rename(columns={"X_emb": name}).assign(broken=np.nan)
    plot = benchmarker.plot_results_table(show=False, save_dir=str(tmp_path))
    plt.close(plot.figure)
    texts = [text.text for text in ElementTree.parse(tmp_path / "scib_results.svg").iterfind(".//{*}text")]
    assert texts[:4] == ["Method", name, "X_pca", "broken"]
    numbers = [f"{score:.2f}" for score in scores(finished).loc[["X_emb", "X_pca"]].T.to_numpy().ravel()]
    assert [text for text in texts if text[0].isdigit()] == numbers
    assert texts.count("n/a") == 13

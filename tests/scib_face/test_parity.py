"""The same signatures, numbers and shapes as the installed scib."""

import inspect
import warnings
from operator import attrgetter
from pkgutil import resolve_name

import anndata
import matplotlib
import numpy as np
import pandas as pd
import pytest
from scib_face.cells import WITHOUT_R, before_and_after

import sc_metrics.scib as ours

# The peer is noisy. Our own warnings are tested without it.
pytestmark = pytest.mark.filterwarnings("ignore")

KEYS = {"batch_key": "batch", "label_key": "cell_type"}
CLUSTERING_ROWS = ["NMI_cluster/label", "ARI_cluster/label", "isolated_label_F1"]
LISI_ROWS = ["iLISI", "cLISI"]
DEEPER = [
    "metrics.lisi:lisi_graph_py",
    "metrics.lisi:recompute_knn",
    "metrics.utils:diffusion_conn",
    "metrics.utils:diffusion_nn",
    "metrics.isolated_labels:get_isolated_labels",
    "metrics.clustering:opt_louvain",
    "metrics.pcr:pc_regression",
    "metrics.silhouette:silhouette_batch",
    *(f"preprocessing:{name}" for name in ("reduce_data", "hvg_batch", "scale_batch")),
    *(f"preprocessing:{name}" for name in ("score_cell_cycle", "get_cell_cycle_genes")),
    *(f"utils:{name}" for name in ("check_adata", "check_batch", "check_hvg", "check_sanity", "split_batches")),
]


@pytest.fixture(scope="module")
def scib():
    # Importing it changes the warning filters and the style of all plots.
    with warnings.catch_warnings(action="ignore"), matplotlib.rc_context():
        return pytest.importorskip("scib")


@pytest.fixture(scope="module")
def pair(scib):
    import scanpy

    before, after = before_and_after()
    scanpy.pp.neighbors(after, use_rep="X_emb")
    return before, after


@pytest.fixture(scope="module", params=["pbmc_10x_chemistries", "pancreas_wang_xin"])
def real(request, scib, reference_data):
    import scanpy

    adata = anndata.read_h5ad(reference_data / f"{request.param}.h5ad")
    adata.obsm["X_emb"] = adata.obsm["X_harmony"]
    scanpy.pp.neighbors(adata, use_rep="X_emb")
    return adata


def both(scib, name, *arguments, **options):
    def call(package):
        copies = [value.copy() if isinstance(value, anndata.AnnData) else value for value in arguments]
        return attrgetter(name)(package)(*copies, **options)

    return call(ours), call(scib)


def assert_same(found, expected, tolerance=1e-5):
    if isinstance(expected, tuple):
        assert len(found) == len(expected)
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, tolerance)
    elif isinstance(expected, pd.DataFrame | pd.Series):
        assert type(found) is type(expected)
        pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), check_dtype=False, atol=tolerance)
    else:
        assert np.shape(found) == np.shape(expected)
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def parameters(function):
    return [(each.name, each.kind, each.default) for each in inspect.signature(function).parameters.values()]


def test_every_metric_has_the_peers_signature(scib):
    names = [name for name, value in vars(scib.metrics).items() if callable(value)]
    assert len(names) >= 24
    for name in names:
        assert parameters(getattr(ours.me, name)) == parameters(getattr(scib.me, name)), name


@pytest.mark.parametrize("path", DEEPER)
def test_deeper_imports_have_the_peers_signature(scib, path):
    assert parameters(resolve_name(f"sc_metrics.scib.{path}")) == parameters(resolve_name(f"scib.{path}"))


ONE_OBJECT = [
    ("me.silhouette", ("cell_type", "X_emb"), {}),
    ("me.silhouette", (), {"group_key": "cell_type", "embed": "X_emb", "metric": "cosine", "scale": False}),
    ("me.silhouette_batch", ("batch", "cell_type", "X_emb"), {"return_all": True}),
    ("me.silhouette_batch", ("batch", "cell_type", "X_emb", "manhattan", True, False), {}),
    ("me.graph_connectivity", ("cell_type",), {}),
    ("me.ari", (), {"group1": "batch", "group2": "cell_type"}),
    *(("me.nmi", ("batch", "cell_type", mean), {}) for mean in ("arithmetic", "geometric", "min", "max")),
    ("me.pcr", ("batch", "X_emb"), {}),
    ("me.pcr", ("cell_type", "X_emb", 5), {"linreg_method": "numpy"}),
    ("me.pcr", ("batch",), {"recompute_pca": True, "n_comps": 10}),
    ("me.isolated_labels_asw", ("cell_type", "batch", "X_emb"), {}),
    ("me.isolated_labels", ("cell_type", "batch", "X_emb", False), {"iso_threshold": 9, "return_all": True}),
    ("me.isolated_labels_asw", ("cell_type", "batch", "X_emb", 1), {"scale": False}),
]
LISI = [
    ("me.ilisi_graph", ("batch", "knn"), {}),
    ("me.clisi_graph", ("cell_type", "embed"), {"k0": 50, "scale": False}),
]


@pytest.mark.parametrize(("name", "arguments", "options"), ONE_OBJECT + LISI)
def test_generated_data(scib, pair, name, arguments, options):
    assert_same(*both(scib, name, pair[1], *arguments, **options), 1e-3 if "lisi" in name else 1e-5)


@pytest.mark.parametrize(("name", "arguments", "options"), ONE_OBJECT + LISI)
def test_reference_data(scib, real, name, arguments, options):
    assert_same(*both(scib, name, real, *arguments, **options), 1e-3 if "lisi" in name else 1e-5)


def test_reference_expression(scib, real):
    noisy = real.copy()
    noisy.X = real.X.copy()
    noisy.X.data *= np.random.default_rng(0).uniform(0.5, 1.5, real.X.nnz).astype(np.float32)
    assert_same(*both(scib, "me.hvg_overlap", real, noisy, "batch", 200))
    found, expected = both(scib, "pp.hvg_batch", real, "batch", 100)
    assert set(found) == set(expected)  # equal dispersions come in any order
    assert_same(*both(scib, "me.pcr_comparison", real, real, "batch", "X_emb", 20))


def test_reference_trajectory(scib, bone_marrow):
    import scanpy

    adata = bone_marrow[bone_marrow.obs["pseudotime"].notna()][::4].copy()
    scanpy.pp.neighbors(adata, use_rep="X_optimized")
    assert_same(*both(scib, "me.trajectory_conservation", adata, adata, "cell_type", "pseudotime"))


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("me.pcr_comparison", ("batch",), {"n_comps": 20}),
        ("me.pcr_comparison", ("batch", "X_emb"), {"scale": False}),
        ("me.cell_cycle", ("batch",), {"agg_func": None, "n_comps": 10}),
        ("me.hvg_overlap", (), {"batch": "batch", "n_hvg": 60}),
        ("me.trajectory_conservation", ("cell_type",), {"batch_key": "batch"}),
    ],
)
def test_before_against_after(scib, pair, name, arguments, options):
    assert_same(*both(scib, name, *pair, *arguments, **options))


def test_lisi_of_each_cell_and_of_a_full_result(scib, pair):
    assert_same(*both(scib, "me.lisi.lisi_graph_py", pair[1], "batch", 60, 15), 1e-3)
    assert_same(*both(scib, "me.lisi_graph", pair[1], **KEYS, type_="full"), 1e-3)


def test_regression_on_arrays(scib, pair):
    points = pair[1].obsm["X_emb"]
    for covariate in points[:, 0] ** 2, pd.DataFrame(points[:, :2] ** 2), list(pair[1].obs["batch"]):
        covariate = pd.Series(covariate) if isinstance(covariate, np.ndarray) else covariate
        assert_same(*both(scib, "me.pc_regression", points, covariate, np.arange(14.0, 0, -1)))
        assert_same(*both(scib, "me.pc_regression", points, covariate, n_comps=None))


def test_random_walks(scib, pair):
    found, expected = both(scib, "me.utils.diffusion_conn", pair[1], 80, False)
    assert_same(found.toarray(), expected.toarray())
    found, expected = both(scib, "me.utils.diffusion_nn", pair[1], 20)
    np.testing.assert_array_equal(np.sort(found), np.sort(expected))


def test_the_whole_table(scib, pair):
    found, expected = both(scib, "me.metrics", *pair, **KEYS, embed="X_emb", type_="embed", subsample=1, **WITHOUT_R)
    pd.testing.assert_index_equal(found.index, expected.index)
    assert_same(found.loc[LISI_ROWS], expected.loc[LISI_ROWS], 1e-3)
    assert_same(*(table.drop(CLUSTERING_ROWS + LISI_ROWS) for table in (found, expected)))


def test_a_full_result_from_preprocessing_to_the_fast_table(scib, monkeypatch):
    monkeypatch.setattr(np, "in1d", np.isin, raising=False)  # scib calls it, and NumPy has removed it

    def pipeline(package):
        before, after = before_and_after(300)
        for adata in before, after:
            package.pp.reduce_data(adata, "batch", n_top_genes=150, pca_comps=20)
        table = package.me.metrics_fast(before, after, **KEYS, cell_cycle_=True)
        return table, after.var, after.obsp["connectivities"].toarray(), after.obsp["distances"].toarray()

    assert_same(pipeline(ours), pipeline(scib), 1e-4)


def clustering_scores(package, adata, seed):
    adata = adata.copy()
    options = {"cluster_key": "iso_label", "resolutions": [0.4, 1.0, 1.6]}
    _, nmi = package.cl.cluster_optimal_resolution(adata, "cell_type", **options, random_state=seed)
    # scib's own F1 is slow, and another test shows that it equals ours on the same clusterings.
    f1 = ours.me.isolated_labels_f1(adata, **KEYS, embed=None, **options)
    return nmi, package.me.ari(adata, "iso_label", "cell_type"), f1


def assert_within_the_peers_spread(scib, adata):
    found, expected = (
        np.array([clustering_scores(package, adata, seed) for seed in range(5)]) for package in (ours, scib)
    )
    assert (abs(found.mean(axis=0) - expected.mean(axis=0)) <= np.ptp(expected, axis=0) + 1e-9).all(), (found, expected)


def test_clustering_of_generated_data(scib, pair):
    assert_within_the_peers_spread(scib, pair[1])


def test_clustering_of_reference_data(scib, real):
    assert_within_the_peers_spread(scib, real)


def test_ready_clusterings_and_what_is_written(scib, pair):
    def run(package):
        adata = pair[1].copy()
        del adata.uns["neighbors"]
        package.cl.cluster_optimal_resolution(adata, "cell_type", "own", resolutions=[0.5, 1], use_rep="X_emb")
        for resolution in 1, 2.5:
            adata.obs[f"ready_{resolution}"] = (adata.obsm["X_emb"][:, 1] * resolution).round().astype(str)
        options = {"cluster_key": "ready", "resolutions": [1, 2.5]}
        best = package.cl.cluster_optimal_resolution(
            adata, "cell_type", **options, metric=package.me.ari, return_all=True
        )
        return adata, (*best, package.me.isolated_labels_f1(adata, **KEYS, embed=None, **options))

    (our_data, found), (their_data, expected) = run(ours), run(scib)
    assert_same(found, expected)
    assert our_data.obs.dtypes.astype(str).to_dict() == their_data.obs.dtypes.astype(str).to_dict()
    assert our_data.obs["ready"].equals(their_data.obs["ready"])
    assert our_data.uns["neighbors"] == their_data.uns["neighbors"]


@pytest.mark.parametrize(("count", "flavor"), [(10, "cell_ranger"), (120, "cell_ranger"), (80, "seurat")])
def test_variable_genes(scib, pair, count, flavor):
    found, expected = both(scib, "pp.hvg_batch", pair[0], "batch", count, flavor)
    assert found == expected


def test_the_other_preprocessing(scib, pair):
    assert_same(*(scaled.X for scaled in both(scib, "pp.scale_batch", pair[0], "batch")))
    (found, our_names), (expected, their_names) = both(scib, "utils.split_batches", pair[0], "batch", ["gene200"], True)
    assert our_names.equals(their_names)
    assert_same(*(tuple(part.to_df() for part in parts) for parts in (found, expected)))
    scored = pair[0].copy(), pair[0].copy()
    ours.pp.score_cell_cycle(scored[0])
    scib.pp.score_cell_cycle(scored[1])
    assert_same(scored[0].obs, scored[1].obs)
    for organism in "Human", "mus musculus", "zebrafish", "c elegans":
        found, expected = both(scib, "pp.get_cell_cycle_genes", organism)
        assert_same(found, expected[found.columns])
    assert_same(*both(scib, "cl.get_resolutions"), 0)

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sc_metrics
from sc_metrics._core import regression

from helpers import arrays, make_adata


def naive_pcr(points, covariates, n_components=50):
    """Regress each principal component on its own."""
    left, singular, _ = np.linalg.svd(points - points.mean(axis=0, dtype=float), full_matrices=False)
    left, variances = left[:, :n_components], singular[:n_components] ** 2
    design = np.c_[np.ones(len(points)), pd.get_dummies(pd.DataFrame(covariates)).to_numpy(float)]
    residuals = left - design @ np.linalg.lstsq(design, left)[0]
    return (1 - (residuals**2).sum(axis=0)) @ variances / variances.sum()


@pytest.fixture
def adata():
    adata, rng = make_adata(400, batch_shift=0.3), np.random.default_rng(1)
    adata.obsm["X_pca"] = make_adata(400, n_dims=70, batch_shift=1).obsm["X_emb"]
    scores = adata.obsm["X_emb"][:, :2] + adata.obsm["X_pca"][:, :2] + rng.normal(size=(400, 2))
    adata.obs["S_score"], adata.obs["G2M_score"] = scores.T
    adata.obs["phase"] = np.array(["G1", "S", "G2M"])[np.c_[np.zeros(400), scores].argmax(axis=1)]
    return adata


@pytest.mark.parametrize("n_components", [3, 50])
def test_pcr_comparison_is_the_share_of_batch_variance_removed(adata, n_components):
    before, after = (naive_pcr(adata.obsm[key], arrays(adata)[1], n_components) for key in ("X_pca", "X_emb"))
    found = sc_metrics.pcr_comparison(adata, "batch", "X_emb", baseline="X_pca", n_components=n_components)
    assert 0 < found == pytest.approx(1 - after / before, abs=1e-9)
    assert sc_metrics.pcr_comparison(adata, "batch", "X_pca", baseline="X_emb", n_components=n_components) == 0


@pytest.mark.parametrize("keys", [["S_score", "G2M_score"], ["S_score"], ["phase"]])
def test_cell_cycle_conservation_compares_regressions_within_batches(adata, keys):
    scores = []
    for cells in adata.obs.groupby("batch", observed=True).indices.values():
        before, after = (naive_pcr(adata.obsm[key][cells], adata.obs[keys].iloc[cells]) for key in ("X_emb", "X_pca"))
        scores.append(max(0, 1 - abs(after - before) / before))
    found = sc_metrics.cell_cycle_conservation(adata, "batch", "X_pca", baseline="X_emb", cell_cycle_keys=keys)
    assert 0 < found == pytest.approx(np.mean(scores), abs=1e-9)


def test_the_cell_cycle_is_found_by_convention(adata):
    def score(**options):
        return sc_metrics.cell_cycle_conservation(adata, "batch", "X_pca", baseline="X_emb", **options)

    assert score() == score(cell_cycle_keys=["S_score", "G2M_score"])
    del adata.obs["S_score"]
    assert score() == score(cell_cycle_keys="phase")
    del adata.obs["phase"]
    with pytest.raises(sc_metrics.UndefinedMetricError, match="'S_score' and 'G2M_score', or 'phase'"):
        score()
    with pytest.raises(sc_metrics.MissingKeyError, match="G2M_score"):
        score(cell_cycle_keys="G2M")


def test_cells_without_scores_are_left_out(adata):
    expected = sc_metrics.cell_cycle_conservation(adata[30:], "batch", "X_pca", baseline="X_emb")
    adata.obs["S_score"] = adata.obs["S_score"].astype("Float64").mask(np.arange(400) < 30)
    with pytest.warns(sc_metrics.LeftOutWarning, match="30 cells"):
        assert sc_metrics.cell_cycle_conservation(adata, "batch", "X_pca", baseline="X_emb") == expected


def test_a_baseline_without_batch_variance_is_refused(adata):
    points = pd.DataFrame(adata.obsm["X_emb"], dtype=float)
    adata.obsm["centred"] = (points - points.groupby(arrays(adata)[1]).transform("mean")).to_numpy()
    adata.obsm["constant"] = np.full((400, 2), 0.1)
    assert sc_metrics.pcr_comparison(adata, "batch", "centred", baseline="X_emb") == pytest.approx(1)
    for embed, baseline in [("X_emb", "centred"), ("X_emb", "constant"), ("constant", "X_emb")]:
        with pytest.raises(sc_metrics.UndefinedMetricError, match="no variance"):
            sc_metrics.pcr_comparison(adata, "batch", embed, baseline=baseline)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("shape", "direct"), [((2100, 30), 99), ((30, 2100), 99), ((90, 60), 1), ((60, 90), 1)])
def test_every_way_to_the_components_agrees_with_the_svd(store, shape, direct, runner, monkeypatch):
    monkeypatch.setattr(regression, "_LARGEST_DIRECT", direct)
    monkeypatch.setattr(regression, "_VALUES_PER_TASK", 1)
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(0.5, size=shape[1]), shape).astype(np.float32)
    covariates = np.c_[counts.sum(axis=1), 2 * counts.sum(axis=1), 1e-9 * counts[:, 0], np.ones(shape[0])]
    found = regression.component_regression(store(counts), covariates, runner, categorical=False, n_components=5)
    assert found == pytest.approx(naive_pcr(counts, np.c_[counts.sum(axis=1), counts[:, 0]], 5), abs=1e-7)


@pytest.mark.parametrize("categorical", [True, False])
def test_far_constant_and_sorted_columns_lose_no_digits(categorical, runner):
    rng, codes = np.random.default_rng(0), np.repeat([0, 1, 2], [5, 2000, 995])
    near = rng.normal(size=(3000, 4)) + np.outer(codes, [0, 1, 3, 50])
    far = np.c_[near + 1e7, np.full(3000, 1e12 / 3)]
    found = regression.component_regression(far, codes, runner, categorical=categorical)
    assert found == pytest.approx(naive_pcr(near, codes.astype(str) if categorical else codes), abs=1e-9)


def test_given_variances_weigh_the_columns(runner):
    codes = np.arange(40) % 2
    columns = np.c_[codes, np.arange(40) // 2 % 2].astype(float)
    found = regression.component_regression(columns, codes, runner, categorical=True, variances=np.array([1.0, 3.0]))
    assert found == pytest.approx(0.25)


@pytest.mark.parametrize("metric", [sc_metrics.pcr_comparison, sc_metrics.cell_cycle_conservation])
def test_sparse_expression_is_a_baseline_without_becoming_dense(adata, metric, monkeypatch):
    dense = np.maximum(adata.obsm["X_pca"], 0).astype(float)
    adata = anndata.AnnData(sparse.csr_matrix(dense), adata.obs, obsm={"X_emb": adata.obsm["X_emb"], "dense": dense})
    expected = metric(adata, "batch", "X_emb", baseline="dense")
    monkeypatch.setattr("sc_metrics._inputs.embedding.MAX_VALUES", dense.size - 1)
    assert metric(adata, "batch", "X_emb", baseline="X") == pytest.approx(expected, abs=1e-9)

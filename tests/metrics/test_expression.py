import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import sc_metrics
from sc_metrics.metrics._call import open_workspace

from helpers import arrays, make_adata


@pytest.fixture
def adata():
    cells, rng = make_adata(300, n_batches=3), np.random.default_rng(0)
    rates = rng.gamma(0.6, size=400) * np.exp(cells.obsm["X_emb"] @ rng.normal(0, 0.1, (8, 400)))
    rates[:, :3] = 0
    adata = anndata.AnnData(
        np.log1p(rng.poisson(rates) * rng.uniform(1, 2, (300, 1))), obs=cells.obs, obsm=dict(cells.obsm)
    )
    adata.layers["corrected"] = adata.X * rng.lognormal(0, 0.5, adata.shape)
    return adata


def naive_dispersions(values):
    values = pd.DataFrame(values).loc[:, (values > 0).any(axis=0)]
    means = values.mean()
    bins = pd.cut(means, [-np.inf, *np.percentile(means, range(10, 105, 5)), np.inf], labels=False)
    dispersions = (values.var() / means).groupby(bins)
    return dispersions.transform(lambda x: (x - x.median()) / stats.median_abs_deviation(x, scale="normal"))


def naive_moran(weights, values):
    centred = values - values.mean()
    return len(values) / weights.sum() * (centred @ weights @ centred) / (centred @ centred)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("n_genes", [50, 500])
def test_hvg_overlap_is_the_mean_share_of_genes_that_stay_on_top(adata, store, n_genes):
    overlaps = []
    for cells in adata.obs.groupby("batch", observed=True).indices.values():
        before, after = naive_dispersions(adata.X[cells]), naive_dispersions(adata.layers["corrected"][cells])
        first = before.nlargest(min(n_genes, len(before) // 2), keep="all").index
        overlaps.append(first.isin(after.nlargest(len(first)).index).mean())
    adata.X = store(adata.X)
    found = sc_metrics.hvg_overlap(adata, "batch", "corrected", n_genes=n_genes)
    assert 1 > found == pytest.approx(np.mean(overlaps), abs=1e-9)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix])
def test_morans_i_is_the_mean_over_genes_that_vary(adata, store):
    with open_workspace(adata, "X_emb") as work:
        weights = work.neighborhoods().graph().toarray().astype(float)
    varying = {gene: naive_moran(weights, column) for gene, column in enumerate(adata.X.T) if column.any()}
    expected = (pd.Series(varying) + 1) / 2
    by_batch = [naive_dispersions(adata.X[arrays(adata)[1] == name]) for name in adata.obs["batch"].unique()]
    votes = pd.concat([values.nlargest(30) for values in by_batch], axis=1).count(axis=1)
    ranking = pd.DataFrame({"votes": votes, "total": pd.concat(by_batch, axis=1).sum(axis=1)})
    top = ranking.nlargest(30, ["votes", "total"]).index
    adata.X, adata.obsp["graph"] = store(adata.X), sparse.csr_matrix(weights)
    for embed, options, genes in [
        ("X_emb", {}, expected.index),
        ("graph", {"n_genes": 30}, top),
        ("X_emb", {"genes": ["0", "7", "9"]}, [7, 9]),
    ]:
        assert sc_metrics.morans_i(adata, "batch", embed, **options) == pytest.approx(expected[genes].mean(), abs=1e-9)


def test_genes_that_tie_do_not_feel_the_order_of_the_rows(adata):
    adata.X = np.log1p(np.rint(adata.X))
    scores = [sc_metrics.hvg_overlap(adata[::step], "batch", "corrected", n_genes=50) for step in (1, -1)]
    assert scores[0] == scores[1]


def test_backed_expression_gives_the_same(adata, tmp_path):
    adata.X = sparse.csr_matrix(adata.X)
    adata.write_h5ad(tmp_path / "data.h5ad")
    backed = anndata.read_h5ad(tmp_path / "data.h5ad", backed="r")
    assert sc_metrics.morans_i(backed, "batch", "X_emb") == sc_metrics.morans_i(adata, "batch", "X_emb")
    assert sc_metrics.hvg_overlap(backed, "batch", "corrected") == sc_metrics.hvg_overlap(adata, "batch", "corrected")
    backed.file.close()


def test_evaluate_scores_the_overlap_of_embeddings_that_are_expression(adata):
    adata.obsm["genes"] = adata.layers["corrected"]
    result = sc_metrics.evaluate(adata, "batch", None, ["genes", "X_emb"], metrics="hvg_overlap")
    expected = [sc_metrics.hvg_overlap(adata, "batch", "corrected"), np.nan]
    np.testing.assert_array_equal(result.scores["hvg_overlap"], expected)
    assert any("8 columns for 400 genes" in note for note in result.notes)


def test_bad_expression_and_genes_are_named(adata):
    with pytest.raises(sc_metrics.MissingKeyError, match="'corrected'"):
        sc_metrics.hvg_overlap(adata, "batch", "corected")
    with pytest.raises(sc_metrics.MissingKeyError, match="'CD4' is not in var_names"):
        sc_metrics.morans_i(adata, "batch", "X_emb", genes=["CD4"])
    with pytest.raises(sc_metrics.UndefinedMetricError, match="No gene varies"):
        sc_metrics.morans_i(adata, "batch", "X_emb", genes=["0"])
    adata.X[0, :2] = np.nan
    with pytest.raises(ValueError, match="2 NaN or infinite"):
        sc_metrics.morans_i(adata, "batch", "X_emb")


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix])
def test_variable_genes_are_not_chosen_from_scaled_expression(adata, store):
    named = sc_metrics.morans_i(adata, "batch", "X_emb", genes=["7", "9"])
    adata.X = store((adata.X - adata.X.mean(axis=0)) / (adata.X.std(axis=0) + 1e-9))
    with pytest.raises(sc_metrics.UndefinedMetricError, match="from 'X': it has negative values"):
        sc_metrics.morans_i(adata, "batch", "X_emb", n_genes=30)
    with pytest.raises(sc_metrics.UndefinedMetricError, match="from 'X': it has negative values"):
        sc_metrics.hvg_overlap(adata, "batch", "corrected")
    assert sc_metrics.morans_i(adata, "batch", "X_emb", genes=["7", "9"]) == pytest.approx(named, abs=1e-9)

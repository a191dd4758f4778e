import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sc_metrics.simulate import Level, splat

NESTED = {
    "n_genes": 150,
    "batch_cells": [900, 500, 1200, 400],
    "batch_fac_loc": [0.1, 0.2, 0.1, 0.3],
    "levels": {
        "site": Level(units=["Zürich", "Zürich", "Zürich", "Aarhus"], fac_loc=0.5, fac_scale=0.2),
        "donor": Level(units=[7, 7, 8, 9], fac_loc=[0.3, 0.2, 0.1], fac_scale=0.1),
    },
    "group_prob": [[0.2, 0.3, 0.5], [0, 0.5, 0.5], [0.6, 0.4, 0], [0, 0, 1]],
    "de_prob": [0.1, 0.3, 0.5],
    "lib_loc": 8,
    "bcv_common": 0.3,
    "bcv_df": 20,
}


@pytest.fixture(scope="module")
def nested():
    return splat(**NESTED)


def implied_moments(adata):
    """Each count's mean and variance, from nothing but the truth that the AnnData records."""
    parameters = adata.uns["splat"]
    means = np.tile(adata.var["mean"], (adata.n_obs, 1))
    for column in ["batch", "cell_type", *parameters["levels"]]:
        means *= adata.var[[f"{column}_factor_{unit}" for unit in adata.obs[column]]].to_numpy().T
    means *= adata.obs[["expected_library_size"]].to_numpy() / means.sum(axis=1, keepdims=True)
    bcv = (parameters["bcv_common"] + 1 / np.sqrt(means)) * adata.var["bcv_factor"].to_numpy()
    return means, means + (means * bcv) ** 2


def test_counts_have_the_implied_mean_in_every_batch_and_type(nested):
    means, variances = implied_moments(nested)
    groups = nested.obs.groupby(["batch", "cell_type"], observed=True).indices.values()
    z = np.concatenate([(nested.X - means)[cells].sum(0) / np.sqrt(variances[cells].sum(0)) for cells in groups])
    assert abs(z.mean()) < 0.1
    assert z.std() == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(("low", "high"), [(0.1, 1), (1, 10), (10, 100), (100, np.inf)])
def test_counts_have_the_implied_variance(nested, low, high):
    means, variances = implied_moments(nested)
    inside = (means >= low) & (means < high)
    assert np.mean(((nested.X - means) ** 2 / variances)[inside]) == pytest.approx(1, abs=0.04)


def test_counts_are_negative_binomial(nested):
    means, variances = implied_moments(nested)
    law = stats.nbinom(means[::10] ** 2 / (variances - means)[::10], (means / variances)[::10])
    counts = nested.X[::10]
    quantiles = law.cdf(counts - 1) + np.random.default_rng(0).random(counts.shape) * law.pmf(counts)
    assert stats.kstest(quantiles.ravel(), "uniform").pvalue > 0.001


def test_no_two_cells_share_their_draws():
    counts = splat(n_genes=2000, batch_cells=200, lib_scale=0).X
    assert len(np.unique(counts, axis=0)) == 200


def test_defaults_follow_splatters_distributions():
    adata = splat(batch_cells=[100, 100], group_prob=[0.5, 0.5])
    genes = adata.var
    outliers = genes[genes["outlier_factor"] != 1]
    markers = np.log(genes["cell_type_factor_Group2"][genes["cell_type_factor_Group2"] != 1])
    batch = np.log(genes["batch_factor_Batch1"])
    for draws, law in [
        (genes["base_mean"], stats.gamma(0.6, scale=1 / 0.3)),
        (np.log(outliers["outlier_factor"]), stats.foldnorm(4 / 0.5, scale=0.5)),
        (markers.abs(), stats.foldnorm(0.1 / 0.4, scale=0.4)),
        (batch.abs(), stats.foldnorm(0.1 / 0.1, scale=0.1)),
        (60 / genes["bcv_factor"] ** 2, stats.chi2(60)),
        (np.log(adata.obs["expected_library_size"]), stats.norm(11, 0.2)),
    ]:
        assert stats.kstest(draws, law.cdf).pvalue > 0.001
    assert (len(outliers), len(markers)) == pytest.approx((500, 1000), rel=0.12)
    assert ((markers < 0).mean(), (batch < 0).mean()) == pytest.approx((0.5, 0.5), abs=0.05)
    np.testing.assert_allclose(outliers["mean"], outliers["outlier_factor"] * genes["base_mean"].median())
    np.testing.assert_array_equal(genes["mean"].drop(outliers.index), genes["base_mean"].drop(outliers.index))


def test_a_lone_batch_or_type_has_no_effect():
    adata = splat(n_genes=50)
    assert adata.n_obs == 100
    assert (adata.var[["batch_factor_Batch1", "cell_type_factor_Group1"]] == 1).all(axis=None)


def test_down_prob_alone_sets_the_direction():
    genes = splat(n_genes=300, group_prob=[0.5, 0.5], de_prob=1, de_down_prob=[0, 1], de_fac_loc=-0.1).var
    assert (genes["cell_type_factor_Group1"] > 1).all()
    assert (genes["cell_type_factor_Group2"] < 1).all()


def test_levels_and_composition_follow_the_design(nested):
    design = nested.obs.groupby(["batch", "site", "donor"], observed=True).size()
    assert design.to_dict() == {
        ("Batch1", "Zürich", "7"): 900,
        ("Batch2", "Zürich", "7"): 500,
        ("Batch3", "Zürich", "8"): 1200,
        ("Batch4", "Aarhus", "9"): 400,
    }
    shares = pd.crosstab(nested.obs["batch"], nested.obs["cell_type"], normalize="index").to_numpy()
    np.testing.assert_allclose(shares, NESTED["group_prob"], atol=0.06)
    np.testing.assert_array_equal(shares == 0, np.equal(NESTED["group_prob"], 0))


def test_each_of_many_batches_and_units_gets_its_own_strength():
    strengths = np.arange(1, 13) / 20
    site = Level(units=["Z"] * 6 + ["A"] * 6, fac_loc=[0.7, 0.2], fac_scale=0)
    genes = splat(
        n_genes=9, batch_cells=[1] * 12, batch_fac_loc=strengths, batch_fac_scale=0, levels={"site": site}
    ).var
    columns = [*(f"batch_factor_Batch{number}" for number in range(1, 13)), "site_factor_Z", "site_factor_A"]
    np.testing.assert_allclose(np.abs(np.log(genes[columns])), np.tile([*strengths, 0.7, 0.2], (9, 1)))


def test_normal_library_sizes_replace_negative_draws():
    sizes = splat(n_genes=5, batch_cells=2000, lib_norm=True, lib_loc=100, lib_scale=100).obs["expected_library_size"]
    replaced = sizes == sizes.min()
    assert replaced.mean() == pytest.approx(stats.norm.cdf(-1), abs=0.03)
    assert sizes.min() == sizes[~replaced].min() / 2
    assert sizes.median() == pytest.approx(100, abs=8)


def test_infinite_degrees_give_every_gene_the_same_bcv():
    assert (splat(n_genes=20, bcv_df=np.inf).var["bcv_factor"] == 1).all()


def test_dropout_follows_the_logistic_curve_of_the_gamma_draw():
    design = {"n_genes": 1, "batch_cells": 40_000, "lib_loc": 3, "lib_scale": 0, "bcv_common": 1, "bcv_df": np.inf}
    counts = splat(**design, dropout_type="experiment", dropout_mid=2, dropout_shape=-1.5).X
    squared_bcv = (1 + np.exp(-1.5)) ** 2
    rate = stats.gamma(1 / squared_bcv, scale=np.exp(3) * squared_bcv)
    seen = rate.expect(lambda r: (1 - np.exp(-r)) * (1 - 1 / (1 + np.exp(1.5 * (np.log(r) - 2)))))
    assert np.mean(counts > 0) == pytest.approx(seen, abs=0.01)


@pytest.mark.parametrize(
    ("kind", "midpoints", "query"),
    [
        ("batch", [-99, 99], "batch == 'Batch2'"),
        ("group", [99, -99], "cell_type == 'Group1'"),
        ("cell", [-99] * 59 + [99], "index == 'Cell60'"),
    ],
)
def test_dropout_curves_reach_the_right_cells(kind, midpoints, query):
    design = {"n_genes": 3000, "batch_cells": [20, 40], "group_prob": [0.5, 0.5]}
    whole = splat(**design)
    emptied = whole.obs.eval(query).to_numpy()
    thinned = splat(**design, dropout_type=kind, dropout_mid=midpoints)
    np.testing.assert_array_equal(thinned.X, np.where(emptied[:, None], 0, whole.X))


@pytest.mark.parametrize("extreme", [{"lib_loc": -30}, {"mean_shape": 0.005}, {"bcv_df": 0.001}])
def test_means_that_round_to_zero_give_plain_counts(extreme):
    counts = splat(n_genes=500, batch_cells=20, dropout_type="experiment", dropout_shape=0, **extreme).X
    assert counts.min() == 0
    assert np.mean(counts == 0) > 0.5


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_threads_change_no_count(nested, n_jobs):
    np.testing.assert_array_equal(splat(**NESTED, n_jobs=n_jobs).X, nested.X)


def test_sparse_counts_are_the_same_counts(nested):
    counts = splat(**NESTED, sparse=True).X
    assert (counts.format, counts.dtype) == ("csr", np.int32)
    np.testing.assert_array_equal(counts.toarray(), nested.X)


def test_changing_one_strength_leaves_the_other_truths_alone(nested):
    other = splat(**NESTED | {"batch_fac_loc": 0})
    pd.testing.assert_frame_equal(other.obs, nested.obs)
    pd.testing.assert_frame_equal(other.var.filter(regex="^(?!batch)"), nested.var.filter(regex="^(?!batch)"))


@pytest.mark.parametrize("rng", [1, None, 2**100, np.random.default_rng(0)], ids=["1", "None", "huge", "Generator"])
def test_a_written_file_can_repeat_its_simulation(nested, rng, tmp_path):
    adata = splat(**NESTED, rng=rng)
    assert np.mean(adata.X != nested.X) > 0.5
    adata.write_h5ad(tmp_path / "counts.h5ad")
    stored = anndata.read_h5ad(tmp_path / "counts.h5ad")
    np.testing.assert_array_equal(splat(**stored.uns["splat"]).X, adata.X)
    np.testing.assert_array_equal(stored.var, adata.var)


def test_memory_stays_under_twice_the_result():
    tracemalloc.start()
    try:
        counts = splat(n_genes=2000, batch_cells=[1500, 1500], n_jobs=2).X
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * counts.nbytes

from functools import cache

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import sc_metrics
from sc_metrics.simulate import SCENARIOS, scenario, splat

FALLING = ["none", "mild", "intermediate", "strong"]
KEYS = ("batch", "cell_type", "X_pca")
SEEDS = range(5)

# Rautenstrauch and Ohler's scores, in the order of SCENARIOS.
PUBLISHED_BRAS = {
    ("cosine", "mean_other"): [0.876, 0.925, 0.964, 0.992, 0.993],
    ("euclidean", "mean_other"): [0.938, 0.963, 0.982, 0.995, 0.995],
    ("cosine", "furthest"): [0.822, 0.889, 0.944, 0.989, 0.990],
    ("euclidean", "furthest"): [0.908, 0.943, 0.971, 0.993, 0.993],
}


@pytest.fixture(scope="module")
def embedded():
    """Give the scenario of a name and a seed, made once and kept without its counts."""

    @cache
    def make(name, seed):
        adata = scenario(name, seed)
        return anndata.AnnData(obs=adata.obs, obsm=adata.obsm)

    return make


@pytest.fixture(scope="module")
def strong():
    return scenario("strong")


def across_seeds(embedded, function, **options):
    return pd.DataFrame(
        {name: [function(embedded(name, seed), *KEYS, **options) for seed in SEEDS] for name in SCENARIOS}
    )


def test_the_design_is_the_papers(strong):
    assert strong.shape == (4000, 1000)
    assert strong.obs.groupby(["site", "batch"], observed=True).size().to_dict() == {
        ("Site1", "Batch1"): 1000,
        ("Site1", "Batch2"): 1000,
        ("Site2", "Batch3"): 1000,
        ("Site2", "Batch4"): 1000,
    }
    shares = strong.obs["cell_type"].value_counts(normalize=True, sort=False)
    np.testing.assert_allclose(shares, [0.2, 0.3, 0.5], atol=0.025)


def test_only_the_second_batch_of_a_site_gets_stray_counts(strong):
    stray = pd.Series((strong.X - splat(**strong.uns["splat"]).X).sum(axis=1), index=strong.obs_names)
    means = stray.groupby(strong.obs["batch"], observed=True).mean()
    np.testing.assert_allclose(means, [0, np.exp(0.7), 0, np.exp(0.7)], rtol=0.15)


def test_the_components_are_scanpys(strong):
    expression = anndata.AnnData(strong.X.astype(np.float32))
    sc.pp.normalize_total(expression)
    sc.pp.log1p(expression)
    sc.pp.pca(expression)
    np.testing.assert_allclose(strong.obsm["X_pca"], expression.obsm["X_pca"], atol=0.01)


def test_scenarios_of_one_seed_share_their_cells(embedded):
    for name in SCENARIOS:
        pd.testing.assert_frame_equal(embedded(name, 0).obs, embedded("none", 0).obs)
    assert not embedded("none", 1).obs.equals(embedded("none", 0).obs)


def test_threads_change_no_bit(strong):
    np.testing.assert_array_equal(scenario("strong", n_jobs=1).obsm["X_pca"], strong.obsm["X_pca"])


def test_an_unknown_scenario_lists_the_known():
    with pytest.raises(ValueError, match=r"'strong', 'intermediate', 'mild', 'none', 'overcorrected'; got 'severe'"):
        scenario("severe")


@pytest.mark.parametrize(("metric", "between"), PUBLISHED_BRAS)
def test_bras_matches_the_paper_and_falls_in_every_seed(embedded, metric, between):
    scores = across_seeds(embedded, sc_metrics.bras, metric=metric, between_cluster_distances=between)
    np.testing.assert_allclose(scores.mean(), PUBLISHED_BRAS[metric, between], atol=0.02)
    assert (np.diff(scores[FALLING]) < 0).all()


def test_cilisi_falls_in_every_seed(embedded):
    assert (np.diff(across_seeds(embedded, sc_metrics.cilisi)[FALLING]) < 0).all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_batch_asw_sees_nothing(embedded, metric):
    assert (across_seeds(embedded, sc_metrics.batch_asw, metric=metric) > 0.98).all(axis=None)


@pytest.mark.filterwarnings("ignore::sc_metrics.LeftOutWarning")  # a few cells have no edge to their own type
def test_graph_lisi_is_near_the_papers(embedded):
    first = [embedded(name, 0) for name in SCENARIOS]
    ilisi = [sc_metrics.ilisi(adata, "batch", "X_pca", distance="graph") for adata in first]
    cilisi = [sc_metrics.cilisi(adata, *KEYS, distance="graph") for adata in first]
    np.testing.assert_allclose(ilisi, [0.335, 0.489, 0.701, 0.780, 0.779], atol=0.03)
    np.testing.assert_allclose(cilisi, [0.338, 0.497, 0.706, 0.783, 0.777], atol=0.03)


def test_overcorrection_removes_batches_but_ranks_last(embedded):
    embeddings = {name: embedded(name, 0).obsm["X_pca"] for name in SCENARIOS}
    adata = anndata.AnnData(obs=embedded("none", 0).obs, obsm=embeddings)
    scores = sc_metrics.evaluate(adata, "batch", "cell_type", list(SCENARIOS)).scores
    # The mean of the paper's BRAS and CiLISI for this scenario.
    assert scores.loc["overcorrected", "batch_removal"] == pytest.approx((0.993 + 0.777) / 2, abs=0.02)
    assert scores.loc["overcorrected", "leiden_ari"] < 0.05
    assert scores["total"].idxmin() == "overcorrected"

import numpy as np
import pandas as pd
import pytest

import sc_metrics
from sc_metrics._inputs.groups import as_groups, read_groups
from sc_metrics._inputs.seeds import as_seed
from sc_metrics.evaluation.sampling import draw_sample
from sc_metrics.metrics._score import Average

from helpers import make_adata

KEYS = "batch", "cell_type"
SAMPLED = "batch_asw", "label_asw", "ilisi", "clisi", "cilisi"


def unequal_groups(rng, n_cells=5000):
    labels = rng.choice(6, n_cells, p=[0.7, 0.15, 0.1, 0.04, 0.008, 0.002])
    return as_groups(rng.choice(4, n_cells, p=[0.5, 0.3, 0.15, 0.05]), "batch"), as_groups(labels, "cell_type")


@pytest.mark.parametrize("seed", range(10))
def test_a_sample_has_its_size_every_label_and_each_batchs_share(seed):
    rng = np.random.default_rng(seed)
    (batch, label), n_wanted = unequal_groups(rng), int(rng.integers(120, 5000))
    cells = draw_sample(n_wanted, batch, label, seed).cells
    assert len(set(cells)) == len(cells) == n_wanted
    counts = np.bincount(label.codes[cells])
    assert (counts >= np.minimum(label.sizes, 10)).all()
    shares = pd.crosstab(label.codes, batch.codes, normalize="index").mul(counts, axis=0)
    assert (shares.sub(pd.crosstab(label.codes[cells], batch.codes[cells]), fill_value=0).abs() < 1).all(axis=None)


@pytest.mark.parametrize("by_label", [False, True])
@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_estimates_are_unbiased_and_their_errors_true(statistic, by_label):
    rng = np.random.default_rng(0)
    batch, label = unequal_groups(rng)
    values = label.codes + 0.5 * batch.codes + rng.normal(size=5000)
    score = Average(statistic, label if by_label else None).score(np.where(rng.random(5000) < 0.05, np.nan, values))
    samples = [draw_sample(1000, batch, label, seed) for seed in range(100)]
    estimates = np.array([sample.estimate(score) for sample in samples])
    errors = [np.std([part.estimate(score) for part in sample.resamples(0)]) for sample in samples[:3]]
    assert abs(estimates.mean() - score.value) < 0.5 * estimates.std()
    assert np.mean(errors) == pytest.approx(estimates.std(), rel=0.3)


def test_sampled_cells_are_scored_against_all_cells():
    adata = make_adata(2000)
    result = sc_metrics.evaluate(adata, *KEYS, "X_emb", sample=300, rng=5)
    cells = draw_sample(300, *(read_groups(adata, key) for key in KEYS), as_seed(5)).cells
    labels = adata.obs["cell_type"]
    scores, errors = result.scores.loc["X_emb"], result.intervals.set_index("metric")["standard_error"]
    asw, cilisi = (f(adata, *KEYS, "X_emb", per="cell").iloc[cells] for f in (sc_metrics.batch_asw, sc_metrics.cilisi))
    assert scores["batch_asw"] == pytest.approx(asw.groupby(labels, observed=True).mean().mean(), abs=1e-6)
    medians = cilisi.groupby(labels, observed=True).median()
    assert scores["cilisi"] == pytest.approx((medians * labels.value_counts(normalize=True)).sum())
    assert (scores["bras"], errors["bras"]) == (sc_metrics.bras(adata, *KEYS, "X_emb"), 0)
    assert (errors[list(SAMPLED)] > 0).all()
    assert scores[["leiden_ari", "leiden_nmi", "total"]].isna().all()
    assert "estimated from a sample of 300 of 2,000 cells" in result.notes[0]
    assert result.notes[1].startswith("leiden_ari, leiden_nmi: cannot be sampled.")


def test_a_sample_of_all_cells_is_exact(adata):
    exact, sampled = (sc_metrics.evaluate(adata, *KEYS, "X_emb", metrics=SAMPLED, sample=n) for n in (None, 10**6))
    pd.testing.assert_frame_equal(sampled.scores, exact.scores, rtol=0, atol=1e-6)
    assert (sampled.intervals["standard_error"].dropna() == 0).all()


def test_named_metrics_that_cannot_be_sampled_run_on_all_cells(adata):
    names = ["leiden_ari", "kbet"]
    exact, sampled = (
        sc_metrics.evaluate(adata, *KEYS, "X_emb", metrics=[*names, "ilisi"], resolutions=1, sample=size).scores
        for size in (None, 100)
    )
    assert sampled[names].equals(exact[names])
    assert 0 < abs(sampled["ilisi"] - exact["ilisi"]).item() < 0.1

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sc_metrics
from sc_metrics._inputs.seeds import as_seed
from sc_metrics.evaluation.draws import halves, stream
from sc_metrics.evaluation.intervals import N_HALVES
from sc_metrics.evaluation.table import METRICS

from helpers import from_arrays, make_adata

KEYS = "batch", "cell_type"


@pytest.fixture(scope="module")
def rivals():
    """A shifted embedding, a mixed one, the mixed one with a little noise, and an exact copy."""
    adata = make_adata()
    mixed = make_adata(batch_shift=0).obsm["X_emb"]
    noise = 0.1 * np.random.default_rng(0).normal(size=mixed.shape)
    adata.obsm.update(X_mixed=mixed, X_noisy=mixed + noise, X_copy=mixed.copy())
    return adata, sc_metrics.evaluate(adata, *KEYS, list(adata.obsm), uncertainty=True, resolutions=[0.3, 1])


def test_intervals_are_t_intervals_from_the_same_halves(rivals):
    adata, result = rivals
    parts = [adata[cells] for cells, _ in halves(600, N_HALVES, stream(as_seed(0), "halves"))]
    first, second = (np.array([sc_metrics.bras(part, *KEYS, key) for part in parts]) for key in ("X_emb", "X_mixed"))
    scores = result.scores["bras"]
    row = result.intervals.set_index(["embedding", "metric"]).loc["X_emb", "bras"]
    assert (row.low, row.high) == pytest.approx(
        stats.t.interval(0.95, N_HALVES - 1, scores["X_emb"], first.std(ddof=1))
    )
    row = result.differences.set_index(["embedding", "other", "metric"]).loc["X_emb", "X_mixed", "bras"]
    expected = stats.t.interval(0.95, N_HALVES - 1, scores["X_emb"] - scores["X_mixed"], (first - second).std(ddof=1))
    assert (row.low, row.high) == pytest.approx(expected)


def test_intervals_move_no_score_and_stay_in_range(rivals):
    adata, result = rivals
    plain = sc_metrics.evaluate(adata, *KEYS, "X_mixed", resolutions=[0.3, 1])
    assert plain.scores.equals(result.scores.loc[["X_mixed"]])
    assert plain.ceilings.equals(result.ceilings.loc[["X_mixed"]])
    assert len(result.intervals.query("0 <= low < score <= high <= 1")) == result.scores.size
    assert "±" in repr(result)


def test_the_ranking_shows_ties(rivals):
    _, result = rivals
    ranking = result.ranking()
    assert ranking["score"].is_monotonic_decreasing
    assert ranking["rank"].to_dict() == {"X_mixed": 1, "X_noisy": 1, "X_copy": 1, "X_emb": 4}
    assert set(ranking.loc["X_mixed", "tied_with"]) == {"X_noisy", "X_copy"}
    assert ranking.loc["X_emb", "tied_with"] == []
    copies = result.differences.query("embedding == 'X_mixed' and other == 'X_copy'")
    assert (copies[["difference", "low", "high"]] == 0).all(axis=None)


def test_without_intervals_only_equal_scores_tie():
    scores = pd.DataFrame({"bras": [0.5, np.nan, 0.9, 0.5]}, index=list("abcd"))
    ranking = sc_metrics.Evaluation(scores).ranking("bras")
    assert list(ranking.index) == list("cadb")
    assert ranking["rank"].fillna(-1).tolist() == [1, 2, 2, -1]
    assert ranking["tied_with"].tolist() == [[], ["d"], ["a"], []]
    with pytest.raises(ValueError, match="Nearest: 'bras'"):
        sc_metrics.Evaluation(scores).ranking("brass")


def test_runs_that_were_not_paired_tie_when_their_intervals_overlap():
    scores = pd.DataFrame({"total": [0.9, 0.87, 0.5]}, index=pd.Index(list("abc"), name="embedding"))
    intervals = scores.reset_index().eval("low = total - 0.02\nhigh = total + 0.02").assign(metric="total")
    assert sc_metrics.Evaluation(scores, intervals=intervals).ranking()["rank"].tolist() == [1, 1, 3]


def test_the_standard_error_matches_the_spread_over_new_cells():
    def draw(seed):
        rng = np.random.default_rng(seed)
        labels, batches = rng.integers(2, size=400), rng.integers(3, size=400)
        return from_arrays(rng.normal(size=(400, 4)) + 3 * np.eye(4)[labels] + np.eye(4)[batches + 1], labels, batches)

    spread = np.std([sc_metrics.bras(draw(seed), *KEYS, "X_emb") for seed in range(100)])
    runs = (sc_metrics.evaluate(draw(seed), *KEYS, "X_emb", metrics="bras", uncertainty=True) for seed in range(8))
    assert np.mean([run.intervals["standard_error"][0] for run in runs]) == pytest.approx(spread, rel=0.25)


def test_too_few_cells_give_no_interval_and_say_so():
    adata = make_adata(12, n_labels=1, n_batches=2)
    result = sc_metrics.evaluate(adata, *KEYS, "X_emb", metrics="cilisi", uncertainty=True)
    assert result.scores["cilisi"].notna().all()
    assert result.intervals["low"].isna().all()
    assert result.notes == ["cilisi: no interval, since half of the cells are too few to score."]


def test_reruns_see_the_halves_of_the_baseline_the_columns_and_the_expression(tmp_path):
    source, rng = make_adata(300), np.random.default_rng(0)
    points = source.obsm["X_emb"]
    obs = source.obs.assign(phase=pd.cut(points[:, 1], 3, labels=["G1", "S", "G2M"]), pseudotime=points[:, 0])
    obsm = {"X_emb": points, "X_new": make_adata(300, batch_shift=0.2).obsm["X_emb"]}
    full = anndata.AnnData(np.abs(points @ rng.normal(size=(8, 20))), obs, obsm=obsm)
    full.write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    names = ["pcr_comparison", "cell_cycle_conservation", "morans_i"]
    options = {"metrics": names, "baseline": "X_emb", "ceilings": False}
    result = sc_metrics.evaluate(backed[:280], *KEYS, "X_new", uncertainty=True, **options)
    backed.file.close()
    parts = (full[cells].copy() for cells, _ in halves(280, N_HALVES, stream(as_seed(0), "halves")))
    reruns = pd.DataFrame(sc_metrics.evaluate(part, *KEYS, "X_new", **options).scores.loc["X_new"] for part in parts)
    errors = result.intervals.query("embedding == 'X_new'").set_index("metric")["standard_error"]
    assert errors[names].to_dict() == pytest.approx(reruns[names].std().to_dict())


def test_every_metric_of_labels_and_batches_gets_an_interval():
    names = [name for name, metric in METRICS.items() if not metric.columns and "expression" not in metric.needs]
    options = {"metrics": names, "baseline": "X_emb", "resolutions": 0.5, "uncertainty": True}
    adata = make_adata(300)
    adata.obs.loc[(adata.obs["cell_type"] == "type0") & (adata.obs["batch"] == "batch0"), "batch"] = "batch1"
    result = sc_metrics.evaluate(adata, *KEYS, "X_emb", **options)
    assert result.intervals["standard_error"].between(0, 0.2).all()


def test_intervals_on_a_graph_are_called_rough(adata):
    points = adata.obsm["X_emb"]
    adata.obsp["links"] = (np.linalg.norm(points[:, None] - points, axis=2) < 3.5).astype(float)
    result = sc_metrics.evaluate(adata, *KEYS, "links", metrics="leiden_ari", resolutions=0.5, uncertainty=True)
    assert result.intervals["standard_error"][0] > 0
    assert result.notes[0].startswith("links: intervals are rough")

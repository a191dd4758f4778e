import numpy as np
import pandas as pd
import pytest

import sc_metrics
from sc_metrics._inputs.groups import as_groups, read_groups
from sc_metrics._inputs.seeds import as_seed
from sc_metrics.evaluation.draws import permute_batches, stream
from sc_metrics.metrics import _neighborhoods

from helpers import make_adata

KEYS = "batch", "cell_type"


@pytest.mark.parametrize("seed", range(5))
def test_permuting_keeps_each_labels_batches_and_the_missing_ones(seed):
    rng = np.random.default_rng(seed)
    batch, label = (as_groups(rng.choice([0, 1, 2, np.nan], 200), key) for key in KEYS)
    permuted = permute_batches(batch, label, rng)
    assert pd.crosstab(label.codes, permuted.codes).equals(pd.crosstab(label.codes, batch.codes))
    assert np.array_equal(permuted.known, batch.known)
    assert np.mean(permuted.codes != batch.codes) > 0.3


def test_a_ceiling_is_the_metric_on_permuted_batches():
    adata, names = make_adata(1500), ["bras", "cilisi", "batch_asw", "kbet_per_label", "sbee"]
    ceilings = sc_metrics.evaluate(adata, *KEYS, "X_emb", metrics=[*names, "ilisi", "clisi"]).ceilings.loc["X_emb"]
    groups = (read_groups(adata, key) for key in KEYS)
    adata.obs["batch"] = permute_batches(*groups, stream(as_seed(0), "permutation")).codes
    assert list(ceilings.index) == [*names, "ilisi", "batch_removal"]
    assert ceilings["ilisi"] == pytest.approx(sc_metrics.ilisi(adata, "batch", "X_emb"))
    for name in names:
        tolerance = 3e-3 if name == "batch_asw" else 1e-12  # its ceiling comes from 100 cells of each label
        assert ceilings[name] == pytest.approx(getattr(sc_metrics, name)(adata, *KEYS, "X_emb"), abs=tolerance)


def test_ceilings_need_no_further_search(adata, monkeypatch):
    searches, search = [], _neighborhoods.map_neighbors

    def counted(*arguments, **options):
        searches.append(options)
        return search(*arguments, **options)

    monkeypatch.setattr(_neighborhoods, "map_neighbors", counted)
    assert sc_metrics.evaluate(adata, *KEYS, "X_emb", resolutions=1, ceilings=False).ceilings is None
    assert len(searches) == 2
    sc_metrics.evaluate(adata, *KEYS, "X_emb", resolutions=1)
    assert len(searches) == 4


def test_the_gap_closed_runs_from_the_baseline_to_perfect_mixing():
    adata = make_adata(2000)
    for key, shift in {"X_half": 0.3, "X_mixed": 0}.items():
        adata.obsm[key] = make_adata(2000, batch_shift=shift).obsm["X_emb"]
    options = {"metrics": ["bras", "cilisi", "pcr_comparison"], "embeds": ["X_half", "X_mixed"]}
    result = sc_metrics.evaluate(adata, *KEYS, baseline="X_emb", **options)
    closed, bras = result.gap_closed, result.scores["bras"]
    assert (closed.loc["X_emb"] == 0).all()
    assert closed.loc["X_half"].between(0.3, 0.9).all()
    assert closed.loc["X_mixed"].between(0.93, 1.07).all()
    gap = result.ceilings.loc["X_half", "bras"] - bras["X_emb"]
    assert closed.loc["X_half", "bras"] == pytest.approx((bras["X_half"] - bras["X_emb"]) / gap)
    assert sc_metrics.evaluate(adata, *KEYS, baseline="X_mixed", **options).gap_closed["bras"].isna().all()

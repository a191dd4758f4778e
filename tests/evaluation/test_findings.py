import numpy as np
import pandas as pd
import pytest

import sc_metrics
from sc_metrics.evaluation.findings import describe_sets, overcorrection

from helpers import make_adata

KEYS = "batch", "cell_type"


@pytest.mark.parametrize("options", [{}, {"uncertainty": True, "metrics": ["bras", "leiden_nmi"]}])
def test_noise_is_overcorrected_and_a_good_integration_is_not(adata, options):
    adata.obsm["X_good"] = make_adata(batch_shift=0).obsm["X_emb"]
    adata.obsm["X_noise"] = np.random.default_rng(1).normal(size=(600, 8))
    result = sc_metrics.evaluate(adata, *KEYS, ["X_good", "X_noise"], baseline="X_emb", resolutions=0.3, **options)
    (finding,) = result.findings
    assert finding.startswith("X_noise looks overcorrected: it mixes batches better than the baseline X_emb")
    assert result.notes[0] == finding


def test_overcorrection_needs_both_changes_to_be_clear():
    rows = {"raw": (0.5, 0.8), "over": (0.9, 0.7), "worse": (0.4, 0.7), "slight": (0.9, 0.79)}
    scores = pd.DataFrame(rows, ["batch_removal", "bio_conservation"]).T
    assert [finding.split()[0] for finding in overcorrection(scores, None, "raw")] == ["over"]
    assert overcorrection(scores, None, None) == []
    wide = pd.DataFrame({"metric": scores.columns, "low": [0.3, -0.25], "high": [0.5, 0.05]})
    assert overcorrection(scores[:2], wide.assign(embedding="over", other="raw"), "raw") == []


def test_a_drop_that_seeds_alone_can_cause_needs_an_interval_to_count():
    scores = pd.DataFrame({"batch_removal": [0.55, 0.84], "bio_conservation": [0.896, 0.873]}, ["raw", "new"])
    assert overcorrection(scores, None, "raw") == []
    narrow = pd.DataFrame({"metric": scores.columns, "low": [0.27, -0.03], "high": [0.31, -0.01]})
    assert len(overcorrection(scores, narrow.assign(embedding="new", other="raw"), "raw")) == 1
    assert overcorrection(scores, narrow.assign(embedding="new", other="raw", low=np.nan, high=np.nan), "raw") == []


def test_stray_batches_are_not_called_nested():
    adata = make_adata(1200, batch_shift=0)
    adata.obsm["X_emb"][adata.obs["batch"] == "batch2", 0] += 3
    (finding,) = sc_metrics.evaluate(adata, *KEYS, "X_emb", metrics=["bras", "batch_asw"]).findings
    sentence = "In X_emb, batch 'batch2' lies apart from the other 3 batches, in some labels or in all."
    assert finding.startswith(sentence)
    assert sc_metrics.diagnose(adata, *KEYS, "X_emb").notes[0] == sentence
    assert describe_sets("X", [["a"], ["b", "c"], ["d"]]).startswith(
        "In X, batches 'a', 'd' lie apart from the other 2"
    )


def test_nesting_is_reported_only_where_batch_asw_hides_it():
    adata = make_adata(1200, batch_shift=0)
    points, batches = adata.obsm["X_emb"], adata.obs["batch"].cat.codes.to_numpy()
    adata.obsm.update(X_nested=points + 2 * np.eye(8)[batches // 2], X_flat=points + 2 * np.eye(8)[batches])
    (finding,) = sc_metrics.evaluate(adata, *KEYS, list(adata.obsm), metrics=["bras", "batch_asw"]).findings
    assert finding.startswith("X_nested has a nested batch effect")
    assert "('batch0', 'batch1'), ('batch2', 'batch3'). Batch ASW" in finding


def test_long_lists_of_batches_are_cut_short():
    sentence = describe_sets("X", [list(range(first, first + 10)) for first in range(0, 100, 10)])
    assert "10 sets" in sentence
    assert sentence.endswith("('30', '31', '32', '33', and 6 more), and 6 more.")

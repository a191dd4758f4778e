import numpy as np
import pytest

import sc_metrics
from sc_metrics.metrics import isolation
from sc_metrics.metrics._call import open_workspace

import reference
from helpers import arrays, make_adata

KEYS = "batch", "cell_type", "X_emb"


@pytest.fixture
def adata():
    """type0 is in one batch, type1 in two, and the others in all four."""
    adata = make_adata(800, n_labels=4, n_dims=4)
    batches, labels = (adata.obs[key].cat.codes for key in KEYS[:2])
    return adata[(labels > 1) | (batches <= labels)].copy()


@pytest.mark.parametrize(("max_batches", "n_isolated"), [(None, 1), (2, 2), (9, 4)])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_asw_is_the_mean_over_isolated_labels(adata, max_batches, n_isolated, metric):
    points, _, labels = arrays(adata)
    scores = (reference.silhouette(points, labels, metric) + 1) / 2
    expected = np.mean([scores[labels == f"type{code}"].mean() for code in range(n_isolated)])
    found = sc_metrics.isolated_labels_asw(adata, *KEYS, max_batches=max_batches, metric=metric)
    assert found == pytest.approx(expected, abs=1e-6)


def test_asw_asks_only_for_the_isolated_cells(adata, monkeypatch):
    asked, widths = [], isolation.silhouette_widths
    monkeypatch.setattr(isolation, "silhouette_widths", lambda *a, **k: asked.append(k["queries"]) or widths(*a, **k))
    sc_metrics.isolated_labels_asw(adata, *KEYS)
    np.testing.assert_array_equal(asked, [adata.obs["cell_type"] == "type0"])


def test_f1_is_that_of_the_best_cluster_at_any_resolution(adata):
    with open_workspace(adata, "X_emb", label_key="cell_type") as work:
        clusterings = work.neighborhoods().clusterings([0.3, 2.0], work.seed)
    members = [clusters == cluster for clusters in clusterings for cluster in set(clusters)]
    expected = [
        max(2 * np.sum(label & cells) / (label.sum() + cells.sum()) for cells in members)
        for label in (arrays(adata)[2] == name for name in ("type0", "type1"))
    ]
    found = sc_metrics.isolated_labels_f1(adata, *KEYS, max_batches=2, resolutions=[0.3, 2], per="label")
    np.testing.assert_allclose(found, [*expected, np.nan, np.nan])


def test_notes_say_which_labels_were_scored(adata):
    for data, text in [(adata, "at most 1 of the batches: 'type0'"), (make_adata(), "all are scored")]:
        assert any(text in note for note in sc_metrics.evaluate(data, *KEYS, metrics="isolated_labels_asw").notes)


def test_a_limit_that_no_label_meets():
    with pytest.raises(sc_metrics.UndefinedMetricError, match="more than 3"):
        sc_metrics.isolated_labels_asw(make_adata(), *KEYS, max_batches=3)

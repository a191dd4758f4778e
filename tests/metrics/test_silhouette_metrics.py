import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_samples

import sc_metrics

import reference
from helpers import arrays, from_arrays

KEYS = "batch", "cell_type", "X_emb"


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "chebyshev"])
@pytest.mark.parametrize("between", ["mean_other", "furthest", "nearest"])
def test_batch_silhouettes_follow_the_definition(adata, metric, between):
    def score(**options):
        if between == "nearest":
            return sc_metrics.batch_asw(adata, *KEYS, metric=metric, **options)
        return sc_metrics.bras(adata, *KEYS, metric=metric, between_cluster_distances=between, **options)

    expected = reference.batch_mixing_by_label(*arrays(adata), metric, between)
    assert score() == pytest.approx(np.mean(list(expected.values())), abs=1e-7)
    assert score(per="label").to_dict() == pytest.approx(expected, abs=1e-7)
    by_cell = score(per="cell")
    assert by_cell.index.equals(adata.obs_names)
    assert by_cell.groupby(adata.obs["cell_type"], observed=True).mean().to_dict() == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "seuclidean"])
def test_label_asw_is_scikit_learns_rescaled(adata, metric):
    points, _, labels = arrays(adata)
    expected = pd.Series((silhouette_samples(points.astype(float), labels, metric=metric) + 1) / 2)
    options = {"label_key": "cell_type", "embed": "X_emb", "metric": metric}
    assert sc_metrics.label_asw(adata, **options) == pytest.approx(expected.mean(), abs=1e-7)
    np.testing.assert_allclose(sc_metrics.label_asw(adata, **options, per="cell"), expected, atol=1e-6)
    np.testing.assert_allclose(
        sc_metrics.label_asw(adata, **options, per="label"), expected.groupby(labels).mean(), atol=1e-6
    )


def test_bras_sees_the_nested_effect_that_batch_asw_misses():
    rng = np.random.default_rng(0)
    batches = np.arange(800) % 4
    adata = from_arrays(rng.normal(size=(800, 10)) + 3 * (batches[:, None] // 2) - 1.5, ["type"] * 800, batches)
    assert sc_metrics.batch_asw(adata, *KEYS) > 0.97
    assert sc_metrics.bras(adata, *KEYS) < 0.4


def test_cells_without_a_direction_are_left_out_under_cosine_only(adata):
    adata.obsm["X_emb"][:25] = 0
    with pytest.warns(sc_metrics.LeftOutWarning, match="25 cells are all zero") as caught:
        found = sc_metrics.bras(adata, *KEYS)
    assert found == sc_metrics.bras(adata[25:], *KEYS)
    assert [warning.filename for warning in caught] == [__file__]
    assert sc_metrics.batch_asw(adata, *KEYS, per="cell").notna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"per": "batch"}, "per must be one of"),
        ({"between_cluster_distances": "nearest"}, "between_cluster_distances must be one of"),
        ({"metric": "cosin"}, "cosin"),
        ({"metric": "precomputed"}, "precomputed"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_options_are_named(adata, options, message):
    with pytest.raises(ValueError, match=message):
        sc_metrics.bras(adata, *KEYS, **options)


def test_precomputed_distances_give_the_same(adata):
    adata.obsm["distances"] = cdist(adata.obsm["X_emb"], adata.obsm["X_emb"])
    found = sc_metrics.batch_asw(adata, "batch", "cell_type", "distances", metric="precomputed")
    assert found == pytest.approx(sc_metrics.batch_asw(adata, *KEYS), abs=1e-7)

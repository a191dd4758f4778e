import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, jensenshannon

import sc_metrics
from sc_metrics._core import sbee

import reference
from helpers import arrays, awkward_points, from_arrays, make_adata


def naive_medians(points, labels, batches):
    medians = np.full((2, len(points)), np.nan)
    for cell, distances in enumerate(cdist(points, points)):
        alike = (labels == labels[cell]) & (np.arange(len(points)) != cell)
        for row, others in enumerate([alike & (batches == batches[cell]), alike & (batches != batches[cell])]):
            medians[row, cell] = np.median(distances[others]) if others.any() else np.nan
    return medians


def naive_scores(points, labels, batches, size, sensitivity):
    own, other = naive_medians(points, labels, batches)
    nearness, matches = np.exp(-(1 - np.minimum(own / other, 1)) / sensitivity), np.empty(len(points))
    for cell, neighbors in enumerate(reference.neighbors(points, size - 1)[0]):
        alike = labels == labels[cell]
        members = np.append(cell, neighbors)[: alike.sum()]
        counts = [
            (batches[cells, None] == np.unique(batches)).sum(axis=0) for cells in (members[alike[members]], alike)
        ]
        matches[cell] = 1 - jensenshannon(*counts, base=2)
    return 2 * matches * nearness / (matches + nearness)


@pytest.mark.parametrize(("size", "sensitivity"), [(90, 0.15), (20, 0.5)])
def test_sbee_follows_its_definition(size, sensitivity):
    points, batches, labels = arrays(make_adata(300))
    labels[:30], labels[np.flatnonzero(batches == "batch0")[-5:]], batches[40] = "small", "lone", "stray"
    adata, options = from_arrays(points, labels, batches), {"n_neighbors": size, "sensitivity": sensitivity}
    expected = pd.Series(naive_scores(points, labels, batches, size, sensitivity))
    by_label = expected.groupby([labels, batches]).mean().groupby(level=0).mean()
    assert np.isnan(by_label["lone"])
    assert np.isnan(expected[40])
    for per, values in [("cell", expected), ("label", by_label), (None, by_label.mean())]:
        found = sc_metrics.sbee(adata, "batch", "cell_type", "X_emb", per=per, **options)
        np.testing.assert_allclose(found, values, atol=1e-7)


@pytest.mark.parametrize("shape", ["clusters", "one dimension", "tight and far apart", "shifted", "tiny", "duplicates"])
def test_medians_are_exact_across_tiles(shape, runner, monkeypatch):
    monkeypatch.setattr(sbee, "_VALUES_PER_TILE", 1)
    points, labels = awkward_points(shape, 400)
    batches = np.random.default_rng(0).choice(5, 400, p=[0.6, 0.3, 0.07, 0.02, 0.01])
    found = sbee.median_distances(points, labels, batches, runner)
    np.testing.assert_allclose(found, naive_medians(points, labels, batches), rtol=1e-7)


def test_identical_cells_sorted_by_batch_are_mixed():
    adata = from_arrays(np.full((200, 3), 0.1), ["a"] * 200, np.repeat(range(4), 50))
    assert sc_metrics.sbee(adata, "batch", "cell_type", "X_emb") > 0.9


def test_the_published_rules_for_missing_and_zero_medians():
    medians = np.array([[1, np.nan, 0, 1, 2], [np.nan, 1, 0, 0, 1]])
    np.testing.assert_array_equal(sbee.cell_scores(np.ones(5), medians, published=True), [1, 0, 0, 0, 1])
    np.testing.assert_array_equal(sbee.cell_scores(np.ones(5), medians), [np.nan, np.nan, 1, 1, 1])


def test_no_label_spans_two_batches(adata):
    with pytest.raises(sc_metrics.UndefinedMetricError, match="two batches"):
        sc_metrics.sbee(adata, "batch", "batch", "X_emb")

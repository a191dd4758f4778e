import numpy as np
import pytest

import sc_metrics
from sc_metrics._core.connectivities import connectivities
from sc_metrics._core.neighbors.search import Search, nearest_neighbors

import reference
from helpers import arrays, make_adata

KEYS = "batch", "cell_type", "X_emb"


@pytest.fixture
def uneven():
    """Labels of 8, 20 and 70 cells and one in a single batch, beside the large ones."""
    adata = make_adata(700)
    labels = np.asarray(adata.obs["cell_type"], object)
    labels[:8], labels[8:28], labels[28:98] = "eight", "twenty", "seventy"
    labels[98:200][adata.obs["batch"].to_numpy()[98:200] == "batch0"] = "one batch"
    adata.obs["cell_type"] = labels
    return adata


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("n_cells", "perplexity"), [(600, 30), (600, 5), (90, 30), (89, 30), (60, 30), (12, 30)])
def test_lisi_follows_the_definition(n_cells, perplexity, metric):
    adata = make_adata(n_cells)
    points, batches, _ = arrays(adata)
    found = sc_metrics.lisi(adata, "batch", "X_emb", perplexity=perplexity, metric=metric)
    assert found.index.equals(adata.obs_names)
    np.testing.assert_allclose(
        found, reference.embedding_lisi(points, batches, 3 * perplexity - 1, perplexity, metric), atol=1e-7
    )


def test_ilisi_and_clisi_scale_the_median(adata):
    points, batches, labels = arrays(adata)
    assert sc_metrics.ilisi(adata, "batch", "X_emb") == pytest.approx(
        (np.median(reference.embedding_lisi(points, batches)) - 1) / 3
    )
    purity = (3 - reference.embedding_lisi(points, labels)) / 2
    assert sc_metrics.clisi(adata, "cell_type", "X_emb") == pytest.approx(np.median(purity))
    assert sc_metrics.clisi(adata, "cell_type", "X_emb", per="label")["type1"] == pytest.approx(
        np.median(purity[labels == "type1"])
    )


def scored_labels(adata):
    points, batches, labels = arrays(adata)
    for label in sorted(set(labels) - {"eight", "one batch"}):
        yield label, points[labels == label], batches[labels == label]


def test_cilisi_is_ilisi_within_labels_weighted_by_size(uneven):
    expected, sizes = {"eight": np.nan, "one batch": np.nan}, {}
    for label, points, batches in scored_labels(uneven):
        expected[label] = (np.median(reference.embedding_lisi(points, batches)) - 1) / (len(set(batches)) - 1)
        sizes[label] = len(points)
    assert sc_metrics.cilisi(uneven, *KEYS, per="label").to_dict() == pytest.approx(expected, nan_ok=True)
    assert sc_metrics.cilisi(uneven, *KEYS) == pytest.approx(
        sum(expected[name] * n for name, n in sizes.items()) / sum(sizes.values())
    )


def test_options_give_the_cilisi_of_scintegrationmetrics(uneven):
    values = []
    for _, points, batches in scored_labels(uneven):
        around = batches[reference.neighbors(points, min(30, len(points) - 1))[0]]
        simpson = sum((around == batch).mean(axis=1) ** 2 for batch in set(batches))
        values.append((1 / simpson - 1) / (len(set(batches)) - 1))
    options = {"n_neighbors": 30, "statistic": "mean"}
    assert sc_metrics.cilisi(uneven, *KEYS, **options) == pytest.approx(np.concatenate(values).mean())
    assert sc_metrics.cilisi(uneven, *KEYS, **options, weights="labels") == pytest.approx(
        np.mean([part.mean() for part in values])
    )


def graph_lisi(graph, groups):
    values = np.where(graph.sum(axis=1) > 0, 1, np.nan)
    indices, distances = reference.path_neighbors(graph, 90)
    far = np.isfinite(distances[:, -1]) & (len(groups) > 90)
    values[far] = reference.lisi(indices[far], distances[far], groups, 30)
    return values


def test_graph_distances_follow_the_papers_procedure(uneven, runner):
    points, batches, labels = arrays(uneven)
    graph = uneven.obsp["graph"] = connectivities(nearest_neighbors(points, Search(14), runner), runner)
    found = sc_metrics.lisi(uneven, "batch", "X_emb", distance="graph")
    np.testing.assert_allclose(found, graph_lisi(graph, batches), atol=1e-7)
    np.testing.assert_array_equal(sc_metrics.lisi(uneven, "batch", "graph"), found)

    expected = 0
    for label in ("type0", "type1", "type2"):  # the others have one batch or under 91 cells, and count as 0
        cells = np.flatnonzero(labels == label)
        expected += len(cells) / 700 * (np.nanmedian(graph_lisi(graph[cells][:, cells], batches[cells])) - 1) / 3
    with pytest.warns(sc_metrics.LeftOutWarning, match="reach under 90|no edge"):
        assert sc_metrics.cilisi(uneven, *KEYS, distance="graph") == pytest.approx(expected)


@pytest.mark.parametrize(
    "options", [{"distance": "path"}, {"perplexity": 0}, {"n_neighbors": 10}, {"metric": "l1"}, {"per": "label"}]
)
def test_bad_options_are_named(adata, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        sc_metrics.ilisi(adata, "batch", "X_emb", **options)

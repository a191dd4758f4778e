import numpy as np
import pytest
from scipy import sparse, stats

import sc_metrics
from sc_metrics._core.kbet import batch_shares, cells_to_test, chi_square, p_values

import reference
from helpers import arrays, from_arrays, make_adata


def naive_p_values(indices, batches):
    names, counts = np.unique(batches, return_counts=True)
    members = batches[np.column_stack([np.arange(len(batches)), indices])]
    observed = (members[:, :, None] == names).sum(axis=1)
    return stats.chisquare(observed, members.shape[1] * counts / counts.sum(), axis=1).pvalue


def default_size(batches):
    return min(70, max(10, len(batches) // (4 * len(set(batches)))))


def naive_accepted(points, batches, size=None, alpha=0.05):
    indices, _ = reference.neighbors(points, (size or default_size(batches)) - 1)
    return naive_p_values(indices, batches) >= alpha


@pytest.mark.parametrize(("size", "alpha"), [(None, 0.05), (12, 0.3)])
def test_kbet_is_the_chi_square_test_of_each_neighbourhood(adata, size, alpha):
    points, batches, _ = arrays(adata)
    expected = naive_accepted(points, batches, size, alpha)
    assert 0 < expected.mean() < 1
    found = sc_metrics.kbet(adata, "batch", "X_emb", n_neighbors=size, alpha=alpha, per="cell")
    np.testing.assert_array_equal(found, expected)
    assert sc_metrics.kbet(adata, "batch", "X_emb", n_neighbors=size, alpha=alpha) == pytest.approx(expected.mean())


def test_each_label_has_its_own_neighbours_shares_and_size():
    adata = make_adata(1200, batch_shift=0.3)
    adata = adata[(adata.obs["cell_type"] != "type0") | adata.obs["batch"].isin(["batch0", "batch2"])]
    points, batches, labels = arrays(adata)
    inside = [labels == label for label in np.unique(labels)]
    assert len({default_size(batches[cells]) for cells in inside}) > 1
    expected = [naive_accepted(points[cells], batches[cells]).mean() for cells in inside]
    np.testing.assert_allclose(sc_metrics.kbet_per_label(adata, "batch", "cell_type", "X_emb", per="label"), expected)
    assert sc_metrics.kbet_per_label(adata, "batch", "cell_type", "X_emb") == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("n_cells", [10, 16, 40])
def test_a_small_label_is_told_mixed_from_apart(n_cells):
    line, batches = np.arange(n_cells, dtype=float), np.arange(n_cells) % 2
    for shift, expected in [(0, 1), (1000, 0)]:
        adata = from_arrays((line + shift * batches)[:, None], ["a"] * n_cells, batches)
        assert sc_metrics.kbet_per_label(adata, "batch", "cell_type", "X_emb") == expected


def test_identical_cells_sorted_by_batch_are_mixed():
    adata = from_arrays(np.ones((200, 3)), ["a"] * 200, np.repeat(range(4), 50))
    assert sc_metrics.kbet(adata, "batch", "X_emb") > 0.85
    assert sc_metrics.kbet_per_label(adata, "batch", "cell_type", "X_emb") > 0.85


def test_labels_that_cannot_be_tested_are_named(adata):
    points, batches, labels = arrays(adata)
    labels[:9], labels[np.flatnonzero(batches == "batch0")[-20:]] = "few", "lone"
    result = sc_metrics.evaluate(
        from_arrays(points, labels, batches), "batch", "cell_type", "X_emb", metrics="kbet_per_label"
    )
    kept = ~np.isin(labels, ["few", "lone"])
    clean = from_arrays(points[kept], labels[kept], batches[kept])
    assert result.scores.iloc[0, 0] == sc_metrics.kbet_per_label(clean, "batch", "cell_type", "X_emb")
    assert any("'few', 'lone'" in note for note in result.notes)


def test_a_graph_gives_the_cells_that_walks_visit_most():
    adata, rng = make_adata(200, n_labels=1, n_batches=2), np.random.default_rng(0)
    points, batches, _ = arrays(adata)
    weights = np.zeros((200, 200))
    np.put_along_axis(weights, reference.neighbors(points, 8)[0], rng.random((200, 8)), axis=1)
    weights += weights.T
    adata.obsp["graph"] = sparse.csr_matrix(weights)
    step = weights / weights.sum(axis=1, keepdims=True)
    visits = step + step @ step + step @ step @ step - 10 * np.eye(200)
    expected = naive_p_values(np.argsort(-visits, axis=1)[:, :24], batches) >= 0.05
    np.testing.assert_array_equal(sc_metrics.kbet(adata, "batch", "graph", per="cell"), expected)
    assert sc_metrics.kbet_per_label(adata, "batch", "cell_type", "graph") == pytest.approx(expected.mean())


def chains(*lengths):
    links = [sparse.eye_array(length, k=1) + sparse.eye_array(length, k=-1) for length in lengths]
    return sparse.block_diag(links, format="csr")


def test_cells_of_a_graph_that_reach_too_few_are_rejected():
    adata = from_arrays(np.zeros((400, 1)), ["a"] * 400, np.arange(400) // 2 % 2)
    adata.obsp["graph"] = sparse.csr_matrix(chains(392, 8))
    with pytest.warns(sc_metrics.LeftOutWarning, match="reach too few others: 8"):
        assert sc_metrics.kbet(adata, "batch", "graph") == 392 / 400


def test_padding_shortens_a_neighbourhood():
    batches, indices = np.array([0, 0, 0, 1, 1, 2]), np.array([[1, 2, -1], [3, 4, 5]])
    statistics = chi_square(np.array([0, 1]), indices, batches, batch_shares(batches))
    expected = [stats.chisquare(counts, sum(counts) * np.array([3, 2, 1]) / 6) for counts in ([3, 0, 0], [1, 2, 1])]
    np.testing.assert_allclose(np.c_[statistics, p_values(statistics, 3)], [tuple(test) for test in expected])


@pytest.mark.parametrize(("lengths", "n_kept"), [((12,), 12), ((30, 10), 30), ((30, 11), 0), ((30, 31, 2), 61)])
def test_components_under_three_neighbourhoods_are_dropped(lengths, n_kept):
    np.testing.assert_array_equal(cells_to_test(chains(*lengths), 10), np.arange(n_kept))


@pytest.mark.parametrize("option", [{"alpha": 0}, {"alpha": np.nan}, {"n_neighbors": 1}, {"n_neighbors": 10**6}])
def test_bad_options_are_named(adata, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        sc_metrics.kbet(adata, "batch", "X_emb", **option)

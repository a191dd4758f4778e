import numpy as np
import pytest
from scipy import sparse, stats

import sc_metrics
from sc_metrics._core.trajectory import diffusion_pseudotime
from sc_metrics.metrics._call import open_workspace

from helpers import from_arrays


def curve(n_cells=300, noise=0.15):
    rng = np.random.default_rng(0)
    time = rng.random(n_cells)
    points = np.c_[np.cos(3 * time), np.sin(3 * time)] + noise * rng.normal(size=(n_cells, 2))
    adata = from_arrays(points, (4 * time).astype(int), np.arange(n_cells) % 2)
    adata.obs["pseudotime"] = time
    return adata


def graph_of(adata):
    with open_workspace(adata, "X_emb") as work:
        return work.neighborhoods().graph()


def naive_pseudotime(weights, root):
    density = weights.sum(axis=1)
    kernel = weights / np.outer(density, density)
    values, vectors = np.linalg.eigh(kernel / np.sqrt(np.outer(kernel.sum(axis=1), kernel.sum(axis=1))))
    coordinates = vectors[:, -10:] * np.append(values[-10:-1] / (1 - values[-10:-1]), 1)
    return np.linalg.norm(coordinates - coordinates[root], axis=1)


def test_the_score_is_the_rank_correlation_with_diffusion_pseudotime():
    adata = curve()
    time, labels, graph = adata.obs["pseudotime"].to_numpy(), adata.obs["cell_type"].to_numpy(int), graph_of(adata)
    found = diffusion_pseudotime(graph, time, labels)
    root = found.argmin()
    assert labels[root] == 0
    expected = naive_pseudotime(graph.toarray().astype(float), root)
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    scaled = (stats.spearmanr(time, expected).statistic + 1) / 2
    assert 0.95 < sc_metrics.trajectory_conservation(adata, "cell_type", "X_emb") == pytest.approx(scaled, abs=1e-5)
    halves = [(stats.spearmanr(time[first::2], expected[first::2]).statistic + 1) / 2 for first in (0, 1)]
    by_batch = sc_metrics.trajectory_conservation(adata, "cell_type", "X_emb", batch_key="batch")
    assert by_batch == pytest.approx(np.mean(halves), abs=1e-5)


def test_a_long_clean_trajectory_keeps_its_order():
    assert sc_metrics.trajectory_conservation(curve(4000, noise=0.005), "cell_type", "X_emb") > 0.999


def test_the_order_of_the_rows_does_not_choose_the_root():
    adata = curve(noise=0.3)
    scores = [sc_metrics.trajectory_conservation(adata[::step], "cell_type", "X_emb") for step in (1, -1)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-9)


def test_cells_without_a_pseudotime_are_taken_out_of_the_graph():
    adata = curve()
    adata.obsp["graph"] = sparse.csr_matrix(graph_of(adata))
    adata.obs["dpt_pseudotime"] = adata.obs["pseudotime"].mask(np.arange(300) < 40, np.inf)
    expected = sc_metrics.trajectory_conservation(adata[40:], "cell_type", "graph", pseudotime_key="pseudotime")
    assert sc_metrics.trajectory_conservation(adata, "cell_type", "X_emb") == pytest.approx(expected)


def test_cells_that_are_cut_off():
    adata = curve()
    labels = adata.obs["cell_type"].to_numpy(int)[:, None]
    adata.obsm["no end"], adata.obsm["no start"] = (adata.obsm["X_emb"] + 100 * (labels == cut) for cut in (3, 0))
    with pytest.warns(sc_metrics.LeftOutWarning, match=f"{np.sum(labels == 3)} of the trajectory's 300"):
        assert 0.3 < sc_metrics.trajectory_conservation(adata, "cell_type", "no end") < 0.6
    with pytest.warns(sc_metrics.LeftOutWarning, match="earliest label"):
        assert sc_metrics.trajectory_conservation(adata, "cell_type", "no start") == 0


@pytest.mark.parametrize(
    ("values", "cause"), [(1.0, "fewer than two"), (np.nan, "fewer than two"), ("early", "numbers")]
)
def test_a_pseudotime_that_orders_nothing(values, cause):
    adata = curve()
    adata.obs["pseudotime"] = values
    with pytest.raises(ValueError, match=cause):
        sc_metrics.trajectory_conservation(adata, "cell_type", "X_emb")

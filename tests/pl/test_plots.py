import io
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import sc_metrics
from sc_metrics import pl

from helpers import make_adata
from results import MARKUP_NAMES, from_scores, random_evaluation

OF_SCORES = [pl.results_table, pl.tradeoff, pl.resolution_curve]
OF_DIAGNOSES = [pl.mixing_heatmap, pl.batch_tree]


def texts(items):
    return [item.get_text() for item in items]


def assert_readable(ax, names):
    """The names lie inside the figure, and none covers another."""
    ax.figure.draw_without_rendering()
    boxes = [name.get_window_extent().padded(-1) for name in names]
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@pytest.mark.parametrize("plot", OF_SCORES + OF_DIAGNOSES)
def test_plots_draw_on_the_given_axes_and_names_stay_text(plot, diagnosis):
    ax = Figure().subplots()
    assert plot(diagnosis if plot in OF_DIAGNOSES else random_evaluation(["X_pca", *MARKUP_NAMES]), ax=ax) is ax
    assert not plt.get_fignums()
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.BytesIO(), format="svg")
    assert set(MARKUP_NAMES) <= {element.text for element in ElementTree.fromstring(svg.getvalue()).iter()}


@pytest.mark.parametrize("n_embeddings", [2, 20])
@pytest.mark.parametrize("plot", OF_SCORES)
def test_every_embedding_can_be_read(plot, n_embeddings):
    ax = plot(random_evaluation([f"X_{'scanvi' * (number % 9)}_{number}" for number in range(n_embeddings)]))
    names = [*ax.get_yticklabels(), *ax.get_xticklabels()] if plot is pl.results_table else ax.get_legend().get_texts()
    assert sum(name.startswith("X_") for name in texts(names)) == n_embeddings
    assert_readable(ax, names)


def test_100_batches_can_be_read():
    diagnosis = sc_metrics.diagnose(make_adata(1500, n_batches=100), "batch", "cell_type", "X_emb")
    heatmap, tree = pl.mixing_heatmap(diagnosis), pl.batch_tree(diagnosis)
    assert texts(heatmap.get_xticklabels()) == texts(tree.get_yticklabels())
    assert len(tree.get_yticklabels()) == 100
    assert_readable(heatmap, heatmap.get_xticklabels())
    assert_readable(tree, tree.get_yticklabels())


def test_the_table_has_the_scores_best_first():
    ax = pl.results_table(from_scores({"worse": {"bras": 0.25}, "graph": {"bras": np.nan}, "better": {"bras": 0.75}}))
    assert texts(ax.get_yticklabels()) == ["better", "worse", "graph"]
    assert texts(ax.texts) == ["1", "2", "n/a", "Batch removal", "0.750", "0.250", "n/a"]
    better, worse, _ = (sum(patch.get_facecolor()) for patch in ax.patches[3:])
    assert better < worse


def test_the_tradeoff_has_each_score_with_its_interval():
    result = random_evaluation(["a", "b"])
    ax = pl.tradeoff(result)
    bounds = result.intervals.set_index(["embedding", "metric"])[["low", "high"]]
    for name, (point, _, (across, upward)) in zip(result.ranking().index, ax.containers, strict=True):
        assert point.get_xydata().tolist() == [result.scores.loc[name, ["batch_removal", "bio_conservation"]].tolist()]
        np.testing.assert_allclose(across.get_segments()[0][:, 0], bounds.loc[name, "batch_removal"])
        np.testing.assert_allclose(upward.get_segments()[0][:, 1], bounds.loc[name, "bio_conservation"])


def test_the_tradeoff_needs_neither_intervals_nor_summaries():
    result = from_scores({"a": {"bras": 0.5, "clisi": 0.9}, "graph": {"clisi": 0.8}})
    assert texts(pl.tradeoff(result, x="bras", y="clisi").get_legend().get_texts()) == ["a"]
    with pytest.raises(ValueError, match="No embedding has both batch_removal and bio_conservation"):
        pl.tradeoff(result)


def test_the_resolution_curve_marks_the_peak():
    result = random_evaluation(["a"])
    (line,) = pl.resolution_curve(result, score="nmi").lines
    np.testing.assert_array_equal(line.get_xydata(), result.sweeps[["resolution", "nmi"]])
    assert line.get_markevery() == [result.sweeps["nmi"].argmax()]
    with pytest.raises(ValueError, match="Nothing was clustered"):
        pl.resolution_curve(replace(result, sweeps=None))


def test_the_heat_map_has_each_group_under_its_names(diagnosis):
    ax = pl.mixing_heatmap(replace(diagnosis, groups=diagnosis.groups[:-1]), color="shortfall")
    labels, batches, values = texts(ax.get_yticklabels()), texts(ax.get_xticklabels()), ax.images[0].get_array()
    assert labels[0] == diagnosis.groups["label"][0]
    for group in diagnosis.groups[:-1].itertuples():
        assert values[labels.index(group.label), batches.index(group.batch)] == group.shortfall
    assert values.mask.sum() == 1


def test_the_tree_joins_at_the_distances_and_colours_the_sites(diagnosis):
    ax = pl.batch_tree(diagnosis)
    assert [bracket[1, 0] for bracket in ax.collections[0].get_segments()] == diagnosis.tree[:, 2].tolist()
    by_color = {}
    for name in ax.get_yticklabels():
        by_color.setdefault(to_hex(name.get_color()), set()).add(name.get_text())
    assert sorted(by_color.values(), key=len) == [set(MARKUP_NAMES[1::2]), set(MARKUP_NAMES[::2])]

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_samples

from sc_metrics._core.runs import gather_runs
from sc_metrics._core.silhouette import euclidean
from sc_metrics._core.silhouette.bounds import could_be_nearest, shapes_of
from sc_metrics._core.silhouette.widths import silhouette_widths

import reference
from helpers import AWKWARD_SHAPES, awkward_points

RULES = ["nearest", "mean_other", "furthest"]


@pytest.mark.parametrize("shape", AWKWARD_SHAPES)
def test_euclidean_widths_equal_float64_on_both_paths(shape, runner):
    points, groups = awkward_points(shape, 1400)
    expected = reference.silhouette(points, groups)
    np.testing.assert_allclose(silhouette_widths(points, groups, runner), expected, atol=1e-5)
    np.testing.assert_allclose(silhouette_widths(points, groups, runner, parts=0 * groups), expected, atol=1e-5)


@pytest.mark.parametrize("between", RULES)
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock", "correlation"])
@pytest.mark.parametrize("n_groups", [3, 50])
def test_every_rule_and_metric_within_parts(metric, between, n_groups, runner):
    rng = np.random.default_rng(n_groups)
    groups, parts = rng.integers(-1, n_groups, 300), rng.integers(-1, 2, 300)
    points = rng.normal(size=(300, 5)) + groups[:, None] % 3
    expected = np.full(300, np.nan)
    for part in (0, 1):
        cells = (parts == part) & (groups >= 0)
        expected[cells] = reference.silhouette(points[cells], groups[cells], metric, between)
    found = silhouette_widths(points, groups, runner, parts=parts, metric=metric, between=between)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_groups_larger_than_a_task_equal_scikit_learn(runner):
    points, groups = awkward_points("clusters", 6000)
    expected = silhouette_samples(points, groups)
    np.testing.assert_allclose(silhouette_widths(points, groups, runner), expected, atol=1e-6)
    np.testing.assert_allclose(silhouette_widths(points, groups, runner, parts=0 * groups), expected, atol=1e-6)


@pytest.mark.parametrize("between", RULES)
def test_queries_get_the_widths_that_they_have_among_all(between, runner):
    points, groups = awkward_points("clusters", 700)
    queries = np.arange(700) % 7 == 0
    expected = np.where(queries, silhouette_widths(points, groups, runner, between=between), np.nan)
    np.testing.assert_allclose(
        silhouette_widths(points, groups, runner, between=between, queries=queries), expected, atol=1e-6
    )


def test_parts_too_large_to_hold_all_sums_give_the_same(runner, monkeypatch):
    points, groups = awkward_points("clusters", 700)
    monkeypatch.setattr(euclidean, "_SUMS_PER_PART", 10)
    found = silhouette_widths(points, groups, runner, parts=0 * groups, between="mean_other")
    np.testing.assert_allclose(found, reference.silhouette(points, groups, between="mean_other"), atol=1e-6)


def test_cosine_keeps_its_digits_when_all_cells_point_one_way(runner):
    points, groups = awkward_points("clusters", 400)
    points += 1e6
    units = points / np.linalg.norm(points, axis=1, keepdims=True)
    expected = reference.silhouette(units, groups, "sqeuclidean")
    np.testing.assert_allclose(silhouette_widths(points, groups, runner, metric="cosine"), expected, atol=1e-7)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_coinciding_groups_and_lone_cells_have_width_zero(metric, runner):
    points = np.array([[5.0, -1, 2]] * 40 + [[0.1, 0.7, 0.3]] * 301)
    groups = np.repeat([0, 1, 2, 3], [40, 170, 130, 1])
    expected = np.repeat([1, 0], [40, 301])
    np.testing.assert_array_equal(silhouette_widths(points, groups, runner, metric=metric), expected)


def test_bounds_keep_the_nearest_group_and_drop_most_others(runner):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), 60)
    points = 2 * rng.normal(size=(20, 8))[groups] + rng.exponential(size=(1200, 8))
    cells = np.arange(1200)
    runs = gather_runs(points, 1.0, cells, np.arange(0, 1201, 60), runner)
    possible = could_be_nearest(runs, cells, groups, slice(None), shapes_of(runs, runner))
    mean_distances = cdist(points, points).reshape(20, 60, -1).mean(axis=1)
    mean_distances[groups, np.arange(1200)] = np.inf
    assert possible[mean_distances.argmin(axis=0), np.arange(1200)].all()
    assert possible.sum(axis=0).mean() < 2

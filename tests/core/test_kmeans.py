import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from sc_metrics._core import kmeans as module
from sc_metrics._core.kmeans import kmeans
from sc_metrics._runtime.tasks import Runner, open_runner


def blobs(n_points=900, n_blobs=6, spread=0.05, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_blobs, size=n_points)
    return rng.normal(size=(n_blobs, 7))[truth] + spread * rng.normal(size=(n_points, 7)), truth


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-6, 0), (1e6, 0), (1, 1e8)])
def test_finds_separate_blobs_at_any_scale(scale, shift):
    points, truth = blobs()
    assert adjusted_rand_score(truth, kmeans(points * scale + shift, 6, 0, Runner()).labels) == 1


@pytest.mark.parametrize("seed", range(5))
def test_skipping_points_changes_no_round(seed):
    points, _ = blobs(spread=1.0, seed=seed)
    centres = points[:8].copy()
    expected = KMeans(8, init=centres.copy(), n_init=1, tol=0).fit(points)
    labels = module._lloyd(points, (points**2).sum(axis=1), centres, 0.0)
    np.testing.assert_array_equal(labels, expected.labels_)
    np.testing.assert_allclose(centres, expected.cluster_centers_, atol=1e-12)


def test_inertia_is_the_labels_own_and_as_low_as_scikit_learns():
    points, _ = blobs(n_blobs=12, spread=0.5)
    labels, inertia = kmeans(points, 12, 0, Runner())
    means = np.array([points[labels == cluster].mean(axis=0) for cluster in range(12)])
    assert inertia == pytest.approx(cdist(points, means, "sqeuclidean")[np.arange(900), labels].sum(), rel=1e-12)
    assert inertia <= 1.005 * KMeans(12, n_init=10, random_state=0).fit(points).inertia_


def test_the_seed_alone_decides_the_result():
    points, _ = blobs(spread=2.0)
    results = []
    for n_jobs, seed in [(1, 5), (3, 5), (1, 6)]:
        with open_runner(n_jobs) as runner:
            results.append(kmeans(points, 9, seed, runner))
    np.testing.assert_array_equal(results[0].labels, results[1].labels)
    assert results[0].inertia == results[1].inertia != results[2].inertia


@pytest.mark.parametrize(("dtype", "order"), [(np.float64, "C"), (np.float32, "F"), (np.int8, "C")])
def test_takes_read_only_input_of_any_type(dtype, order):
    points, truth = blobs()
    points = np.array(points * 20, dtype=dtype, order=order)
    points.flags.writeable = False
    assert adjusted_rand_score(truth, kmeans(points, 6, 0, Runner()).labels) == 1


@pytest.mark.parametrize(("n_distinct", "n_clusters"), [(1, 1), (1, 4), (3, 3), (3, 8), (3, 1000)])
def test_identical_points_stay_together(n_distinct, n_clusters):
    points, truth = blobs(n_blobs=n_distinct, spread=0)
    labels, inertia = kmeans(points, n_clusters, 0, Runner())
    assert set(labels) == set(range(n_distinct))
    assert adjusted_rand_score(truth, labels) == 1
    assert inertia == pytest.approx(0, abs=1e-18)

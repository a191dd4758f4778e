import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import sc_metrics
from sc_metrics.metrics._call import open_workspace

from helpers import arrays, from_arrays


@pytest.fixture
def blobs():
    """Three clear blobs, whose labels of 40, 200 and 360 cells do not quite follow them."""
    rng = np.random.default_rng(0)
    points = 30 * np.eye(3)[np.arange(600) // 200] + rng.normal(size=(600, 3))
    return from_arrays(points, np.repeat(list("abc"), [40, 200, 360]), np.arange(600) % 2)


def test_kmeans_scores_match_scikit_learn(blobs):
    points, _, labels = arrays(blobs)
    clusters = KMeans(3, random_state=0).fit_predict(points)
    assert sc_metrics.kmeans_ari(blobs, "cell_type", "X_emb") == pytest.approx(adjusted_rand_score(labels, clusters))
    expected = normalized_mutual_info_score(labels, clusters)
    assert sc_metrics.kmeans_nmi(blobs, "cell_type", "X_emb") == pytest.approx(expected)


def test_balanced_ari_is_the_ari_of_labels_of_one_size(blobs):
    labels = arrays(blobs)[2]
    with open_workspace(blobs, "X_emb", label_key="cell_type") as work:
        clusterings = work.neighborhoods().clusterings([0.1, 1.0], work.seed)
    # Repeating the cells makes the labels equal without rounding, and the published formula rounds down.
    repeated = np.repeat(np.arange(600), np.repeat([45, 9, 5], [40, 200, 360]))
    expected = max(adjusted_rand_score(labels[repeated], clusters[repeated]) for clusters in clusterings)
    found = sc_metrics.balanced_ari(blobs, "cell_type", "X_emb", resolutions=[0.1, 1])
    assert found == pytest.approx(expected, abs=0.005)
    assert abs(found - sc_metrics.leiden_ari(blobs, "cell_type", "X_emb", resolutions=[0.1, 1])) > 0.015

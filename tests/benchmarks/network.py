"""Print the figures under "Speed and memory" in docs/networks.md.

python tests/benchmarks/network.py [select_k] [memory] [kmeans]
"""

import resource
import sys
import time

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from sc_metrics import network
from sc_metrics._core.kmeans import kmeans
from sc_metrics._runtime.tasks import open_runner

WEIGHTS = {"weights_within": (0.5, 1), "weights_between": (0.3, 0.5)}


def timed(function, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return result, time.perf_counter() - wall, time.process_time() - cpu


def compare(title, ours, theirs, data, repeats):
    (our_result, our_wall, our_cpu), (their_result, their_wall, their_cpu) = (
        min((timed(function, data) for _ in range(repeats)), key=lambda run: run[1]) for function in (ours, theirs)
    )
    print(
        f"{title}: {our_wall:.3f} s against {their_wall:.3f} s, {their_wall / our_wall:.1f}x "
        f"({their_cpu / our_cpu:.1f}x in CPU time); results {our_result:.7g} and {their_result:.7g}",
        flush=True,
    )


def cells(n_cells, n_dims):
    """Thirty overlapping types of unequal size."""
    rng = np.random.default_rng(0)
    types = rng.choice(30, n_cells, p=rng.dirichlet(np.ones(30)))
    return 2 * rng.normal(size=(30, n_dims))[types] + rng.normal(size=(n_cells, n_dims))


def scikit_learn_k(weights):
    from sklearn.cluster import SpectralClustering
    from sklearn.metrics import silhouette_score

    distances = 1 - weights
    np.fill_diagonal(distances, 0)
    scores = {}
    for k in range(2, 21):
        labels = SpectralClustering(k, affinity="precomputed", random_state=0).fit_predict(weights)
        scores[k] = silhouette_score(distances, labels, metric="precomputed")
    return max(scores, key=scores.get)


def time_select_k():
    for sizes, repeats in [([200] * 3, 3), ([1667, 1667, 1666], 1)]:
        for p_within, p_between in [(0.3, 0.1), (1, 1)]:
            weights = network.stochastic_block_model(sizes, p_within, p_between, **WEIGHTS)[0].toarray()
            title = f"select_k against scikit-learn, {sum(sizes)} nodes, p = ({p_within}, {p_between})"
            compare(title, lambda weights: network.select_k(weights).k, scikit_learn_k, weights, repeats)


def measure_memory(n_cells=100_000):
    points = cells(n_cells, 5)
    distances, neighbours = (found[:, 1:] for found in KDTree(points).query(points, 15))
    weights = np.exp(-3 * (distances - distances[:, :1]) / (distances[:, -1:] - distances[:, :1]))
    directed = sparse.csr_array((weights.ravel(), neighbours.ravel(), 14 * np.arange(n_cells + 1)), (n_cells,) * 2)
    graph = directed.maximum(directed.T)
    selection, wall, cpu = timed(network.select_k, graph)
    _, scoring, _ = timed(network.silhouette, graph, selection.labels)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in KiB
    print(f"{n_cells}-node neighbour graph: select_k {wall:.1f} s ({cpu:.1f} s of CPU), silhouette {scoring:.2f} s")
    print(f"peak memory of the whole process: {peak:.0f} MiB", flush=True)


def time_kmeans():
    from scib_metrics.utils import KMeans as ScibKMeans
    from sklearn.cluster import KMeans

    def ours(points):
        with open_runner() as runner:
            return kmeans(points, 30, 0, runner).inertia

    peers = {
        "scikit-learn (10 starts)": lambda points: KMeans(30, n_init=10, random_state=0).fit(points).inertia_,
        "scib-metrics (1 start)": lambda points: float(ScibKMeans(30).fit(points.copy()).inertia_),
    }
    for name, peer in peers.items():
        compare(f"k-means (10 starts) against {name}", ours, peer, cells(100_000, 30).astype(np.float32), 1)


if __name__ == "__main__":
    network.select_k(network.stochastic_block_model([20, 20], 0.9, 0.1)[0])  # compiles the kernels
    # Memory comes first, since a process's peak never falls.
    for name, job in {"memory": measure_memory, "select_k": time_select_k, "kmeans": time_kmeans}.items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            job()

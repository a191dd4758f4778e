"""The definitions, written naively in float64 on whole distance matrices. Nothing here comes from the package."""

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist


def silhouette(points, groups, metric="euclidean", between="nearest"):
    points = np.asarray(points, float)
    distances = cdist(points, points, metric)
    np.fill_diagonal(distances, 0)
    widths = np.zeros(len(points))
    for cell, row in enumerate(distances):
        own = groups == groups[cell]
        if own.sum() == 1:
            continue
        a = row[own].sum() / (own.sum() - 1)
        if between == "mean_other":
            b = row[~own].mean()
        else:
            means = [row[groups == other].mean() for other in np.unique(groups[~own])]
            b = min(means) if between == "nearest" else max(means)
        widths[cell] = (b - a) / max(a, b) if max(a, b) else 0
    return widths


def batch_mixing_by_label(points, batches, labels, metric, between):
    scores = {}
    for label in np.unique(labels):
        inside = labels == label
        if 1 < len(set(batches[inside])) < inside.sum():
            scores[label] = np.mean(1 - np.abs(silhouette(points[inside], batches[inside], metric, between)))
    return scores


def neighbors(points, k, metric="euclidean"):
    points = np.asarray(points, float)
    distances = cdist(points, points, metric)
    np.fill_diagonal(distances, np.inf)
    indices = np.argsort(distances, axis=1)[:, :k]
    return indices, np.take_along_axis(distances, indices, axis=1)


def path_neighbors(graph, k):
    distances = dijkstra(graph.astype(float))
    np.fill_diagonal(distances, np.inf)
    indices = np.argsort(distances, axis=1)[:, :k]
    return indices, np.take_along_axis(distances, indices, axis=1)


def lisi(indices, distances, groups, perplexity):
    """Bisect every cell's beta at once, on a log scale."""
    excess = distances - distances[:, :1]
    low, high = np.full((len(excess), 1), -40.0), np.full((len(excess), 1), 40.0)
    for _ in range(60):
        middle = (low + high) / 2
        weights = np.exp(-np.exp(middle) * excess)
        weights /= weights.sum(axis=1, keepdims=True)
        entropy = -(weights * np.log(np.maximum(weights, 1e-300))).sum(axis=1, keepdims=True)
        low, high = np.where(entropy > np.log(perplexity), [middle, high], [low, middle])
    return 1 / sum((weights * (groups[indices] == group)).sum(axis=1) ** 2 for group in np.unique(groups))


def embedding_lisi(points, groups, k=89, perplexity=30, metric="euclidean"):
    if len(points) <= k:
        k, perplexity = len(points) - 1, len(points) // 3
    return lisi(*neighbors(points, k, metric), groups, perplexity)

"""Silhouettes under any other distance that scikit-learn knows."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn.metrics import pairwise_distances_chunked

from sc_metrics._core.silhouette.formula import Between, widths_from_sums
from sc_metrics._core.silhouette.layout import Layout, Part
from sc_metrics._runtime.tasks import Runner

_MEGABYTES_PER_CHUNK = 64


def chunked_widths(
    points: np.ndarray, layout: Layout, between: Between, metric: str | Callable[..., float], runner: Runner
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield positions in the layout and their widths."""
    if metric == "precomputed" and points.shape[0] != points.shape[1]:
        raise ValueError(f"metric='precomputed' needs a cells x cells matrix of distances, not {points.shape}.")
    for part in runner.progress.track(layout.parts, len(layout.parts), "silhouettes"):
        cells = layout.cells[part.span]
        chunks = pairwise_distances_chunked(
            points[np.ix_(cells, cells) if metric == "precomputed" else cells].astype(np.float64),
            reduce_func=partial(_chunk_widths, part, between),
            metric=metric,
            n_jobs=runner.n_threads,
            working_memory=_MEGABYTES_PER_CHUNK,
        )
        yield part.span, np.concatenate(list(chunks))


def _chunk_widths(part: Part, between: Between, distances: np.ndarray, first_row: int) -> np.ndarray:
    sums = np.add.reduceat(distances, part.starts[:-1] - part.starts[0], axis=1).T
    if not np.isfinite(sums).all():
        raise ValueError("The chosen metric gives NaN or infinite distances between some cells.")
    own = part.groups_at(part.starts[0] + first_row + np.arange(len(distances)))
    return widths_from_sums(sums, part.sizes, own, between)

"""Each cell's silhouette width, from the source of distance sums that suits the metric."""

from collections.abc import Callable, Iterable

import numpy as np

from sc_metrics._core.silhouette.cosine import cosine_widths
from sc_metrics._core.silhouette.formula import Between
from sc_metrics._core.silhouette.layout import lay_out
from sc_metrics._runtime.tasks import Runner

Distance = str | Callable[..., float]


def silhouette_widths(
    points: np.ndarray,
    groups: np.ndarray,
    runner: Runner,
    *,
    parts: np.ndarray | None = None,
    metric: Distance = "euclidean",
    between: Between = "nearest",
    queries: np.ndarray | None = None,
) -> np.ndarray:
    """Return each cell's width among `groups`, separately within each of `parts`.

    The result is NaN for cells coded -1, in parts where no silhouette is defined, and outside the mask `queries`.
    """
    layout = lay_out(groups, np.zeros_like(groups) if parts is None else parts)
    widths = np.full(len(groups), np.nan)
    if not layout.parts:
        return widths
    found: Iterable[tuple[slice | np.ndarray, np.ndarray]]
    # The cosine path loads neither numba nor scikit-learn, which keeps a first call to `bras` quick.
    if metric == "cosine":
        found = cosine_widths(points, layout, between, runner)
    elif metric in ("euclidean", "l2"):
        from sc_metrics._core.silhouette.euclidean import euclidean_widths

        positions = None if queries is None else np.flatnonzero(queries[layout.cells])
        found = euclidean_widths(points, layout, between, runner, positions, overlapping=parts is not None)
    else:
        from sc_metrics._core.silhouette.any_metric import chunked_widths

        found = chunked_widths(points, layout, between, metric, runner)
    for where, values in found:
        widths[layout.cells[where]] = values
    if queries is not None:
        widths[~queries] = np.nan
    return widths

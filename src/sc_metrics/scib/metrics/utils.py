"""scib's random walks on the stored graph, and its errors."""

from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_metrics._core.walks import MOST_STEPS, steps_to_widen, walk_neighbors, widen
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.keys import check_count
from sc_metrics.scib._call import open_call

WIDE_NEIGHBORS = 50


class NeighborsError(UndefinedMetricError):
    """Random walks on the graph reach too few cells."""


class RootCellError(UndefinedMetricError):
    """The start of a trajectory lies outside the graph's largest component."""


def diffusion_conn(
    adata: AnnData, min_k: int = WIDE_NEIGHBORS, copy: bool = True, max_iterations: int = MOST_STEPS + 1
) -> Any:
    """Add powers of the stored graph until each cell of a large enough component is linked to ``min_k`` cells.

    The result is the sparse matrix or, with ``copy``, a copy of the data that holds it as
    ``uns["neighbors"]["diffusion_connectivities"]``. Powers stay under ``max_iterations``.
    """
    check_count("min_k", min_k)
    with open_call(adata) as call:
        graph = call.stored_graph().neighborhoods().graph()
    n_steps = widening_steps(graph, min_k, max_iterations - 1)
    widened = sparse.csr_matrix(widen(graph, n_steps, np.arange(adata.n_obs)))
    if not copy:
        return widened
    result = adata.to_memory(copy=True)
    result.uns.setdefault("neighbors", {})["diffusion_connectivities"] = widened
    return result


def diffusion_nn(adata: AnnData, k: int, max_iterations: int = MOST_STEPS + 1) -> np.ndarray:
    """Return cells x ``k`` positions: the cells most visited by short random walks on the stored graph, in order."""
    check_count("k", k)
    with open_call(adata) as call:
        found = walk_neighbors(call.stored_graph().neighborhoods().graph(), k, call.runner, max_iterations - 1)
    if found is None:
        raise NeighborsError(f"Some cells do not reach {k} others within {max_iterations - 1} steps.")
    return found


def widening_steps(graph: sparse.csr_array, n_reached: int = WIDE_NEIGHBORS, most_steps: int = MOST_STEPS) -> int:
    """Return how many powers of a graph `diffusion_conn` adds up."""
    n_steps = steps_to_widen(graph, n_reached, most_steps)
    if n_steps is None:
        raise NeighborsError(f"The graph is too thin: some cells do not reach {n_reached} within {most_steps} steps.")
    return n_steps

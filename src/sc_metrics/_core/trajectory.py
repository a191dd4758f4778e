"""Diffusion pseudotime (Haghverdi et al. 2016), and how well it agrees with a known order of the cells."""

import numpy as np
import pandas as pd
from scipy import sparse

from sc_metrics._core.arrays import cells_by_code
from sc_metrics._core.components import components
from sc_metrics._core.spectral import top_eigenpairs
from sc_metrics._core.transitions import diffusion_weights, without_density

_N_COMPONENTS = 10
_N_VOTERS = 3
# scanpy takes eigenvalues from here up for 1, and gives their vectors a weight of 1 where others get hundreds.
_SCANPY_STATIONARY = 0.9994


def diffusion_pseudotime(
    graph: sparse.csr_array, known: np.ndarray, labels: np.ndarray, *, published: bool = False
) -> np.ndarray:
    """Return each cell's diffusion distance from a root in the label whose mean `known` pseudotime is lowest.

    Only the largest component of the symmetric graph is ordered. Other cells get NaN, as do all cells if it lacks that
    label. `published` follows scib and scanpy in two details: of equally good roots the first row wins instead of the
    earliest cell, and eigenvalues near 1 lose their weight, which scrambles long trajectories.
    """
    component_of = components(graph)
    sizes = np.bincount(component_of)
    # Of equally large components, the one that starts first: the order of the rows must not decide.
    cells = np.flatnonzero(component_of == component_of[np.lexsort((known, -sizes[component_of]))[0]])
    starts = np.flatnonzero(labels[cells] == pd.Series(known).groupby(labels).mean().idxmin())
    pseudotime = np.full(len(known), np.nan)
    if len(starts) and len(cells) > 1:
        piece = graph if len(cells) == len(known) else graph[cells][:, cells]
        values, vectors = top_eigenpairs(without_density(piece), _N_COMPONENTS, 0)
        root = _root(vectors, starts if published else starts[np.argsort(known[cells[starts]], kind="stable")])
        weights = diffusion_weights(values, values < (_SCANPY_STATIONARY if published else 1))
        pseudotime[cells] = np.linalg.norm((vectors - vectors[root]) * weights, axis=1)
    return pseudotime


def order_agreement(known: np.ndarray, found: np.ndarray, batches: np.ndarray | None = None) -> float:
    """Return (Spearman's correlation + 1) / 2, or its mean over the batches that have one; NaN if none has.

    A cell that was not reached, and so is NaN in `found`, counts as at the start.
    """
    groups = [np.arange(len(known))] if batches is None else cells_by_code(batches)
    ranks = (pd.DataFrame({"known": known[cells], "found": np.nan_to_num(found[cells])}).rank() for cells in groups)
    return float((pd.Series([table.corr().iloc[0, 1] for table in ranks]).mean() + 1) / 2)


def _root(vectors: np.ndarray, starts: np.ndarray) -> int:
    """Let each leading component vote for the start that lies furthest out, on the side where the starts lie."""
    leading = vectors[:, :_N_VOTERS]
    outward = np.where(leading[starts].mean(axis=0) < leading.mean(axis=0), -1, 1)
    return starts[np.bincount((leading[starts] * outward).argmax(axis=0)).argmax()]

"""Metrics that ask how much of an embedding's variance a covariate explains, before and after integration."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sc_metrics._core.arrays import Matrix, cells_by_code
from sc_metrics._core.regression import component_regression, variance_conserved, variance_removed
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import read_column, read_groups
from sc_metrics._inputs.keys import check_count
from sc_metrics._inputs.measurements import read_baseline, read_numbers
from sc_metrics.metrics._call import open_workspace
from sc_metrics.metrics._columns import CELL_CYCLE, conventional_columns
from sc_metrics.metrics._score import Score, left_out_note
from sc_metrics.metrics._workspace import Workspace

if TYPE_CHECKING:
    from anndata import AnnData

N_COMPONENTS = 50
_SMALLEST_BATCH = 10


def pcr_comparison(
    adata: "AnnData",
    batch_key: str,
    embed: str,
    *,
    baseline: str,
    n_components: int = N_COMPONENTS,
    n_jobs: int | None = None,
) -> float:
    """Score how much of the variance between batches an integration removed, by principal component regression.

    Let V be the share of the top components' variance that lies between the batches' means. The score is
    ``1 - V(embed) / V(baseline)``, from 0 (nothing removed, or made worse) to 1. It sees only means: centring each
    batch scores 1, even if the batches stay apart within every cell type.

    Parameters
    ----------
    adata
        The data. It is never changed.
    batch_key
        The column of ``obs`` with the batches. Numbers are names too.
    embed, baseline
        Keys of ``obsm``, or ``"X"``: the integrated and the unintegrated embedding.
    n_components
        An embedding with more dimensions is cut down to this many principal components.
    n_jobs
        The most threads to use; by default one per core. It never changes the result.

    References
    ----------
    Luecken et al., "Benchmarking atlas-level data integration in single-cell genomics", Nature Methods 19 (2022).

    Examples
    --------
    >>> import anndata, numpy as np, sc_metrics
    >>> mixed, batch = np.random.default_rng(0).normal(size=(400, 2)), np.arange(400) % 2
    >>> embeddings = {"mixed": mixed, "apart": mixed + 5 * batch[:, None]}
    >>> adata = anndata.AnnData(obs={"batch": batch}, obsm=embeddings)
    >>> round(sc_metrics.pcr_comparison(adata, "batch", "mixed", baseline="apart"), 1)
    1.0
    """
    check_count("n_components", n_components)
    with open_workspace(adata, embed, batch_key=batch_key, n_jobs=n_jobs) as work:
        return score_pcr_comparison(work, read_baseline(adata, baseline), n_components).value


def cell_cycle_conservation(
    adata: "AnnData",
    batch_key: str,
    embed: str,
    *,
    baseline: str,
    cell_cycle_keys: Sequence[str] | str | None = None,
    n_components: int = N_COMPONENTS,
    n_jobs: int | None = None,
) -> float:
    """Score whether the cell cycle explains as much variance within each batch as it did before integration.

    Let V be the share of a batch's variance that a regression on the cell cycle explains. The batch scores
    ``1 - abs(V(embed) - V(baseline)) / V(baseline)``, but at least 0, and the result is the mean over batches. It runs
    from 0 to 1. Batches with under 10 cells are left out. Other parameters are those of :func:`pcr_comparison`.

    Parameters
    ----------
    cell_cycle_keys
        Columns of ``obs`` with scores, or one column with the names of phases. By default ``S_score`` and
        ``G2M_score``, as ``scanpy.tl.score_genes_cell_cycle`` writes them, or else ``phase``.

    Examples
    --------
    >>> import anndata, numpy as np, sc_metrics
    >>> points = np.random.default_rng(0).normal(size=(400, 4))
    >>> obs = {"batch": np.arange(400) % 2, "S_score": points[:, 0], "G2M_score": points[:, 1]}
    >>> adata = anndata.AnnData(obs=obs, obsm={"X_pca": points, "doubled": 2 * points, "erased": points[:, 2:]})
    >>> for key in ["doubled", "erased"]:
    ...     print(round(sc_metrics.cell_cycle_conservation(adata, "batch", key, baseline="X_pca"), 1))
    1.0
    0.0
    """
    check_count("n_components", n_components)
    keys = [cell_cycle_keys] if isinstance(cell_cycle_keys, str) else cell_cycle_keys
    if keys is not None and not len(keys):
        raise ValueError("cell_cycle_keys is empty. Name at least one column of obs.")
    with open_workspace(adata, embed, batch_key=batch_key, n_jobs=n_jobs) as work:
        return score_cell_cycle_conservation(work, read_baseline(adata, baseline), keys, n_components).value


def score_pcr_comparison(work: Workspace, baseline: Matrix | None = None, n_components: int = N_COMPONENTS) -> Score:
    """Score the loss of variance between batches, since `baseline` or else the workspace's own."""
    batches = work.batches()
    cells = slice(None) if batches.known.all() else batches.known
    explained = partial(_explained, work, cells, batches.codes[cells], n_components)
    if baseline is None:  # the ceiling asks for the baseline's share again
        before = work.unintegrated().once((batches, n_components), lambda: explained(work.unintegrated().points))
    else:
        before = explained(baseline)
    after = explained(work.points)
    if np.isnan(value := variance_removed(before, after)):
        raise UndefinedMetricError("The batches explain no variance in the baseline, or an embedding has none.")
    return Score(value)


def score_cell_cycle_conservation(
    work: Workspace, baseline: Matrix | None = None, keys: Sequence[str] | None = None, n_components: int = N_COMPONENTS
) -> Score:
    """Score the change in the variance that the cell cycle explains within batches."""
    batches = work.batches()
    covariates, known = _cell_cycle(work, conventional_columns(work, CELL_CYCLE) if keys is None else keys)
    scores = np.full(len(batches.names), np.nan)
    for cells in cells_by_code(np.where(known, batches.codes, -1)):
        if len(cells) >= _SMALLEST_BATCH:
            explained = partial(_explained, work, cells, covariates[cells], n_components)
            before = explained(work.unintegrated().points if baseline is None else baseline)
            scores[batches.codes[cells[0]]] = variance_conserved(before, explained(work.points))
    if np.isnan(scores).all():
        raise UndefinedMetricError(
            f"No batch in {batches.key!r} has {_SMALLEST_BATCH} cells whose variance the cell cycle helps to explain."
        )
    reason = f"with under {_SMALLEST_BATCH} cells or no variance from the cell cycle"
    return Score(float(np.nanmean(scores)), notes=left_out_note(batches, np.isnan(scores), reason, "batches"))


def _explained(
    work: Workspace, cells: np.ndarray | slice, covariates: np.ndarray, n_components: int, points: Matrix
) -> float:
    """Return the share of the variance among `cells` that the covariates explain. Integer covariates are codes."""
    categorical = covariates.dtype.kind == "i"
    return component_regression(
        points[cells], covariates, work.runner, categorical=categorical, n_components=n_components
    )


def _cell_cycle(work: Workspace, keys: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return codes of phases or columns of scores, and which cells have them."""
    adata = work.annotated()
    if len(keys) == 1 and not pd.api.types.is_float_dtype(read_column(adata, keys[0])):
        phases = read_groups(adata, keys[0])
        covariates, known = phases.codes, phases.known
    else:
        covariates = np.column_stack([read_numbers(adata, key) for key in keys])
        known = ~np.isnan(covariates).any(axis=1)
    if n_missing := np.count_nonzero(~known):
        work.caution(
            f"{n_missing:,} cells lack {' or '.join(map(repr, keys))} and are left out of the cell cycle's score."
        )
    return covariates, known

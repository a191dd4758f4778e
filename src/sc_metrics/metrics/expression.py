"""Metrics that look at the genes: which ones vary, and whether they vary smoothly over an embedding."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sc_metrics._core import genes as variable
from sc_metrics._core import moran
from sc_metrics._core.arrays import Matrix
from sc_metrics._core.neighbors.search import SearchMetric
from sc_metrics._inputs.errors import UndefinedMetricError, warn_left_out
from sc_metrics._inputs.groups import Groups, missing_cautions, read_groups, require_groups
from sc_metrics._inputs.keys import check_count, check_key
from sc_metrics._inputs.measurements import read_expression
from sc_metrics._runtime.tasks import Runner, open_runner
from sc_metrics.metrics._call import open_workspace
from sc_metrics.metrics._neighborhoods import GRAPH_NEIGHBORS
from sc_metrics.metrics._score import Score, left_out_note
from sc_metrics.metrics._workspace import Workspace

if TYPE_CHECKING:
    from anndata import AnnData
    from distributed import Client

OVERLAP_GENES = 500
MORAN_GENES = 1000


def hvg_overlap(
    adata: "AnnData",
    batch_key: str,
    embed: str,
    *,
    expression: str = "X",
    n_genes: int = OVERLAP_GENES,
    n_jobs: int | None = None,
) -> float:
    """Score how many of each batch's highly variable genes are still so in the corrected expression.

    Genes are ranked within a batch by Cell Ranger's normalised dispersion. The batch scores the share of its top genes
    that are on top both before and after, and the result is the mean over batches. It runs from 0 to 1, and applies
    only to methods that return expression.

    Parameters
    ----------
    adata
        The data. It is never changed.
    batch_key
        The column of ``obs`` with the batches.
    embed, expression
        The corrected and the uncorrected log expression, with the same genes: keys of ``layers`` or ``obsm``, or
        ``"X"``.
    n_genes
        How many genes count as highly variable, but at most half of those that the batch expresses.
    n_jobs
        The most threads to use; by default one per core. It never changes the result.

    Examples
    --------
    >>> import anndata, numpy as np, sc_metrics
    >>> rng = np.random.default_rng(0)
    >>> adata = anndata.AnnData(rng.gamma(2, size=(200, 400)), obs={"batch": np.arange(200) % 2})
    >>> adata.layers["noisy"] = adata.X + rng.normal(size=adata.shape)
    >>> 0.5 < sc_metrics.hvg_overlap(adata, "batch", "noisy") < 1
    True
    """
    check_count("n_genes", n_genes)
    batches = require_groups(read_groups(adata, batch_key), "batch", "batch_key")
    with open_runner(n_jobs) as runner:
        before, after = read_expression(adata, expression), read_expression(adata, embed)
        score = _overlap(before, after, (expression, embed), batches, n_genes, runner)
    warn_left_out(missing_cautions(batches))
    return score.value


def morans_i(
    adata: "AnnData",
    batch_key: str,
    embed: str,
    *,
    expression: str = "X",
    genes: Sequence[str] | None = None,
    n_genes: int = MORAN_GENES,
    n_neighbors: int = GRAPH_NEIGHBORS,
    metric: SearchMetric = "euclidean",
    approximate: bool = False,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> float:
    """Score how smoothly the variable genes change over the neighbour graph, which needs no labels.

    A gene's Moran's I is the correlation of its values between linked cells, weighted by the links. The score is
    ``(mean I + 1) / 2``, from 0 to 1, where 0.5 means that neighbours are no more alike than any two cells. Sparse
    counts keep it well under 1, so compare it only within one data set. Other parameters are those of
    :func:`leiden_sweep`.

    Parameters
    ----------
    batch_key
        The column of ``obs`` with the batches. Genes are chosen within batches, so that batch effects choose none.
    expression
        The uncorrected log expression: a key of ``layers`` or ``obsm``, or ``"X"``.
    genes
        Names of the genes to use. By default the ``n_genes`` that are highly variable in the most batches.

    Examples
    --------
    >>> import anndata, numpy as np, sc_metrics
    >>> points = np.random.default_rng(0).random((300, 2))
    >>> adata = anndata.AnnData(points**2, obs={"batch": np.arange(300) % 2}, obsm={"X_emb": points})
    >>> sc_metrics.morans_i(adata, "batch", "X_emb") > 0.95
    True
    """
    check_count("n_genes", n_genes)
    with open_workspace(
        adata, embed, batch_key=batch_key, metric=metric, approximate=approximate, n_jobs=n_jobs, client=client
    ) as work:
        return score_morans_i(work, expression, genes, n_genes, n_neighbors).value


def score_hvg_overlap(work: Workspace) -> Score:
    """Score an embedding that is corrected expression against X."""
    before = read_expression(work.annotated(), "X")
    return _overlap(before, work.points, ("X", work.key), work.batches(), OVERLAP_GENES, work.runner)


def score_morans_i(
    work: Workspace,
    expression: str = "X",
    genes: Sequence[str] | None = None,
    n_genes: int = MORAN_GENES,
    n_neighbors: int = GRAPH_NEIGHBORS,
) -> Score:
    """Score the mean autocorrelation of the named genes, or of the most variable ones."""
    batches, values = work.batches(), read_expression(work.annotated(), expression)
    near = work.neighborhoods(batches)
    if not (graph := near.graph(n_neighbors)).nnz:
        raise UndefinedMetricError("The graph has no edges.")
    values = values if len(near.cells) == work.n_cells else values[near.cells]
    if genes is not None:
        values = values[:, _columns_of(genes, work.annotated(), values, expression)]
    elif values.shape[1] > n_genes:
        dispersions, _ = _uncorrected_dispersions(values, expression, batches.codes[near.cells], work.runner)
        values = values[:, np.sort(variable.shared_variable_genes(dispersions, n_genes))]
    if np.isnan(per_gene := moran.morans_i(graph, values, work.runner)).all():
        raise UndefinedMetricError(f"No gene varies in {expression!r}.")
    # In an irregular graph I can pass 1 by a little.
    return Score(float(np.clip((np.nanmean(per_gene) + 1) / 2, 0, 1)))


def _overlap(
    before: Matrix, after: Matrix, keys: tuple[str, str], batches: Groups, n_genes: int, runner: Runner
) -> Score:
    if after.shape != before.shape:
        raise UndefinedMetricError(
            f"{keys[1]!r} is not corrected expression: it has {after.shape[1]:,} columns for {before.shape[1]:,} genes."
        )
    first, expressed = _uncorrected_dispersions(before, keys[0], batches.codes, runner)
    second, _ = variable.batch_dispersions(after, batches.codes, runner)
    overlaps = variable.variable_gene_overlap(first, expressed, second, n_genes)
    if np.isnan(overlaps).all():
        raise UndefinedMetricError(f"No batch in {batches.key!r} has variable genes both before and after.")
    notes = left_out_note(batches, np.isnan(overlaps), "without variable genes", "batches")
    return Score(float(np.nanmean(overlaps)), notes=notes)


def _uncorrected_dispersions(
    values: Matrix, key: str, batches: np.ndarray, runner: Runner
) -> tuple[np.ndarray, np.ndarray]:
    # Scaled genes have a mean of 0, so their variance over their mean is rounding error.
    if values.min() < 0:
        raise UndefinedMetricError(
            f"Variable genes cannot be chosen from {key!r}: it has negative values, as after scaling. Give the "
            "log-normalised expression."
        )
    return variable.batch_dispersions(values, batches, runner)


def _columns_of(genes: Sequence[str], adata: "AnnData", values: Matrix, key: str) -> np.ndarray:
    names = [genes] if isinstance(genes, str) else list(genes)
    if not names:
        raise ValueError("genes is empty. Name at least one, or leave it out for the highly variable ones.")
    if values.shape[1] != adata.n_vars:
        raise ValueError(f"genes are looked up in var_names, but {key!r} does not have a column for each of those.")
    for name in sorted(set(names).difference(adata.var_names), key=str):
        check_key(name, adata.var_names, "var_names")
    return np.flatnonzero(adata.var_names.isin(names))

"""Which cells are badly mixed, and which batches lie together."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sc_metrics._core.silhouette.widths import Distance
from sc_metrics._inputs.seeds import Seed
from sc_metrics.evaluation.display import as_text, diagnosis_blocks
from sc_metrics.evaluation.draws import permute_batches, probe, stream
from sc_metrics.evaluation.findings import describe_groups, describe_sets
from sc_metrics.evaluation.nesting import batch_distances, name_sets
from sc_metrics.metrics._call import open_workspace
from sc_metrics.metrics._workspace import Workspace
from sc_metrics.metrics.silhouette import cell_widths, score_bras

if TYPE_CHECKING:
    from anndata import AnnData
    from distributed import Client

MOST_BATCHES = 5000

_N_PERMUTATIONS = 8
_CEILING_CELLS_PER_GROUP = 25
# A group of this size, or with this many others in its label, has half of its shortfall as its severity.
_HALF_WEIGHT_CELLS = 20


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Where one embedding still has batch effects.

    Attributes
    ----------
    embed
        The embedding.
    groups
        A row for each ``label`` and ``batch`` that has cells, worst first, with its ``n_cells``, its ``mixing`` (the
        mean BRAS of its cells), its ``ceiling`` (the same with batches permuted within the label), the ``shortfall``
        between the two, and the ``severity`` by which the rows are sorted: the shortfall, discounted for small
        groups. The last four are NaN for a single cell, and where the label has no other batch.
    distances
        Batches x batches: how far apart their cells of the same label lie, in units of the labels' radii. It is NaN
        for two batches that share no label.
    tree
        The average-linkage tree of ``distances``, as a SciPy linkage matrix over its rows.
    nesting
        Sets of batches that lie much closer to each other than to the rest, as samples from one site do. A batch
        that lies apart is a set of its own, and one that shares no label is in none. Empty if there are no such sets.
    notes
        The findings in plain sentences, and what was left out.
    metric
        The distance by which ``mixing`` was measured.
    """

    embed: str
    groups: pd.DataFrame
    distances: pd.DataFrame
    tree: np.ndarray
    nesting: list[list]
    notes: list[str]
    metric: Distance = "euclidean"

    def __repr__(self) -> str:
        return as_text(diagnosis_blocks(self), self.notes)


def diagnose(
    adata: "AnnData",
    batch_key: str,
    label_key: str,
    embed: str,
    *,
    metric: Distance = "euclidean",
    rng: Seed = 0,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Diagnosis:
    """Find which batch of which cell type is badly mixed, and whether the batches are nested.

    A total score hardly moves when one batch of one cell type lies apart. This scores each such group by the mean
    :func:`bras` of its cells, and compares that with what the group scores when batches are permuted within its label.
    A shortfall near 0 is perfect mixing, and a group displaced by twice its label's radius falls short by about 0.4.
    Rows are sorted by ``severity = shortfall * n / (n + 20)``, with n the group's size, or that of the rest of its
    label if that is smaller.

    Parameters
    ----------
    adata
        The data. It is never changed.
    batch_key, label_key
        Columns of ``obs`` with the batches and the cell types.
    embed
        A key of ``obsm``, or ``"X"``.
    metric
        The distance for mixing. ``"cosine"`` takes linear time, but misses a group that has moved straight away
        from the origin. The distances between batches are always Euclidean.
    rng
        A seed or a NumPy generator, for the permutations.
    n_jobs
        The most threads to use; by default one per core. It never changes the result.
    client
        A ``dask.distributed`` client on which to run the work.

    Examples
    --------
    >>> import sc_metrics
    >>> adata = sc_metrics.simulate.scenario("mild")
    >>> sc_metrics.diagnose(adata, "batch", "cell_type", "X_pca").nesting
    [['Batch1', 'Batch2'], ['Batch3', 'Batch4']]
    """
    with open_workspace(
        adata, embed, batch_key=batch_key, label_key=label_key, rng=rng, n_jobs=n_jobs, client=client
    ) as work:
        batch, label = work.batches(), work.labels()
        if len(batch.names) > MOST_BATCHES:
            raise ValueError(f"{batch_key!r} has {len(batch.names):,} batches; diagnose takes {MOST_BATCHES:,}.")
        score = score_bras(work, metric)
        groups = _groups(work, np.asarray(score.per_cell), metric)
        apart = batch_distances(work.points, batch, label)
    nesting = name_sets(apart.sets(), batch)
    notes = [describe_sets(embed, nesting)] if nesting else []
    notes += [describe_groups(groups), *work.cautions, *(f"The scores of mixing {note}." for note in score.notes)]
    distances = pd.DataFrame(apart.distances, batch.names, batch.names)
    return Diagnosis(embed, groups, distances, apart.tree(), nesting, notes, metric)


def _groups(work: Workspace, mixing: np.ndarray, metric: Distance) -> pd.DataFrame:
    """Return the table of groups, from each cell's BRAS."""
    batch, label = work.batches(), work.labels()
    usable = work.usable(batch, label, metric=metric)
    # Only the cells that are scored trade batches, so that each group keeps its size.
    batch = replace(batch, codes=np.where(usable, batch.codes, -1))

    def group_of(batch_codes: np.ndarray) -> np.ndarray:
        return np.where(usable, label.codes * len(batch.names) + batch_codes, -1)

    def group_means(values: np.ndarray, codes: np.ndarray) -> pd.Series:
        return pd.Series(values[usable]).groupby(codes[usable]).mean()

    rng, mixed = stream(work.seed, "permutation"), []
    for _ in range(_N_PERMUTATIONS):
        permuted = permute_batches(batch, label, rng)
        codes = group_of(permuted.codes)
        some = replace(work, queries=probe(codes, _CEILING_CELLS_PER_GROUP, rng))
        mixed.append(group_means(1 - np.abs(cell_widths(some, permuted, label, metric, "mean_other")), codes))
    codes, sizes = np.unique(group_of(batch.codes)[usable], return_counts=True)
    label_codes, batch_codes = np.divmod(codes, len(batch.names))
    table = pd.DataFrame({"label": label.names[label_codes], "batch": batch.names[batch_codes], "n_cells": sizes})
    # A cell alone in its group scores 1 by convention, wherever it lies.
    table["mixing"] = np.where(sizes > 1, group_means(mixing, group_of(batch.codes)), np.nan)
    table["ceiling"] = np.where(sizes > 1, pd.concat(mixed, axis=1).mean(axis=1), np.nan)
    table["shortfall"] = table["ceiling"] - table["mixing"]
    evidence = np.minimum(sizes, np.bincount(label_codes, sizes)[label_codes] - sizes)
    table["severity"] = table["shortfall"] * evidence / (evidence + _HALF_WEIGHT_CELLS)
    return table.sort_values("severity", ascending=False, kind="stable", ignore_index=True)

"""sBEE: batch mixing within cell types, judged by neighbours and by distances together."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sc_metrics._core.sbee import SENSITIVITY, Composition, cell_scores, label_means, median_distances
from sc_metrics.metrics._call import Per, check_per, open_workspace, present
from sc_metrics.metrics._causes import UNPAIRED, all_unpaired
from sc_metrics.metrics._neighborhoods import check_neighborhood
from sc_metrics.metrics._score import Average, Score, left_out_note
from sc_metrics.metrics._workspace import Workspace

if TYPE_CHECKING:
    from anndata import AnnData
    from distributed import Client

N_NEIGHBORS = 90


def sbee(
    adata: "AnnData",
    batch_key: str,
    label_key: str,
    embed: str,
    *,
    n_neighbors: int = N_NEIGHBORS,
    sensitivity: float = SENSITIVITY,
    approximate: bool = False,
    per: Per = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Any:
    """Score how well batches mix within each cell type, near a cell and far from it: sBEE.

    A cell's score is the harmonic mean of two parts. J is 1 less the Jensen-Shannon distance between the batches of its
    neighbours of the same label and those of the whole label. With r its median distance to its own batch over that to
    the label's other batches, D is ``exp(-(1 - min(r, 1)) / sensitivity)``. Scores are averaged per label and batch,
    then per label, then over labels. It runs from 0 to 1. Labels with one batch are left out, and so are cells alone
    in their label and batch. Other parameters are those of :func:`bras`.

    Parameters
    ----------
    n_neighbors
        The size of a neighbourhood, counting the cell itself, but at most that of its label.
    sensitivity
        Smaller values punish a nearer own batch more.
    approximate
        Find neighbours with pynndescent instead of exactly.

    Examples
    --------
    >>> import anndata, numpy as np, sc_metrics
    >>> mixed, batch = np.random.default_rng(0).normal(size=(400, 2)), np.arange(400) % 2
    >>> embeddings = {"mixed": mixed, "apart": mixed + 5 * batch[:, None]}
    >>> adata = anndata.AnnData(obs={"batch": batch, "type": "a"}, obsm=embeddings)
    >>> [round(sc_metrics.sbee(adata, "batch", "type", key), 1) for key in embeddings]
    [0.9, 0.0]
    """
    check_neighborhood(n_neighbors)
    check_sensitivity(sensitivity)
    check_per(per)
    with open_workspace(
        adata, embed, batch_key=batch_key, label_key=label_key, approximate=approximate, n_jobs=n_jobs, client=client
    ) as work:
        return present(score_sbee(work, n_neighbors, sensitivity), per, "sbee", work)


def check_sensitivity(sensitivity: float) -> None:
    """Refuse a sensitivity that is not positive."""
    if not sensitivity > 0:
        raise ValueError(f"sensitivity must be positive; got {sensitivity!r}.")


def score_sbee(work: Workspace, n_neighbors: int = N_NEIGHBORS, sensitivity: float = SENSITIVITY) -> Score:
    """Score the mixing of batches within labels, counting every batch of a label alike."""
    batches, labels, points = work.batches(), work.labels(), work.points
    near = work.neighborhoods(batches, labels)
    codes = labels.codes[near.cells], batches.codes[near.cells]
    medians = median_distances(points[near.cells], *codes, work.runner)
    if np.isnan(medians).any(axis=0).all():
        raise all_unpaired(labels, batches)
    matches = Composition(*codes).match(np.arange(len(near.cells)), near.indices(n_neighbors - 1))
    per_cell = np.full(work.n_cells, np.nan)
    per_cell[near.cells] = cell_scores(matches, medians, sensitivity)
    per_label = label_means(per_cell, labels.codes, batches.codes)
    notes = left_out_note(labels, np.isnan(per_label), UNPAIRED)
    return Score(Average().over_labels(per_label), per_cell, per_label, notes)

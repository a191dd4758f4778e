"""scib's average silhouette widths."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_metrics._core.silhouette.widths import Distance
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import Groups
from sc_metrics.metrics.silhouette import score_batch_asw, score_label_asw
from sc_metrics.scib._call import also_named, open_call

_COLUMN = "silhouette_score"


@also_named(group_key="label_key")
def silhouette(adata: AnnData, label_key: str, embed: str, metric: Distance = "euclidean", scale: bool = True) -> float:
    """Return :func:`sc_metrics.label_asw`, from 0 to 1, or without ``scale`` the plain mean width, from -1 to 1."""
    with open_call(adata, label_key=label_key) as call:
        score = score_label_asw(call.named(embed), metric).value
    return score if scale else 2 * score - 1


@also_named(group_key="label_key")
def silhouette_batch(
    adata: AnnData,
    batch_key: str,
    label_key: str,
    embed: str,
    metric: Distance = "euclidean",
    return_all: bool = False,
    scale: bool = True,
    verbose: bool = True,
) -> Any:
    """Return :func:`sc_metrics.batch_asw`, or NaN if no label spans two batches. Prefer :func:`sc_metrics.bras`.

    Without ``scale`` a cell scores its absolute width, so that lower is better. ``return_all`` adds a table of the
    labels' means, which ``verbose`` prints, and a table of the cells' scores.
    """
    with open_call(adata, batch_key=batch_key, label_key=label_key) as call:
        work = call.named(embed)
        try:
            score = score_batch_asw(work, metric)
        except UndefinedMetricError as cause:
            work.caution(f"silhouette_batch is NaN. {cause}")
            return (np.nan, np.nan, pd.DataFrame(columns=["group", _COLUMN])) if return_all else np.nan
    value = score.value if scale else 1 - score.value
    if not (verbose or return_all):
        return value
    cells = _cell_table(work.labels(), np.asarray(score.per_cell), scale)
    means = cells.groupby("group").mean()
    if verbose:
        print(means)
    return (value, means, cells) if return_all else value


def _cell_table(labels: Groups, scores: np.ndarray, scale: bool) -> pd.DataFrame:
    """List the scored cells label by label, with labels in the order of their first cell."""
    order = np.argsort(pd.factorize(labels.codes)[0], kind="stable")
    cells = order[~np.isnan(scores[order])]
    return pd.DataFrame(
        {"group": labels.names[labels.codes[cells]], _COLUMN: scores[cells] if scale else 1 - scores[cells]}
    )

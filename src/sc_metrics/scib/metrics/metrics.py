"""scib's table of all its metrics, and its three selections."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_metrics._core.agreement import MEANS
from sc_metrics._core.silhouette.widths import Distance
from sc_metrics._inputs.keys import check_choice
from sc_metrics.metrics._neighborhoods import Expected
from sc_metrics.metrics.silhouette import score_batch_asw, score_label_asw
from sc_metrics.scib._call import check_type, open_call
from sc_metrics.scib._stored import PCA
from sc_metrics.scib.metrics._run import Run
from sc_metrics.scib.metrics.highly_variable_genes import mean_overlap
from sc_metrics.scib.metrics.utils import WIDE_NEIGHBORS
from sc_metrics.scib.utils import check_adata, check_batch


class _Default(str):
    """A default that equals scib's, but can be told from the same name given on purpose."""


_UNNAMED = _Default(PCA)

_FAST: dict[str, Any] = dict.fromkeys(
    ["isolated_labels_asw_", "silhouette_", "hvg_score_", "graph_conn_", "pcr_"], True
)
_SLIM: dict[str, Any] = _FAST | dict.fromkeys(
    ["isolated_labels_f1_", "trajectory_", "nmi_", "ari_", "cell_cycle_"], True
)
_ALL: dict[str, Any] = _SLIM | dict.fromkeys(["kBET_", "ilisi_", "clisi_"], True)


def metrics_fast(adata: AnnData, adata_int: AnnData, batch_key: str, label_key: str, **kwargs: Any) -> pd.DataFrame:
    """Run :func:`metrics` with the three silhouettes, HVG overlap, graph connectivity and PCR."""
    return metrics(adata, adata_int, batch_key, label_key, **_FAST | kwargs)


def metrics_slim(adata: AnnData, adata_int: AnnData, batch_key: str, label_key: str, **kwargs: Any) -> pd.DataFrame:
    """Run :func:`metrics` with everything but kBET and LISI."""
    return metrics(adata, adata_int, batch_key, label_key, **_SLIM | kwargs)


def metrics_all(adata: AnnData, adata_int: AnnData, batch_key: str, label_key: str, **kwargs: Any) -> pd.DataFrame:
    """Run :func:`metrics` with everything."""
    return metrics(adata, adata_int, batch_key, label_key, **_ALL | kwargs)


def metrics(
    adata: AnnData,
    adata_int: AnnData,
    batch_key: str,
    label_key: str,
    embed: str | None = _UNNAMED,
    cluster_key: str = "cluster",
    cluster_nmi: Any = None,
    ari_: bool = False,
    nmi_: bool = False,
    nmi_method: str = "arithmetic",
    nmi_dir: str | None = None,
    silhouette_: bool = False,
    si_metric: Distance = "euclidean",
    pcr_: bool = False,
    cell_cycle_: bool = False,
    organism: str = "mouse",
    hvg_score_: bool = False,
    isolated_labels_: bool = False,
    isolated_labels_f1_: bool = False,
    isolated_labels_asw_: bool = False,
    n_isolated: int | None = None,
    graph_conn_: bool = False,
    trajectory_: bool = False,
    kBET_: bool = False,
    lisi_graph_: bool = False,
    ilisi_: bool = False,
    clisi_: bool = False,
    subsample: float = 0.5,
    n_cores: int = 1,
    type_: str | None = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Return scib's table: 14 rows and the column ``0``. Each flag, such as ``pcr_``, turns on its rows.

    A row is NaN if it is off or, with a warning that says why, undefined for the data.

    Parameters
    ----------
    adata, adata_int
        The data before and after integration.
    batch_key, label_key
        Columns of ``obs`` in both, with the batches and the cell types.
    embed, type_
        A named embedding is what every metric scores, except that ``type_="knn"`` gives graph-based metrics the
        stored graph. With none named, coordinates and clusters come from the PCA, and the stored graph is trusted.
    cluster_key, cluster_nmi
        ``nmi_`` and ``ari_`` write to ``adata_int`` as :func:`cluster_optimal_resolution` does, and save the NMI of
        each resolution as the CSV file ``cluster_nmi``. ``verbose`` prints it.
    nmi_method, si_metric, organism, n_isolated
        The ``implementation`` of :func:`nmi`, the ``metric`` of :func:`silhouette` and :func:`silhouette_batch`, the
        ``organism`` of :func:`cell_cycle` and the ``iso_threshold`` of :func:`isolated_labels`.
    nmi_dir, subsample, n_cores
        No effect: all cells are scored, on all cores.

    Examples
    --------
    >>> import sc_metrics
    >>> adata = sc_metrics.simulate.scenario("mild")
    >>> table = metrics(adata, adata, "batch", "cell_type", embed="X_pca", silhouette_=True, graph_conn_=True)
    >>> table[0].dropna().index.tolist()
    ['ASW_label', 'ASW_label/batch', 'graph_conn']
    """
    check_type(type_)
    check_choice("nmi_method", nmi_method, MEANS)
    check_adata(adata)
    check_batch(batch_key, adata.obs)
    check_batch(label_key, adata.obs)
    with open_call(adata_int, batch_key=batch_key, label_key=label_key) as call:
        call.expected = Expected((call.batches(), call.labels(least=1)), n_neighbors=WIDE_NEIGHBORS - 1 if kBET_ else 0)
        unnamed = embed is _UNNAMED or (embed == PCA and PCA not in adata_int.obsm)
        run = Run(adata, call, None if unnamed else embed, type_, cluster_key, cluster_nmi, verbose)
        rows: dict[str, tuple[bool, Callable[[], float]]] = {
            "NMI_cluster/label": (nmi_, lambda: run.nmi(nmi_method)),
            "ARI_cluster/label": (ari_, run.ari),
            "ASW_label": (silhouette_, lambda: score_label_asw(run.coordinates, si_metric).value),
            "ASW_label/batch": (silhouette_, lambda: score_batch_asw(run.coordinates, si_metric).value),
            "PCR_batch": (pcr_, run.pcr),
            "cell_cycle_conservation": (cell_cycle_, lambda: run.cell_cycle(organism)),
            "isolated_label_F1": (isolated_labels_f1_ or isolated_labels_, lambda: run.isolated_f1(n_isolated)),
            "isolated_label_silhouette": (
                isolated_labels_asw_ or isolated_labels_,
                lambda: run.isolated_asw(n_isolated),
            ),
            "graph_conn": (graph_conn_, run.connectivity),
            "kBET": (kBET_, run.kbet),
            "iLISI": (ilisi_ or lisi_graph_, run.ilisi),
            "cLISI": (clisi_ or lisi_graph_, run.clisi),
            "hvg_overlap": (hvg_score_, lambda: mean_overlap(adata, call)),
            "trajectory": (trajectory_, run.trajectory),
        }
        values = [call.or_nan(name, score) if wanted else np.nan for name, (wanted, score) in rows.items()]
    if not any(wanted for wanted, _ in rows.values()):
        warnings.warn("No metric is turned on, so all are NaN. Pass flags such as silhouette_=True.", stacklevel=2)
    return pd.DataFrame(values, list(rows))

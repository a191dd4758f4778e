"""scib's LISI along shortest paths in a graph."""

from typing import Any

import numpy as np
from anndata import AnnData

from sc_metrics._core.lisi import Reach
from sc_metrics._inputs.groups import Groups
from sc_metrics._inputs.keys import check_count
from sc_metrics.metrics._neighborhoods import Expected
from sc_metrics.metrics._workspace import Workspace
from sc_metrics.metrics.diversity import cell_lisi, make_reach, score_clisi, score_ilisi
from sc_metrics.scib._call import Call, check_type, open_call
from sc_metrics.scib._stored import store_graph

EMBEDDING = "X_emb"
N_NEIGHBORS = 90


def ilisi_graph(
    adata: AnnData,
    batch_key: str,
    type_: str | None,
    use_rep: str = EMBEDDING,
    k0: int = N_NEIGHBORS,
    subsample: float | None = None,
    scale: bool = True,
    n_cores: int = 1,
    verbose: bool = False,
) -> float:
    """Return :func:`sc_metrics.ilisi` with ``distance="graph"``: batch mixing from 0 to 1, or NaN for one batch.

    Parameters
    ----------
    adata
        The data. It is never changed.
    batch_key
        The column of ``obs`` with the batches.
    type_
        What to score: ``"embed"`` is ``obsm[use_rep]``, ``"full"`` the PCA of ``X`` and ``"knn"`` the stored graph.
    use_rep
        The embedding. Any but the default is scored, unless ``type_`` is ``"knn"``.
    k0
        How many cells are weighed. The perplexity is a third of that.
    scale
        Without it the result is the median LISI itself, from 1 to the number of batches.
    subsample, n_cores, verbose
        No effect: all cells are scored, on all cores.
    """
    with open_call(adata, batch_key=batch_key) as call:
        return _summarize(call, type_, use_rep, k0, subsample, scale)[0]


def clisi_graph(
    adata: AnnData,
    label_key: str,
    type_: str | None,
    use_rep: str = EMBEDDING,
    batch_key: str | None = None,
    k0: int = N_NEIGHBORS,
    subsample: float | None = None,
    scale: bool = True,
    n_cores: int = 1,
    verbose: bool = False,
) -> float:
    """Return :func:`sc_metrics.clisi` with ``distance="graph"``: purity from 0 to 1, or NaN for one label.

    ``batch_key`` has no effect, as in scib. The other parameters are those of :func:`ilisi_graph`.
    """
    with open_call(adata, label_key=label_key) as call:
        return _summarize(call, type_, use_rep, k0, subsample, scale)[0]


def lisi_graph(adata: AnnData, batch_key: str, label_key: str, **kwargs: Any) -> tuple[float, float]:
    """Return iLISI and cLISI, from one search. The keywords are those of :func:`ilisi_graph`."""
    with open_call(adata, batch_key=batch_key, label_key=label_key) as call:
        ilisi, clisi = _summarize(call, **kwargs)
    return ilisi, clisi


def recompute_knn(adata: AnnData, type_: str | None, use_rep: str = EMBEDDING) -> AnnData:
    """Return a copy of the data that holds the graph on which :func:`ilisi_graph` would work."""
    with open_call(adata) as call:
        work, copy = _choose(call, type_, use_rep), adata.to_memory(copy=True)
        store_graph(copy, work)
    return copy


def lisi_graph_py(
    adata: AnnData,
    obs_key: str,
    n_neighbors: int = N_NEIGHBORS,
    perplexity: float | None = None,
    subsample: float | None = None,
    n_cores: int = 1,
    verbose: bool = False,
) -> np.ndarray:
    """Return the unscaled LISI of ``obs_key`` along the stored graph, for each cell that has an edge.

    It is NaN for a cell with no value in that column. ``subsample`` keeps that percentage of the cells, the same
    ones in every run. ``perplexity`` is a third of ``n_neighbors``, unless a value under ``n_neighbors`` is given.
    """
    check_percentage(subsample)
    with open_call(adata, label_key=obs_key) as call:
        work = call.stored_graph()
        values = cell_lisi(work, work.labels(), graph_reach(work, n_neighbors, perplexity))
    kept = ~np.isnan(values) | ~work.labels().known
    if subsample is not None:
        kept &= np.random.default_rng(work.seed).uniform(0, 100, len(values)) < subsample
    return values[kept]


def graph_reach(work: Workspace, n_neighbors: int = N_NEIGHBORS, perplexity: float | None = None) -> Reach:
    """Return scib's LISI neighbourhood."""
    check_count("The number of neighbours", n_neighbors, least=3)
    perplexity = n_neighbors // 3 if perplexity is None or perplexity >= n_neighbors else perplexity
    return make_reach(work, "graph", perplexity, n_neighbors)


def check_percentage(subsample: float | None) -> None:
    """Refuse a share of cells that scib would turn into none at all."""
    if subsample is not None and not subsample >= 1:
        raise ValueError(f"subsample is a percentage of the cells, from 1 to 100; got {subsample!r}.")


def _choose(call: Call, type_: str | None, use_rep: str | None) -> Workspace:
    check_type(type_)
    if use_rep is not None and type_ != "knn" and (type_ == "embed" or use_rep != EMBEDDING):
        return call.graph_of(use_rep) if type_ is None else call.named(use_rep)
    return call.stored_graph() if type_ in ("knn", None) else call.features()


def _summarize(
    call: Call,
    type_: str | None,
    use_rep: str = EMBEDDING,
    k0: int = N_NEIGHBORS,
    subsample: float | None = None,
    scale: bool = True,
    n_cores: int = 1,
    verbose: bool = False,
) -> list[float]:
    """Return iLISI if the call has batches, then cLISI if it has labels."""
    check_percentage(subsample)
    columns = tuple(filter(None, (call.batch, call.label)))
    call.expected = Expected(columns)
    work = _choose(call, type_, use_rep)
    reach = graph_reach(work, k0)

    def summary(groups: Groups) -> float:
        if not scale:
            return float(np.nanmedian(cell_lisi(work, groups, reach)))
        name, score = ("iLISI", score_ilisi) if groups is call.batch else ("cLISI", score_clisi)
        return call.or_nan(name, lambda: score(work, reach).value)

    return [summary(groups) for groups in columns]

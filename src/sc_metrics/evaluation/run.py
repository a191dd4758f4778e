"""Scoring several embeddings with several metrics, sharing the searches."""

from collections.abc import Iterable
from numbers import Integral
from typing import TYPE_CHECKING, Literal

from sc_metrics._inputs.errors import warn_left_out
from sc_metrics._inputs.groups import missing_cautions, read_groups
from sc_metrics._inputs.keys import check_choice
from sc_metrics._inputs.resolutions import as_resolutions
from sc_metrics._inputs.seeds import Seed, as_seed
from sc_metrics._inputs.source import read_source
from sc_metrics._runtime.tasks import open_runner
from sc_metrics.evaluation.collect import collect
from sc_metrics.evaluation.draws import permute_batches, stream
from sc_metrics.evaluation.job import Job, score_embedding
from sc_metrics.evaluation.result import Evaluation
from sc_metrics.evaluation.sampling import check_sample, draw_sample
from sc_metrics.evaluation.table import choose_metrics

if TYPE_CHECKING:
    from anndata import AnnData
    from distributed import Client


def evaluate(
    adata: "AnnData",
    batch_key: str,
    label_key: str | None,
    embeds: Iterable[str] | str,
    *,
    metrics: Iterable[str] | str | None = None,
    baseline: str | None = None,
    uncertainty: bool = False,
    sample: int | None = None,
    ceilings: bool = True,
    distance: Literal["embedding", "graph"] = "embedding",
    resolutions: Iterable[float] | float | None = None,
    approximate: bool = False,
    rng: Seed = 0,
    n_jobs: int | None = None,
    client: "Client | None" = None,
    progress: bool | None = None,
) -> Evaluation:
    """Score several embeddings with several metrics.

    Each score equals what the metric's own function returns, but searches, graphs and clusterings are made once
    and shared. A metric that is undefined for the data is NaN, with a note that says why.

    Parameters
    ----------
    adata
        The data. It is never changed.
    batch_key, label_key
        Columns of ``obs`` with the batches and the cell types. Without labels, only metrics that need none are run.
    embeds
        Keys of ``obsm``, or ``"X"``, or keys of ``obsp`` for results that are only a graph.
    metrics
        Names of metric functions. By default ``bras``, ``cilisi``, ``ilisi``, ``batch_asw``, ``leiden_ari``,
        ``leiden_nmi``, ``clisi`` and ``label_asw``, which ``"default"`` stands for in a list.
    baseline
        The unintegrated embedding, which is scored too. It lets the result flag overcorrection, and say how much of
        the gap to the ceiling each embedding has closed.
    uncertainty
        Give 95% intervals for the scores and their differences, which cover the sampling of cells and clustering's
        seed noise. This reruns everything on 8 random halves of the cells, so it takes 4 to 9 times as long.
    sample
        Score only this many cells, stratified by label, against all cells, and give standard errors. It is meant for
        millions of cells. BRAS stays exact. Metrics that cannot be sampled, such as Leiden's, are NaN unless
        ``metrics`` names them.
    ceilings
        Also score each metric of batch mixing with the batches permuted within each label.
    distance
        How the LISI metrics measure distance; see :func:`lisi`.
    resolutions
        The resolutions of the Leiden sweep; see :func:`leiden_sweep`.
    approximate
        Find neighbours with pynndescent instead of exactly.
    rng
        A seed or a NumPy generator.
    n_jobs
        The most threads to use; by default one per core. It never changes the result.
    client
        A ``dask.distributed`` client on which to run the work.
    progress
        Whether to show a progress bar. By default long work shows one in a terminal or a notebook, but not in a log.

    Examples
    --------
    >>> import sc_metrics
    >>> adata = sc_metrics.simulate.scenario("mild")
    >>> result = sc_metrics.evaluate(adata, "batch", "cell_type", ["X_pca"], metrics=["bras", "cilisi"])
    >>> list(result.scores.columns)
    ['bras', 'cilisi', 'batch_removal', 'bio_conservation', 'total']
    """
    check_choice("distance", distance, ("embedding", "graph"))
    check_choice("uncertainty", uncertainty, (False, True))
    chosen = choose_metrics(metrics, labelled=label_key is not None)
    batch = read_groups(adata, batch_key)
    label = None if label_key is None else read_groups(adata, label_key)
    if sample is not None:
        check_sample(sample, label)
    # Every input is checked before any is scored, so that a misspelt last key does not cost the whole run.
    sources = {key: read_source(adata, key) for key in _keys(embeds, baseline)}
    seed, run_all = as_seed(rng), sample is None or metrics is not None
    permute = ceilings and any(metric.has_ceiling for metric in chosen)
    job = Job(
        adata if any(metric.reads_adata for metric in chosen) else None,
        sources,
        batch,
        label,
        metrics=[metric for metric in chosen if run_all or metric.under_sample != "skipped"],
        baseline=baseline,
        seed=seed,
        distance=distance,
        resolutions=as_resolutions(resolutions),
        approximate=bool(approximate),
        uncertainty=bool(uncertainty),
        permuted=permute_batches(batch, label, stream(seed, "permutation")) if permute else None,
        sample=None if sample is None else draw_sample(sample, batch, label, seed),
    )
    with open_runner(n_jobs, client=client, progress=progress) as runner:
        found = runner.drive(lambda key: score_embedding(job, key, runner), list(sources))
    outcomes = dict(zip(sources, found, strict=True))
    cautions = missing_cautions(batch, label)
    cautions += dict.fromkeys(caution for outcome in outcomes.values() for caution in outcome.cautions)
    warn_left_out(cautions)
    parameters = {
        "batch_key": str(batch_key),
        "label_key": None if label_key is None else str(label_key),
        "n_cells": len(batch.codes),
        "metrics": [metric.name for metric in chosen],
        "distance": distance,
        "resolutions": list(job.resolutions),
        "approximate": job.approximate,
        "ceilings": bool(ceilings),
        "uncertainty": job.uncertainty,
        "sample": None if sample is None else int(sample),
        "rng": int(rng) if isinstance(rng, Integral) else None,
    }
    return collect(job, outcomes, cautions, parameters)


def _keys(embeds: Iterable[str] | str, baseline: str | None) -> list[str]:
    keys = [embeds] if isinstance(embeds, str) else list(embeds)
    if not keys:
        raise ValueError("embeds is empty. Name at least one key of obsm.")
    return keys if baseline is None or baseline in keys else [baseline, *keys]

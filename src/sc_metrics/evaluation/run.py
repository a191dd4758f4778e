"""Scoring several embeddings with several metrics, sharing the searches."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from sc_metrics._inputs.errors import UndefinedMetricError, warn_left_out
from sc_metrics._inputs.groups import Groups, read_groups
from sc_metrics._inputs.keys import check_choice
from sc_metrics._runtime.tasks import open_runner
from sc_metrics.evaluation.result import Evaluation, with_summaries
from sc_metrics.evaluation.table import METRICS, Metric, choose_metrics
from sc_metrics.metrics._neighborhoods import GRAPH_NEIGHBORS, Expected
from sc_metrics.metrics._score import Score
from sc_metrics.metrics._workspace import Seed, Workspace, as_seed, missing_cautions, read_source
from sc_metrics.metrics.clustering import as_resolutions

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
        ``leiden_nmi``, ``clisi`` and ``label_asw``.
    baseline
        The unintegrated embedding, which is scored too.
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
    chosen = choose_metrics(metrics, labelled=label_key is not None)
    batch = read_groups(adata, batch_key)
    label = None if label_key is None else read_groups(adata, label_key)
    # Every input is checked before any is scored, so that a misspelt last key does not cost the whole run.
    sources = {key: read_source(adata, key) for key in _keys(embeds, baseline)}
    cautions, expected = missing_cautions(batch, label), expect(chosen, batch, label)
    seed, resolutions = as_seed(rng), as_resolutions(resolutions)
    results = {}
    with open_runner(n_jobs, client=client, progress=progress) as runner:

        def workspace(key: str, unintegrated: Workspace | None) -> Workspace:
            return Workspace(
                key,
                sources[key],
                batch,
                label,
                replace(runner, progress=runner.progress.about(key)),
                seed=seed,
                approximate=approximate,
                resolutions=resolutions,
                distance=distance,
                expected=expected,
                baseline=unintegrated,
                adata=adata,
                cautions=cautions,
            )

        unintegrated = None if baseline is None else workspace(baseline, None)
        for key in sources:
            scores = score_all(workspace(key, unintegrated), chosen)
            results[key] = {name: replace(score, per_cell=None) for name, score in scores.items()}
    warn_left_out(cautions)
    values = [[scores[metric.name].value for metric in chosen] for scores in results.values()]
    table = pd.DataFrame(values, pd.Index(list(results), name="embedding"), [metric.name for metric in chosen], float)
    return Evaluation(with_summaries(table), [*cautions, *_notes(results)], baseline)


def _keys(embeds: Iterable[str] | str, baseline: str | None) -> list[str]:
    keys = [embeds] if isinstance(embeds, str) else list(embeds)
    if not keys:
        raise ValueError("embeds is empty. Name at least one key of obsm.")
    return keys if baseline is None or baseline in keys else [baseline, *keys]


def expect(metrics: list[Metric], batch: Groups | None, label: Groups | None) -> Expected:
    """Say what the metrics will ask of the neighbour search, so that it is made once."""
    names, needs = {metric.name for metric in metrics}, {need for metric in metrics for need in metric.needs}
    columns = [batch if names & {"ilisi", "cilisi"} else None, label if "clisi" in names else None]
    return Expected(
        columns=tuple(column for column in columns if column is not None),
        labels=label if "cilisi" in names else None,
        n_neighbors=GRAPH_NEIGHBORS - 1 if "clusters" in needs else 0,
    )


def score_all(work: Workspace, metrics: list[Metric]) -> dict[str, Score]:
    """Score one workspace. An undefined metric is NaN, with the cause as its note."""
    scores = {}
    for metric in (metric for metric in METRICS.values() if metric in metrics):
        try:
            scores[metric.name] = metric.score(work)
        except UndefinedMetricError as cause:
            scores[metric.name] = Score(np.nan, notes=(f"undefined. {cause}".rstrip("."),))
    return scores


def _notes(results: dict[str, dict[str, Score]]) -> list[str]:
    """Say each thing once, with the metrics that it concerns, and the embeddings unless that is all of them."""
    keys_by_note: dict[tuple[str, str], list[str]] = {}
    for key, scores in results.items():
        for name, score in scores.items():
            for note in score.notes:
                keys_by_note.setdefault((note, name), []).append(key)
    names_by_note: dict[tuple[str, str], list[str]] = {}
    for (note, name), keys in keys_by_note.items():
        where = "" if len(keys) == len(results) else f" of {', '.join(map(str, keys))}"
        names_by_note.setdefault((note, where), []).append(name)
    return [f"{', '.join(names)}{where}: {note}." for (note, where), names in names_by_note.items()]

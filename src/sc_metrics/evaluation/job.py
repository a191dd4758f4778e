"""The checked inputs of one `evaluate` call, and the scoring of one embedding."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import Groups, read_column
from sc_metrics._inputs.measurements import read_expression
from sc_metrics._inputs.source import take_cells
from sc_metrics._runtime.tasks import Runner
from sc_metrics.evaluation.draws import halves, probe, shuffle_within, stream
from sc_metrics.evaluation.findings import hidden_nesting
from sc_metrics.evaluation.intervals import N_HALVES
from sc_metrics.evaluation.sampling import N_RESAMPLES, Sample, draw_sample
from sc_metrics.evaluation.table import METRICS, Metric
from sc_metrics.metrics._neighborhoods import GRAPH_NEIGHBORS, Expected
from sc_metrics.metrics._score import Score
from sc_metrics.metrics._workspace import Workspace
from sc_metrics.metrics.clustering import sweep_table

# Permuted batches need no search again, but a silhouette would visit all pairs again. Mixed cells score so much alike
# that this many of each label give its ceiling to the third decimal.
_CEILING_CELLS_PER_LABEL = 100


@dataclass(frozen=True)
class Job:
    """What all embeddings of a call share.

    `adata` is None unless a metric reads more of it. `permuted` is the batches for the ceilings, if those are wanted.
    """

    adata: AnnData | None
    sources: dict[str, np.ndarray | sparse.csr_array]
    batch: Groups
    label: Groups | None
    metrics: list[Metric]
    baseline: str | None
    seed: int
    distance: Literal["embedding", "graph"]
    resolutions: tuple[float, ...]
    approximate: bool
    uncertainty: bool
    permuted: Groups | None
    sample: Sample | None


@dataclass
class Outcome:
    """The results for one embedding, by metric. `replicates` holds values that vary as much as the scores do."""

    scores: dict[str, float] = field(default_factory=dict)
    notes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    ceilings: dict[str, float] = field(default_factory=dict)
    replicates: dict[str, list[float]] = field(default_factory=dict)
    sweep: pd.DataFrame | None = None
    nesting: list[list] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


def score_embedding(job: Job, key: str, runner: Runner) -> Outcome:
    """Do all the work on one embedding. It depends on no other call of this function."""
    runner = replace(runner, progress=runner.progress.about(key))
    outcome = _score_once(job, key, runner, resample=not job.uncertainty)
    if isinstance(points := job.sources[key], np.ndarray) and job.label is not None:
        outcome.nesting = hidden_nesting(outcome.scores, points, job.batch, job.label)
    if job.uncertainty:
        defined = [metric for metric in job.metrics if not np.isnan(outcome.scores[metric.name])]
        parts = runner.progress.track(_halves(replace(job, metrics=defined), key), N_HALVES, "halves")
        reruns = [_score_once(half, key, runner, resample=False).scores for half in parts]
        outcome.replicates = {name: [scores.get(name, np.nan) for scores in reruns] for name in outcome.scores}
    return outcome


def _score_once(job: Job, key: str, runner: Runner, *, resample: bool) -> Outcome:
    outcome = Outcome()
    resamples = job.sample.resamples(job.seed) if job.sample and resample else []
    for metrics, sample in _by_sample(job):
        work = _workspace(job, key, runner, metrics, sample, outcome.cautions)
        for metric in metrics:
            score = _score(metric, work)
            outcome.scores[metric.name], outcome.notes[metric.name] = _value(score, sample), score.notes
            if resamples:
                values = [part.estimate(score) for part in resamples] if sample else [score.value] * N_RESAMPLES
                outcome.replicates[metric.name] = values
            if "sweep" in metric.needs and outcome.sweep is None and not np.isnan(score.value):
                outcome.sweep = sweep_table(work, job.resolutions)
            if job.permuted is not None and metric.has_ceiling:
                outcome.ceilings[metric.name] = np.nan if np.isnan(score.value) else _ceiling(metric, work, job, sample)
    return outcome


def _ceiling(metric: Metric, work: Workspace, job: Job, sample: Sample | None) -> float:
    if "baseline" in metric.needs:
        # The baseline must keep its batch effect, so here the embedding's cells trade places instead.
        order = shuffle_within(job.batch, job.label, stream(job.seed, "permutation"))
        shuffled = replace(job, sources=job.sources | {work.key: work.points.take(order, axis=0)})
        mixed = _workspace(shuffled, work.key, work.runner, [metric], None, [])
        return _score(metric, replace(mixed, baseline=work.baseline)).value
    mixed = replace(work, batch=job.permuted, cautions=[])
    if sample is None and metric.under_sample == "estimated" and "lisi" not in metric.needs:
        mixed.queries = probe(work.labels().codes, _CEILING_CELLS_PER_LABEL, stream(job.seed, "probe"))
    return _value(_score(metric, mixed), sample)


def _by_sample(job: Job) -> list[tuple[list[Metric], Sample | None]]:
    """Split the metrics, in the order in which they share most, into those of the sample and those of all cells."""
    metrics = [metric for metric in METRICS.values() if metric in job.metrics]
    sampled = [metric for metric in metrics if job.sample and metric.under_sample == "estimated"]
    return [(sampled, job.sample), ([metric for metric in metrics if metric not in sampled], None)]


def _workspace(
    job: Job, key: str, runner: Runner, metrics: list[Metric], sample: Sample | None, cautions: list[str]
) -> Workspace:
    work = Workspace(
        key,
        job.sources[key],
        job.batch,
        job.label,
        runner,
        seed=job.seed,
        approximate=job.approximate,
        resolutions=job.resolutions,
        distance=job.distance,
        expected=expect(metrics, job.batch, job.label, job.permuted),
        queries=None if sample is None else sample.mask(),
        adata=job.adata,
        cautions=cautions,
    )
    if job.baseline is not None:
        work.baseline = _workspace(replace(job, baseline=None), job.baseline, runner, [], None, cautions)
    return work


def expect(
    metrics: Iterable[Metric], batch: Groups | None, label: Groups | None, permuted: Groups | None = None
) -> Expected:
    """Say what the metrics will ask of the neighbour search, so that it is made once."""
    metrics = list(metrics)
    lisi_of_batches = [metric for metric in metrics if {"lisi", "batch"} <= set(metric.needs)]
    lisi_of_labels = [metric for metric in metrics if "lisi" in metric.needs and "batch" not in metric.needs]
    columns = [*([batch, permuted] if lisi_of_batches else []), label if lisi_of_labels else None]
    widths = [GRAPH_NEIGHBORS - 1 if "clusters" in metric.needs else metric.n_neighbors for metric in metrics]
    return Expected(
        columns=tuple(column for column in columns if column is not None),
        labels=label if any("label" in metric.needs for metric in lisi_of_batches) else None,
        n_neighbors=max(widths, default=0),
    )


def _score(metric: Metric, work: Workspace) -> Score:
    """Score a workspace. An undefined metric is NaN, with the cause as its note."""
    try:
        return metric.score(work)
    except UndefinedMetricError as cause:
        return Score(np.nan, notes=(f"undefined. {cause}".rstrip("."),))


def _value(score: Score, sample: Sample | None) -> float:
    return score.value if sample is None else sample.estimate(score)


def _halves(job: Job, key: str) -> Iterator[Job]:
    """Yield the job on random halves of the cells. All embeddings get the same halves, with the same seeds."""
    keys = [name for name in job.sources if name in (key, job.baseline)]
    for cells, seed in halves(len(job.batch.codes), N_HALVES, stream(job.seed, "halves")):
        batch, label = job.batch.take(cells), None if job.label is None else job.label.take(cells)
        yield replace(
            job,
            adata=None if job.adata is None else _take_annotations(job.adata, job.metrics, cells),
            sources={name: take_cells(job.sources[name], cells) for name in keys},
            batch=batch,
            label=label,
            seed=seed,
            permuted=None,
            sample=job.sample and draw_sample(len(job.sample.cells) // 2, batch, label, seed),
        )


def _take_annotations(adata: AnnData, metrics: list[Metric], cells: np.ndarray) -> AnnData:
    """Copy what the metrics read of some cells. A view would not do, since a backed view cannot be indexed again."""
    keys = {key for metric in metrics for keys in metric.columns for key in keys if key in adata.obs.columns}
    obs = pd.DataFrame({key: read_column(adata, key).array[cells] for key in keys}, index=cells.astype(str))
    needs_expression = any("expression" in metric.needs for metric in metrics)
    return AnnData(read_expression(adata, "X")[cells] if needs_expression else None, obs)

"""From the outcomes of single embeddings to one `Evaluation`."""

from typing import Any

import numpy as np
import pandas as pd

from sc_metrics.evaluation.findings import hidden_effect, overcorrection
from sc_metrics.evaluation.intervals import difference_intervals, score_intervals
from sc_metrics.evaluation.job import Job, Outcome
from sc_metrics.evaluation.result import Evaluation, with_summaries


def collect(job: Job, outcomes: dict[str, Outcome], cautions: list[str], parameters: dict[str, Any]) -> Evaluation:
    """Build the tables, compare the embeddings and write the notes."""
    names, index = parameters["metrics"], pd.Index(list(outcomes), name="embedding")
    scores = with_summaries(pd.DataFrame([outcome.scores for outcome in outcomes.values()], index, names, float))
    ceilings = intervals = differences = None
    if job.permuted is not None:
        ceilings = pd.DataFrame([outcome.ceilings for outcome in outcomes.values()], index, dtype=float)
        ceilings = with_summaries(ceilings)[[*(name for name in names if name in ceilings), "batch_removal"]]
    if job.uncertainty or job.sample:
        replicates = {
            key: with_summaries(pd.DataFrame(outcome.replicates).reindex(columns=names))
            for key, outcome in outcomes.items()
        }
        intervals, differences = score_intervals(scores, replicates), difference_intervals(scores, replicates)
    findings = overcorrection(scores, differences, job.baseline)
    findings += [hidden_effect(key, found.nesting, scores.loc[key]) for key, found in outcomes.items() if found.nesting]
    notes = [*findings, *_method_notes(job, names), *cautions, *_metric_notes(outcomes), *_interval_notes(intervals)]
    return Evaluation(
        scores, notes, job.baseline, findings, ceilings, intervals, differences, _sweeps(outcomes), parameters
    )


def _sweeps(outcomes: dict[str, Outcome]) -> pd.DataFrame | None:
    sweeps = {key: outcome.sweep for key, outcome in outcomes.items() if outcome.sweep is not None}
    return pd.concat(sweeps, names=["embedding"]).reset_index() if sweeps else None


def _method_notes(job: Job, names: list[str]) -> list[str]:
    """Say what was estimated, measured in another way, or not run at all."""
    notes, run = [], [metric.name for metric in job.metrics]
    if job.sample and (sampled := [metric.name for metric in job.metrics if metric.under_sample == "estimated"]):
        size = f"{len(job.sample.cells):,} of {len(job.batch.codes):,} cells"
        notes.append(f"{', '.join(sampled)}: estimated from a sample of {size}, each scored against all.")
    if skipped := [name for name in names if name not in run]:
        notes.append(f"{', '.join(skipped)}: cannot be sampled. Name them in metrics to run them on all cells.")
    graphs = [str(key) for key, source in job.sources.items() if not isinstance(source, np.ndarray)]
    lisi = [metric.name for metric in job.metrics if "lisi" in metric.needs]
    if graphs and lisi and job.distance != "graph":
        notes.append(
            f"{', '.join(lisi)} of {', '.join(graphs)}: measured along the graph, so not comparable with an "
            "embedding's. Set distance to 'graph' to measure all alike."
        )
    if job.uncertainty and graphs:
        notes.append(
            f"{', '.join(graphs)}: intervals are rough, since half of a graph also has half of each cell's edges."
        )
    return notes


def _interval_notes(intervals: pd.DataFrame | None) -> list[str]:
    if intervals is None:
        return []
    lacking = intervals.loc[intervals["score"].notna() & intervals["low"].isna(), "metric"].unique()
    return [f"{', '.join(lacking)}: no interval, since half of the cells are too few to score."] if len(lacking) else []


def _metric_notes(outcomes: dict[str, Outcome]) -> list[str]:
    """Say each thing once, with the metrics that it concerns, and the embeddings unless that is all of them."""
    keys_by_note: dict[tuple[str, str], list[str]] = {}
    for key, outcome in outcomes.items():
        for name, notes in outcome.notes.items():
            for note in notes:
                keys_by_note.setdefault((note, name), []).append(key)
    names_by_note: dict[tuple[str, str], list[str]] = {}
    for (note, name), keys in keys_by_note.items():
        where = "" if len(keys) == len(outcomes) else f" of {', '.join(map(str, keys))}"
        names_by_note.setdefault((note, where), []).append(name)
    return [f"{', '.join(names)}{where}: {note}." for (note, where), names in names_by_note.items()]

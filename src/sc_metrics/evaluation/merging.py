"""Combining runs on the same cells into one evaluation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sc_metrics.evaluation.findings import overcorrection
from sc_metrics.evaluation.result import Evaluation, with_summaries
from sc_metrics.evaluation.table import SUMMARIES

# Scores are comparable only if their runs agree in these.
_DEFINING = ("batch_key", "label_key", "n_cells", "distance", "resolutions", "approximate", "sample")
# The same run differs by this much between machines.
_ROUNDING = 1e-6


def merge(runs: Sequence[Evaluation]) -> Evaluation:
    """Combine runs on the same cells, which may differ in their embeddings and their metrics."""
    parameters = _merged_parameters(runs)
    baselines = sorted({run.baseline for run in runs if run.baseline is not None})
    if len(baselines) > 1:
        raise ValueError(f"Cannot merge runs with different baselines: {', '.join(map(repr, baselines))}.")
    baseline = next(iter(baselines), None)
    metrics = [run.scores.drop(columns=list(SUMMARIES)) for run in runs]
    _check_agreement(metrics)
    scores = with_summaries(_joined(metrics))
    findings = _merged_findings(runs, scores, baseline)
    return Evaluation(
        scores,
        [*findings, *_merged_notes(runs)],
        baseline,
        findings,
        _merged_ceilings(runs, scores.index),
        _stacked([run.intervals for run in runs], ["embedding", "metric"]),
        _stacked([run.differences for run in runs], ["embedding", "other", "metric"]),
        _stacked([run.sweeps for run in runs], ["embedding", "resolution"]),
        parameters | {"metrics": list(scores.columns.drop(list(SUMMARIES)))},
        ", ".join(dict.fromkeys(release for run in runs for release in run.package_version.split(", "))),
    )


def _merged_parameters(runs: Sequence[Evaluation]) -> dict[str, Any]:
    """Return the parameters that the runs share, and None for those in which they may differ and do."""
    merged = {}
    for name in dict.fromkeys(name for run in runs for name in run.parameters):
        first, *others = (run.parameters.get(name) for run in runs)
        different = [value for value in others if value != first]
        if different and name in _DEFINING:
            raise ValueError(f"Cannot merge runs that differ in {name}: {first!r} and {different[0]!r}.")
        merged[name] = None if different else first
    return merged


def _check_agreement(tables: list[pd.DataFrame]) -> None:
    """Refuse two values of one score, since keeping either would lose a result."""
    by_embedding = pd.concat(tables).groupby(level=0, sort=False)
    lowest, highest = by_embedding.min(), by_embedding.max()
    for row, column in np.argwhere(highest - lowest > _ROUNDING):
        raise ValueError(
            f"Cannot merge runs that disagree on {lowest.columns[column]} of {lowest.index[row]!r}: "
            f"{lowest.iloc[row, column]:.6f} and {highest.iloc[row, column]:.6f}. Give different embeddings "
            "different names, and score the same one with the same seed."
        )


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Return the first value that each embedding has in each column."""
    return pd.concat(tables).groupby(level=0, sort=False).first()


def _stacked(tables: list[pd.DataFrame | None], keys: list[str]) -> pd.DataFrame | None:
    """Return a row for each combination of `keys`, with the first value found for each of its other columns."""
    present = [table for table in tables if table is not None]
    return pd.concat(present).groupby(keys, sort=False, as_index=False).first() if present else None


def _merged_ceilings(runs: Sequence[Evaluation], embeddings: pd.Index) -> pd.DataFrame | None:
    if not (tables := [run.ceilings for run in runs if run.ceilings is not None]):
        return None
    ceilings = _joined(tables).drop(columns=list(SUMMARIES), errors="ignore").reindex(embeddings)
    return ceilings.assign(batch_removal=with_summaries(ceilings)["batch_removal"])


def _merged_findings(runs: Sequence[Evaluation], scores: pd.DataFrame, baseline: str | None) -> list[str]:
    """Keep each run's findings, and look for overcorrection where no single run had all that it takes."""
    judged = {
        key
        for run in runs
        if run.baseline is not None
        and all(run.scores.columns.isin(SUMMARIES[part]).any() for part in SUMMARIES["total"])
        for key in run.scores.index.drop(run.baseline)
    }
    found = overcorrection(scores.drop(index=list(judged)), None, baseline)
    return list(dict.fromkeys([*found, *(finding for run in runs for finding in run.findings)]))


def _merged_notes(runs: Sequence[Evaluation]) -> list[str]:
    """Say each thing once, and name the embeddings of the runs that said it unless that is all of them."""
    keys_by_note: dict[str, dict[str, None]] = {}
    for run in runs:
        for note in run.notes:
            if note not in run.findings:
                keys_by_note.setdefault(note, {}).update(dict.fromkeys(run.scores.index))
    everything = {key for run in runs for key in run.scores.index}
    return [
        note if keys.keys() == everything else f"In the run of {', '.join(keys)}: {note}"
        for note, keys in keys_by_note.items()
    ]

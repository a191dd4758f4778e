"""Saving, loading and merging evaluations."""

import csv
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sc_metrics._runtime.writing import replacing
from sc_metrics._version import __version__
from sc_metrics.evaluation.findings import overcorrection
from sc_metrics.evaluation.result import Evaluation, with_summaries
from sc_metrics.evaluation.table import SUMMARIES

FORMAT = "sc-metrics evaluation"
# Raise this only if an earlier release would misread the file, and keep reading every earlier version.
FORMAT_VERSION = 1

SEPARATORS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (".json", *SEPARATORS)

# The tables of a file, each with the columns that it must have.
_TABLES = {
    "scores": ("embedding", *SUMMARIES),
    "ceilings": ("embedding",),
    "intervals": ("embedding", "metric", "score", "standard_error", "low", "high"),
    "differences": ("embedding", "other", "metric", "difference", "standard_error", "low", "high"),
    "sweeps": ("embedding", "resolution", "ari", "nmi", "n_clusters"),
}
_BY_EMBEDDING = ("scores", "ceilings")
_NAME_COLUMNS = ("embedding", "other", "metric")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")

# Scores are comparable only if their runs agree in these.
_DEFINING = ("batch_key", "label_key", "n_cells", "distance", "resolutions", "approximate", "sample")
# The same run differs by this much between machines.
_ROUNDING = 1e-6


def save(evaluation: Evaluation, path: str | os.PathLike[str]) -> None:
    """Write everything as JSON, or the scores and their intervals as CSV or TSV. The file is whole or as it was."""
    if check_suffix(path, SUFFIXES) in SEPARATORS:
        write_table(_score_table(evaluation), path)
        return
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "package_version": __version__,
        "parameters": evaluation.parameters,
        "baseline": evaluation.baseline,
        "findings": evaluation.findings,
        "notes": evaluation.notes,
        **{name: _as_records(getattr(evaluation, name), name) for name in _TABLES},
    }
    with replacing(path) as draft:
        draft.write_text(json.dumps(document, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def load(path: str | os.PathLike[str]) -> Evaluation:
    """Read an evaluation from JSON that this or any earlier release wrote."""
    try:
        document = json.loads(Path(path).read_bytes())
    except ValueError as cause:
        raise ValueError(f"Cannot read {path}: only an evaluation saved as JSON can be loaded ({cause}).") from cause
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is not an evaluation saved by sc-metrics.")
    if document.get("format_version") != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {document.get('format_version')}, from sc-metrics "
            f"{document.get('package_version')}. This release reads version {FORMAT_VERSION}; upgrade to open it."
        )
    try:
        return _from_document(document)
    except (KeyError, TypeError, ValueError) as cause:
        raise ValueError(f"{path} is damaged: {type(cause).__name__}: {cause}") from cause


def check_suffix(path: str | os.PathLike[str], suffixes: Sequence[str]) -> str:
    """Return the suffix that chooses a file's format, or refuse one that is not on offer."""
    if (suffix := Path(path).suffix.lower()) not in suffixes:
        raise ValueError(f"Cannot write {path}: its name must end in one of {', '.join(suffixes)}.")
    return suffix


def write_table(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write CSV or TSV in which a spreadsheet shows every name as text, and runs none as a formula."""
    separator = SEPARATORS[check_suffix(path, tuple(SEPARATORS))]
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        # Quotes keep a name in one field whichever separator the spreadsheet splits at.
        writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        file.write(separator.join(table.columns) + "\n")
        writer.writerows(map(_as_field, row) for row in table.astype(object).itertuples(index=False))


def _as_field(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return "" if pd.isna(value) else value


def _score_table(evaluation: Evaluation) -> pd.DataFrame:
    parts = [evaluation.scores]
    if evaluation.intervals is not None:
        bounds = evaluation.intervals.set_index(["embedding", "metric"])[["low", "high"]].unstack()
        order = [(bound, name) for name in evaluation.scores for bound in ("low", "high")]
        parts.append(bounds.reindex(columns=order).set_axis([f"{name}_{bound}" for bound, name in order], axis=1))
    return pd.concat(parts, axis=1, sort=False).rename_axis("embedding").reset_index()


def _as_records(table: pd.DataFrame | None, name: str) -> list[dict] | None:
    if table is None:
        return None
    if name in _BY_EMBEDDING:
        table = table.rename_axis("embedding").reset_index()
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _from_records(records: list[dict] | None, name: str) -> pd.DataFrame | None:
    if records is None:
        return None
    table = pd.DataFrame(records)
    if lacking := [column for column in _TABLES[name] if column not in table]:
        raise ValueError(f"its {name} lack {', '.join(lacking)}")
    numbers = [column for column in table if column not in _NAME_COLUMNS]
    table = table.astype({column: int if column == "n_clusters" else float for column in numbers})
    return table.set_index("embedding") if name in _BY_EMBEDDING else table


def _from_document(document: dict[str, Any]) -> Evaluation:
    tables: dict[str, Any] = {name: _from_records(document[name], name) for name in _TABLES}
    scores, baseline = tables["scores"], document["baseline"]
    if scores is None or scores.index.has_duplicates or baseline not in (None, *scores.index):
        raise ValueError("its scores must have one row for each embedding, and for the baseline")
    return Evaluation(
        notes=list(document["notes"]),
        baseline=baseline,
        findings=list(document["findings"]),
        parameters=dict(document["parameters"]),
        **tables,
    )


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

"""Saving and loading evaluations."""

import csv
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from sc_metrics._runtime.writing import replacing
from sc_metrics.evaluation.result import Evaluation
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


def save(evaluation: Evaluation, path: str | os.PathLike[str]) -> None:
    """Write everything as JSON, or the scores and their intervals as CSV or TSV. The file is whole or as it was."""
    if check_suffix(path, SUFFIXES) in SEPARATORS:
        write_table(_score_table(evaluation), path)
        return
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "package_version": evaluation.package_version,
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
        package_version=str(document["package_version"]),
        **tables,
    )

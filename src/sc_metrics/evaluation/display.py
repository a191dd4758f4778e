"""Results as people read them: in a terminal, in a notebook and on a page."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sc_metrics.evaluation.table import METRICS, SUMMARIES

if TYPE_CHECKING:
    from sc_metrics.evaluation.diagnosis import Diagnosis
    from sc_metrics.evaluation.result import Evaluation

WIDTH = 80
UNDEFINED = "n/a"
SUMMARY_TITLES = {"total": "Total", "batch_removal": "Batch removal", "bio_conservation": "Bio conservation"}

_GAP = "  "
_WORST_GROUPS = 10
_MOST_BATCHES_PRINTED = 12


@dataclass(frozen=True)
class Block:
    """A table of finished text, with a line that says how to read it."""

    title: str
    cells: pd.DataFrame
    caption: str = ""


def title_of(column: str) -> str:
    """Return the name by which papers know a metric or a summary."""
    return METRICS[column].title if column in METRICS else SUMMARY_TITLES.get(column, column)


def leading_column(evaluation: "Evaluation") -> str | None:
    """Return what to rank by: the total, or the only other summary or metric that has values."""
    scored = [name for name in evaluation.scores if evaluation.scores[name].count()]
    if "total" in scored:
        return "total"
    candidates = [name for name in scored if name in SUMMARIES] or scored
    return candidates[0] if len(candidates) == 1 else None


def best_first(evaluation: "Evaluation") -> pd.Index:
    """Return the embeddings in the order in which they are shown."""
    by = leading_column(evaluation)
    return evaluation.scores.index if by is None else evaluation.ranking(by).index


def row_names(evaluation: "Evaluation") -> dict[str, str]:
    """Return the name under which each embedding is shown, best first."""
    return {key: f"{key} (baseline)" if key == evaluation.baseline else str(key) for key in best_first(evaluation)}


def column_groups(evaluation: "Evaluation") -> dict[str, list[str]]:
    """Return the summaries that have values, and the metrics of each family, under their headings."""
    scores = evaluation.scores
    groups = {"Summary": [name for name in SUMMARY_TITLES if scores[name].count()]}
    for name in scores.columns.drop(list(SUMMARIES)):
        # A later release may have saved a metric that this one lacks.
        groups.setdefault(title_of(METRICS[name].family) if name in METRICS else "Other", []).append(name)
    return {heading: names for heading, names in groups.items() if names}


def score_cells(evaluation: "Evaluation") -> pd.DataFrame:
    """Return each score as text, with the larger side of its interval if it has one."""
    cells = evaluation.scores.map(_number)
    if evaluation.intervals is not None:
        for row in evaluation.intervals.dropna().itertuples():
            cells.loc[row.embedding, row.metric] += f" ±{max(row.high - row.score, row.score - row.low):.3f}"
    return cells


def rank_cells(evaluation: "Evaluation") -> pd.Series | None:
    """Return each embedding's rank, or the range of ranks that its ties allow. None if there is nothing to rank."""
    if (by := leading_column(evaluation)) is None or evaluation.scores[by].count() < 2:
        return None

    def place(rank: float, n_ties: int) -> str:
        return UNDEFINED if np.isnan(rank) else f"{rank:.0f}-{rank + n_ties:.0f}" if n_ties else f"{rank:.0f}"

    ranking = evaluation.ranking(by)
    return ranking["rank"].combine(ranking["tied_with"].map(len), place)


def blocks(evaluation: "Evaluation") -> list[Block]:
    """Return the tables of an evaluation, each with a row per embedding, best first."""
    cells = score_cells(evaluation)
    found = [Block(heading, cells[names]) for heading, names in column_groups(evaluation).items()]
    caption = "Higher is better." + (" ± spans the 95% interval." if evaluation.intervals is not None else "")
    ranked = found[0].cells
    if (ranks := rank_cells(evaluation)) is not None:
        ranked = pd.concat({"rank": ranks} | dict(ranked.items()), axis=1)
        caption += f" Ranked by {leading_column(evaluation)}."
        caption += " A range of ranks is a tie." if ranks.str.contains("-").any() else ""
        caption += " A small lead can be noise: run with uncertainty to tell." if evaluation.intervals is None else ""
    found[0] = Block(found[0].title, ranked, caption)
    found += [*_difference_block(evaluation), *_ceiling_blocks(evaluation)]
    names = row_names(evaluation)
    return [
        Block(block.title, block.cells.reindex(list(names)).dropna().rename(index=names), block.caption)
        for block in found
    ]


def _difference_block(evaluation: "Evaluation") -> Iterator[Block]:
    if evaluation.differences is None or (by := leading_column(evaluation)) is None:
        return
    best = best_first(evaluation)[0]
    rows = evaluation.differences.dropna().query("other == @best")
    rows = rows.assign(text=rows["difference"].map("{:+.3f}".format))
    rows["text"] += (rows["high"] - rows["difference"]).map(" ±{:.3f}".format)
    cells = rows.pivot(index="embedding", columns="metric", values="text")
    if by in cells:
        shown = [name for name in dict.fromkeys([by, *SUMMARY_TITLES]) if name in cells]
        caption = f"Each score minus that of {best}, on the same cells. A difference within its ± is a tie."
        yield Block("Against the best", cells[shown].fillna(UNDEFINED), caption)


def _ceiling_blocks(evaluation: "Evaluation") -> Iterator[Block]:
    if evaluation.ceilings is None or (ceilings := evaluation.ceilings.dropna(axis=1, how="all")).empty:
        return
    yield Block("Ceiling", ceilings.map(_number), "What perfect mixing would score on these cells.")
    if (closed := evaluation.gap_closed) is not None:
        closed = closed[ceilings.columns].drop(index=evaluation.baseline)
        if closed.count().any():
            cells = closed.map(_number, form="z.0%")
            yield Block("Gap closed", cells, "How much of the way from the baseline's score to the ceiling.")


def diagnosis_blocks(diagnosis: "Diagnosis") -> list[Block]:
    """Return the worst groups, and the distances between batches if they are few enough to read."""
    groups = diagnosis.groups.head(_WORST_GROUPS)
    cells = groups[["mixing", "ceiling", "shortfall", "severity"]].map(_number)
    cells.insert(0, "cells", groups["n_cells"].map("{:,}".format))
    cells.insert(0, "batch", groups["batch"].astype(str))
    caption = (
        f"The worst {len(groups)} of {len(diagnosis.groups):,} groups. Mixing is the mean BRAS of a group's cells, by "
        f"{diagnosis.metric} distance, and the ceiling what perfect mixing would give. Severity is the shortfall, "
        "discounted for small groups."
    )
    found = [Block(f"Label in {diagnosis.embed}", cells.set_axis(groups["label"].astype(str)), caption)]
    if len(diagnosis.distances) <= _MOST_BATCHES_PRINTED:
        distances = diagnosis.distances.map(_number).rename(index=str, columns=str)
        found.append(Block("Distance", distances, "Between batches' cells of the same label, in label radii."))
    return found


def other_notes(evaluation: "Evaluation") -> list[str]:
    """Return the notes that are not findings."""
    return [note for note in evaluation.notes if note not in evaluation.findings]


def as_text(tables: Iterable[Block], notes: Iterable[str]) -> str:
    """Return tables and then notes, in lines that fit a terminal."""
    paragraphs = ["\n".join([*_text_lines(block), *textwrap.wrap(block.caption, WIDTH)]) for block in tables]
    return "\n\n".join([*paragraphs, "\n".join(wrapped(note, "- ") for note in notes)]).rstrip()


def wrapped(text: str, lead: str) -> str:
    """Return a paragraph that fits a terminal, hanging from `lead`."""
    return textwrap.fill(text, WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False)


def _text_lines(block: Block) -> list[str]:
    """Lay out a table. Columns that do not fit continue underneath, with the names repeated."""
    names = [block.title, *block.cells.index]
    names = [name.ljust(max(map(len, names))) for name in names]
    parts: list[list[str]] = []
    for heading, column in block.cells.items():
        texts = [heading, *column]
        width = max(map(len, texts))
        if not parts or len(parts[-1][0] + _GAP) + width > shutil.get_terminal_size((WIDTH, 0)).columns:
            parts.append(names)
        parts[-1] = [line + _GAP + text.rjust(width) for line, text in zip(parts[-1], texts, strict=True)]
    return [line.rstrip() for part in parts for line in ("", *part)][1:]


def as_html(evaluation: "Evaluation") -> str:
    """Return the findings, tables and notes as a fragment of HTML, for a notebook."""
    context = {"findings": evaluation.findings, "blocks": blocks(evaluation), "notes": other_notes(evaluation)}
    return render("notebook.html", context)


def render(template: str, context: dict[str, Any]) -> str:
    """Fill in a template. Everything that goes into it is escaped."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sc_metrics.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(context)


def _number(value: float, form: str = "z.3f") -> str:
    return UNDEFINED if np.isnan(value) else format(value, form)

"""The report: one page of HTML that needs no other file and no network."""

import io
import os
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from sc_metrics._runtime.writing import replacing
from sc_metrics.evaluation.display import blocks, diagnosis_blocks, leading_column, other_notes, render, score_cells
from sc_metrics.evaluation.findings import describe_groups
from sc_metrics.evaluation.saving import check_suffix
from sc_metrics.pl._batches import batch_tree, mixing_heatmap
from sc_metrics.pl._scores import resolution_curve, results_table, tradeoff

if TYPE_CHECKING:
    from sc_metrics.evaluation.diagnosis import Diagnosis
    from sc_metrics.evaluation.requirements import Verdict
    from sc_metrics.evaluation.result import Evaluation

# Text is left to the browser, whose fonts cover every script. The salt makes the same result give the same bytes.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "sc-metrics"}

_CAPTIONS: dict[Callable[..., Axes], str] = {
    results_table: "All scores. Within a column, darker is higher.",
    tradeoff: "Top right is best. Right of the baseline but well below its dotted line is overcorrected.",
    resolution_curve: "How well Leiden's clusters match the labels at each resolution. The peak is the score.",
    mixing_heatmap: "How far each batch of each label falls short of perfect mixing. Grey has no score.",
    batch_tree: "Which batches lie together. Colours mark nested sets, if there are any.",
}


def report(
    evaluation: "Evaluation",
    path: str | os.PathLike[str],
    *,
    diagnoses: Iterable["Diagnosis"] = (),
    verdict: "Verdict | None" = None,
) -> None:
    """Write one self-contained page: the findings first, then the scores with their plots.

    Parameters
    ----------
    evaluation
        The result of :func:`sc_metrics.evaluate`.
    path
        The ``.html`` file. It is either written whole or left as it was.
    diagnoses
        Results of :func:`sc_metrics.diagnose`, each of which gets its worst groups, heat map and batch tree.
        The first one also appears among the findings.
    verdict
        The result of :meth:`sc_metrics.Evaluation.check`, which then leads the findings.
    """
    check_suffix(path, (".html",))
    plots: list[Callable[..., Axes]] = [tradeoff] if evaluation.scores["total"].count() else []
    plots += [results_table] if evaluation.sweeps is None else [results_table, resolution_curve]
    diagnoses = list(diagnoses)
    worst_groups = [f"In {found.embed}: {describe_groups(found.groups)}" for found in diagnoses[:1]]
    context = {
        "verdict": verdict,
        "headline": _headline(evaluation),
        "findings": [*evaluation.findings, *worst_groups],
        "blocks": blocks(evaluation),
        "plots": [_image(plot, evaluation) for plot in plots],
        "diagnoses": [_section(diagnosis) for diagnosis in diagnoses],
        "notes": other_notes(evaluation),
        "parameters": evaluation.parameters | {"sc-metrics": evaluation.package_version},
    }
    with replacing(path) as draft:
        draft.write_text(render("page.html", context), encoding="utf-8")


def _headline(evaluation: "Evaluation") -> str:
    """Say which embedding leads, and whether that is more than noise."""
    if (by := leading_column(evaluation)) is None:
        return "There is no total to rank by. It needs bras, cilisi, leiden_ari and leiden_nmi."
    ranking = evaluation.ranking(by).dropna()
    best, tied = ranking.index[0], ranking["tied_with"].iloc[0]
    score = score_cells(evaluation).loc[best, by]
    if len(ranking) == 1:
        return f"{best} scores {score} in {by}."
    lead = f"{best} has the highest {by}, {score}"
    if tied:
        return f"{lead}, but is tied with {', '.join(tied)}."
    if evaluation.intervals is None or evaluation.intervals.query("metric == @by")["low"].count() < len(ranking):
        return f"{lead}. Run with uncertainty to learn whether its lead is more than noise."
    return f"{lead}, and its lead over every other {by} lies beyond the 95% interval."


def _section(diagnosis: "Diagnosis") -> dict[str, Any]:
    plots = [_image(plot, diagnosis) for plot in (mixing_heatmap, batch_tree)]
    return {"embed": diagnosis.embed, "notes": diagnosis.notes, "blocks": diagnosis_blocks(diagnosis), "plots": plots}


def _image(plot: Callable[..., Axes], result: "Evaluation | Diagnosis") -> dict[str, str]:
    """Draw a plot, in a style that the user's settings do not change, as the address of an image."""
    with plt.style.context(["default", _SVG_STYLE]), plt.ioff(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        plot(result)
        plt.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
        plt.close()
    return {"source": f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}", "caption": _CAPTIONS[plot]}

"""Plots of an evaluation."""

import textwrap
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.transforms import ScaledTranslation

from sc_metrics._inputs.keys import check_choice, check_key
from sc_metrics.evaluation.display import column_groups, rank_cells, row_names, score_cells, title_of
from sc_metrics.pl._axes import (
    FONT_SIZE,
    add_legend,
    axes_or_new,
    legend_inches,
    name_ticks,
    open_frame,
    style_of,
    text_inches,
)

if TYPE_CHECKING:
    from sc_metrics.evaluation.result import Evaluation

_SHADES = {"Batch removal": "Blues", "Bio conservation": "Greens"}
# Shades and axes span at least this much, so that a trivial difference does not look like a large one.
_LEAST_SPAN = 0.1
_GROUP_GAP = 0.2
_HEADING_LETTERS = 9
_LINE_INCHES = 1 / 6
_PLOT_INCHES = 4.6


def results_table(evaluation: "Evaluation", *, ax: Axes | None = None) -> Axes:
    """Draw the scores as a table, best embedding first. Within a column, a darker shade is a higher score.

    Parameters
    ----------
    evaluation
        The result of :func:`sc_metrics.evaluate`. Intervals are written under the scores, and ties as a range of ranks.
    ax
        The axes to draw on; by default those of a new figure.
    """
    names, groups = row_names(evaluation), column_groups(evaluation)
    scores, cells = evaluation.scores.loc[list(names)], score_cells(evaluation).loc[list(names)]
    ranks = rank_cells(evaluation)
    rows = list(names.values())
    width = text_inches(rows) + max(0.72 * sum(map(len, groups.values())), 1.4 * len(groups)) + 0.9
    ax = axes_or_new(ax, width, 0.8 + (0.3 if evaluation.intervals is None else 0.42) * len(rows))
    left, headings = 0.0, {}
    n_lines = max(len(_heading(column).splitlines()) for columns in groups.values() for column in columns)
    top = ax.get_xaxis_transform() + ScaledTranslation(0, (n_lines + 0.5) * _LINE_INCHES, ax.figure.dpi_scale_trans)
    if ranks is not None:
        _draw_column(ax, left, pd.Series(np.nan, scores.index), ranks[scores.index], "Greys")
        left, headings = 1, {0.5: "Rank"}
    for heading, columns in groups.items():
        ax.text(left + len(columns) / 2, 1, heading, transform=top, ha="center", weight="bold", size=FONT_SIZE)
        for column in columns:
            _draw_column(ax, left, scores[column], cells[column], _SHADES.get(heading, "Purples"))
            headings[left + 0.5] = _heading(column)
            left += 1
        left += _GROUP_GAP
    ax.set(xlim=(0, left - _GROUP_GAP), ylim=(len(rows) - 0.5, -0.5), frame_on=False)
    ax.xaxis.tick_top()
    ax.set_xticks(list(headings), list(headings.values()), fontsize=FONT_SIZE, parse_math=False)
    ax.tick_params(length=0)
    ax.grid(False)
    name_ticks(ax.yaxis, rows)
    return ax


def _heading(column: str) -> str:
    """Return a title on short lines, with its long words cut."""
    words = [word if len(word) <= _HEADING_LETTERS else f"{word[:7]}." for word in title_of(column).split()]
    return textwrap.fill(" ".join(words), _HEADING_LETTERS)


def _draw_column(ax: Axes, left: float, scores: pd.Series, texts: pd.Series, colors: str) -> None:
    shades = 1 - (scores.max() - scores) / max(scores.max() - scores.min(), _LEAST_SPAN)
    for row, (shade, text) in enumerate(zip(shades, texts, strict=True)):
        color = "white" if np.isnan(shade) else colormaps[colors](0.05 + 0.45 * shade)
        ax.add_patch(Rectangle((left, row - 0.5), 1, 1, facecolor=color, edgecolor="white", linewidth=1.5))
        ax.text(left + 0.5, row, text.replace(" ", "\n"), ha="center", va="center", size=FONT_SIZE, color="black")


def tradeoff(
    evaluation: "Evaluation", *, x: str = "batch_removal", y: str = "bio_conservation", ax: Axes | None = None
) -> Axes:
    """Plot batch removal against bio-conservation, with 95% intervals if the evaluation has them.

    The best embeddings lie at the top right. One that lies to the right of the baseline but well below its dotted
    line is overcorrected. A grey band spans the embeddings' ceilings, which perfect mixing would reach.

    Parameters
    ----------
    evaluation
        The result of :func:`sc_metrics.evaluate`. An embedding that lacks either score is left out.
    x, y
        The columns of ``scores`` to plot.
    ax
        The axes to draw on; by default those of a new figure.
    """
    for column in (x, y):
        check_key(column, evaluation.scores.columns, "the scores")
    scores = evaluation.scores.dropna(subset=[x, y])
    if scores.empty:
        raise ValueError(f"No embedding has both {x} and {y}. Choose other columns of the scores as x and y.")
    names = {key: name for key, name in row_names(evaluation).items() if key in scores.index}
    ax = axes_or_new(ax, _PLOT_INCHES + 0.4 + legend_inches([*names.values(), "ceiling"]), _PLOT_INCHES)
    handles: dict[Artist, str] = {}
    for key, name in names.items():
        point, style = scores.loc[key], _style(evaluation, key)
        errors = _errors(evaluation, key, x), _errors(evaluation, key, y)
        bars = ax.errorbar(point[x], point[y], xerr=errors[0], yerr=errors[1], linestyle="", elinewidth=1, **style)
        handles[bars.lines[0]] = name
    if evaluation.baseline in scores.index:
        ax.axhline(scores.loc[evaluation.baseline, y], color="0.4", linestyle=":", linewidth=1, zorder=1)
    if evaluation.ceilings is not None and x in evaluation.ceilings and evaluation.ceilings[x].count():
        ceilings = evaluation.ceilings[x]
        handles[ax.axvspan(ceilings.min(), ceilings.max(), color="0.82", linewidth=2, zorder=0)] = "ceiling"
    ax.margins(0.08)
    ax.set(xlabel=title_of(x), ylabel=title_of(y), xlim=_widened(*ax.get_xlim()), ylim=_widened(*ax.get_ylim()))
    open_frame(ax)
    add_legend(ax, list(handles), list(handles.values()))
    return ax


def resolution_curve(
    evaluation: "Evaluation", *, score: Literal["ari", "nmi", "n_clusters"] = "ari", ax: Axes | None = None
) -> Axes:
    """Plot how well Leiden's clusters match the labels at each resolution. A marker shows each curve's peak.

    The peak is the score that the evaluation reports. A curve that peaks at an end may peak higher beyond it, and a
    narrow peak means that the labels are found only at a well-chosen resolution.

    Parameters
    ----------
    evaluation
        The result of :func:`sc_metrics.evaluate`, with ``leiden_ari`` or ``leiden_nmi`` among its metrics.
    score
        The column of ``sweeps`` to plot. With ``"n_clusters"`` the marker is where the ARI peaks.
    ax
        The axes to draw on; by default those of a new figure.
    """
    titles = {"ari": "ARI", "nmi": "NMI", "n_clusters": "Clusters"}
    check_choice("score", score, titles)
    if evaluation.sweeps is None:
        raise ValueError("Nothing was clustered. Run evaluate with leiden_ari or leiden_nmi among its metrics.")
    sweeps = dict(list(evaluation.sweeps.sort_values("resolution").groupby("embedding")))
    names = {key: name for key, name in row_names(evaluation).items() if key in sweeps}
    ax = axes_or_new(ax, _PLOT_INCHES + 0.4 + legend_inches(list(names.values())), _PLOT_INCHES)
    lines = []
    for key in names:
        sweep = sweeps[key]
        peak = int(sweep["nmi" if score == "nmi" else "ari"].argmax())
        lines += ax.plot(sweep["resolution"], sweep[score], markevery=[peak], linewidth=1.2, **_style(evaluation, key))
    ax.set(xlabel="Leiden resolution", ylabel=titles[score])
    open_frame(ax)
    add_legend(ax, lines, list(names.values()))
    return ax


def _style(evaluation: "Evaluation", key: str) -> dict[str, Any]:
    """Return an embedding's look, which is the same in every plot."""
    if key == evaluation.baseline:
        return {"color": "0.25", "marker": "X"}
    return style_of([name for name in evaluation.scores.index if name != evaluation.baseline].index(key))


def _errors(evaluation: "Evaluation", key: str, column: str) -> list[list[float]] | None:
    """Return how far a score's interval reaches below and above it."""
    if evaluation.intervals is None:
        return None
    rows = evaluation.intervals.dropna()
    rows = rows[(rows["embedding"] == key) & (rows["metric"] == column)]
    return np.maximum([rows["score"] - rows["low"], rows["high"] - rows["score"]], 0).tolist() if len(rows) else None


def _widened(low: float, high: float) -> tuple[float, float]:
    missing = max(_LEAST_SPAN - (high - low), 0) / 2
    return low - missing, high + missing

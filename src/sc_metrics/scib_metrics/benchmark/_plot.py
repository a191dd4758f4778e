"""The table of results as a figure: a disc for each metric, and a bar for each aggregate score."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

from sc_metrics._runtime.writing import replacing
from sc_metrics.pl._axes import FONT_SIZE, shortened, text_inches
from sc_metrics.scib_metrics.benchmark._results import AGGREGATE, METRIC_TYPE

# The axes are laid out in inches, from the top left of the first score.
_COLUMN, _ROW, _HEADER, _MARGIN = 1.0, 0.46, 0.8, 0.12
# Colours reach their ends this many standard deviations from a column's mean.
_DEVIATIONS = 2.5
# A difference that two decimals hide should not look like a large one.
_LEAST_DEVIATION = 0.005


@dataclass(frozen=True)
class ResultsTable:
    """A drawn table."""

    figure: Figure
    ax: Axes


def plot_table(table: pd.DataFrame, show: bool, path: Path | None) -> ResultsTable:
    """Draw a benchmark's results, sorted by their last column, and save the figure with its text as text."""
    types, scores = table.loc[METRIC_TYPE], table.drop(index=METRIC_TYPE).astype(float)
    scores = scores.sort_values(scores.columns[-1], ascending=False, kind="stable")
    left = -1.25 * text_inches([*scores.index, "Method"]) - _MARGIN
    right, bottom = _COLUMN * len(types), _ROW * len(scores)
    figure = plt.figure(figsize=(right - left + 2 * _MARGIN, bottom + _HEADER + 2 * _MARGIN))
    ax = figure.add_axes(
        (0, 0, 1, 1), xlim=(left - _MARGIN, right + _MARGIN), ylim=(bottom + _MARGIN, -_HEADER - _MARGIN)
    )
    ax.set_axis_off()
    for row, name in enumerate(["Method", *scores.index]):
        _write(ax, left, (row - 0.5) * _ROW, shortened(name), ha="left", weight="bold")
        style = "-" if row in (0, len(scores)) else ":"
        ax.plot([left, right], [row * _ROW] * 2, color="0.2", linewidth=0.8, linestyle=style)
    _draw_headings(ax, types)
    for column, (title, kind) in enumerate(types.items()):
        _write(ax, (column + 0.5) * _COLUMN, -_ROW / 2, str(title).replace("_", " ").replace(" ", "\n", 1))
        (_draw_bars if kind == AGGREGATE else _draw_discs)(ax, column * _COLUMN, scores.iloc[:, column])
    if path is not None:
        with replacing(path) as draft, plt.rc_context({"svg.fonttype": "none"}):
            figure.savefig(draft)
    if show:
        plt.show()
    return ResultsTable(figure, ax)


def _draw_headings(ax: Axes, types: pd.Series) -> None:
    """Name each run of columns of one type."""
    stop = 0.0
    for kind, run in groupby(types):
        start, stop = stop, stop + _COLUMN * len(list(run))
        _write(ax, (start + stop) / 2, 0.14 - _HEADER, str(kind))
        ax.plot([start + 0.06, stop - 0.06], [0.28 - _HEADER] * 2, color="0.2", linewidth=0.8)


def _draw_discs(ax: Axes, left: float, scores: pd.Series) -> None:
    deviation = np.fmax(scores.std(), _LEAST_DEVIATION)
    for row, score in enumerate(scores):
        centre = left + _COLUMN / 2, (row + 0.5) * _ROW
        color = colormaps["PRGn"](0.5 + (score - scores.mean()) / (2 * _DEVIATIONS * deviation))
        ax.add_patch(Circle(centre, 0.43 * _ROW, facecolor=color))
        _write(ax, *centre, _number(score), color=_ink(color))


def _draw_bars(ax: Axes, left: float, scores: pd.Series) -> None:
    left += 0.06
    for row, score in enumerate(scores):
        length, color = (_COLUMN - 0.12) * np.clip(np.nan_to_num(score), 0, 1), colormaps["YlGnBu"](score)
        ax.add_patch(Rectangle((left, (row + 0.15) * _ROW), length, 0.7 * _ROW, facecolor=color))
        if length > 0.4 * _COLUMN:
            _write(ax, left + length - 0.04, (row + 0.5) * _ROW, _number(score), ha="right", color=_ink(color))
        else:
            _write(ax, left + length + 0.04, (row + 0.5) * _ROW, _number(score), ha="left")


def _number(score: float) -> str:
    return "n/a" if np.isnan(score) else f"{score:z.2f}"


def _ink(background: tuple[float, float, float, float]) -> str:
    """Return the text colour that stands out. The colour of NaN is transparent."""
    red, green, blue, opacity = background
    return "white" if opacity and 0.3 * red + 0.59 * green + 0.11 * blue < 0.5 else "black"


def _write(
    ax: Axes, x: float, y: float, text: str, ha: str = "center", weight: str = "normal", color: str = "black"
) -> None:
    ax.text(x, y, text, ha=ha, va="center", weight=weight, color=color, size=FONT_SIZE, parse_math=False, usetex=False)

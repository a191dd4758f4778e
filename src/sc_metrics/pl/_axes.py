"""What all plots share: axes that fit their content, and names that stay text."""

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis

FONT_SIZE = 9

_LONGEST_NAME = 40
_INCHES_PER_CHARACTER = 0.075
_INCHES_PER_NAME = 0.16
# Beyond this many names a plot stops growing, and leaves them out.
_MOST_NAMES = 150
_LEGEND_ROWS = 24
_MARKERS = "osD^vP"


def axes_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    """Return `ax`, or the axes of a new figure of that many inches."""
    return plt.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def shortened(name: object) -> str:
    """Return a name on one line, without its middle if it is very long, since names tend to differ at the end."""
    text, half = " ".join(str(name).split()), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def text_inches(names: Iterable[object]) -> float:
    """Return about how wide the longest name is."""
    return _INCHES_PER_CHARACTER * max(len(shortened(name)) for name in names)


def list_inches(n_names: int) -> float:
    """Return how long an axis must be to name that many things."""
    return _INCHES_PER_NAME * min(n_names, _MOST_NAMES)


def name_ticks(axis: Axis, names: Sequence[object], rotation: float = 0) -> None:
    """Put a name at each of 0, 1, ..., unless there are too many to read."""
    shown = [shortened(name) for name in names] if len(names) <= _MOST_NAMES else []
    axis.set_ticks(range(len(shown)), shown, parse_math=False, usetex=False, fontsize=FONT_SIZE, rotation=rotation)
    axis.set_tick_params(length=0)


def legend_inches(names: Sequence[object]) -> float:
    """Return how wide `add_legend` is."""
    return _legend_columns(names) * (text_inches(names) + 0.7)


def add_legend(ax: Axes, handles: Sequence[Artist], names: Sequence[object]) -> None:
    """Name the handles to the right of the axes."""
    # The names go in afterwards, because matplotlib would hide one that begins with an underscore.
    legend = ax.legend(
        handles,
        [""] * len(names),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=_legend_columns(names),
        frameon=False,
        fontsize=FONT_SIZE,
        labelspacing=0.35,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=shortened(name), parse_math=False, usetex=False)


def _legend_columns(names: Sequence[object]) -> int:
    return -(-len(names) // _LEGEND_ROWS)


def style_of(position: int) -> dict[str, Any]:
    """Return a colour and a marker, which differ together for the first 30 positions."""
    return {"color": f"C{position % 10}", "marker": _MARKERS[position % len(_MARKERS)]}


def open_frame(ax: Axes) -> None:
    """Leave only the left and the bottom edge."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=FONT_SIZE)

"""Plots of a diagnosis."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.cluster.hierarchy import leaves_list

from sc_metrics._inputs.keys import check_choice
from sc_metrics.pl._axes import FONT_SIZE, axes_or_new, list_inches, name_ticks, open_frame, text_inches

if TYPE_CHECKING:
    from sc_metrics.evaluation.diagnosis import Diagnosis

# The scales reach at least this far, so that noise among well-mixed batches does not look like an effect.
_LEAST_SHORTFALL = 0.2
_LEAST_DISTANCE = 0.25
_CELL_INCHES = 0.35
_SMALL_MAP_INCHES = 5
_UNNESTED = "0.3"


def mixing_heatmap(
    diagnosis: "Diagnosis", *, color: Literal["severity", "shortfall"] = "severity", ax: Axes | None = None
) -> Axes:
    """Draw how far each batch of each label falls short of perfect mixing. Darker is worse; grey has no score.

    The label with the worst group comes first, and batches are in the order of :func:`batch_tree`. One dark square
    is a displaced group, a dark column a batch that was not corrected, and a dark row a label that did not mix.

    Parameters
    ----------
    diagnosis
        The result of :func:`sc_metrics.diagnose`.
    color
        The column of ``groups`` to show: ``"shortfall"``, or ``"severity"``, which discounts small groups.
    ax
        The axes to draw on; by default those of a new figure.
    """
    check_choice("color", color, ("severity", "shortfall"))
    labels, batches = diagnosis.groups["label"].unique(), diagnosis.distances.index[leaves_list(diagnosis.tree)]
    values = diagnosis.groups.pivot(index="label", columns="batch", values=color).reindex(index=labels, columns=batches)
    width, height = (max(list_inches(n), min(_CELL_INCHES * n, _SMALL_MAP_INCHES), 1.8) for n in values.shape[::-1])
    ax = axes_or_new(ax, width + text_inches(labels) + 1.4, height + text_inches(batches) + 0.7)
    image = ax.imshow(
        values.to_numpy(float),
        cmap=colormaps["Reds"].with_extremes(bad="0.85"),
        vmin=0,
        vmax=max(_LEAST_SHORTFALL, diagnosis.groups[color].max()),
        aspect="auto",
        interpolation="none",
    )
    bar = ax.figure.colorbar(image, ax=ax, pad=0.15 / width, aspect=8 * height)
    bar.set_label(f"{color.capitalize()} (0 is mixed)", size=FONT_SIZE)
    bar.ax.tick_params(labelsize=FONT_SIZE)
    name_ticks(ax.xaxis, list(batches), rotation=90)
    name_ticks(ax.yaxis, list(labels))
    ax.set(xlabel="Batch", ylabel="Label")
    ax.grid(False)
    return ax


def batch_tree(diagnosis: "Diagnosis", *, ax: Axes | None = None) -> Axes:
    """Draw the tree of the distances between batches. If they are nested, each set has its own colour.

    Parameters
    ----------
    diagnosis
        The result of :func:`sc_metrics.diagnose`.
    ax
        The axes to draw on; by default those of a new figure.
    """
    batches, order = diagnosis.distances.index, leaves_list(diagnosis.tree)
    ax = axes_or_new(ax, 4.5 + text_inches(batches), max(list_inches(len(batches)), 1.2) + 0.7)
    set_of = {batch: number for number, members in enumerate(diagnosis.nesting) for batch in members}
    # Each node's row, distance and set: first the batches, then the joins in the order of the linkage matrix.
    nodes = [(float(row), 0.0, set_of.get(batch)) for row, batch in zip(np.argsort(order), batches, strict=True)]
    brackets, colors = [], []
    for first, second, distance, _ in diagnosis.tree:
        (top, top_start, one), (bottom, bottom_start, other) = nodes[int(first)], nodes[int(second)]
        shared = one if one == other else None
        nodes.append(((top + bottom) / 2, distance, shared))
        brackets.append([(top_start, top), (distance, top), (distance, bottom), (bottom_start, bottom)])
        colors.append(_UNNESTED if shared is None else f"C{shared % 10}")
    ax.add_collection(LineCollection(brackets, colors=colors, linewidths=1.5))
    reach = max(diagnosis.tree[:, 2].max(), _LEAST_DISTANCE)
    ax.set(xlim=(-0.01 * reach, 1.03 * reach), ylim=(len(batches) - 0.5, -0.5), xlabel="Distance, in label radii")
    open_frame(ax)
    ax.spines["left"].set_visible(False)
    name_ticks(ax.yaxis, list(batches[order]))
    for text, batch in zip(ax.get_yticklabels(), batches[order], strict=False):
        if batch in set_of:
            text.set_color(f"C{set_of[batch] % 10}")
    return ax

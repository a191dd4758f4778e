"""A metric's result, and how scores of cells become one number."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sc_metrics._core.arrays import cells_by_code
from sc_metrics._inputs.errors import first_few
from sc_metrics._inputs.groups import Groups

Statistic = Literal["mean", "median"]

_NAMES_SHOWN = 10


@dataclass(frozen=True)
class Average:
    """How cells add up: one statistic over all, or that statistic per label and then a mean over labels.

    NaN marks a cell, or a label, that is left out. Labels count equally unless `label_weights` is given.
    """

    statistic: Statistic = "mean"
    labels: Groups | None = None
    label_weights: np.ndarray | None = None

    def per_label(self, per_cell: np.ndarray, labels: Groups) -> np.ndarray:
        """Return the statistic of each label's cells."""
        codes = np.where(np.isnan(per_cell), -1, labels.codes)
        n_bins = len(labels.names) + 1
        counts = np.bincount(codes + 1, minlength=n_bins)[1:]
        values = np.full(len(counts), np.nan)
        if self.statistic == "mean":
            return np.divide(np.bincount(codes + 1, per_cell, n_bins)[1:], counts, out=values, where=counts > 0)
        values[counts > 0] = [np.median(per_cell[cells]) for cells in cells_by_code(codes)]
        return values

    def over_labels(self, per_label: np.ndarray) -> float:
        """Return the mean of the labels that have a value."""
        scored = ~np.isnan(per_label)
        weights = None if self.label_weights is None else self.label_weights[scored]
        return float(np.average(per_label[scored], weights=weights))

    def score(self, per_cell: np.ndarray, notes: tuple[str, ...] = ()) -> "Score":
        """Sum up the cells' scores."""
        if self.labels is not None:
            per_label = self.per_label(per_cell, self.labels)
            return Score(self.over_labels(per_label), per_cell, per_label, notes, self)
        statistic: Callable[..., float] = np.mean if self.statistic == "mean" else np.median
        return Score(float(statistic(per_cell[~np.isnan(per_cell)])), per_cell, None, notes, self)


@dataclass(frozen=True)
class Score:
    """A metric's value, with its parts by cell and by label code where it has them, and what it left out."""

    value: float
    per_cell: np.ndarray | None = None
    per_label: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    average: Average | None = None


def over_labels(labels: Groups, by_code: np.ndarray, notes: tuple[str, ...] = ()) -> Score:
    """Return the mean of the labels' scores. Labels that are NaN, or past the end of `by_code`, are left out."""
    per_label = np.append(by_code, np.full(len(labels.names) - len(by_code), np.nan))
    return Score(Average().over_labels(per_label), None, per_label, notes)


def left_out_note(groups: Groups, left_out: np.ndarray, reason: str, role: str = "labels") -> tuple[str, ...]:
    """Return a note that names the groups in the mask `left_out`, or no note if there are none."""
    return (f"left out {role} {reason}: {name_list(groups, left_out)}",) if left_out.any() else ()


def name_list(groups: Groups, chosen: np.ndarray) -> str:
    """Name the first few of the groups in the mask `chosen`."""
    return first_few([repr(str(name)) for name in groups.names[chosen]], _NAMES_SHOWN)

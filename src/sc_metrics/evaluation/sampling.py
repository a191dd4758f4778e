"""Estimating scores from a stratified sample of cells, each of which is scored against all cells."""

from dataclasses import dataclass, replace

import numpy as np

from sc_metrics._inputs.groups import Groups
from sc_metrics._inputs.keys import check_count
from sc_metrics.evaluation.draws import by_first_appearance, stratified, stream
from sc_metrics.metrics._score import Average, Score

N_RESAMPLES = 100
_CELLS_PER_LABEL = 20


@dataclass(frozen=True)
class Sample:
    """The positions of the sampled cells, their strata and batches, and the size of each stratum in the data."""

    cells: np.ndarray
    strata: np.ndarray
    batches: np.ndarray
    sizes: np.ndarray

    def mask(self) -> np.ndarray:
        """Return whether each cell of the data is in the sample."""
        mask = np.zeros(self.sizes.sum(), bool)
        mask[self.cells] = True
        return mask

    def resamples(self, seed: int) -> list["Sample"]:
        """Return parts of this sample that vary around it as much as it varies around the whole data.

        A mean of m out of n cells has variance (1/m - 1/n) s^2, and one of n out of N has (1/n - 1/N) s^2.
        """
        rng, counts = stream(seed, "resample"), np.bincount(self.strata)
        fewer = np.rint(counts / (2 - counts / self.sizes)).astype(int)
        parts = (stratified(self.strata, self.batches, fewer, rng) for _ in range(N_RESAMPLES))
        return [Sample(self.cells[part], self.strata[part], self.batches[part], self.sizes) for part in parts]

    def estimate(self, score: Score) -> float:
        """Return the estimate of a metric's value over all cells."""
        if score.per_cell is None or score.average is None:
            return score.value
        values, average = score.per_cell[self.cells], score.average
        if np.isnan(values).all():
            return np.nan
        if average.labels is None:
            return _weighted(values, (self.sizes / np.bincount(self.strata))[self.strata], average)
        # Within a label all cells had the same chance, so they need no weights.
        labels = replace(average.labels, codes=average.labels.codes[self.cells])
        return average.over_labels(average.per_label(values, labels))


def draw_sample(n_wanted: int, batch: Groups, label: Groups | None, seed: int) -> Sample:
    """Draw `n_wanted` cells, or all if there are fewer. Cells without a label form one more stratum."""
    strata = np.zeros(len(batch.codes), np.int32) if label is None else by_first_appearance(label.codes)
    batches, sizes = by_first_appearance(batch.codes), np.bincount(strata)
    cells = stratified(strata, batches, _allocate(min(n_wanted, len(strata)), sizes), stream(seed, "sample"))
    return Sample(cells, strata[cells], batches[cells], sizes)


def check_sample(n_wanted: int, label: Groups | None) -> None:
    """Refuse a sample that is too small to give every label a standard error."""
    n_labels = 1 if label is None else len(label.names) + (not label.known.all())
    check_count(f"sample, at {_CELLS_PER_LABEL} cells for each label,", n_wanted, _CELLS_PER_LABEL * n_labels)


def _allocate(n_wanted: int, sizes: np.ndarray) -> np.ndarray:
    """Share out half of the sample by size and half equally, since some metrics weigh cells and others labels."""
    shares, whole = sizes / sizes.sum() + 1 / len(sizes), np.zeros(len(sizes), bool)
    while not whole.all():
        quotas = (n_wanted - sizes[whole].sum()) * shares * ~whole / shares[~whole].sum()
        if not (quotas >= sizes).any():
            return np.where(whole, sizes, np.diff(np.rint(quotas.cumsum()), prepend=0)).astype(int)
        whole |= quotas >= sizes
    return sizes


def _weighted(values: np.ndarray, weights: np.ndarray, average: Average) -> float:
    values, weights = values[~np.isnan(values)], weights[~np.isnan(values)]
    if average.statistic == "mean":
        return float(np.average(values, weights=weights))
    # Midway between the lower and the upper median, as `np.median` is.
    lower, upper = (sign * np.quantile(sign * values, 0.5, weights=weights, method="inverted_cdf") for sign in (1, -1))
    return float(lower + upper) / 2

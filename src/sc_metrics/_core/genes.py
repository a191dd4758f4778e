"""Highly variable genes by Cell Ranger's rule (Zheng et al. 2017), and how many of them an integration keeps."""

from functools import reduce

import numpy as np

from sc_metrics._core.arrays import Matrix, cells_by_code, squared_norms
from sc_metrics._runtime.tasks import Runner, spans

_CELLS_PER_BLOCK = 1024
_BITS_KEPT = 32
_BIN_EDGES = np.arange(10, 105, 5)  # percentiles of the genes' means
_NORMAL_QUARTILE = 0.6744897501960817  # turns a median absolute deviation into a standard deviation


def batch_dispersions(expression: Matrix, batches: np.ndarray, runner: Runner) -> tuple[np.ndarray, np.ndarray]:
    """Return two tables of batches x genes: normalised dispersions, and whether any cell has a positive value.

    A gene's variance over its mean is compared with that of the expressed genes of similar mean. It is NaN where the
    gene is not expressed or cannot be compared. Rows follow the batch codes in use; cells coded -1 are left out.
    """
    found = runner.local().map(_dispersions, expression, cells_by_code(batches), "variable genes")
    dispersions, expressed = zip(*found, strict=True)
    return np.array(dispersions), np.array(expressed)


def most_variable(dispersions: np.ndarray, count: int) -> np.ndarray:
    """Return a mask of the `count` genes of highest dispersion, with any that tie for the last place."""
    ranked = np.sort(dispersions[~np.isnan(dispersions)])[::-1][:count]
    return dispersions >= ranked[-1] if len(ranked) else np.zeros(len(dispersions), bool)


def shared_variable_genes(dispersions: np.ndarray, count: int) -> np.ndarray:
    """Return the `count` genes that are among the most variable in most batches, then by their mean dispersion."""
    votes = np.sum([most_variable(row, count) for row in dispersions], axis=0)
    means = np.where(np.isfinite(dispersions), dispersions, 0).mean(axis=0)
    return np.lexsort((-means, -votes))[:count]


def variable_gene_overlap(before: np.ndarray, expressed: np.ndarray, after: np.ndarray, count: int) -> np.ndarray:
    """Return, by batch, the overlap coefficient of the most variable genes of two results of `batch_dispersions`.

    At most half of the genes `expressed` before count as variable. A batch without any gets NaN.
    """
    overlaps = np.full(len(before), np.nan)
    for batch, n_expressed in enumerate(expressed.sum(axis=1)):
        first = most_variable(before[batch], min(count, n_expressed // 2))
        second = most_variable(after[batch], first.sum())
        if fewer := min(first.sum(), second.sum()):
            overlaps[batch] = (first & second).sum() / fewer
    return overlaps


def _dispersions(expression: Matrix, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    blocks = (expression[cells[span]] for span in spans(0, len(cells), _CELLS_PER_BLOCK))
    sums, squares, n_positive = reduce(np.add, map(_moments, blocks))
    normalised, expressed = np.full(len(sums), np.nan), n_positive > 0
    if len(cells) > 1 and expressed.any():
        means = sums[expressed] / len(cells)
        variances = (squares[expressed] - sums[expressed] * means) / (len(cells) - 1)
        normalised[expressed] = _against_similar(_rounded(variances / np.where(means, means, 1e-12)), _rounded(means))
    return normalised, expressed


def _rounded(values: np.ndarray) -> np.ndarray:
    """Drop the last bits, so that genes with the same few counts tie in whatever order their cells were summed."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.rint(np.ldexp(fractions, _BITS_KEPT)), exponents - _BITS_KEPT)


def _moments(block: Matrix) -> np.ndarray:
    """Return each column's sum, sum of squares and number of positive values."""
    if not isinstance(block, np.ndarray):
        values = block.data.astype(np.float64)
        return np.array([np.bincount(block.indices, of, block.shape[1]) for of in (values, values**2, values > 0)])
    values = block.astype(np.float64)
    return np.array([values.sum(axis=0), squared_norms(values.T), (block > 0).sum(axis=0)])


def _against_similar(dispersions: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Return robust z-scores within bins of genes of similar mean."""
    scores = np.empty(len(means))
    for genes in cells_by_code(np.searchsorted(np.percentile(means, _BIN_EDGES), means)):
        deviations = dispersions[genes] - np.median(dispersions[genes])
        with np.errstate(divide="ignore", invalid="ignore"):  # a bin without spread gives NaN and infinities
            scores[genes] = deviations * _NORMAL_QUARTILE / np.median(np.abs(deviations))
    return scores

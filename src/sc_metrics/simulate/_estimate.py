"""Fitting the Splat model's parameters to real counts."""

from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData
from scipy import optimize, special, stats
from scipy.sparse import csr_array, issparse

from sc_metrics._inputs.keys import check_key
from sc_metrics._runtime.tasks import spans

_ENTRIES_PER_CHUNK = 2**22
_FEWEST_CELLS = 10
_FEWEST_GENES = 20

# The mean and variance of ln(df / chi-squared). At the largest df the genes' BCVs are alike to within 1%.
_DEGREES = np.geomspace(10_000, 1, 400)
_LOG_FACTOR_MEANS = np.log(_DEGREES / 2) - special.digamma(_DEGREES / 2)
_LOG_FACTOR_VARIANCES = special.polygamma(1, _DEGREES / 2)


class _Half(NamedTuple):
    """What the fit needs to know of every second cell."""

    cell_totals: np.ndarray
    gene_totals: np.ndarray
    weighted_squares: np.ndarray  # for each gene, the sum over cells of count^2 / cell total


def estimate(adata: AnnData, *, layer: str | None = None) -> dict[str, Any]:
    """Fit the gene-mean, outlier, library-size and BCV parameters of `splat` to counts.

    The cells are taken to be one population: differences between cell types or batches count as biological
    variation. To simulate those separately, fit one cell type of one batch. Cells without counts are left out.

    The estimators follow the model, so that they recover the parameters of simulated data. They approximate those
    of Splatter's ``splatEstimate`` and do not give its numbers:

    - Gene means and outliers are one mixture, fitted to the genes' totals by maximum likelihood. Splatter clips the
      means to their middle 80%, and calls outliers with a fixed threshold.
    - Library sizes are fitted as in Splatter, but the likelihood chooses between normal and log-normal, where
      Splatter uses a normality test.
    - The BCV comes from the model's own relation of variance to mean. Splatter rescales edgeR's dispersion.

    Parameters
    ----------
    adata
        Raw counts, dense or sparse, in memory or backed.
    layer
        The layer that holds the counts, if `X` does not.

    Returns
    -------
    dict
        Arguments for `splat`, with the data's own `n_genes` and `batch_cells`.

    Examples
    --------
    >>> from sc_metrics.simulate import splat
    >>> counts = splat(n_genes=1000, batch_cells=300, lib_loc=9, bcv_common=0.3)
    >>> fitted = estimate(counts)
    >>> round(fitted["lib_loc"], 1), round(fitted["bcv_common"], 1)
    (9.0, 0.3)
    >>> splat(**fitted | {"batch_cells": [50, 50]}).shape
    (100, 1000)
    """
    halves = _summarise(adata, layer)
    cell_totals = np.concatenate([half.cell_totals for half in halves])
    gene_totals = halves[0].gene_totals + halves[1].gene_totals
    n_detected = np.count_nonzero(gene_totals)
    if len(cell_totals) < _FEWEST_CELLS or n_detected < _FEWEST_GENES:
        raise ValueError(
            f"Estimation needs counts in at least {_FEWEST_CELLS} cells and {_FEWEST_GENES} genes; "
            f"got {len(cell_totals)} and {n_detected}."
        )
    fitted = _fit_means(gene_totals, cell_totals) | _fit_libraries(cell_totals) | _fit_bcv(halves)
    return {"n_genes": adata.n_vars, "batch_cells": adata.n_obs, **fitted}


def _summarise(adata: AnnData, layer: str | None) -> list[_Half]:
    if layer is not None:
        check_key(layer, filter(None, adata.layers), "adata.layers")  # newer anndata lists X as the layer None
    counts: Any = adata.X if layer is None else adata.layers[layer]
    if counts is None or 0 in adata.shape:
        raise ValueError("adata.X is empty. If the counts are in a layer, name it with layer=.")
    if issparse(counts):
        counts = counts.tocsr()  # each slice of rows would otherwise read a whole CSC matrix
    cell_totals: list[list[float]] = [[], []]
    gene_totals, squares = np.zeros((2, 2, adata.n_vars))
    for rows in spans(0, adata.n_obs, max(1, _ENTRIES_PER_CHUNK // adata.n_vars)):
        block = _checked_counts(counts[rows], "X" if layer is None else f"layers[{layer!r}]")
        totals = block.sum(axis=1)
        occupied = np.flatnonzero(totals)
        places = sum(map(len, cell_totals)) + np.arange(len(occupied))
        for half in range(2):
            cells = occupied[places % 2 == half]
            cell_totals[half].extend(totals[cells])
            gene_totals[half] += block[cells].sum(axis=0)
            squares[half] += (1 / totals[cells]) @ block[cells].power(2)
    return [_Half(np.array(cell_totals[half]), gene_totals[half], squares[half]) for half in range(2)]


def _checked_counts(rows: Any, where: str) -> csr_array:
    block = csr_array(rows.astype(np.float64))
    values = block.data
    whole = np.isfinite(values) & (values >= 0) & (values == np.floor(values))
    if not whole.all():
        raise ValueError(
            f"Estimation needs raw counts, but {where} holds {values[~whole][0]:g}. "
            "If the counts are in another layer, name it with layer=."
        )
    return block


def _fit_libraries(totals: np.ndarray) -> dict[str, Any]:
    logs = np.log(totals)
    # The normal has the higher likelihood exactly when this holds.
    is_normal = bool(totals.std() < logs.std() * np.exp(logs.mean()))
    values = totals if is_normal else logs
    return {"lib_loc": float(values.mean()), "lib_scale": float(values.std()), "lib_norm": is_normal}


def _fit_means(gene_totals: np.ndarray, cell_totals: np.ndarray) -> dict[str, float]:
    typical = np.log(np.median(gene_totals[gene_totals > 0]))
    bounds = [(-4, 6), (typical - 10, typical + 10), (1e-6, 0.5), (0, 30), (0.1, 5)]
    data = np.unique(gene_totals, return_counts=True)
    # The likelihood has several peaks: outliers may be a few far genes, or a long tail.
    starts = [[0, typical, share, loc, 1] for share, loc in [(0.02, 6), (0.05, 4), (0.2, 2)]]
    fits = [optimize.minimize(_misfit_of_totals, start, args=data, bounds=bounds) for start in starts]
    log_shape, log_mean, share, loc, scale = min(fits, key=lambda fit: fit.fun).x
    # Only the genes' proportions shape the counts. Like Splatter, give the means in a cell of median size.
    mean = np.exp(log_mean) * np.median(cell_totals) / cell_totals.sum()
    return {
        "mean_shape": float(np.exp(log_shape)),
        "mean_rate": float(np.exp(log_shape) / mean),
        "out_prob": float(share),
        "out_fac_loc": float(loc),
        "out_fac_scale": float(scale),
    }


def _misfit_of_totals(guess: np.ndarray, totals: np.ndarray, n_genes: np.ndarray) -> float:
    """Return the mean negative log likelihood of the distinct `totals`, each of which `n_genes` genes have."""
    shape, mean = np.exp(guess[:2])
    share, loc, scale = guess[2:]
    # Poisson counts around gamma means are negative binomial, which also covers genes that were never seen.
    ordinary = -special.betaln(shape, totals + 1) - np.log(totals + shape)
    ordinary -= shape * np.log1p(mean / shape) + totals * np.log1p(shape / mean)
    outlier = _log_density_of_outliers(totals, mean / shape * special.gammaincinv(shape, 0.5), loc, scale)
    return -np.average(np.logaddexp(np.log1p(-share) + ordinary, np.log(share) + outlier), weights=n_genes)


def _log_density_of_outliers(totals: np.ndarray, median: float, loc: float, scale: float) -> np.ndarray:
    # An outlier's total is large enough to stand for its mean.
    seen = np.maximum(totals, 1)
    log_factors = np.log(seen / median)
    folded = np.logaddexp(stats.norm.logpdf(log_factors, loc, scale), stats.norm.logpdf(-log_factors, loc, scale))
    # No factor is below 1. Blur that edge by the counting noise, and a little more so that the optimiser sees a slope.
    edge = special.log_ndtr(log_factors / np.sqrt(1 / seen + 0.01))
    return np.where(totals > 0, folded + edge - np.log(seen), -np.inf)


def _fit_bcv(halves: list[_Half]) -> dict[str, float]:
    """Choose `bcv_common` and `bcv_df` so that the genes' squared BCV factors look like df / chi-squared."""
    weaker_mean = np.minimum(*(half.gene_totals / len(half.cell_totals) for half in halves))
    # Below one count in a cell, a gene's variance says little about its BCV.
    genes = np.flatnonzero((weaker_mean >= min(1, np.sort(weaker_mean)[-_FEWEST_GENES])) & (weaker_mean > 0))
    if len(genes) < _FEWEST_GENES:
        raise ValueError(
            f"The counts are too sparse to estimate the BCV: only {len(genes)} genes are seen often enough."
        )

    def moments(common: float) -> tuple[float, float]:
        """Return the mean of the log factors, and the mean that their variance implies."""
        first, second = (_log_squared_factors(half, genes, common) for half in halves)
        # The halves share each gene's factor but not their noise, which lowers a logarithm by half its variance.
        mean = np.mean([first, second]) + np.var(first - second) / 4
        return mean, np.interp(np.cov(first, second)[0, 1], _LOG_FACTOR_VARIANCES, _LOG_FACTOR_MEANS)

    def excess(common: float) -> float:
        return np.subtract(*moments(common))

    # Where even 0 is too much, matching the mean alone keeps the typical gene as quiet as the model allows.
    common = optimize.brentq(excess, 0, 1e3) if excess(0) > 0 else 0.0
    degrees = np.interp(moments(common)[0], _LOG_FACTOR_MEANS, _DEGREES)
    return {"bcv_common": float(common), "bcv_df": float(degrees)}


def _log_squared_factors(half: _Half, genes: np.ndarray, common: float) -> np.ndarray:
    """Solve variance / mean = 1 + factor^2 * (1 + common * sqrt(mean))^2, averaged over the cells, for each gene."""
    totals = half.cell_totals
    shares = half.gene_totals[genes] / totals.sum()
    pearson = half.weighted_squares[genes] / shares - half.gene_totals[genes]
    dispersion = pearson / ((len(totals) - 1) * (1 - shares))
    expected = 1 + 2 * common * np.sqrt(shares) * np.sqrt(totals).mean() + common**2 * shares * totals.mean()
    # Real genes can be as quiet as Poisson, which the model cannot be.
    return np.log(np.maximum(dispersion - 1, 0.25) / expected)

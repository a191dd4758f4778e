"""The local inverse Simpson index: the effective number of groups among a cell's weighted neighbours."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._runtime.jit import kernel
from sc_metrics._runtime.lanes import lesser, load, multiply_add, spread, store, total

Along = Literal["embedding", "graph"]

# Stands in for the LISI, which is never under 1, of a cell whose paths reach too few others.
SHORT = 0.0

_ENTROPY_TOLERANCE = 1e-9
_MOST_STEPS = 200
_LARGEST_STEP = 2.0

_LANES = 16
# A weight of exp(-64) is lost in rounding beside the nearest neighbour's, which is 1.
_LARGEST_EXPONENT = 64.0
_SQUARINGS = 8
_SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))


@dataclass(frozen=True)
class Reach:
    """A LISI neighbourhood: how distance is measured, how many other cells it has, and their effective number."""

    distance: Along
    n_neighbors: int
    perplexity: float


def lisi_in_reach(neighbors: Neighbors, reach: Reach, codes: np.ndarray) -> np.ndarray:
    """Return `inverse_simpson`, with the rules for lists that are shorter than `reach` asks."""
    length, perplexity = neighbors.indices.shape[1], reach.perplexity
    if length < reach.n_neighbors:  # too few cells: the perplexity shrinks with the neighbourhood
        perplexity = max(1, (length + 1) * perplexity // (reach.n_neighbors + 1))
    lisi = inverse_simpson(neighbors, perplexity, codes)
    if reach.distance == "graph":
        lisi[(neighbors.indices[:, 0] >= 0) & (neighbors.indices[:, -1] < 0)] = SHORT
    return lisi


def inverse_simpson(neighbors: Neighbors, perplexity: float, codes: np.ndarray) -> np.ndarray:
    """Return cells x columns of LISI, for each column of the int32 table `codes`. A cell with no neighbour gets NaN.

    Each column must be numbered without gaps.
    """
    lisi = np.full((len(neighbors.indices), codes.shape[1]), np.nan)
    room = np.empty((2, neighbors.indices.shape[1] + _LANES))
    # Without gaps no code reaches the number of cells. Untouched zeros cost less than finding the largest per block.
    shares = np.zeros(len(codes))
    _fill_lisi(neighbors.indices, neighbors.distances, float(perplexity), codes, lisi, *room, shares)
    return lisi


@kernel
def _fill_lisi(
    indices: np.ndarray,
    distances: np.ndarray,
    perplexity: float,
    codes: np.ndarray,
    lisi: np.ndarray,
    excesses: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
) -> None:
    for cell in range(len(indices)):
        length = indices.shape[1]
        while length and indices[cell, length - 1] < 0:
            length -= 1
        if not length:
            continue
        summed = _fill_weights(distances[cell, :length], perplexity, excesses, weights)
        for column in range(codes.shape[1]):
            for neighbor in range(length):
                shares[codes[indices[cell, neighbor], column]] += weights[neighbor]
            simpson = 0.0
            for neighbor in range(length):
                code = codes[indices[cell, neighbor], column]
                simpson += shares[code] ** 2
                shares[code] = 0
            lisi[cell, column] = summed**2 / simpson


@kernel
def _fill_weights(distances: np.ndarray, perplexity: float, excesses: np.ndarray, weights: np.ndarray) -> float:
    """Set weights to exp(-beta * excess distance) with the given perplexity, and return their sum."""
    length = len(distances)
    n_tied = 1
    while n_tied < length and distances[n_tied] == distances[0]:
        n_tied += 1
    if n_tied >= perplexity or length <= perplexity or n_tied == length:
        # No finite beta reaches the perplexity. The limit is equal weight on the nearest ties, or on all.
        n_weighted = n_tied if n_tied >= perplexity else length
        for neighbor in range(length):
            weights[neighbor] = neighbor < n_weighted
        return float(n_weighted)

    for neighbor in range(length):
        excesses[neighbor] = distances[neighbor] - distances[0]
    store(excesses, (length,), spread(np.inf, _LANES))
    # Newton's method on log(beta), kept inside a bracket. Starting from the cell's own scale makes the result
    # independent of the embedding's units.
    log_beta = math.log(4 / excesses[int(perplexity)])
    low, high = -np.inf, np.inf
    for _ in range(_MOST_STEPS):
        beta = math.exp(log_beta)
        sums = first_moments = second_moments = spread(0.0, _LANES)
        for first in range(0, length, _LANES):
            exponents = lesser(load(excesses, (first,), _LANES) * beta, _LARGEST_EXPONENT)
            some = _decay(exponents)
            store(weights, (first,), some)
            sums, first_moments = sums + some, first_moments + some * exponents
            second_moments = second_moments + some * exponents * exponents
        summed = total(sums)
        mean = total(first_moments) / summed
        excess = math.log(summed / perplexity) + mean
        if abs(excess) < _ENTROPY_TOLERANCE:
            break
        low, high = (log_beta, high) if excess > 0 else (low, log_beta)
        variance = total(second_moments) / summed - mean * mean
        log_beta += excess / max(variance, abs(excess) / _LARGEST_STEP)
        if not low < log_beta < high:
            log_beta = (low + high) / 2
    return summed


@kernel
def _decay(exponents: Any) -> Any:
    """Return exp(-x) in each lane to 13 digits, as a power of the series at a small x. `math.exp` takes no lanes."""
    small, result = exponents * (-1 / 2**_SQUARINGS), spread(0.0, _LANES)
    for coefficient in _SERIES:
        result = multiply_add(result, small, coefficient)
    for _ in range(_SQUARINGS):
        result = result * result
    return result

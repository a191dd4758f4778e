"""The local inverse Simpson index: the effective number of groups among a cell's weighted neighbours."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._runtime.jit import kernel

Along = Literal["embedding", "graph"]

# Stands in for the LISI, which is never under 1, of a cell whose paths reach too few others.
SHORT = 0.0

_ENTROPY_TOLERANCE = 1e-9
_MOST_STEPS = 200
_LARGEST_STEP = 2.0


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
    weights = np.empty(neighbors.indices.shape[1])
    # Without gaps no code reaches the number of cells. Untouched zeros cost less than finding the largest per block.
    shares = np.zeros(len(codes))
    _fill_lisi(neighbors.indices, neighbors.distances, float(perplexity), codes, lisi, weights, shares)
    return lisi


@kernel
def _fill_lisi(
    indices: np.ndarray,
    distances: np.ndarray,
    perplexity: float,
    codes: np.ndarray,
    lisi: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
) -> None:
    for cell in range(len(indices)):
        length = indices.shape[1]
        while length and indices[cell, length - 1] < 0:
            length -= 1
        if not length:
            continue
        total = _fill_weights(distances[cell, :length], perplexity, weights)
        for column in range(codes.shape[1]):
            for neighbor in range(length):
                shares[codes[indices[cell, neighbor], column]] += weights[neighbor]
            simpson = 0.0
            for neighbor in range(length):
                code = codes[indices[cell, neighbor], column]
                simpson += shares[code] ** 2
                shares[code] = 0
            lisi[cell, column] = total**2 / simpson


@kernel
def _fill_weights(distances: np.ndarray, perplexity: float, weights: np.ndarray) -> float:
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

    # Newton's method on log(beta), kept inside a bracket. Starting from the cell's own scale makes the result
    # independent of the embedding's units.
    log_beta = math.log(4 / (distances[int(perplexity)] - distances[0]))
    low, high = -np.inf, np.inf
    for _ in range(_MOST_STEPS):
        beta = math.exp(log_beta)
        total = first_moment = second_moment = 0.0
        for neighbor in range(length):
            exponent = beta * (distances[neighbor] - distances[0])
            weights[neighbor] = math.exp(-exponent)
            total += weights[neighbor]
            first_moment += weights[neighbor] * exponent
            second_moment += weights[neighbor] * exponent * exponent
        mean = first_moment / total
        excess = math.log(total / perplexity) + mean
        if abs(excess) < _ENTROPY_TOLERANCE:
            break
        low, high = (log_beta, high) if excess > 0 else (low, log_beta)
        variance = second_moment / total - mean * mean
        log_beta += excess / max(variance, abs(excess) / _LARGEST_STEP)
        if not low < log_beta < high:
            log_beta = (low + high) / 2
    return total

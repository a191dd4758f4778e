"""Seeded draws of cells: permuted batches, halves of the data and stratified samples.

No draw depends on what the labels or the batches are called, nor on the embeddings.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from sc_metrics._core.arrays import cells_by_code, sort_by_code
from sc_metrics._inputs.groups import Groups

Purpose = Literal["permutation", "probe", "halves", "sample", "resample"]


def stream(seed: int, purpose: Purpose) -> np.random.Generator:
    """Return random numbers that serve one purpose, so that switching one option on moves no other result."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[get_args(Purpose).index(purpose)]))


def shuffle_within(batch: Groups, label: Groups | None, rng: np.random.Generator) -> np.ndarray:
    """Return a permutation that keeps each cell in its label, and in its place if it has no batch.

    Cells without a label count as one more label.
    """
    strata = np.where(batch.known, 0 if label is None else label.codes + 1, -1)
    shuffled, order = rng.permutation(len(strata)), np.arange(len(strata))
    order[sort_by_code(strata)[0]] = shuffled[sort_by_code(strata[shuffled])[0]]
    return order


def permute_batches(batch: Groups, label: Groups | None, rng: np.random.Generator) -> Groups:
    """Shuffle the batches among the cells of each label."""
    return replace(batch, codes=batch.codes[shuffle_within(batch, label, rng)])


def probe(codes: np.ndarray, n_each: int, rng: np.random.Generator) -> np.ndarray:
    """Return a mask with about `n_each` cells of each code, and with all cells of a code that has fewer."""
    return rng.random(len(codes)) * np.bincount(codes + 1)[codes + 1] < n_each


def halves(n_cells: int, n_halves: int, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, int]]:
    """Yield the cells of independent random halves of the data, each with a fresh seed."""
    for _ in range(n_halves):
        yield np.sort(rng.permutation(n_cells)[: n_cells // 2]), int(rng.integers(2**63))


def by_first_appearance(codes: np.ndarray) -> np.ndarray:
    """Renumber codes, -1 among them, in an order that their names have no part in."""
    return pd.factorize(codes)[0].astype(np.int32)


def stratified(strata: np.ndarray, batches: np.ndarray, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `counts[stratum]` cells of each stratum, all with the same chance, and each batch's share of them."""
    # Even steps along cells that are sorted by batch, and otherwise in random order.
    order = rng.permutation(len(strata))
    order = order[sort_by_code(rng.permutation(batches.max() + 1)[batches[order]])[0]]
    chosen = [
        cells[(np.arange(count) * len(cells) + rng.integers(len(cells))) // count]
        for cells, count in zip(cells_by_code(strata[order]), counts, strict=True)
    ]
    return np.sort(order[np.concatenate(chosen)])

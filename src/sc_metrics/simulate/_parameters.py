"""Checking the parameters of a simulation, and putting them in a form that an h5ad file can hold."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sc_metrics._inputs.keys import check_choice
from sc_metrics._inputs.seeds import Seed, as_generator

Parameters = dict[str, Any]

_OBS_COLUMNS = ("batch", "cell_type", "expected_library_size")


class Level(TypedDict):
    """One level of an experiment above its batches, such as site or donor: a dictionary with these three keys.

    Examples
    --------
    Four batches, two from each of two sites:

    >>> Level(units=["Berlin", "Berlin", "Boston", "Boston"], fac_loc=0.1, fac_scale=0.1)
    {'units': ['Berlin', 'Berlin', 'Boston', 'Boston'], 'fac_loc': 0.1, 'fac_scale': 0.1}
    """

    units: Sequence[str | int]
    """For each batch, the name of the site (or donor, ...) that it belongs to."""
    fac_loc: ArrayLike
    """Mean size of the log factors: one number, or one for each unit in order of first appearance."""
    fac_scale: ArrayLike
    """Standard deviation of the size of the log factors, likewise."""


class _Range(NamedTuple):
    wording: str
    holds: Callable[[np.ndarray], np.ndarray]


_FINITE = _Range("finite", np.isfinite)
_NOT_NEGATIVE = _Range("finite and at least 0", lambda x: np.isfinite(x) & (x >= 0))
_POSITIVE = _Range("finite and above 0", lambda x: np.isfinite(x) & (x > 0))
_PROBABILITY = _Range("between 0 and 1", lambda x: (x >= 0) & (x <= 1))
_COUNT = _Range("whole and at least 1", lambda x: np.isfinite(x) & (x >= 1) & (x == np.floor(x)))

_SINGLE = {
    "mean_shape": _POSITIVE,
    "mean_rate": _POSITIVE,
    "out_prob": _PROBABILITY,
    "out_fac_loc": _FINITE,
    "out_fac_scale": _NOT_NEGATIVE,
    "lib_loc": _FINITE,
    "lib_scale": _NOT_NEGATIVE,
    "bcv_common": _NOT_NEGATIVE,
    "bcv_df": _Range("above 0", lambda x: x > 0),
}
_PER_BATCH = {"batch_fac_loc": _FINITE, "batch_fac_scale": _NOT_NEGATIVE}
_PER_GROUP = {
    "de_prob": _PROBABILITY,
    "de_down_prob": _PROBABILITY,
    "de_fac_loc": _FINITE,
    "de_fac_scale": _NOT_NEGATIVE,
}


def check_parameters(given: Mapping[str, Any]) -> Parameters:
    """Return the model's parameters among `given`, with a value for each batch or group where they may differ."""
    batch_cells = np.atleast_1d(_numbers("batch_cells", given["batch_cells"], _COUNT)).astype(np.int64)
    if batch_cells.ndim > 1:
        raise ValueError("batch_cells must be a flat list, with a size for each batch; `levels` gives the nesting.")
    n_batches = len(batch_cells)
    group_prob = _composition(given["group_prob"], n_batches)
    n_groups = group_prob.shape[-1]
    parameters = {
        "n_genes": int(_single("n_genes", given["n_genes"], _COUNT)),
        "batch_cells": batch_cells,
        "levels": _levels(given["levels"], n_batches),
        "group_prob": group_prob,
        "lib_norm": bool(given["lib_norm"]),
        **{name: _single(name, given[name], allowed) for name, allowed in _SINGLE.items()},
        **{name: _each(name, given[name], allowed, n_batches, "batch") for name, allowed in _PER_BATCH.items()},
        **{name: _each(name, given[name], allowed, n_groups, "group") for name, allowed in _PER_GROUP.items()},
        **_dropout(given, {"batch": n_batches, "group": n_groups, "cell": int(batch_cells.sum())}),
        "rng": storable_seed(given["rng"]),
    }
    if parameters["lib_norm"] and parameters["lib_loc"] <= 0:
        raise ValueError("With lib_norm=True, lib_loc is the mean library size and must be above 0.")
    return parameters


def storable_seed(rng: Seed) -> int:
    """Return a seed that a file can store: `rng` itself if it is one, or else a seed drawn from it."""
    largest = np.iinfo(np.int64).max
    if isinstance(rng, Integral) and 0 <= int(rng) <= largest:
        return int(rng)
    return int(as_generator(rng).integers(largest))


def random_stream(seed: int, purpose: str) -> np.random.Generator:
    """Return the generator for one part of the model, whose draws no other part can shift."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=tuple(purpose.encode())))


def _numbers(name: str, value: ArrayLike, allowed: _Range) -> np.ndarray:
    try:
        numbers = np.array(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a number, or numbers in rows of equal length; got {value!r}.") from error
    if not numbers.size:
        raise ValueError(f"{name} is empty.")
    outside = numbers[~allowed.holds(numbers)]
    if outside.size:
        raise ValueError(f"{name} must be {allowed.wording}; got {outside[0]:g}.")
    return numbers


def _single(name: str, value: ArrayLike, allowed: _Range) -> float:
    numbers = _numbers(name, value, allowed)
    if numbers.size != 1:
        raise ValueError(f"{name} must be one number; got {numbers.size}.")
    return numbers.item()


def _each(name: str, value: ArrayLike, allowed: _Range, count: int, owner: str) -> np.ndarray:
    numbers = _numbers(name, value, allowed)
    if numbers.shape not in {(), (1,), (count,)}:
        raise ValueError(f"{name} must be one number, or one for each {owner} ({count}); got shape {numbers.shape}.")
    return np.full(count, numbers)


def _composition(value: ArrayLike, n_batches: int) -> np.ndarray:
    shares = np.atleast_1d(_numbers("group_prob", value, _PROBABILITY))
    if shares.shape[:-1] not in {(), (n_batches,)}:
        raise ValueError(
            f"group_prob must be one row, or a row for each batch ({n_batches}); got shape {shares.shape}."
        )
    totals = shares.sum(axis=-1, keepdims=True)
    if not totals.all():
        raise ValueError("group_prob must give every batch at least one group with a probability above 0.")
    if not np.allclose(totals, 1):
        warnings.warn("group_prob does not sum to 1, and was rescaled.", stacklevel=4)
    return shares / totals


def _levels(levels: Mapping[str, Level] | None, n_batches: int) -> dict[str, dict[str, np.ndarray]]:
    if levels is None:
        return {}
    if not isinstance(levels, Mapping):
        raise ValueError("levels must be a dictionary from names to levels, such as {'site': Level(...)}.")
    return {name: _level(name, level, n_batches) for name, level in levels.items()}


def _level(name: str, level: Level, n_batches: int) -> dict[str, np.ndarray]:
    where = f"levels[{name!r}]"
    if not isinstance(name, str) or not name or name in _OBS_COLUMNS:
        raise ValueError(f"{where} names a new column of obs, so it must be text other than {', '.join(_OBS_COLUMNS)}.")
    if not isinstance(level, Mapping) or set(level) != Level.__required_keys__:
        raise ValueError(f"{where} must be Level(units=..., fac_loc=..., fac_scale=...); got {level!r}.")
    units = np.asarray(level["units"], dtype=object)
    if units.shape != (n_batches,) or pd.isna(units).any():
        raise ValueError(f"{where} needs the name of a unit for each batch ({n_batches}); got {level['units']!r}.")
    units = units.astype(str)
    if any("/" in text for text in (name, *units)):
        raise ValueError(f"{where} has a name with '/', which the columns of an h5ad file cannot have.")
    n_units = len(set(units))
    return {
        "units": units.astype(object),
        "fac_loc": _each(f"{where} fac_loc", level["fac_loc"], _FINITE, n_units, name),
        "fac_scale": _each(f"{where} fac_scale", level["fac_scale"], _NOT_NEGATIVE, n_units, name),
    }


def _dropout(given: Mapping[str, Any], sizes: dict[str, int]) -> Parameters:
    kind = given["dropout_type"]
    counts = {"none": 1, "experiment": 1} | sizes
    check_choice("dropout_type", kind, counts)
    owner = f"unit of dropout_type={kind!r}"
    curves = {name: _each(name, given[name], _FINITE, counts[kind], owner) for name in ("dropout_mid", "dropout_shape")}
    return {"dropout_type": kind, **curves}

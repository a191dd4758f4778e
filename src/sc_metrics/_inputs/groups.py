"""Batches and labels, of any type, as integer codes."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sc_metrics._core.arrays import without_gaps
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.keys import check_key

if TYPE_CHECKING:
    from anndata import AnnData

MAX_GROUPS = 20_000
_FEW_GROUPS = 100
# Counts trail off into values that only one cell has, where hardly any batch is a single cell.
_SINGLES_AMONG_COUNTS = 0.05

# What `astype(str)` and text files make of a missing value. "NA" and "None" can be real names, so they stay.
_MISSING_AS_TEXT = ("", "nan", "<NA>")


@dataclass(frozen=True, eq=False)
class Groups:
    """A code per cell, -1 where the value is missing, and the name of each code. Every name is in use."""

    key: str
    codes: np.ndarray
    names: pd.Index

    @cached_property
    def known(self) -> np.ndarray:
        """Whether each cell has a value."""
        return self.codes >= 0

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of cells with each name."""
        return np.bincount(self.codes[self.known], minlength=len(self.names))

    def take(self, cells: np.ndarray) -> "Groups":
        """Return the groups of some cells, given as a mask or as positions, without the names that they lack."""
        codes = self.codes[cells]
        used = np.bincount(codes + 1, minlength=len(self.names) + 1)[1:] > 0
        return Groups(self.key, without_gaps(codes), self.names[used])


def encode_groups(values: Any, key: str, n_cells: int | None = None) -> Groups:
    """Code a value per cell, in sorted or category order. Numbers are names too, never quantities."""
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        # A list goes through pandas, since NumPy would turn a NaN among strings into text.
        values = pd.Series(values) if isinstance(values, list | tuple) else np.asarray(values)
    if values.ndim != 1:
        raise ValueError(f"{key!r} must hold one value per cell, but has shape {values.shape}.")
    if n_cells is not None and len(values) != n_cells:
        raise ValueError(f"{key!r} has {len(values):,} values for {n_cells:,} cells.")
    codes, uniques = _factorize(values)
    names = pd.Index(list(uniques), name=key, tupleize_cols=False)
    blank = np.array([isinstance(name, str) and name.strip() in _MISSING_AS_TEXT for name in names.tolist()])
    if blank.any():
        return Groups(key, np.where(blank[codes], -1, codes), names).take(np.arange(len(codes)))
    return Groups(key, codes, names)


def _factorize(values: Any) -> tuple[np.ndarray, Any]:
    if not isinstance(values, np.ndarray) or values.dtype != object:
        return pd.factorize(values, sort=True)
    # An array made from a categorical repeats a few objects, whose addresses are far quicker to hash than their text.
    objects, addresses = pd.factorize(np.frombuffer(values.tobytes(), np.intp))
    examples = np.empty(len(addresses), np.intp)
    examples[objects] = np.arange(len(values))
    codes, uniques = pd.factorize(values[examples], sort=True)
    return codes.take(objects), uniques


def as_groups(values: Any, key: str, n_cells: int | None = None) -> Groups:
    """Code batches or labels, and refuse values that identify cells instead of grouping them."""
    groups = encode_groups(values, key, n_cells)
    n_groups, n_known = len(groups.names), int(groups.known.sum())
    if not n_known:
        raise ValueError(f"No cell has a value in {key!r}.")
    if n_groups == n_known > 1 or n_groups > max(_FEW_GROUPS, n_known / 2):
        raise ValueError(
            f"{key!r} has {n_groups:,} different values among {n_known:,} cells, so it looks like barcodes or a "
            "measurement. Give a column of batches or cell types."
        )
    if n_groups > MAX_GROUPS:
        raise ValueError(f"{key!r} has {n_groups:,} different values; the limit is {MAX_GROUPS:,}.")
    return groups


def are_quantities(column: pd.Series) -> bool:
    """Say whether a covariate is a measurement. Whole numbers name groups unless they look like counts."""
    if not pd.api.types.is_numeric_dtype(values := column.dropna().infer_objects()):
        return False
    numbers, counts = np.unique(values.to_numpy(float), return_counts=True)
    like_counts = len(numbers) > min(_FEW_GROUPS, len(values) / 2) and np.mean(counts == 1) > _SINGLES_AMONG_COUNTS
    return bool(like_counts or (numbers != numbers.round()).any())


def read_column(adata: "AnnData", key: str) -> Any:
    """Return the values of a column of `obs`, in memory."""
    check_key(key, adata.obs.columns, "obs")
    column = adata.obs[key]
    # A lazily read AnnData hands out xarray objects.
    return column if isinstance(column, pd.Series | pd.DataFrame) else column.to_series()


def read_groups(adata: "AnnData", key: str) -> Groups:
    """Return the batches or labels in a column of `obs`."""
    return as_groups(read_column(adata, key), key)


def require_groups(groups: Groups | None, role: str, parameter: str, least: int = 2) -> Groups:
    """Return batches or labels that were given, and that have at least `least` names."""
    if groups is None:
        raise UndefinedMetricError(f"This metric needs {parameter}.")
    if len(groups.names) < least:
        raise UndefinedMetricError(
            f"{groups.key!r} has only one {role}, {str(groups.names[0])!r}; at least two are needed."
        )
    return groups


def missing_cautions(*columns: Groups | None) -> list[str]:
    """Return one message that counts the cells without a value in each column, or none if all have one."""
    counts = [(column.key, np.count_nonzero(~column.known)) for column in columns if column is not None]
    found = " and ".join(f"{count:,} cells have no value in {key!r}" for key, count in counts if count)
    return [f"{found}; they are left out of the metrics that use that column."] if found else []

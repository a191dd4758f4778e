"""Embeddings and labels in CSV or TSV files of their own, matched to cells by name."""

import csv
import gzip
import os
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sc_metrics._inputs.embedding import as_embedding

if TYPE_CHECKING:
    from anndata import AnnData

_SUFFIX = re.compile(r"\.(csv|tsv|txt)(\.gz)?$", re.IGNORECASE)
# How R and spreadsheets write a missing value. pandas' own list would also swallow a label such as "None".
_MISSING = ["", "NA", "NaN", "nan", "#N/A"]
_ENCODING = "utf-8-sig"
_EXAMPLES = 3


def embedding_from_table(adata: "AnnData", path: str | os.PathLike[str]) -> np.ndarray:
    """Read an embedding from a CSV or TSV file, with its rows in the order of ``adata.obs_names``.

    The file has a header, a column of cell names and a column per dimension, as R's ``write.csv`` and
    ``write.table`` leave it. Rows are matched by name, never by position. Every cell needs a row; rows for other
    cells are ignored.

    Examples
    --------
    >>> adata.obsm["X_harmony"] = sc_metrics.embedding_from_table(adata, "harmony.csv")  # doctest: +SKIP
    """
    table = _matched(_read_table(Path(path), as_text=False), adata.obs_names, path, complete=True)
    # A column without a heading holds row numbers, or is left by a separator at the end of each line.
    table = table.loc[:, table.columns != ""].apply(_as_numbers, path=path)
    _check_dimensions(table, path)
    return as_embedding(table, str(path))


def labels_from_table(adata: "AnnData", path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read columns such as cell types or batches from a CSV or TSV file, in the order of ``adata.obs_names``.

    The file has a header and a column of cell names. Rows are matched by name, never by position. Values stay text,
    so that clusters ``1.1`` and ``1.10`` stay apart. ``NA``, an empty field and a cell without a row give a missing
    value, which the metrics leave out with a warning.

    Examples
    --------
    >>> adata.obs["cell_type"] = sc_metrics.labels_from_table(adata, "labels.csv")["cell_type"]  # doctest: +SKIP
    """
    return _as_labels(_matched(_read_table(Path(path), as_text=True), adata.obs_names, path, complete=False), path)


def read_cells(path: Path) -> pd.DataFrame:
    """Read a table that stands in for `obs`. Its first column with a name for each cell becomes the index."""
    table = _read_table(path, as_text=True)
    for position in range(table.shape[1]):
        names = table.iloc[:, position]
        if names.nunique() > len(names) / 2 and not _is_numbering(names):
            return _as_labels(_indexed(table, position, path), path)
    raise ValueError(f"{path} has no column of cell names. Row numbers will not do: cells are matched by name.")


def table_name(path: str | os.PathLike[str]) -> str | None:
    """Return the name of a CSV or TSV file without its folder and suffix, or None for any other path."""
    name, found = _SUFFIX.subn("", Path(path).name)
    return name if found else None


def _read_table(path: Path, *, as_text: bool) -> pd.DataFrame:
    """Return the rows under the header. The first column is always text, so that a name such as 007 is kept."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding=_ENCODING) as file:
            head = list(islice(((number, line) for number, line in enumerate(file) if line.strip(",; \t\n")), 2))
            if len(head) < 2:
                raise ValueError("it needs a header and a row per cell")
            (header_number, header), (_, row) = head
            separator, headings, n_fields = _layout(header, row)
            file.seek(0)
            table = pd.read_csv(
                file,
                sep=separator,
                skiprows=header_number + 1,
                names=range(n_fields),
                dtype=str if as_text else {0: str},
                na_values=_MISSING,
                keep_default_na=False,
                skipinitialspace=separator != " ",
                low_memory=False,
            )
    except UnicodeDecodeError as cause:
        raise ValueError(f"Cannot read {path} as a table: it is not UTF-8 text. Save it as UTF-8.") from cause
    except (ValueError, OSError, EOFError, csv.Error) as cause:
        raise ValueError(f"Cannot read {path} as a table: {str(cause).strip().rstrip('.')}.") from cause
    for position in table.columns[table.dtypes.map(pd.api.types.is_string_dtype)]:
        table[position] = table[position].map(_tidied, na_action="ignore")
    if len(headings) < n_fields:  # write.table gives row names no heading, unless the extra field is only a separator
        headings = ["", *headings] if table[n_fields - 1].count() else [*headings, ""]
    return table.dropna(how="all").set_axis(headings, axis="columns")


def _layout(header: str, row: str) -> tuple[str, list[str], int]:
    """Return the separator, the headings and the number of fields in a row, from a file's first two lines."""
    # The suffix does not tell: R's write.csv2 uses semicolons, and its write.table spaces.
    found = re.search(r"[\t,;]", _unquoted(header) + _unquoted(row).split(" ")[0])
    separator = found[0] if found else " "
    headings, fields = csv.reader([header, row], delimiter=separator, skipinitialspace=separator != " ")
    if len(fields) < 2 or len(fields) - len(headings) not in (0, 1):
        raise ValueError(
            f"its header has {len(headings)} fields and its first row {len(fields)}. It must begin with the header, "
            "and have a column of cell names and at least one more"
        )
    return separator, [heading.strip() for heading in headings], len(fields)


def _tidied(value: object) -> str | float:
    """Return text without the spaces that would make two names of one, or NaN if nothing else is there."""
    return str(value).replace("\N{NO-BREAK SPACE}", " ").strip() or np.nan


def _unquoted(line: str) -> str:
    return re.sub(r'"[^"]*"', "", line)


def _is_numbering(column: pd.Series) -> bool:
    """Whether a column holds measurements, or the numbers of its rows, and so does not name them."""
    numbers = pd.to_numeric(column, errors="coerce")
    return bool(numbers.notna().all() and ((numbers % 1).any() or (numbers.diff().iloc[1:] == 1).all()))


def _indexed(table: pd.DataFrame, position: int, path: object) -> pd.DataFrame:
    """Return the other columns, with the names in the column at `position` as their index."""
    names = pd.Index(table.iloc[:, position], name="")
    if names.hasnans:
        count = f"{names.isna().sum():,} of its rows"
        raise ValueError(f"{path} has no cell name in {count}. It must have one header line, and then only cells.")
    if names.has_duplicates:
        raise ValueError(f"{path} has more than one row for {_some(names[names.duplicated()].unique())}.")
    return table.iloc[:, np.arange(table.shape[1]) != position].set_axis(names.rename(None))


def _matched(table: pd.DataFrame, cells: pd.Index, path: object, *, complete: bool) -> pd.DataFrame:
    """Return a row per cell, found by the column that holds most of their names."""
    if cells.has_duplicates:
        raise ValueError(
            f"Cannot match {path} to the cells by name, because the data has more than one cell named "
            f"{_some(cells[cells.duplicated()].unique())}. Make the names unique in both."
        )
    matches = [cells.isin(column).sum() if column.dtype.kind == "O" else 0 for _, column in table.items()]
    if not any(matches):
        raise ValueError(
            f"No column of {path} holds the names of the cells, such as {cells[0]!r}; its first row begins with "
            f"{', '.join(map(repr, table.iloc[:1, :1].to_numpy().ravel()))}. Rows are matched by name, never by "
            "position, so write a row per cell with its name."
        )
    table = _indexed(table, int(np.argmax(matches)), path)
    lacking, others = cells[~cells.isin(table.index)], table.index[~table.index.isin(cells)]
    # Unmatched names on both sides mean two ways of naming, as when R counts rows from 1 and Python from 0.
    if len(lacking) and (complete or len(others)):
        instead = f" It has rows for other names instead: {_some(others)}." if len(others) else ""
        raise ValueError(f"{path} has no row for {len(lacking):,} of {len(cells):,} cells: {_some(lacking)}.{instead}")
    return table.reindex(cells)


def _as_labels(table: pd.DataFrame, path: object) -> pd.DataFrame:
    table = table.loc[:, table.columns != ""]
    if table.columns.has_duplicates:
        raise ValueError(f"{path} has more than one column named {_some(table.columns[table.columns.duplicated()])}.")
    return table.astype("category")


def _as_numbers(column: pd.Series, path: object) -> pd.Series:
    """Return a column as floats. Commas are decimal marks, as write.csv2 has them, unless it has points too."""
    if column.dtype.kind in "fiu":
        return column.astype(float)
    text = column.dropna().astype(str)
    decimals = text if text.str.contains(".", regex=False).any() else text.str.replace(",", ".")
    numbers = pd.to_numeric(decimals, errors="coerce")
    if len(wrong := text[numbers.isna()]):
        raise ValueError(
            f"The column {column.name!r} of {path} has values that are not numbers, such as {wrong.iloc[0]!r} for "
            f"{wrong.index[0]!r}. An embedding's file holds only cell names and coordinates."
        )
    return numbers.astype(float).reindex(column.index)


def _check_dimensions(table: pd.DataFrame, path: object) -> None:
    """Refuse numbers that are not coordinates, since each column would be scored as a dimension."""
    whole = (table.fillna(0) % 1 == 0).all().to_numpy()
    if not whole.all() and (suspects := whole & table.any().to_numpy()).any():
        raise ValueError(
            f"{path} has only whole numbers in {_some(table.columns[suspects])}, unlike its other columns. Remove "
            "row numbers, clusters and anything else that is not a dimension of the embedding."
        )


def _some(names: Iterable[object]) -> str:
    first = list(islice(names, _EXAMPLES + 1))
    return ", ".join(map(repr, first[:_EXAMPLES])) + (" and more" if len(first) > _EXAMPLES else "")

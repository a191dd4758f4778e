"""Reading from .h5ad and .zarr only the columns and embeddings that a job needs."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
import zarr
from anndata.io import read_elem

from sc_metrics._inputs.embedding import check_embedding_shape
from sc_metrics._inputs.errors import MissingKeyError
from sc_metrics._inputs.keys import check_key
from sc_metrics._inputs.tables import embedding_from_table, labels_from_table, read_cells, table_name
from sc_metrics._runtime.tasks import spans

_R_MISSING_INTEGER = np.iinfo(np.int32).min


def read_parts(
    path: Path,
    columns: Collection[str],
    embeds: Mapping[str, str | Path],
    obs_table: Path | None = None,
    *,
    measurements: Collection[str] = (),
    expression: bool = False,
) -> anndata.AnnData:
    """Return an AnnData with the named columns of `obs` and the named embeddings or graphs, and little else.

    `path` is an AnnData store or a table of cells. `embeds` gives each embedding's name its key in the store, or the
    path of its own table. A column comes from `obs_table` if that has it. `measurements` are columns that are read
    if they are there, and `X` is read only for `expression`.
    """
    stored = {name: source for name, source in embeds.items() if isinstance(source, str)}
    if table_name(path) is None:
        adata, available = _read_store(path, [*columns, *measurements], stored, expression)
    elif stored:
        raise ValueError(f"{path} is a table of cells, so {', '.join(stored.values())} must be CSV or TSV too.")
    else:
        adata = anndata.AnnData(obs=read_cells(path))
        available = list(adata.obs.columns)
    if obs_table is not None:
        for column, values in labels_from_table(adata, obs_table).items():
            adata.obs[column] = values.array
            available.append(column)
    for column in columns:
        check_key(column, available, f"the columns of {path}" + (f" or {obs_table}" if obs_table else ""))
    for column in adata.obs.columns.intersection(measurements).difference(columns):
        if isinstance(adata.obs[column].dtype, pd.CategoricalDtype):
            with suppress(ValueError):  # a table gives numbers as text, and names such as phases stay as they are
                adata.obs[column] = pd.to_numeric(adata.obs[column].astype(object))
    for name, source in embeds.items():
        if isinstance(source, Path):
            adata.obsm[name] = embedding_from_table(adata, source)
    return adata


def _read_store(
    path: Path, columns: Collection[str], embeds: dict[str, str], expression: bool
) -> tuple[anndata.AnnData, list[str]]:
    """Return the embeddings and those of the columns that the store has, and the names of all its columns."""
    with _open(path) as root:
        obs = root["obs"]
        read: Callable[[Any], Any] = read_elem
        if hasattr(obs, "dtype"):  # before anndata 0.7 tables were single arrays, which only it can decode
            whole = anndata.read_h5ad(path, backed="r")
            root, read = {"X": whole.X, "obsm": whole.obsm, "obsp": whole.obsp}, lambda element: element[:]
            cells, available = whole.obs, list(whole.obs.columns)
        else:
            available = np.atleast_1d(obs.attrs["column-order"]).tolist()  # R writes a single name as a scalar
            values = {column: _read_column(obs, column) for column in columns if column in available}
            cells = pd.DataFrame(values, index=pd.Index(read_elem(obs[obs.attrs["_index"]])))
        # anndata 0.12.0 writes an X of None as an element.
        has_x = "X" in root and getattr(root["X"], "attrs", {}).get("encoding-type") != "null"
        adata = anndata.AnnData(read(root["X"]) if expression and has_x else None, cells)
        obsm, obsp = root.get("obsm", {}), root.get("obsp", {})
        for name, key in embeds.items():
            if key in list(obsp) and key not in obsm:
                adata.obsp[name] = read(obsp[key])
                continue
            if key == "X" and has_x and key not in obsm:
                element = root[key]
            else:
                check_key(key, [*obsm, *obsp], f"the embeddings (obsm) or graphs (obsp) of {path}")
                element = obsm[key]
            if (shape := element.shape if hasattr(element, "shape") else element.attrs.get("shape")) is not None:
                check_embedding_shape(tuple(shape), key)
            adata.obsm[name] = matrix = read(element)
            if isinstance(element, zarr.Array) and key in obsm:
                _check_chunks(matrix, element, key)
        return adata, available


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    """Open an AnnData store, and report whatever goes wrong in reading it as a fault of that file."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    try:
        with warnings.catch_warnings(), _root(path) as root:
            warnings.simplefilter("ignore")  # anndata's remarks on old formats and repeated names change no score
            if "obs" not in root:
                raise ValueError("it has no obs table")
            yield root
    except (MissingKeyError, MemoryError):
        raise
    except Exception as cause:  # HDF5, zarr and their codecs each have their own errors for a damaged file
        raise ValueError(f"Cannot read {path} as AnnData (.h5ad or .zarr): {cause}") from cause


@contextmanager
def _root(path: Path) -> Iterator[Any]:
    if path.is_dir():
        yield zarr.open_group(path, mode="r")
    elif path.suffix == ".zip":
        with zarr.storage.ZipStore(path, mode="r") as store:
            yield zarr.open_group(store, mode="r")
    else:
        with h5py.File(path, "r") as file:
            yield file


def _check_chunks(values: np.ndarray, stored: zarr.Array, key: str) -> None:
    """Refuse an embedding with a whole chunk of zeros, which is how zarr reads a chunk whose file is gone."""
    steps = stored.shards or stored.chunks
    for chunk in product(*(spans(0, size, step) for size, step in zip(stored.shape, steps, strict=True))):
        if not values[chunk].any():
            raise ValueError(
                f"chunks of {key!r} are missing, as after an unfinished copy. If they really hold only zeros, save "
                "the data as .h5ad."
            )


def _read_column(obs: Any, column: str) -> Any:
    values: Any = read_elem(obs[column])
    # anndata 0.7 and SeuratDisk store categories apart from their codes, and SeuratDisk does not link the two.
    if (categories := f"__categories/{column}") in obs:
        return pd.Categorical.from_codes(np.maximum(values, -1), read_elem(obs[categories]))
    if isinstance(values, np.ndarray) and values.dtype == np.int32:
        return pd.arrays.IntegerArray(values, mask=values == _R_MISSING_INTEGER)
    return values

"""Reading from .h5ad and .zarr only the columns and embeddings that a job needs."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anndata
import h5py
import pandas as pd
import zarr
from anndata.io import read_elem

from sc_metrics._inputs.embedding import check_embedding_shape
from sc_metrics._inputs.errors import MissingKeyError
from sc_metrics._inputs.keys import check_key


def read_parts(path: Path, columns: Iterable[str], embeds: Iterable[str]) -> anndata.AnnData:
    """Return an AnnData with just the named columns of `obs` and the named embeddings or graphs."""
    columns, embeds = list(dict.fromkeys(columns)), list(embeds)
    with _open(path) as root:
        if hasattr(root["obs"], "dtype"):  # before anndata 0.7 tables were single arrays, which only it can decode
            return anndata.read_h5ad(path, backed="r")
        adata = anndata.AnnData(obs=_read_columns(root["obs"], columns))
        obsm, obsp = root.get("obsm", {}), root.get("obsp", {})
        for key in embeds:
            if key == "X" and key in root and key not in obsm:
                adata.obsm[key] = _read_embedding(root[key], key)
            elif key in obsp and key not in obsm:
                adata.obsp[key] = read_elem(obsp[key])
            else:
                check_key(key, obsm, "obsm")
                adata.obsm[key] = _read_embedding(obsm[key], key)
        return adata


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
    except MissingKeyError:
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


def _read_columns(obs: Any, columns: list[str]) -> pd.DataFrame:
    for column in columns:
        check_key(column, obs.attrs["column-order"], "obs")
    if obs.attrs["encoding-version"] == "0.1.0":  # its categories are stored apart from their columns
        return read_elem(obs)[columns]
    names = pd.Index(read_elem(obs[obs.attrs["_index"]]))
    return pd.DataFrame({column: read_elem(obs[column]) for column in columns}, index=names)


def _read_embedding(element: Any, key: str) -> Any:
    if (shape := getattr(element, "shape", element.attrs.get("shape"))) is not None:
        check_embedding_shape(tuple(shape), key)
    return read_elem(element)

import warnings

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import sparse

import sc_metrics
from sc_metrics._inputs.files import read_parts

COLUMNS = ["batch", "cell_type"]


def write(adata, path):
    with warnings.catch_warnings(action="ignore"):  # anndata announces changes to its zarr defaults
        adata.write_zarr(path) if path.suffix == ".zarr" else adata.write_h5ad(path)
    return path


def assert_same_cells(parts, adata):
    np.testing.assert_allclose(parts.obsm["X_emb"], adata.obsm["X_emb"], rtol=1e-11)
    assert parts.obs[COLUMNS].astype(str).to_dict() == adata.obs[COLUMNS].astype(str).to_dict()


@pytest.mark.parametrize("name", ["data.h5ad", "data.zarr"])
def test_only_what_is_asked_for_is_read(adata, tmp_path, name):
    adata.obs["other"], adata.obsm["X_other"] = 1.0, adata.obsm["X_emb"] + 1
    adata.obsp["graph"] = sparse.eye(adata.n_obs, k=1, format="csr")
    parts = read_parts(write(adata, tmp_path / name), COLUMNS, {"X_emb": "X_emb", "graph": "graph"})
    assert (list(parts.obs), list(parts.obsm), list(parts.obsp)) == (COLUMNS, ["X_emb"], ["graph"])
    assert_same_cells(parts, adata)


def test_an_x_stored_as_none_is_no_embedding(adata, tmp_path):
    path = write(adata, tmp_path / "data.h5ad")
    with h5py.File(path, "a") as file:
        anndata.io.write_elem(file, "X", None)
    with pytest.raises(ValueError, match="'X' is not in the embeddings"):
        read_parts(path, COLUMNS, {"X": "X"})


def test_a_5_gb_matrix_is_never_read(adata, tmp_path):
    path = write(adata, tmp_path / "data.h5ad")
    shape = (adata.n_obs, 5 * 2**30 // (4 * adata.n_obs) + 1)
    with h5py.File(path, "a") as file:
        # Its values lie in a file that does not exist, so reading any of them fails.
        file.create_dataset("X", shape, "f4", external=[(tmp_path / "absent", 0, h5py.h5f.UNLIMITED)])
        with pytest.raises(OSError, match="external"):
            file["X"][0, 0]
    assert_same_cells(read_parts(path, COLUMNS, {"X_emb": "X_emb"}), adata)
    with pytest.raises(ValueError, match="Score a PCA of it instead"):
        read_parts(path, COLUMNS, {"X": "X"})


def test_x_can_be_the_embedding(adata, tmp_path):
    whole = anndata.AnnData(sparse.csr_matrix(adata.obsm["X_emb"]), adata.obs)
    parts = read_parts(write(whole, tmp_path / "data.h5ad"), COLUMNS, {"X": "X"})
    assert sc_metrics.bras(parts, *COLUMNS, "X") == sc_metrics.bras(adata, *COLUMNS, "X_emb")


def test_codes_as_r_writes_them_keep_their_names_and_gaps(tmp_path):
    missing = np.iinfo(np.int32).min
    with h5py.File(tmp_path / "r.h5ad", "w") as file:
        file["obs/_index"], file["obs/__categories/type"] = ["a", "b", "c"], ["B", "T"]
        file["obs/type"], file["obs/lane"] = np.int32([1, missing, 0]), np.int32([missing, 4, 5])
        file["obs"].attrs.update({"_index": "_index", "column-order": ["type", "lane"]})
    obs = read_parts(tmp_path / "r.h5ad", ["type", "lane"], {}).obs
    assert obs["type"].dropna().to_dict() == {"a": "T", "c": "B"}
    assert obs["lane"].dropna().to_dict() == {"b": 4, "c": 5}


def test_tables_join_a_store_or_stand_in_for_it(adata, tmp_path):
    adata.obs[::-1].to_csv(obs := tmp_path / "obs.csv")
    points = pd.DataFrame(adata.obsm["X_emb"].astype(float), adata.obs_names)
    points.sample(frac=1, random_state=0).to_csv(embedding := tmp_path / "emb.tsv", sep="\t")
    stale = anndata.AnnData(obs=adata.obs.assign(cell_type=0))
    assert_same_cells(read_parts(write(stale, tmp_path / "data.h5ad"), COLUMNS, {"X_emb": embedding}, obs), adata)
    assert_same_cells(read_parts(obs, COLUMNS, {"X_emb": embedding})[::-1], adata)
    with pytest.raises(ValueError, match="X_emb must be CSV or TSV too"):
        read_parts(obs, COLUMNS, {"X_emb": "X_emb"})


def read_whole(path):
    with warnings.catch_warnings(action="ignore"):
        if path.suffix != ".zip":
            return anndata.read_h5ad(path)
        with zarr.storage.ZipStore(path, mode="r") as store:
            return anndata.read_zarr(store)


@pytest.mark.parametrize(
    ("name", "batch", "label", "embed"),
    [
        ("R_anndataR-0.1.0.9009_kang.h5ad", "batch", "cell_type", "X_harmony"),
        ("R_seuratdisk-0.0.0.9019_kang.h5ad", "batch", "cell_type", "X_harmony"),
        ("anndata-0.5.0.h5ad", "phase", "bulk_labels", "X_pca"),
        ("anndata-0.5.0.h5ad", "phase", "bulk_labels", "X"),
        ("anndata-0.7.0.h5ad", "obs_cat", "cat_ordered", "array"),
        ("anndata-0.7.0.zarr.zip", "obs_cat", "cat_ordered", "sparse"),
        ("anndata-0.7.8.h5ad", "obs_cat", "cat_ordered", "sparse"),
        ("anndata-0.7.8.zarr.zip", "obs_cat", "cat_ordered", "array"),
        ("anndataR-repo_example.h5ad", "BoolNA", "leiden", "X_pca"),
        ("tiledbsoma-repo_pbmc-small.h5ad", "groups", "RNA_snn_res.0.8", "X_pca"),
        ("zellkonverter-repo_krumsiek11.h5ad", "cell_type", "cell_type", "X"),
    ],
)
@pytest.mark.filterwarnings("ignore::sc_metrics.LeftOutWarning")
def test_other_writers_files_score_like_clean_ones(reference_data, name, batch, label, embed):
    path = reference_data / "formats" / name
    parts, clean = read_parts(path, [batch, label], {embed: embed}), read_whole(path)
    for column in (batch, label):
        assert sc_metrics.label_asw(parts, column, embed) == pytest.approx(sc_metrics.label_asw(clean, column, embed))


def test_seuratdisk_labels_get_their_names(reference_data):
    seurat, clean = sorted((reference_data / "formats").glob("R_*_kang.h5ad"), reverse=True)
    assert read_parts(seurat, COLUMNS, {}).obs.astype(str).to_dict() == read_whole(clean).obs[COLUMNS].to_dict()


@pytest.mark.parametrize(
    "name", ["anndata-0.11.4.h5ad", "anndata-0.11.4.zarr.zip", "zellkonverter-repo_krumsiek11.h5ad"]
)
def test_files_without_an_embedding_say_so(reference_data, name):
    with pytest.raises(ValueError, match=rf"'X_pca' is not in the embeddings .*{name}\. It is empty"):
        read_parts(reference_data / "formats" / name, COLUMNS, {"X_pca": "X_pca"})

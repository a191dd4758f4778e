import anndata
import numpy as np
import pytest
from scipy import sparse

from sc_metrics.simulate import _estimate, estimate, splat

DEEP = {}
DROPLET = {"lib_loc": 8, "lib_scale": 0.5, "mean_shape": 0.3, "out_fac_loc": 5.5, "bcv_common": 0.4, "bcv_df": 15}
NORMAL = {"lib_norm": True, "lib_loc": 20_000, "lib_scale": 4000, "mean_shape": 2, "out_prob": 0.15, "bcv_df": 30}

# About three standard errors at 3,000 genes and 400 cells.
TOLERANCES = {
    "mean_shape": 0.1,
    "out_prob": 0.25,
    "out_fac_loc": 0.05,
    "out_fac_scale": 0.2,
    "lib_loc": 0.03,
    "lib_scale": 0.12,
    "bcv_common": 0.08,
    "bcv_df": 0.2,
}


@pytest.fixture(scope="module")
def small():
    return splat(n_genes=200, batch_cells=60, lib_loc=7, bcv_common=0.3)


@pytest.fixture(scope="module")
def fitted(small):
    return estimate(small)


@pytest.mark.parametrize("given", [DEEP, DROPLET, NORMAL], ids=["deep", "droplet", "normal"])
def test_known_parameters_are_recovered(given):
    adata = splat(n_genes=3000, batch_cells=400, **given)
    truth, found = adata.uns["splat"], estimate(adata)
    for name, tolerance in TOLERANCES.items():
        assert found[name] == pytest.approx(truth[name], rel=tolerance), name
    assert (found["n_genes"], found["batch_cells"], found["lib_norm"]) == (3000, 400, truth["lib_norm"])
    counts_per_unit_of_mean = np.median(adata.X.sum(axis=1)) / adata.var["mean"].sum()
    assert found["mean_rate"] * counts_per_unit_of_mean == pytest.approx(truth["mean_rate"], rel=0.15)


def test_absent_effects_are_not_invented():
    found = estimate(splat(n_genes=1000, batch_cells=300, out_prob=0, bcv_common=0, bcv_df=np.inf))
    assert found["out_prob"] < 0.01
    assert found["bcv_common"] < 0.005
    assert found["bcv_df"] > 200


def test_poisson_counts_get_the_least_variation_that_the_model_has():
    rng = np.random.default_rng(0)
    found = estimate(anndata.AnnData(rng.poisson(rng.gamma(1, 3, 300), (200, 300))))
    assert (found["bcv_common"], found["bcv_df"]) == (0, 10_000)


@pytest.mark.parametrize("store", [sparse.csr_matrix, sparse.csc_array, np.asfortranarray, np.float32, np.uint16])
def test_storage_does_not_matter(small, fitted, store):
    adata = anndata.AnnData(obs=small.obs, var=small.var, layers={"counts": store(small.X)})
    assert estimate(adata, layer="counts") == pytest.approx(fitted)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix])
def test_a_backed_file_is_read_in_chunks(small, fitted, store, tmp_path, monkeypatch):
    monkeypatch.setattr(_estimate, "_ENTRIES_PER_CHUNK", 7 * small.n_vars)
    anndata.AnnData(store(small.X)).write_h5ad(tmp_path / "counts.h5ad")
    backed = anndata.read_h5ad(tmp_path / "counts.h5ad", backed="r")
    assert estimate(backed) == pytest.approx(fitted)
    backed.file.close()


def test_empty_cells_are_left_out(small, fitted):
    padded = anndata.AnnData(np.insert(small.X, [0, 5, 5], 0, axis=0))
    assert estimate(padded) == pytest.approx(fitted | {"batch_cells": 63})


@pytest.mark.parametrize("value", [0.5, -1, np.nan, np.inf])
def test_values_that_are_not_counts_are_refused(small, value):
    counts = small.X.astype(float)
    counts[-1, -1] = value
    with pytest.raises(ValueError, match=f"raw counts, but X holds {value}"):
        estimate(anndata.AnnData(counts))


def test_missing_or_scant_counts_are_refused(small):
    with pytest.raises(ValueError, match=r"'raw'.*layers|layers.*'raw'"):
        estimate(small, layer="raw")
    with pytest.raises(ValueError, match="X is empty"):
        estimate(anndata.AnnData(obs=small.obs))
    with pytest.raises(ValueError, match="at least 10 cells"):
        estimate(small[:5])
    with pytest.raises(ValueError, match="too sparse"):
        estimate(anndata.AnnData(np.eye(40)))


@pytest.mark.parametrize("name", ["pbmc_ifnb_kang", "cellbench_mixology"])
def test_a_simulation_resembles_real_counts(reference_data, name):
    adata = anndata.read_h5ad(reference_data / f"{name}.h5ad")
    cells = max(adata.obs.groupby(["batch", "cell_type"], observed=True).indices.values(), key=len)
    real = sparse.csr_array(adata.X)[cells].toarray()
    simulated = splat(**estimate(anndata.AnnData(real))).X
    assert np.mean(simulated == 0) == pytest.approx(np.mean(real == 0), abs=0.04)
    assert np.median(simulated.sum(axis=1)) == pytest.approx(np.median(real.sum(axis=1)), rel=0.15)
    levels = [0.5, 0.9, 0.99]
    assert np.quantile(simulated.mean(axis=0), levels) == pytest.approx(np.quantile(real.mean(axis=0), levels), rel=0.3)

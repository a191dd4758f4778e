import numpy as np
import pandas as pd
import pytest
from scib_face.cells import before_and_after

import sc_metrics.scib as scib
from sc_metrics import LeftOutWarning

import reference


@pytest.fixture
def adata():
    adata = before_and_after(200, 200)[0]
    adata.obs["batch"] = adata.obs["batch"].cat.add_categories("unused")
    return adata


def test_asking_for_more_genes_than_exist_gives_all(adata):
    assert sorted(scib.pp.hvg_batch(adata, "batch", 5000)) == sorted(adata.var_names)


def test_genes_of_more_batches_come_first(adata):
    chosen = scib.pp.hvg_batch(adata, "batch", 50, adataOut=True)
    assert chosen.var_names.tolist() == scib.pp.hvg_batch(adata, "batch", 50)
    assert chosen.var["highly_variable_nbatches"].is_monotonic_decreasing
    assert adata.var.empty


def test_reduce_data_writes_genes_components_and_exact_neighbours(adata):
    adata.X = adata.X.toarray()
    scib.pp.reduce_data(adata, "batch", n_top_genes=60, pca_comps=10)
    assert isinstance(adata.X, np.ndarray)
    assert set(adata.var_names[adata.var["highly_variable"]]) == set(scib.pp.hvg_batch(adata, "batch", 60))
    assert np.count_nonzero(adata.varm["PCs"].any(axis=1)) == 60
    indices, distances = reference.neighbors(adata.obsm["X_pca"], 14)
    np.testing.assert_allclose(np.take_along_axis(adata.obsp["distances"].toarray(), indices, 1), distances, 1e-5)
    scib.pp.reduce_data(adata, n_top_genes=None, pca_comps=10, neighbors=False)
    assert adata.varm["PCs"].any(axis=1).sum() > 190


def test_scale_batch_keeps_cells_names_and_layers(adata):
    adata.layers["original"] = adata.X.copy()
    scaled = scib.pp.scale_batch(adata, "batch")
    assert scaled.obs["batch"].tolist() == adata.obs["batch"].tolist()
    assert (scaled.layers["original"] != adata.X).nnz == 0
    for name, values in pd.DataFrame(adata.X.toarray(), adata.obs_names).groupby(adata.obs["batch"], observed=True):
        expected = ((values - values.mean()) / values.std()).fillna(0)
        np.testing.assert_allclose(scaled[scaled.obs["batch"] == name].X, expected, atol=1e-5)


def test_split_batches_skips_empty_ones(adata):
    adata.obs.loc["cell0", "batch"] = np.nan
    with pytest.warns(LeftOutWarning, match="no value in 'batch'"):
        parts, names = scib.utils.split_batches(adata, "batch", ["gene150", "Pcna"], return_categories=True)
    assert [part.obs["batch"].unique().tolist() for part in parts] == [[name] for name in names]
    assert sum(part.n_obs for part in parts) == 199
    assert parts[0].var_names.tolist() == ["gene150", "Pcna"]
    assert not parts[0].is_view


def test_cell_cycle_genes_are_found_by_symbol_or_identifier(adata):
    renamed = adata.copy()
    identifiers = scib.pp.get_cell_cycle_genes("mouse").set_index("gene_name")["gene_id"]
    renamed.var_names = [identifiers.get(name, name) for name in adata.var_names]
    for each in adata, renamed:
        scib.pp.score_cell_cycle(each)
    assert set(adata.obs["phase"]) == {"G1", "S", "G2M"}
    assert adata.obs["S_score"].corr(renamed.obs["S_score"]) > 0.95
    with pytest.raises(ValueError, match="organism must be one of"):
        scib.pp.score_cell_cycle(adata, "yeast")


def test_the_checks(adata, capsys):
    scib.utils.check_sanity(adata, "batch", ["Pcna"])
    scib.utils.check_batch("batch", adata.obs, verbose=True)
    assert "3 batches" in capsys.readouterr().out
    with pytest.raises(ValueError, match=r"'PCNA' is not in var_names. Nearest: 'Pcna'"):
        scib.utils.check_sanity(adata, "batch", ["PCNA"])
    with pytest.raises(TypeError, match="must be a list"):
        scib.utils.check_hvg(("Pcna",), adata.var)

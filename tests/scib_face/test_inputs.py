"""Awkward inputs give the result of the clean ones, in every row of the table."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import anndata
import numpy as np
import pandas as pd
import pytest
from scib_face.cells import before_and_after
from scipy import sparse

import sc_metrics.scib as scib
from sc_metrics import LeftOutWarning

from helpers import from_arrays

CLUSTERING_ROWS = ["NMI_cluster/label", "ARI_cluster/label", "isolated_label_F1"]
KEYS = ("batch", "cell_type")


def make_pair():
    before, after = before_and_after(240, 200, n_labels=3)
    before.X = before.X.toarray()  # scanpy scores the cell cycle much faster
    return before, after


@pytest.fixture
def pair():
    return make_pair()


def table(before, after, keys=KEYS, **options):
    return scib.me.metrics_all(before, after, *keys, embed="X_emb", **options)[0]


@pytest.fixture(scope="module")
def clean():
    scores = table(*make_pair())
    assert (scores > 0).all()
    return scores


def assert_same(found, expected):
    pd.testing.assert_series_equal(found, expected, atol=1e-5, rtol=0)


COLUMNS = {
    "unused categories": lambda column: column.cat.set_categories(["none", *column.cat.categories[::-1]]),
    "strings": lambda column: column.astype(str) + " é/ü",
    "integers": lambda column: (column.cat.codes.astype(int) * 7 + 2) % 5,
    "floats": lambda column: column.cat.codes.astype(float) ** 2,
    "nullable": lambda column: column.cat.codes.astype("Int64"),
}


@pytest.mark.parametrize("change", COLUMNS.values(), ids=COLUMNS)
def test_columns_of_any_type(pair, clean, change):
    for adata in pair:
        adata.obs["the batch"], adata.obs["the type"] = (change(adata.obs.pop(key)) for key in KEYS)
    assert_same(table(*pair, ("the batch", "the type")), clean)
    assert scib.me.pcr_comparison(*pair, "the batch", "X_emb") == pytest.approx(clean["PCR_batch"])


def read_only(points):
    points.flags.writeable = False
    return points


EMBEDDINGS = {
    "sparse": sparse.csr_matrix,
    "table": lambda points: pd.DataFrame(points, [f"cell{row}" for row in range(len(points))]),
    "read-only Fortran": lambda points: read_only(np.asfortranarray(points)),
    "tiny": lambda points: points.astype(float) * 1e-6,
    "huge and shifted": lambda points: (points.astype(float) + 1e4) * 1e6,
}


@pytest.mark.parametrize("change", EMBEDDINGS.values(), ids=EMBEDDINGS)
def test_embeddings_in_any_form(pair, clean, change):
    pair[1].obsm["X_emb"] = change(pair[1].obsm["X_emb"])
    assert_same(table(*pair), clean)


def test_half_precision(pair):
    half = pair[1].copy()
    half.obsm["X_emb"] = half.obsm["X_emb"].astype(np.float16)
    pair[1].obsm["X_emb"] = half.obsm["X_emb"].astype(float)
    assert_same(table(pair[0], half), table(*pair))


@pytest.mark.parametrize("form", ["view", "backed", "lazy", "repeated names", "sparse"])
def test_containers_are_read_and_left_untouched(pair, clean, form, tmp_path):
    def convert(adata, path):
        if form == "view":
            return adata[np.arange(adata.n_obs)]
        if form in ("backed", "lazy"):
            with anndata.settings.override(allow_write_nullable_strings=True):
                adata.write_h5ad(path)
            return anndata.read_h5ad(path, backed="r") if form == "backed" else anndata.experimental.read_lazy(path)
        if form == "sparse":
            adata.X = sparse.csc_array(adata.X)
        else:
            adata.obs_names = ["cell"] * adata.n_obs
        return adata

    with warnings.catch_warnings(action="ignore"):
        before, after = (convert(adata, tmp_path / f"{index}.h5ad") for index, adata in enumerate(pair))
    assert_same(table(before, after, nmi_=False, ari_=False)[2:], clean[2:])
    for adata in before, after:
        assert adata.is_view == (form == "view")
        assert set(adata.obs.columns) == {"batch", "cell_type", "dpt_pseudotime"}
        assert not adata.obsp
        assert not adata.uns
    if form != "view":
        _, best = scib.cl.cluster_optimal_resolution(after, "cell_type", "cluster", use_rep="X_emb")
        assert best == scib.me.metrics(before, after, *KEYS, "X_emb", nmi_=True).iloc[0, 0] == clean.iloc[0]


def test_cells_in_another_order_are_matched_by_name(pair, clean):
    shuffled = pair[1][np.random.default_rng(0).permutation(240)].copy()
    found = table(pair[0], shuffled)
    noisy = [*CLUSTERING_ROWS, "trajectory"]  # scib takes the first row among equally good roots
    assert_same(found.drop(noisy), clean.drop(noisy))
    np.testing.assert_allclose(found[noisy], clean[noisy], atol=0.1)


@pytest.mark.parametrize(
    ("key", "rows"),
    [
        ("batch", ["ASW_label/batch", "PCR_batch", "cell_cycle_conservation", "kBET", "iLISI", "hvg_overlap"]),
        ("cell_type", ["ASW_label", "isolated_label_silhouette", "graph_conn", "kBET", "cLISI", "trajectory"]),
    ],
)
def test_cells_without_a_value_are_left_out_with_one_warning(pair, key, rows):
    expected = table(*(adata[20:].copy() for adata in pair))
    for adata in pair:
        adata.obs.loc[adata.obs_names[:20], key] = np.nan
    with pytest.warns(LeftOutWarning, match=f"20 cells have no value in '{key}'") as caught:
        found = table(*pair)
    assert [warning.filename for warning in caught] == [__file__]
    assert_same(found[rows], expected[rows])
    assert found.notna().all()
    assert pair[1].obs["cluster"].notna().all()


def test_bad_input_is_refused_by_name(pair):
    before, after = pair
    with pytest.raises(KeyError, match=r"'X_emd' is not in obsm. Nearest: 'X_emb'"):
        scib.me.metrics_fast(before, after, *KEYS, embed="X_emd")
    with pytest.raises(ValueError, match=r"'celltype' is not in obs. Nearest: 'cell_type'"):
        scib.me.metrics_fast(before, after, "batch", "celltype")
    with pytest.raises(KeyError, match="'connectivities' is not in obsp"):
        scib.me.graph_connectivity(after, "cell_type")
    with pytest.raises(ValueError, match="type_ must be one of"):
        scib.me.ilisi_graph(after, "batch", "embedding")
    with pytest.raises(ValueError, match="239 values for 240 cells"):
        scib.me.pc_regression(after.obsm["X_emb"], after.obs["batch"][1:])
    with pytest.raises(ValueError, match="cells before integration and"):
        scib.me.cell_cycle(before, after[1:], "batch")
    with pytest.raises(TypeError, match="Expected an AnnData, not a DataFrame"):
        scib.me.silhouette(after.obs, "cell_type", "X_emb")
    with pytest.raises(TypeError, match="both 'group1' and 'cluster_key'"):
        scib.me.ari(after, group1="batch", cluster_key="batch", label_key="cell_type")
    after.obs["barcode"] = after.obs_names
    for call in (scib.me.pcr, "barcode"), (scib.me.nmi, "barcode", "batch"), (scib.me.ilisi_graph, "barcode", "embed"):
        with pytest.raises(ValueError, match=r"'barcode' .* looks like barcodes"):
            call[0](after, *call[1:])
    after.obsm["X_emb"][:3, 0] = np.nan
    with pytest.raises(ValueError, match="'X_emb' has NaN or infinite values in 3 of"):
        table(before, after)


def test_one_batch_gives_nan_where_scib_does_and_keeps_the_other_rows(pair, clean):
    for adata in pair:
        adata.obs["batch"] = "only"
    with pytest.warns(LeftOutWarning, match="is NaN") as caught:
        found = table(*pair)
    undefined = ["ASW_label/batch", "PCR_batch", "isolated_label_F1", "isolated_label_silhouette", "kBET", "iLISI"]
    assert found.index[found.isna()].tolist() == undefined
    assert len(caught) == len(undefined)
    assert found["ASW_label"] == clean["ASW_label"]
    for call in (
        lambda: scib.me.silhouette_batch(pair[1], *KEYS, "X_emb"),
        lambda: scib.me.ilisi_graph(pair[1], "batch", "embed"),
        lambda: scib.me.clisi_graph(pair[1], "batch", "embed"),
        lambda: scib.me.kBET(pair[1], *KEYS, "embed", "X_emb"),
        lambda: scib.me.isolated_labels(pair[1], "cell_type", "batch", "X_emb"),
    ):
        with pytest.warns(LeftOutWarning, match="is NaN"):
            assert np.isnan(call())
    with pytest.raises(ValueError, match="only one"):
        scib.me.silhouette(pair[1], "batch", "X_emb")
    with pytest.raises(ValueError, match="only one"):
        scib.me.pcr_comparison(*pair, "batch", "X_emb")


def test_identical_cells_sorted_by_batch_score_as_mixed():
    adata = from_arrays(np.ones((210, 3)), ["one"] * 210, np.repeat(["a", "b", "c"], 70))
    assert scib.me.kBET(adata, *KEYS, "embed", "X_emb") > 0.85
    assert scib.me.ilisi_graph(adata, "batch", "embed", scale=False) > 2.7


def test_a_graph_alone_with_or_without_self_loops(pair, clean):
    graph = scib.me.lisi.recompute_knn(pair[1], "embed").obsp["connectivities"]
    rows = [*CLUSTERING_ROWS, "graph_conn", "iLISI", "cLISI", "trajectory"]
    for loops in 0, 1:
        only = anndata.AnnData(obs=pair[1].obs.copy(), obsp={"connectivities": graph + loops * sparse.eye(240)})
        with pytest.warns(LeftOutWarning, match="is NaN"):
            found = scib.me.metrics_all(pair[0], only, *KEYS, type_="knn")[0]
        assert set(found.dropna().index) == {*rows, "kBET"}
        assert_same(found[rows], clean[rows])


def test_several_threads_at_once(pair, clean):
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda after: table(pair[0], after), [pair[1].copy() for _ in range(3)]):
            pd.testing.assert_series_equal(found, clean, check_exact=True)

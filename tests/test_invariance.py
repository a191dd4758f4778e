"""Every metric in the table, on input as people really bring it. A new metric is covered by adding its record."""

import inspect
import warnings

import anndata
import dask.array
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import sparse

import sc_metrics
from sc_metrics import LeftOutWarning
from sc_metrics.evaluation.table import METRICS

from helpers import from_arrays, make_adata

KEYS = {"batch_key": "batch", "label_key": "cell_type", "embed": "X_emb", "baseline": "X_before"}
ALL = list(METRICS)
SEEDED = [name for name in ALL if "rng" in inspect.signature(getattr(sc_metrics, name)).parameters]
UNSEEDED = [name for name in ALL if name not in SEEDED]


def needing(*needs):
    return [name for name in ALL if set(needs) <= set(METRICS[name].needs)]


def complete(adata):
    """Add what the metrics beyond batch, label and embedding read. Coordinates are whole numbers that fit any type."""
    rng = np.random.default_rng(1)
    points = adata.obsm["X_emb"] = np.round(8 * adata.obsm["X_emb"].astype(float)) + 60
    shifts = 15 * rng.random((adata.obs["batch"].nunique(), points.shape[1]))
    adata.obsm["X_before"] = points + shifts[adata.obs["batch"].cat.codes]
    for dim, key in enumerate(["S_score", "G2M_score", "pseudotime"]):
        adata.obs[key] = points[:, dim] + rng.normal(size=len(points))
    return anndata.AnnData(np.abs(adata.obsm["X_before"]) / 30, adata.obs, obsm=dict(adata.obsm))


def clean(n_cells=400, ties=True):
    adata = make_adata(n_cells, n_dims=12, n_labels=4, batch_shift=0.3)
    points, labels = adata.obsm["X_emb"], adata.obs["cell_type"].cat.codes.to_numpy()
    # Types that overlap, so that no score is trivially perfect and the graph is in one piece.
    points -= 0.6 * np.array([points[labels == label].mean(axis=0) for label in range(4)])[labels]
    lacks_a_batch = (adata.obs["cell_type"] == "type0") & (adata.obs["batch"] == "batch3")
    adata.obs.loc[lacks_a_batch, "batch"] = "batch0"
    adata = complete(adata)
    if not ties:
        adata.obsm["X_emb"] += np.random.default_rng(2).random(adata.shape)
    return adata


def call(name, adata, **keys):
    function = getattr(sc_metrics, name)
    parameters = inspect.signature(function).parameters
    wanted = {key for key, parameter in parameters.items() if parameter.default is parameter.empty} | {"resolutions"}
    options = {key: value for key, value in (KEYS | {"resolutions": [0.3, 1]} | keys).items() if key in wanted}
    return function(adata, **{key: value for key, value in options.items() if key in parameters})


def evaluated(adata, names=ALL, rng=0, **keys):
    keys = KEYS | keys
    options = {"metrics": names, "baseline": keys["baseline"], "resolutions": [0.3, 1], "rng": rng}
    return sc_metrics.evaluate(adata, keys["batch_key"], keys["label_key"], keys["embed"], **options)


def scores(adata, names=ALL, **keys):
    """Return each metric's value, after checking that its function and `evaluate` agree."""
    found = {name: call(name, adata, **keys) for name in names}
    assert all(type(value) is float for value in found.values())
    assert evaluated(adata, names, **keys).scores.loc["X_emb", names].to_dict() == found
    return found


@pytest.fixture(scope="module")
def expected():
    return scores(clean())


def same(expected, tolerance=1e-9):
    return pytest.approx(expected, abs=tolerance)


def test_scores_lie_in_their_range_and_the_data_is_untouched(expected):
    adata = clean()
    assert scores(adata) == expected
    assert repr(adata) == repr(clean())
    pd.testing.assert_frame_equal(adata.obs, clean().obs, check_exact=True)
    np.testing.assert_equal([adata.X, dict(adata.obsm)], [clean().X, dict(clean().obsm)])
    assert not [name for name, value in expected.items() if not METRICS[name].range[0] <= value <= 1]


RECODINGS = {
    "unused categories": lambda column: column.cat.set_categories(["a", *column.cat.categories, "z"]),
    "reversed categories": lambda column: column.cat.reorder_categories(column.cat.categories[::-1], ordered=True),
    "objects": lambda column: column.astype(object),
    "strings": lambda column: column.astype("string"),
    "integers": lambda column: column.cat.codes.map({0: 700, 1: -1, 2: 3, 3: 0}),
    "floats": lambda column: column.cat.codes / -3,
    "nullable": lambda column: column.cat.codes.astype("Int64"),
    "punctuation": lambda column: column.cat.rename_categories(["é/β", "CD4/CD8 T", "NA", "None"]),
    "mixed": lambda column: column.cat.rename_categories([2, "1", 0.5, "b"]).astype(object),
}


@pytest.mark.parametrize("recode", RECODINGS.values(), ids=RECODINGS)
def test_names_and_types_of_groups_do_not_matter(recode, expected):
    adata = clean()
    adata.obs["my batch"], adata.obs["cell type"] = recode(adata.obs.pop("batch")), recode(adata.obs.pop("cell_type"))
    assert scores(adata, batch_key="my batch", label_key="cell type") == same(expected, 1e-7)


@pytest.mark.parametrize("dtype", [bool, "boolean"])
def test_boolean_batches(dtype):
    adata = clean()
    adata.obs["flag"] = (adata.obs["batch"] == "batch0").astype(dtype)
    adata.obs["batch"] = adata.obs["flag"].astype(str)
    assert scores(adata, batch_key="flag") == same(scores(adata))


def read_only(points):
    points.flags.writeable = False
    return points


STORAGES = {
    "float16": lambda points: points.astype(np.float16),
    "float32": lambda points: points.astype(np.float32),
    "int8": lambda points: points.astype(np.int8),
    "big-endian": lambda points: points.astype(">f4"),
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "frame": lambda points: pd.DataFrame(points, index=[f"cell{cell}" for cell in range(len(points))]),
    "fortran": np.asfortranarray,
    "strided": lambda points: np.repeat(points, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "dask": lambda points: dask.array.from_array(points, chunks=150),
    "zarr": zarr.array,
}


@pytest.mark.parametrize("store", STORAGES.values(), ids=STORAGES)
def test_storage_of_the_embedding_does_not_matter(store, expected):
    adata = clean()
    adata.obsm["X_emb"] = store(adata.obsm["X_emb"])
    assert scores(adata) == same(expected, 1e-7)


@pytest.mark.parametrize(("factor", "shift"), [(1e-6, 0), (1e6, 0), (1e-101, 0), (1e97, 0), (1, 1e4)])
def test_scale_and_shift_do_not_matter(factor, shift):
    adata = clean(ties=False)
    # Expression has a fixed scale, and cosine distance a fixed origin.
    names = [name for name in ALL if "corrected" not in METRICS[name].needs and not (shift and name == "bras")]
    before = scores(adata, names)
    adata.obsm["X_emb"] = adata.obsm["X_emb"] * factor + shift
    assert scores(adata, names) == same(before, 1e-5)


@pytest.mark.parametrize("factor", [1e-310, 1e-103, 1e99, 1e300])
def test_a_scale_past_the_limits_is_refused(factor):
    adata = clean()
    adata.obsm["X_emb"] *= factor
    with pytest.raises(ValueError, match="largest value in the embedding 'X_emb'"):
        evaluated(adata)


@pytest.mark.parametrize("factor", [1e-90, 1e-170, 1e-310])
def test_a_very_short_vector_keeps_its_direction(factor):
    def per_cell():
        return [
            metric(adata, "batch", "cell_type", "X_emb", metric="cosine", per="cell")
            for metric in (sc_metrics.bras, sc_metrics.cilisi)
        ]

    adata = clean(ties=False)
    before = per_cell()
    adata.obsm["X_emb"][::50] *= factor
    np.testing.assert_allclose(per_cell(), before, atol=1e-7)


def test_row_order_matters_only_as_clusterings_seed_does():
    adata = clean(ties=False)
    shuffled = adata[np.random.default_rng(0).permutation(adata.n_obs)].copy()
    assert scores(shuffled, UNSEEDED) == same(scores(adata, UNSEEDED), 1e-6)
    before, after = (
        pd.concat(evaluated(cells, SEEDED, rng=seed).scores[SEEDED] for seed in range(12))
        for cells in (adata, shuffled)
    )
    standard_errors = np.sqrt((before.var() + after.var()) / 12)
    assert ((before.mean() - after.mean()).abs() <= 4 * standard_errors + 1e-9).all()


def test_a_view_stays_a_view(expected):
    with pytest.warns(UserWarning, match="names are not unique"):
        view = anndata.concat([clean(), clean()[:50]])[:400]
    assert scores(view) == expected
    assert view.is_view


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
def test_repeated_cell_names(expected):
    adata = clean()
    adata.obs_names = ["cell"] * adata.n_obs
    assert scores(adata) == expected
    assert sc_metrics.bras(adata, "batch", "cell_type", "X_emb", per="cell").index.equals(adata.obs_names)


def test_no_x(expected):
    adata, names = clean(), [name for name in ALL if name not in needing("expression")]
    adata.X = None
    assert scores(adata, names) == {name: expected[name] for name in names}


@pytest.mark.parametrize("how", ["backed", "lazy h5ad", "lazy zarr"])
def test_data_on_disk(how, expected, tmp_path):
    with warnings.catch_warnings(action="ignore"):  # anndata's notices about its own formats
        path = tmp_path / ("data.zarr" if "zarr" in how else "data.h5ad")
        (clean().write_zarr if "zarr" in how else clean().write_h5ad)(path)
        adata = anndata.read_h5ad(path, backed="r") if how == "backed" else anndata.experimental.read_lazy(path)
    assert scores(adata) == expected
    assert sc_metrics.lisi(adata, "batch", "X_emb").index.tolist() == clean().obs_names.tolist()


@pytest.mark.parametrize(("column", "need"), [("batch", "batch"), ("cell_type", "label")])
@pytest.mark.parametrize("missing", [None, "nan"])
def test_cells_without_a_value_are_left_out_of_the_metrics_that_use_it(column, need, missing, expected):
    adata, gone = clean(), np.arange(400) % 11 == 0
    adata.obs[column] = adata.obs[column].astype(object).mask(gone, missing)
    without = expected | scores(clean()[~gone].copy(), needing(need))
    with pytest.warns(LeftOutWarning, match=f"37 cells have no value in '{column}'") as caught:
        assert evaluated(adata).scores.loc["X_emb", ALL].to_dict() == same(without)
    assert len(caught) == 1
    for name in needing(need):
        with pytest.warns(LeftOutWarning, match="37 cells") as caught:
            assert call(name, adata) == same(without[name]), name
        assert len(caught) == 1


@pytest.mark.parametrize("name", ALL)
def test_bad_input_is_refused_with_its_cause(name):
    adata = clean()
    with pytest.raises(KeyError, match=r"'X_emd' is not in .*Nearest: 'X_emb'"):
        call(name, adata, embed="X_emd")
    with pytest.raises(ValueError, match=r"not in obs\. Nearest: '(batch|cell_type)'"):
        call(name, adata, batch_key="Batch", label_key="celltype")
    adata.obs["barcode"] = adata.obs_names
    with pytest.raises(ValueError, match="'barcode' has 400 different values"):
        call(name, adata, batch_key="barcode", label_key="barcode")
    adata.obsm["X_emb"][[3, 4, 5], [0, 1, 1]] = [np.nan, np.inf, -np.inf]
    with pytest.raises(ValueError, match=r"'X_emb' has (3 )?NaN or infinite values( in 3 of|\.)"):
        call(name, adata)


def test_stored_results_of_another_embedding_are_ignored(expected):
    adata, rng = clean(), np.random.default_rng(0)
    graph = sparse.random_array((400, 400), density=0.05, rng=rng)
    adata.obsp["connectivities"] = adata.obsp["distances"] = sparse.csr_matrix(graph + graph.T)
    adata.uns["neighbors"] = {"connectivities_key": "connectivities", "params": {"use_rep": "X_emb"}}
    adata.obsm["X_pca"], adata.obs["leiden"] = rng.normal(size=(400, 5)), adata.obs["cell_type"]
    assert scores(adata) == expected


MIXING = {"bras": 0.95, "batch_asw": 0.95, "ilisi": 0.9, "cilisi": 0.9, "kbet": 0.85, "kbet_per_label": 0.85}


def test_identical_cells_sorted_by_batch_score_as_mixed():
    points = np.repeat([[1.0, 2, 3], [-4, 0, 1]], 201, axis=0)
    adata = from_arrays(points, np.repeat(["a", "b"], 201), np.tile(np.repeat([0, 1, 2], 67), 2))
    found = scores(adata, list(MIXING), baseline=None)
    assert not [name for name in MIXING if found[name] < MIXING[name]], found


def test_two_identical_rows_are_neighbours_like_any_other():
    adata = clean(ties=False)
    adata.obsm["X_emb"][1] = adata.obsm["X_emb"][0]
    identical = scores(adata)
    assert not np.isnan(list(identical.values())).any()
    adata.obsm["X_emb"][1] += 1e-3
    assert {name: identical[name] for name in UNSEEDED} == same(scores(adata, UNSEEDED), 0.01)


def test_sixty_cells_in_all():
    adata = clean(60)
    adata.obs["cell_type"] = np.arange(60) % 2
    found = scores(adata)
    assert not np.isnan(list(found.values())).any()
    assert found["ilisi"] > 0.4
    assert found["clisi"] < 0.3


def test_a_small_mixed_label_scores_as_mixed():
    rng = np.random.default_rng(0)
    adata = from_arrays(rng.normal(size=(16, 10)) + 1, ["small"] * 16, np.arange(16) % 2)
    assert min(scores(adata, ["bras", "batch_asw", "cilisi", "kbet_per_label"], baseline=None).values()) > 0.6


def test_labels_that_cannot_show_mixing_are_left_out_and_named():
    adata, names = clean(), ["bras", "batch_asw", "cilisi", "kbet_per_label"]
    labels, batches = np.asarray(adata.obs["cell_type"], object), np.asarray(adata.obs["batch"], object)
    labels[:30], batches[:30] = "solo", "batch1"
    labels[30:32], batches[30:32] = "pair", ["batch0", "batch1"]
    adata.obs["cell_type"], adata.obs["batch"] = labels, batches
    adata.obsm["X_emb"] = clean(ties=False).obsm["X_emb"]
    assert scores(adata, names) == same(scores(adata[32:], names), 1e-7)
    notes = evaluated(adata, names).notes
    assert all(any(name in note and "'pair', 'solo'" in note for note in notes) for name in names)


@pytest.mark.parametrize(
    ("column", "values", "undefined", "cause"),
    [
        ("batch", "only", ["bras", "batch_asw", "ilisi", "cilisi", "kbet", "kbet_per_label", "sbee"], "only one batch"),
        ("cell_type", "only", ["label_asw", "clisi", "leiden_ari", "leiden_nmi", "kmeans_ari"], "only one label"),
        ("cell_type", clean().obs["batch"], ["bras", "batch_asw", "cilisi", "kbet_per_label", "sbee"], "No label"),
    ],
    ids=["one batch", "one label", "no label spans two batches"],
)
def test_an_undefined_metric_raises_alone_and_is_nan_with_a_note_in_evaluate(column, values, undefined, cause):
    adata = clean()
    adata.obs[column] = values
    result = evaluated(adata)
    row = result.scores.loc["X_emb"]
    assert row[[*undefined, "total"]].isna().all()
    assert row[ALL].notna().sum() >= 5
    for name in row[ALL].index[row[ALL].isna()]:
        with pytest.raises(sc_metrics.UndefinedMetricError, match=cause if name in undefined else None):
            call(name, adata)
        assert any(name in note for note in result.notes), name


@pytest.mark.parametrize("name", ["cilisi", "kbet_per_label", "sbee", "bras"])
def test_fewer_labelled_cells_than_batches(name):
    batches = np.repeat(np.arange(1000), 6)
    labelled = batches >= 960
    adata = from_arrays(np.random.default_rng(0).normal(size=(6000, 4)), np.where(labelled, "a", None), batches)
    with pytest.warns(LeftOutWarning, match="5,760 cells"):
        found = call(name, adata)
    assert found == same(call(name, adata[labelled]))

"""Every function of the face on the inputs that users bring."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sc_metrics.scib_metrics as face
from sc_metrics import LeftOutWarning
from sc_metrics.scib_metrics.nearest_neighbors import NeighborsResults, pynndescent

from helpers import make_adata

# Each function with the inputs that it takes.
CALLS = {
    "silhouette_label": "X labels",
    "silhouette_batch": "X labels batches",
    "bras": "X labels batches",
    "isolated_labels": "X labels batches",
    "nmi_ari_cluster_labels_kmeans": "X labels",
    "nmi_ari_cluster_labels_leiden": "lists labels",
    "pcr_comparison": "before X batches",
    "ilisi_knn": "lists batches",
    "clisi_knn": "lists labels",
    "lisi_knn": "lists batches",
    "kbet": "lists batches",
    "kbet_per_label": "lists batches labels",
    "graph_connectivity": "lists labels",
    "sbee": "lists X batches labels",
}


def taking(*inputs):
    return [name for name in CALLS if set(inputs) & set(CALLS[name].split())]


def make(points, labels, batches, n_neighbors=30):
    before = points + np.unique(batches, return_inverse=True)[1][:, None]
    return {
        "X": points,
        "before": before,
        "labels": labels,
        "batches": batches,
        "lists": pynndescent(points, n_neighbors),
    }


def score(name, inputs, **changes):
    result = getattr(face, name)(*((inputs | changes)[key] for key in CALLS[name].split()))
    if isinstance(result, dict):
        return np.array(list(result.values()))
    return result[0] if name == "kbet" else np.nanmean(result)


@pytest.fixture(scope="module")
def clean():
    adata = make_adata(300, batch_shift=0.3)
    return make(adata.obsm["X_emb"], *(np.array(adata.obs[key].tolist()) for key in ("cell_type", "batch")))


def numbered(values):
    return np.array([7, 0, 40, 3])[np.unique(values, return_inverse=True)[1]]


COLUMNS = {
    "unused categories": lambda values: pd.Series(pd.Categorical(values, ["unused", *np.unique(values)[::-1]])),
    "shuffled index": lambda values: pd.Series(values, index=np.arange(len(values))[::-1]),
    "integers": numbered,
    "nullable": lambda values: pd.array(numbered(values), "Int64"),
    "list": lambda values: [f"CD4/é {value}" for value in values],
    "table": lambda values: values[:, None],
}


@pytest.mark.parametrize("name", CALLS)
def test_the_type_and_the_names_of_groups_do_not_matter(clean, name):
    expected = score(name, clean)
    for kind, convert in COLUMNS.items():
        found = score(name, clean, labels=convert(clean["labels"]), batches=convert(clean["batches"]))
        assert found == pytest.approx(expected, abs=1e-6), kind


def read_only(points):
    points = points.copy()
    points.flags.writeable = False
    return points


@pytest.mark.parametrize("name", taking("X"))
def test_the_storage_of_an_embedding_does_not_matter(clean, name):
    points = np.round(8 * clean["X"]).astype(np.float64)
    expected = score(name, clean, X=points)
    for convert in (np.float16, np.int8, sparse.csr_matrix, pd.DataFrame, np.asfortranarray, read_only):
        assert score(name, clean, X=convert(points)) == pytest.approx(expected, abs=1e-6), convert


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(("factor", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e4)])
def test_units_do_not_matter(clean, name, factor, shift):
    points = clean["X"].astype(np.float64) * factor + (0 if name == "bras" else shift)
    found = score(name, clean, X=points, lists=pynndescent(points, 30))
    assert found == pytest.approx(score(name, clean), abs=1e-5)


@pytest.mark.parametrize("name", [name for name in CALLS if "nmi" not in name])
def test_the_order_of_cells_does_not_matter(clean, name):
    order = np.random.default_rng(0).permutation(300)
    shuffled = make(*(clean[key][order] for key in ("X", "labels", "batches")))
    assert score(name, shuffled) == pytest.approx(score(name, clean), abs=1e-6)


@pytest.mark.parametrize("name", taking("lists"))
def test_the_layout_of_lists_does_not_matter(clean, name):
    indices, distances = clean["lists"].indices, clean["lists"].distances
    pad = ((0, 0), (0, 5))
    layouts = {
        "without self": (indices[:, 1:], distances[:, 1:]),
        "padded": (np.pad(indices, pad, constant_values=-1), np.pad(distances, pad)),
        "padded as by a k-d tree": (
            np.pad(indices, pad, constant_values=300),
            np.pad(distances, pad, constant_values=np.inf),
        ),
        "reversed and unsigned": (indices[:, ::-1].astype(np.uint64), distances[:, ::-1]),
        "from a graph": face.utils.convert_knn_graph_to_idx(clean["lists"].knn_graph_distances)[::-1],
    }
    expected = score(name, clean)
    for kind, layout in layouts.items():
        assert score(name, clean, lists=NeighborsResults(*layout)) == pytest.approx(expected, abs=1e-12), kind


@pytest.mark.parametrize("name", CALLS)
def test_cells_without_a_value_are_left_out_with_one_warning(clean, name):
    # Forty more cells, which also head the others' lists.
    grown = {key: np.concatenate([clean[key], clean[key][:40]]) for key in ("X", "before")}
    grown |= {key: [*clean[key], *[None] * 40] for key in ("labels", "batches")}
    indices, distances = clean["lists"].indices, clean["lists"].distances
    indices = np.column_stack([300 + np.arange(300) % 40, indices])
    distances = np.column_stack([np.zeros(300), distances])
    grown["lists"] = NeighborsResults(np.vstack([indices, indices[:40]]), np.vstack([distances, distances[:40]]))
    with pytest.warns(LeftOutWarning, match="40 cells have no value") as caught:
        found = score(name, grown)
    assert [warning.filename for warning in caught] == [__file__]
    assert found == pytest.approx(score(name, clean), abs=1e-6)


@pytest.mark.parametrize("name", taking("X"))
def test_nan_in_an_embedding_is_refused(clean, name):
    points = clean["X"].copy()
    points[:3, 1] = np.nan
    with pytest.raises(ValueError, match=r"'X\w*' has NaN or infinite values in 3 of 300 cells"):
        score(name, clean, X=points)


@pytest.mark.parametrize("name", CALLS)
def test_wrong_lengths_and_barcodes_are_refused(clean, name):
    with pytest.raises(ValueError, match="has 299 values for 300 cells"):
        score(name, clean, labels=clean["labels"][1:], batches=clean["batches"][1:])
    barcodes = [f"cell{cell}" for cell in range(300)]
    with pytest.raises(ValueError, match="barcodes"):
        score(name, clean, labels=barcodes, batches=barcodes)


@pytest.mark.parametrize("name", ["silhouette_batch", "bras", "isolated_labels", "pcr_comparison", "kbet", "sbee"])
def test_one_batch_is_refused(clean, name):
    with pytest.raises(ValueError, match="only one batch"):
        score(name, clean, batches=np.zeros(300, int))


@pytest.mark.parametrize("name", ["silhouette_label", *(name for name in CALLS if "nmi" in name)])
def test_one_label_is_refused(clean, name):
    with pytest.raises(ValueError, match="only one label"):
        score(name, clean, labels=np.zeros(300, int))


@pytest.mark.parametrize("name", ["silhouette_batch", "bras", "sbee"])
def test_labels_that_span_no_two_batches_are_refused(clean, name):
    with pytest.raises(ValueError, match="No label"):
        score(name, clean, batches=clean["labels"])


def test_what_is_nan_in_scib_metrics_is_nan_with_its_cause(clean):
    d, one = SimpleNamespace(**clean), np.zeros(300, int)
    for cause, call in [
        ("only one batch", lambda: face.ilisi_knn(d.lists, one)),
        ("only one label", lambda: face.clisi_knn(d.lists, one)),
        ("only one batch", lambda: face.kbet_per_label(d.lists, one, d.labels, return_df=True)[0]),
        ("from two batches", lambda: face.kbet_per_label(d.lists, d.labels, d.labels)),
        ("more than 3 batches", lambda: face.isolated_labels(d.X, d.labels, d.batches, iso_threshold=3)),
    ]:
        with pytest.warns(LeftOutWarning, match=f"is NaN.*{cause}"):
            assert np.isnan(call())


def test_rows_of_zeros_are_left_out_under_cosine(clean):
    points = clean["X"].copy()
    points[:20] = 0
    with pytest.warns(LeftOutWarning, match="20 cells are all zero"):
        found = score("bras", clean, X=points)
    assert found == pytest.approx(face.bras(*(clean[key][20:] for key in ("X", "labels", "batches"))))


def test_identical_cells_sorted_by_batch_score_as_mixed():
    inputs = make(np.ones((200, 5)), np.zeros(200, int), np.arange(200) * 3 // 200, 90)
    assert score("lisi_knn", inputs) > 2.9
    assert score("kbet", inputs) > 0.9
    assert score("kbet_per_label", inputs) > 0.85
    assert score("graph_connectivity", inputs) == 1


def test_two_identical_rows_are_neighbours_like_any_others(clean):
    points = clean["X"].copy()
    points[1] = points[0]
    distances, indices = face.utils.convert_knn_graph_to_idx(pynndescent(points, 10).knn_graph_distances)
    assert sorted(indices[0, :2]) == [0, 1]
    assert distances[0, :2].tolist() == [0, 0]
    assert (indices >= 0).all()


def test_neighbourhoods_shrink_to_sixty_cells(clean):
    inputs = make(*(clean[key][:60] for key in ("X", "labels", "batches")), 90)
    assert inputs["lists"].n_neighbors == 60
    assert score("ilisi_knn", inputs) > 0.5
    assert score("kbet_per_label", inputs) > 0.9


def test_a_mixed_label_of_sixteen_cells_scores_as_mixed(clean):
    points = np.vstack([clean["X"], 20 + np.random.default_rng(0).normal(size=(16, 8))])
    batches = [*clean["batches"], *["batch0", "batch1"] * 8]
    table = face.kbet_per_label(pynndescent(points, 30), batches, [*clean["labels"], *["a few"] * 16], return_df=True)[
        1
    ]
    assert table.set_index("cluster").loc["a few", "kBET"] > 0.9


def test_threads_get_the_same_bits(clean):
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda name: score(name, clean), CALLS))
    np.testing.assert_equal(found, [score(name, clean) for name in CALLS])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda indices, distances: (indices[:100], distances[:100]), "there are 100 cells"),
        (lambda indices, distances: (distances, indices), "swapped"),
        (lambda indices, distances: (indices, -distances), "NaN or negative for 300"),
        (lambda indices, distances: (indices, distances * np.nan), "NaN or negative for 300"),
        (lambda indices, distances: (indices, distances[:, 1:]), "shapes"),
        (lambda indices, distances: (indices[:, :1], distances[:, :1]), "other than itself"),
    ],
)
def test_broken_lists_are_refused(clean, change, message):
    with pytest.raises(ValueError, match=message):
        face.ilisi_knn(NeighborsResults(*change(clean["lists"].indices, clean["lists"].distances)), clean["batches"])


def test_lists_and_embeddings_are_not_taken_for_each_other(clean):
    with pytest.raises(TypeError, match="must be a NeighborsResults"):
        face.ilisi_knn(clean["lists"].knn_graph_distances, clean["batches"])
    with pytest.raises(TypeError, match="not neighbour lists"):
        face.silhouette_label(clean["lists"], clean["labels"])


def test_cells_with_an_empty_list_are_left_out(clean):
    indices = clean["lists"].indices.copy()
    indices[:4] = -1
    lists = NeighborsResults(indices, clean["lists"].distances)
    for per_cell in (face.lisi_knn, lambda *inputs: face.kbet(*inputs)[2]):
        with pytest.warns(LeftOutWarning, match="4 cells have no neighbour"):
            found = per_cell(lists, clean["batches"])
        assert np.isnan(found[:4]).all()
        np.testing.assert_allclose(found[4:], per_cell(clean["lists"], clean["batches"])[4:])

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import is_valid_linkage

import sc_metrics

from helpers import from_arrays, make_adata

KEYS = "batch", "cell_type"


def diagnose(adata, embed="X_emb", **options):
    return sc_metrics.diagnose(adata, *KEYS, embed, **options)


def displaced(adata, embed, label, batch, rng):
    """Move one group in a random direction by twice its label's RMS radius."""
    points, of_label = adata.obsm[embed].copy(), (adata.obs["cell_type"] == label).to_numpy()
    direction = rng.normal(size=points.shape[1])
    step = 2 * np.sqrt(points[of_label].var(axis=0).sum()) * direction / np.linalg.norm(direction)
    points[of_label & (adata.obs["batch"] == batch).to_numpy()] += step
    return from_arrays(points, adata.obs["cell_type"].array, adata.obs["batch"].array)


def shifted_batches(shifts, n_cells=2400, seed=0):
    rng = np.random.default_rng(seed)
    labels, batches = rng.integers(3, size=n_cells), rng.integers(len(shifts), size=n_cells)
    points = rng.normal(size=(n_cells, shifts.shape[1])) + 5 * labels[:, None] + shifts[batches]
    return from_arrays(points, labels, batches)


def test_mixing_is_the_groups_bras_and_the_ceiling_that_of_permuted_batches(adata):
    def group_bras():
        per_cell = sc_metrics.bras(adata, *KEYS, "X_emb", metric="euclidean", per="cell")
        return per_cell.groupby([adata.obs["cell_type"].astype(str), adata.obs["batch"].astype(str)]).mean()

    groups = diagnose(adata).groups
    assert groups["severity"].is_monotonic_decreasing
    groups = groups.set_index(["label", "batch"]).sort_index()
    assert groups["n_cells"].to_dict() == adata.obs.value_counts(["cell_type", "batch"]).to_dict()
    np.testing.assert_allclose(groups["mixing"], group_bras())
    rng, permuted = np.random.default_rng(0), []
    for _ in range(10):
        adata.obs["batch"] = (
            adata.obs["batch"].astype(str).groupby(adata.obs["cell_type"], observed=True).transform(rng.permutation)
        )
        permuted.append(group_bras())
    # Both are means over random permutations, 8 and 10 of them.
    error = np.std(permuted, axis=0, ddof=1).mean() * np.sqrt(1 / 8 + 1 / 10)
    gaps = groups["ceiling"] - np.mean(permuted, axis=0)
    assert gaps.abs().max() < 3.5 * error
    assert abs(gaps.mean()) < error


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_displaced_group_leads_and_a_few_stray_cells_do_not(metric):
    adata = displaced(make_adata(1000, batch_shift=0.2), "X_emb", "type1", "batch2", np.random.default_rng(0))
    strays = np.flatnonzero(adata.obs["cell_type"] == "type0")[:4]
    adata.obs["batch"] = adata.obs["batch"].cat.add_categories(["three", "one"])
    adata.obs.iloc[strays, 0] = ["three", "three", "three", "one"]
    adata.obsm["X_emb"][strays[:3]] += 100
    result = diagnose(adata, metric=metric)
    groups = result.groups
    assert (groups["label"][0], groups["batch"][0]) == ("type1", "batch2")
    assert groups["batch"][groups["shortfall"].idxmax()] == "three"
    assert groups.iloc[-1]["batch"] == "one"
    assert groups.iloc[-1][["mixing", "ceiling", "shortfall", "severity"]].isna().all()
    assert "The worst is 'type1' in batch 'batch2'" in " ".join(repr(result).split())


def test_displaced_groups_of_the_bone_marrow_lead(bone_marrow):
    sizes, rng = bone_marrow.obs.value_counts(["cell_type", "batch"]).sort_index(), np.random.default_rng(0)
    tried = sizes.index[sizes.between(50, 100)]
    tables = (diagnose(displaced(bone_marrow, "X_optimized", *group, rng)).groups for group in tried)
    hits = [(table["label"][0], table["batch"][0]) == group for group, table in zip(tried, tables, strict=True)]
    assert len(hits) == 21
    assert np.mean(hits) >= 0.9


@pytest.mark.parametrize("name", ["strong", "intermediate", "mild", "none"])
def test_the_sites_of_the_scenarios_are_found(name):
    adata = sc_metrics.simulate.scenario(name)
    result = diagnose(adata, "X_pca")
    findings = sc_metrics.evaluate(adata, *KEYS, "X_pca", metrics=["bras", "batch_asw"]).findings
    assert result.nesting == ([] if name == "none" else [["Batch1", "Batch2"], ["Batch3", "Batch4"]])
    assert len(findings) == (name != "none")
    assert result.notes[-1].startswith("No single group")


def test_distances_are_the_true_shifts_in_radii():
    shifts = np.random.default_rng(1).normal(size=(5, 16)) * [[0], [0], [0.3], [0.6], [1]]
    result = diagnose(shifted_batches(shifts))
    np.testing.assert_allclose(result.distances, np.linalg.norm(shifts[:, None] - shifts, axis=2) / 4, atol=0.07)
    assert is_valid_linkage(result.tree)


def test_sites_are_found_beside_a_stray_batch():
    shifts = 2 * np.eye(8)[[0, 0, 0, 1, 1, 2]] * [[1], [1], [1], [1], [1], [10]]
    assert diagnose(shifted_batches(shifts)).nesting == [[0, 1, 2], [3, 4], [5]]


@pytest.mark.parametrize("seed", range(12))
def test_noise_and_equal_shifts_are_not_nesting(seed):
    n_dims, n_batches = (1, 2, 20)[seed % 3], 3 + seed
    assert diagnose(shifted_batches(np.zeros((n_batches, n_dims)), 300, seed), metric="cosine").nesting == []
    assert diagnose(shifted_batches(3 * np.eye(n_batches), 900, seed), metric="cosine").nesting == []


def test_different_cell_types_are_no_batch_effect():
    adata = shifted_batches(np.zeros((4, 5)))
    labels, batches = (adata.obs[key].to_numpy(int) for key in ("cell_type", "batch"))
    result = diagnose(adata[labels == batches // 2])
    assert result.distances.isna().to_numpy().sum() == 8
    assert result.nesting == []
    assert is_valid_linkage(result.tree)


def test_names_scale_and_threads_change_nothing(adata):
    first = diagnose(adata, n_jobs=1)
    adata.obs = adata.obs.apply(lambda column: -column.cat.codes)
    adata.obsm["X_emb"] = 1e-6 * adata.obsm["X_emb"].astype(float) + 1e-2
    second = diagnose(adata, n_jobs=2)
    pd.testing.assert_frame_equal(first.groups.iloc[:, 2:], second.groups.iloc[:, 2:], rtol=0, atol=1e-5)
    np.testing.assert_allclose(first.distances, second.distances.iloc[::-1, ::-1], atol=1e-8)


def test_what_is_left_out_is_named(adata):
    adata.obs.loc[adata.obs["cell_type"] == "type0", "batch"] = "batch0"
    adata.obs.iloc[:10, 0] = np.nan
    with pytest.warns(sc_metrics.LeftOutWarning, match="10 cells"):
        result = diagnose(adata)
    assert result.groups["n_cells"].sum() == 590
    assert list(result.groups.loc[result.groups["severity"].isna(), "label"]) == ["type0"]
    assert "'type0'" in result.notes[-1]
    with pytest.raises(sc_metrics.UndefinedMetricError, match="only one batch"):
        diagnose(adata[adata.obs["batch"] == "batch1"])


def test_a_batch_that_shares_no_label_neither_hides_the_sites_nor_joins_them():
    adata = make_adata(1200, batch_shift=0)
    adata.obsm["X_emb"][:, 0] += 2 * (adata.obs["batch"].cat.codes.to_numpy() // 2)
    adata.obs = adata.obs.astype(str)
    adata.obs.loc[adata.obs_names[:100], ["batch", "cell_type"]] = "sorted", "rare"
    nesting = sc_metrics.diagnose(adata, "batch", "cell_type", "X_emb").nesting
    assert nesting == [["batch0", "batch1"], ["batch2", "batch3"]]

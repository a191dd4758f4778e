"""Scores on real data against the BRAS authors' saved table and the R package LISI."""

import anndata
import numpy as np
import pandas as pd
import pytest

import sc_metrics

KEYS = "batch", "cell_type"
each_embedding = pytest.mark.parametrize("embed", ["X_effective", "X_optimized"])


@pytest.fixture(scope="module")
def paper(reference_data):
    return pd.read_csv(reference_data / "paper_scores_bone_marrow.csv", index_col=0)


@each_embedding
@pytest.mark.parametrize(("metric", "suffix"), [("euclidean", ""), ("cosine", "_cosine")])
def test_silhouette_rows(bone_marrow, paper, embed, metric, suffix):
    found = {
        "asw_batch": sc_metrics.batch_asw(bone_marrow, *KEYS, embed, metric=metric),
        "asw_label": sc_metrics.label_asw(bone_marrow, "cell_type", embed, metric=metric),
    }
    for rule in ("mean_other", "furthest"):
        found[f"asw_batch_{rule}"] = sc_metrics.bras(
            bone_marrow, *KEYS, embed, metric=metric, between_cluster_distances=rule
        )
    assert found == pytest.approx({row: paper.loc[row + suffix, embed] for row in found}, abs=1e-6)


@each_embedding
def test_graph_lisi_and_nmi_rows(bone_marrow, paper, embed):
    with pytest.warns(sc_metrics.LeftOutWarning):
        scores = sc_metrics.evaluate(bone_marrow, *KEYS, embed, distance="graph").scores.loc[embed]
    expected = paper.loc[["iLISI_batch", "cLISI_full", "CiLISI_batch"], embed]
    np.testing.assert_allclose(scores[["ilisi", "clisi", "cilisi"]], expected, rtol=0, atol=0.003)
    assert scores["leiden_nmi"] == pytest.approx(paper.loc["nmi", embed], abs=0.02)


@pytest.mark.parametrize(
    ("embed", "brute_force"),
    [
        ("X_effective", [0.36690, 0.99713, 0.34205, 0.40067, 0.44817]),
        ("X_optimized", [0.42428, 0.99588, 0.38052, 0.44736, 0.48161]),
    ],
)
def test_lisi_with_distances_in_the_embedding(bone_marrow, embed, brute_force):
    found = (
        sc_metrics.evaluate(bone_marrow, *KEYS, embed, metrics=["ilisi", "clisi", "cilisi"]).scores.iloc[0, :3].tolist()
    )
    for weights in ("cells", "labels"):
        found.append(sc_metrics.cilisi(bone_marrow, *KEYS, embed, n_neighbors=30, statistic="mean", weights=weights))
    assert found == pytest.approx(brute_force, abs=1e-4)


@pytest.mark.parametrize("embed", ["X_pca", "X_harmony"])
@pytest.mark.parametrize(("key", "column"), [("batch", "ilisi"), ("cell_type", "clisi")])
def test_each_cells_lisi_equals_the_r_packages(reference_data, embed, key, column):
    adata = anndata.read_h5ad(reference_data / "covid_pbmc_stephenson.h5ad")
    expected = pd.read_csv(reference_data / "covid_pbmc_stephenson.lisi.csv.gz", index_col=0)[f"{embed}.{column}"]
    np.testing.assert_allclose(sc_metrics.lisi(adata, key, embed), expected[adata.obs_names], rtol=0, atol=1e-3)

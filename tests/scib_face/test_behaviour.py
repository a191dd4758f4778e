"""What scripts rely on, and scib's faults that must not return."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scib_face.cells import before_and_after
from scipy import sparse
from sklearn.metrics import f1_score, normalized_mutual_info_score

import sc_metrics
import sc_metrics.scib as scib
from sc_metrics import LeftOutWarning

import reference

KEYS = ("batch", "cell_type")


@pytest.fixture
def pair():
    before, after = before_and_after(300, 200)
    before.X = before.X.toarray()
    after.obsm["X_noise"] = np.random.default_rng(0).normal(size=(300, 14))
    return before, after


@pytest.fixture
def after(pair):
    return pair[1]


def add_graph(adata, key):
    scib.pp.reduce_data(adata, n_top_genes=None, pca=False, use_rep=key)


def test_some_names_are_both_a_function_and_a_module():
    from sc_metrics.scib.metrics.pcr import pc_regression, pcr
    from sc_metrics.scib.metrics.silhouette import silhouette

    assert (scib.me.pcr, scib.metrics.pc_regression, scib.me.silhouette) == (pcr, pc_regression, silhouette)
    assert sc_metrics.scib.cl.opt_louvain is scib.me.opt_louvain


def test_the_table_holds_what_each_function_returns(pair, tmp_path):
    before, after = pair
    table = scib.me.metrics_all(*pair, *KEYS, embed="X_emb", cluster_nmi=tmp_path / "nmi.csv", nmi_method="max")
    assert table.columns.tolist() == [0]
    assert table[0].to_dict() == pytest.approx(
        {
            "NMI_cluster/label": normalized_mutual_info_score(
                *after.obs[["cluster", "cell_type"]].T.values, average_method="max"
            ),
            "ARI_cluster/label": scib.me.ari(after, "cluster", "cell_type"),
            "ASW_label": sc_metrics.label_asw(after, "cell_type", "X_emb"),
            "ASW_label/batch": sc_metrics.batch_asw(after, *KEYS, "X_emb"),
            "PCR_batch": scib.me.pcr_comparison(before, after, "batch", "X_emb"),
            "cell_cycle_conservation": scib.me.cell_cycle(before, after, "batch", "X_emb"),
            "isolated_label_F1": scib.me.isolated_labels_f1(after, "cell_type", "batch", "X_emb"),
            "isolated_label_silhouette": scib.me.isolated_labels_asw(after, "cell_type", "batch", "X_emb"),
            "graph_conn": scib.me.graph_connectivity(after, "cell_type"),
            "kBET": scib.me.kBET(after, *KEYS, "embed", "X_emb"),
            "iLISI": sc_metrics.ilisi(after, "batch", "X_emb", distance="graph"),
            "cLISI": scib.me.lisi_graph(after, *KEYS, type_="knn", subsample=50, n_cores=2)[1],
            "hvg_overlap": scib.me.hvg_overlap(before, after, "batch"),
            "trajectory": scib.me.trajectory_conservation(before, after, "cell_type"),
        }
    )
    profile = pd.read_csv(tmp_path / "nmi.csv", header=None)
    assert profile[1].tolist() == scib.cl.get_resolutions(10)
    assert profile[2].max() == pytest.approx(scib.me.nmi(after, "cluster", "cell_type"))


@pytest.mark.filterwarnings("ignore::sc_metrics.LeftOutWarning")
@pytest.mark.parametrize(
    ("key", "type_"), [("X_noise", "full"), ("X_noise", "embed"), ("X_emb", None), ("X_pca", None)]
)
def test_the_named_embedding_beats_whatever_is_stored(pair, key, type_):
    before, after = pair
    after.obsm["X_pca"] = after.obsm["X_emb"]
    after.uns["pca"] = {"variance": np.ones(14)}
    after.X, fresh = None, after.copy()
    scib.cl.cluster_optimal_resolution(after, "cell_type", "iso_label", use_rep="X_pca" if key == "X_pca" else "X_emb")
    after.obsm[key] = after.obsm["X_noise"]
    f1 = scib.me.isolated_labels_f1(after, "cell_type", "batch", key)
    clisi = scib.me.clisi_graph(after, "cell_type", "embed" if key == "X_emb" else type_, key)
    found = scib.me.metrics_all(before, after, *KEYS, embed=key, type_=type_)[0]
    fresh.X = None
    pd.testing.assert_series_equal(found, scib.me.metrics_all(before, fresh, *KEYS, embed="X_noise")[0])
    assert (f1, clisi) == (found["isolated_label_F1"], found["cLISI"])
    assert scib.cl.cluster_optimal_resolution(after, "cell_type", "iso_label", use_rep=key)[1] < 0.15


def test_a_graph_made_from_the_named_embedding_is_kept(after):
    add_graph(after, "X_emb")
    after.obsp["connectivities"] = own = after.obsp["connectivities"].power(2)
    scib.cl.cluster_optimal_resolution(after, "cell_type", "cluster", use_rep="X_emb")
    assert (after.obsp["connectivities"] != own).nnz == 0


def test_with_no_embedding_named_the_stored_graph_is_scored(pair):
    before, after = pair
    after.obsm["X_pca"] = after.obsm["X_noise"]
    expected = scib.me.clisi_graph(after, "cell_type", "embed")
    assert scib.me.metrics(before, after, *KEYS, clisi_=True, type_="embed")[0]["cLISI"] == expected
    add_graph(after, "X_emb")
    assert scib.me.metrics(before, after, *KEYS, clisi_=True)[0]["cLISI"] == expected
    assert scib.me.metrics(before, after, *KEYS, "X_pca", clisi_=True)[0]["cLISI"] < expected - 0.3


def test_regression_reads_x_pca_when_it_is_named(pair):
    pair[1].obsm["X_pca"] = pair[1].obsm["X_noise"]
    for metric in scib.me.pcr_comparison, scib.me.cell_cycle:
        assert metric(*pair, "batch", "X_pca") == metric(*pair, "batch", "X_noise") != metric(*pair, "batch")


def test_counts_and_fractions_are_quantities(after):
    points = after.obsm["X_emb"].astype(float)
    for values in points[:, 0], (points[:, 0] * 100).astype(int):
        explained = [np.corrcoef(column, values)[0, 1] ** 2 for column in points.T]
        assert scib.me.pc_regression(points, values) == pytest.approx(np.average(explained, weights=points.var(axis=0)))


def test_flags(pair):
    found = scib.me.metrics(*pair, *KEYS, "X_emb", isolated_labels_asw_=True)[0]
    labels = np.asarray(pair[1].obs["cell_type"])
    widths = reference.silhouette(pair[1].obsm["X_emb"], labels)[labels == "type3"]
    assert found.dropna().to_dict() == pytest.approx({"isolated_label_silhouette": (widths.mean() + 1) / 2})
    with pytest.warns(UserWarning, match="No metric is turned on"):
        assert scib.me.metrics(*pair, *KEYS).isna().all(axis=None)
    assert scib.me.metrics_fast(*pair, *KEYS).count()[0] == 6
    assert scib.me.metrics_slim(*pair, *KEYS, type_="full").count()[0] == 11


def by_threshold(adata, resolution, key_added, column):
    adata.obs[key_added] = adata.obsm["X_emb"][:, column] > resolution


def test_callables_for_clustering_and_scoring(after, capsys):
    def closeness(adata, label_key, cluster_key, share):
        return -abs(adata.obs[cluster_key].mean() - share)

    options = {"cluster_function": by_threshold, "resolutions": [-9, 0, 9], "column": 13}
    best, score = scib.cl.cluster_optimal_resolution(
        after, "cell_type", None, metric=closeness, metric_kwargs={"share": 0.5}, verbose=False, **options
    )
    assert (best, capsys.readouterr().out) == (0, "")
    assert -0.1 < score <= 0
    assert after.obs["by_threshold"].equals(after.obs["by_threshold_0"])
    isolated, above = after.obs["cell_type"] == "type3", after.obs["by_threshold"]
    expected = max(f1_score(isolated, cluster) for cluster in (above, ~above, above | ~above))
    assert scib.me.isolated_labels_f1(after, "cell_type", "batch", None, **options) == pytest.approx(expected)
    assert not after.obs.columns.str.startswith("iso").any()


def test_keywords_for_scanpys_leiden(after):
    add_graph(after, "X_emb")
    expected = scib.cl.cluster_optimal_resolution(after, "cell_type", "cluster")
    sizes = after.obs["cluster"].value_counts(sort=False)
    assert sizes.index[0] == "0"
    assert sizes.is_monotonic_decreasing
    after.obsp["mine"], after.uns["other"] = after.obsp.pop("connectivities"), {"connectivities_key": "mine"}
    for options in {"obsp": "mine"}, {"neighbors_key": "other", "flavor": "igraph", "n_iterations": 2}:
        assert scib.cl.cluster_optimal_resolution(after, "cell_type", "cluster", force=True, **options) == expected
    assert scib.cl.cluster_optimal_resolution(after, "cell_type", "none", resolutions=[0], obsp="mine") == (0, 0)
    with pytest.raises(TypeError, match="restrict_to"):
        scib.cl.cluster_optimal_resolution(after, "cell_type", "new", restrict_to=("batch", ["batch0"]))


def test_opt_louvain(after):
    best, score, table, column = scib.cl.opt_louvain(after, "cell_type", "c", scib.me.ari, None, "X_emb", False, True)
    assert plt.gca().lines[0].get_ydata().max() == score
    plt.close()
    assert "c" not in after.obs
    sweep = sc_metrics.leiden_sweep(after, "cell_type", "X_emb")
    assert (best, column.nunique()) == (sweep["ari"].idxmax(), sweep["n_clusters"][best])
    np.testing.assert_allclose(table["score"], sweep["ari"])
    assert scib.cl.opt_louvain(after, "cell_type", "c")[1] == pytest.approx(scib.me.nmi(after, "c", "cell_type"))
    with pytest.raises(ValueError, match="already has 'c'"):
        scib.cl.opt_louvain(after, "cell_type", "c", force=False)


def test_lisi_of_each_cell_and_a_sample_that_repeats(after):
    graphed = scib.me.lisi.recompute_knn(after, "embed")
    assert not after.obsp
    paths = reference.path_neighbors(graphed.obsp["connectivities"], 90)
    values = scib.me.lisi.lisi_graph_py(graphed, "batch")
    assert np.median(abs(values - reference.lisi(*paths, np.asarray(after.obs["batch"]), 30))) < 1e-6
    first, second = (scib.me.lisi.lisi_graph_py(graphed, "batch", subsample=30) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert 60 < len(first) < 120
    with pytest.warns(LeftOutWarning, match="LISI of 1: 60"):
        assert scib.me.ilisi_graph(after[:60], "batch", "embed") == 0


def test_stored_cell_cycle_scores_and_shares(pair):
    before, after = pair
    before.obs["S_score"], before.obs["G2M_score"] = after.obsm["X_emb"][:, 12:].T
    options = {"embed": "X_emb", "recompute_cc": False}
    table = scib.me.cell_cycle(*pair, "batch", agg_func=None, **options).set_index("batch")
    cells = (before.obs["batch"] == "batch1").to_numpy()
    expected = scib.me.pc_regression(after.obsm["X_emb"][cells], after.obsm["X_emb"][cells, 12:])
    assert table.loc["batch1", "after"] == pytest.approx(expected)
    before.uns["shares"] = (table["after"] * 2).to_dict()
    assert scib.me.cell_cycle(*pair, "batch", precompute_pcr_key="shares", **options) == pytest.approx(0.5)
    with pytest.raises(ValueError, match="No S-phase gene of organism='human'"):
        scib.me.cell_cycle(*pair, "batch", organism="human")


def test_unreachable_cells_count_against_the_trajectory(pair):
    before, after = pair
    add_graph(after, "X_emb")
    whole = scib.me.trajectory_conservation(*pair, "cell_type")
    after.obsm["X_emb"][before.obs["dpt_pseudotime"] > 0.75] += 1000
    add_graph(after, "X_emb")
    with pytest.warns(LeftOutWarning, match="cut off from the rest"):
        assert scib.me.trajectory_conservation(*pair, "cell_type") < whole - 0.3


def naive_morans_i(adata, key, genes):
    weights = scib.me.lisi.recompute_knn(adata, "embed", key).obsp["connectivities"].toarray().astype(float)
    values = sparse.csr_array(adata[:, genes].X).toarray().astype(float)
    values -= values.mean(axis=0)
    return (len(values) / weights.sum() * (values * (weights @ values)).sum(axis=0) / (values**2).sum(axis=0)).clip(0)


def test_morans_i(pair):
    import scanpy

    before, after = pair
    genes = scib.pp.hvg_batch(before, "batch", 40)
    integrated, within = naive_morans_i(after, "X_emb", genes), []
    assert scib.me.morans_i(*pair, "batch", 40, "X_emb") == pytest.approx(integrated.mean())
    assert scib.me.morans_i(*pair, "batch", embed="X_emb", hvgs=genes[:2]) == pytest.approx(integrated[:2].mean())
    for batch in scib.utils.split_batches(before, "batch"):
        variable = scanpy.pp.scale(batch[:, scib.pp.hvg_batch(batch, None, 40)].X.copy().astype(float), max_value=10)
        batch.obsm["own"] = scanpy.pp.pca(variable, 15)
        within.append(naive_morans_i(batch, "own", genes))
    expected = 1 - (np.max(within, axis=0) - integrated).clip(0).mean()
    assert scib.me.morans_i(*pair, "batch", 40, "X_emb", compare_pre=True) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("shape", [(330, 500), (500, 330)])
@pytest.mark.parametrize("form", ["plain", "tiny", "shifted", "rank 3", "repeated cells"])
def test_large_single_precision_expression_gives_the_double_precision_share(shape, form):
    before = before_and_after(*shape)[0]
    values = before.X.toarray()
    values = {
        "plain": values,
        "tiny": values * np.float32(1e-6),
        "shifted": values + np.float32(1e4),
        "rank 3": values[:, np.arange(shape[1]) % 3],
        "repeated cells": values[np.arange(shape[0]) % 20],
    }[form]
    expected = scib.me.pc_regression(values.astype(float), before.obs["batch"])
    assert scib.me.pc_regression(values, before.obs["batch"]) == pytest.approx(expected, rel=1e-5)

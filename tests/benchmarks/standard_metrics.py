"""Time kBET, PCR, sBEE and the other standard metrics against whichever of scib and scib-metrics is installed.

python tests/benchmarks/standard_metrics.py [--cells N] [SHAPE ...]

Both sides start from an embedding, so a peer's time includes the neighbour search that it needs.
"""

import argparse
import contextlib
import io
import time
import warnings
from importlib.util import find_spec

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import sc_metrics

SHAPES = {
    "clusters": {},
    "small": {"n_cells": 2000},
    "unstructured": {"spread": 0},
    "trajectory": {"curve": True},
    "2-dimensions": {"n_dims": 2},
    "512-dimensions": {"n_dims": 512},
    "500-batches": {"n_batches": 500},
    "300-labels": {"n_labels": 300},
}
N_GENES = 1500


def make_cells(n_cells, n_dims=30, n_labels=20, n_batches=8, spread=1.0, curve=False):
    """Cell types of unequal size, of which the first is in one batch, with expression and a pseudotime."""
    rng = np.random.default_rng(0)
    labels = rng.choice(n_labels, n_cells, p=rng.dirichlet(np.full(n_labels, 2.0)))
    batches = np.where(labels == 0, 0, rng.integers(n_batches, size=n_cells))
    pseudotime = (labels + rng.random(n_cells)) / n_labels
    centres = spread * rng.normal(size=(n_labels, n_dims))[labels]
    if curve:
        centres = 20 * np.sin(np.outer(pseudotime, rng.uniform(0, 6, n_dims)))
    points, shifts = centres + rng.normal(size=(n_cells, n_dims)), rng.normal(size=(n_batches, n_dims))[batches]
    rates = rng.gamma(0.5, 0.4, N_GENES) * np.exp(np.tanh(points[:, :2] @ rng.normal(0, 0.5, (2, N_GENES))))
    expression = np.log1p(rng.poisson(rates) * rng.uniform(1, 2, (n_cells, 1))).astype(np.float32)
    obs = pd.DataFrame({"batch": batches, "label": labels}, index=np.arange(n_cells).astype(str)).astype(str)
    obs = obs.astype("category").assign(S_score=points[:, 0], G2M_score=points[:, 1], dpt_pseudotime=pseudotime)
    obsm = {"X_emb": np.float32(points + 0.1 * shifts), "X_before": np.float32(points + shifts)}
    layers = {"corrected": expression * rng.uniform(0.5, 1.5, expression.shape).astype(np.float32)}
    return anndata.AnnData(sparse.csr_matrix(expression), obs=obs, obsm=obsm, layers=layers)


def ours(adata):
    batch, label, both = ("batch", "X_emb"), ("label", "X_emb"), ("batch", "label", "X_emb")
    return {
        "kbet": lambda: sc_metrics.kbet(adata, *batch),
        "kbet_per_label": lambda: sc_metrics.kbet_per_label(adata, *both),
        "pcr_comparison": lambda: sc_metrics.pcr_comparison(adata, *batch, baseline="X_before"),
        "graph_connectivity": lambda: sc_metrics.graph_connectivity(adata, *label),
        "isolated_labels_asw": lambda: sc_metrics.isolated_labels_asw(adata, *both),
        "isolated_labels_f1": lambda: sc_metrics.isolated_labels_f1(adata, *both),
        "kmeans_ari": lambda: sc_metrics.kmeans_ari(adata, *label),
        "sbee": lambda: sc_metrics.sbee(adata, *both),
        "cell_cycle_conservation": lambda: sc_metrics.cell_cycle_conservation(adata, *batch, baseline="X_before"),
        "trajectory_conservation": lambda: sc_metrics.trajectory_conservation(adata, *label),
        "hvg_overlap": lambda: sc_metrics.hvg_overlap(adata, "batch", "corrected"),
        "morans_i": lambda: sc_metrics.morans_i(adata, *batch),
    }


def scib_metrics_calls(adata):
    import scib_metrics as peer
    from scib_metrics.nearest_neighbors import pynndescent

    points, batches, labels = adata.obsm["X_emb"], np.asarray(adata.obs["batch"]), np.asarray(adata.obs["label"])
    return {
        "kbet": lambda: peer.kbet(pynndescent(points, 50, n_jobs=-1), batches)[0],
        "kbet_per_label": lambda: peer.kbet_per_label(pynndescent(points, 50, n_jobs=-1), batches, labels),
        "pcr_comparison": lambda: peer.pcr_comparison(adata.obsm["X_before"], points, batches, categorical=True),
        "graph_connectivity": lambda: peer.graph_connectivity(pynndescent(points, 15, n_jobs=-1), labels),
        "isolated_labels_asw": lambda: peer.isolated_labels(points, labels, batches),
        "kmeans_ari": lambda: peer.nmi_ari_cluster_labels_kmeans(points, labels)["ari"],
        "sbee": lambda: peer.sbee(pynndescent(points, 90, n_jobs=-1), points, batches, labels),
    }


def scib_calls(adata):
    import scanpy
    import scib

    before = anndata.AnnData(adata.obsm["X_before"], obs=adata.obs)
    corrected = anndata.AnnData(adata.layers["corrected"], obs=adata.obs)

    def linked():
        copy = anndata.AnnData(obs=adata.obs.copy(), obsm={"X_emb": adata.obsm["X_emb"]})
        scanpy.pp.neighbors(copy, use_rep="X_emb")
        return copy

    def morans_i():
        genes = scib.pp.hvg_batch(adata, "batch", target_genes=1000)
        return (scanpy.metrics.morans_i(linked().obsp["connectivities"], adata[:, genes].X.T).mean() + 1) / 2

    return {
        "pcr_comparison": lambda: scib.me.pcr_comparison(before, adata, "batch", embed="X_emb"),
        "graph_connectivity": lambda: scib.me.graph_connectivity(linked(), "label"),
        "isolated_labels_f1": lambda: scib.me.isolated_labels_f1(linked(), "label", "batch", None),
        "cell_cycle_conservation": lambda: scib.me.cell_cycle(before, adata, "batch", "X_emb", recompute_cc=False),
        "trajectory_conservation": lambda: scib.me.trajectory_conservation(adata, linked(), "label"),
        "hvg_overlap": lambda: scib.me.hvg_overlap(adata, corrected, "batch"),
        "morans_i": morans_i,
    }


def second_call(call):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        call()
        wall, cpu = time.perf_counter(), time.process_time()
        return call(), time.perf_counter() - wall, time.process_time() - cpu


def compare(title, our_call, their_call):
    value, wall, cpu = second_call(our_call)
    try:
        their_value, their_wall, their_cpu = second_call(their_call)
    except ValueError as error:
        print(f"{title}: {wall:.3f} s; the peer fails: {str(error)[:60]!r}", flush=True)
        return
    print(
        f"{title}: {wall:.3f} s against {their_wall:.3f} s, {their_wall / wall:.1f}x ({their_cpu / cpu:.1f}x in CPU "
        f"time); results {value:.6f} and {their_value:.6f}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--cells", type=int, default=10_000)
    parser.add_argument("--skip", action="append", default=[], metavar="METRIC")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for shape in args.shapes or SHAPES:
        adata = make_cells(**{"n_cells": args.cells, **SHAPES[shape]})
        for peer, calls in [("scib_metrics", scib_metrics_calls), ("scib", scib_calls)]:
            for name, call in calls(adata).items() if find_spec(peer) else ():
                if name not in args.skip:
                    compare(f"{shape}, {name}, {peer}", ours(adata)[name], call)

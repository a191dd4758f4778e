"""Every way to do each job: our interfaces and the peers. A face and its peer run the very same call.

All jobs start from an embedding, except `graph_ilisi` and `leiden_10`, which start from a ready graph.
"""

import inspect
import re
import subprocess
import sys
import tempfile
import time
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse
from workload import N_GENES

import sc_metrics
from sc_metrics.evaluation.table import METRICS

OURS = ["function", "evaluate", "evaluate, no ceiling", "scib face", "scib-metrics face", "command line"]
PEERS = ["scib-metrics", "scikit-learn", "scanpy", "ann-search exact", "ann-search IVF", "scib"]
TEN_RESOLUTIONS = [step / 5 for step in range(1, 11)]
SCIB_FLAGS = "ari_ nmi_ silhouette_ pcr_ isolated_labels_ graph_conn_ trajectory_ lisi_graph_ cell_cycle_ hvg_score_"

BENCHMARKER_SCRIPT = """
import sys, anndata
from scib_metrics.benchmark import Benchmarker
adata = anndata.read_h5ad(sys.argv[1])
benchmarker = Benchmarker(adata, "batch", "cell_type", ["X_emb"], pre_integrated_embedding_obsm_key="X_pca", n_jobs=-1)
benchmarker.benchmark()
print(benchmarker.get_results())
"""


def megabytes(field, process="self"):
    """Return a figure from a process's status, or 0 if it has ended."""
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 1024 if found else 0


class Data:
    """One data set. A step that several jobs need runs once, and its time is charged to each."""

    def __init__(self, path):
        self.path, self.adata = path, anndata.read_h5ad(path)
        self.points, self.before = self.adata.obsm["X_emb"], self.adata.obsm["X_pca"]
        self.batches, self.labels = (np.asarray(self.adata.obs[key]) for key in ("batch", "cell_type"))
        self.steps, self.charged, self.child_megabytes = {}, 0.0, 0.0

    def step(self, key, compute):
        if key in self.steps:
            self.charged += self.steps[key][1]
        else:
            start = time.perf_counter()
            self.steps[key] = compute(), time.perf_counter() - start
        return self.steps[key][0]

    def run(self, command):
        """Run a process to its end, and note its peak memory."""
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
            while child.poll() is None:
                time.sleep(0.01)
                self.child_megabytes = megabytes("VmHWM", child.pid) or self.child_megabytes
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, command)

    def bare(self, graph=None):
        copy = anndata.AnnData(obs=self.adata.obs.copy(), obsm={"X_emb": self.points, "X_pca": self.before})
        if graph is not None:
            copy.obsp["connectivities"] = copy.obsp["distances"] = graph.copy()
            copy.uns["neighbors"] = {"connectivities_key": "connectivities", "distances_key": "distances", "params": {}}
        return copy

    @cached_property
    def lists(self):
        return sc_metrics.scib_metrics.nearest_neighbors.pynndescent(self.points, 15, n_jobs=-1)

    @cached_property
    def graph(self):
        return sparse.csr_matrix(self.lists.knn_graph_connectivities)


def embed_for(name):
    return "corrected" if "corrected" in METRICS[name].needs else "X_emb"


def functions(data):
    def call(name):
        function = getattr(sc_metrics, name)
        keys = {"batch_key": "batch", "label_key": "cell_type", "embed": embed_for(name), "baseline": "X_pca"}
        required = [
            key for key, value in inspect.signature(function).parameters.items() if value.default is value.empty
        ]
        return function(data.adata, **{key: keys[key] for key in required if key in keys})

    linked = data.bare(data.graph)
    return {name: partial(call, name) for name in METRICS} | {
        "graph_ilisi": lambda: sc_metrics.ilisi(linked, "batch", "connectivities"),
        "leiden_10": lambda: sc_metrics.leiden_nmi(linked, "cell_type", "connectivities", resolutions=TEN_RESOLUTIONS),
    }


def evaluations(data, ceilings=True):
    run = partial(sc_metrics.evaluate, data.adata, "batch", "cell_type", ceilings=ceilings)

    def call(name):
        baseline = "X_pca" if "baseline" in METRICS[name].needs else None
        return run(embed_for(name), metrics=name, baseline=baseline).scores[name].iloc[-1]

    names = [name for name, metric in METRICS.items() if ceilings or metric.has_ceiling]
    return {name: partial(call, name) for name in names} | {"default_metrics": lambda: run("X_emb") and None}


def commands(data):
    out = Path(data.path).with_suffix(".csv")

    def call(name=None, cold=False):
        options = ["--embed", embed_for(name), "--metric", name] if name else ["--embed", "X_emb"]
        options += ["--baseline", "X_pca"] if name and "baseline" in METRICS[name].needs else []
        command = [sys.executable, "-m", "sc_metrics", "score", data.path, "--batch", "batch", "--label", "cell_type"]
        with tempfile.TemporaryDirectory() as empty:
            cache = ["env", f"NUMBA_CACHE_DIR={empty}"] if cold else []
            data.run([*cache, *command, *options, "--out", out])
        return pd.read_csv(out)[name].iloc[-1] if name else None

    return {name: partial(call, name) for name in METRICS} | {
        "whole_process": call,
        "whole_process_cold": partial(call, cold=True),
    }


def scib_metrics_calls(name, data):
    package, points, batches, labels = import_module(name), data.points, data.batches, data.labels
    search = import_module(f"{name}.nearest_neighbors")

    def lists(k):
        found = data.step((name, k), lambda: search.pynndescent(points, k, n_jobs=-1))
        return search.NeighborsResults(found.indices, found.distances)

    def cilisi():
        scores, sizes = [], []
        for cells in pd.Series(labels).groupby(labels).indices.values():
            if len(cells) >= 10 and len(set(batches[cells])) > 1:
                found = search.pynndescent(points[cells], min(90, len(cells)), n_jobs=-1)
                scores.append(package.ilisi_knn(found, batches[cells]))
                sizes.append(len(cells))
        return np.average(scores, weights=sizes)

    def benchmarker():
        options = {"pre_integrated_embedding_obsm_key": "X_pca", "n_jobs": -1, "progress_bar": False}
        run = import_module(f"{name}.benchmark").Benchmarker(data.bare(), "batch", "cell_type", ["X_emb"], **options)
        run.benchmark()
        return run.get_results(min_max_scale=False).loc["X_emb", "Total"]

    ready = search.NeighborsResults(data.lists.indices, data.lists.distances)
    leiden = partial(package.nmi_ari_cluster_labels_leiden, labels=labels, n_jobs=-1)
    calls = {
        "bras": lambda: package.bras(points, labels, batches),
        "batch_asw": lambda: package.silhouette_batch(points, labels, batches),
        "label_asw": lambda: package.silhouette_label(points, labels),
        "neighbors": lambda: search.pynndescent(points, 90, n_jobs=-1).distances[:, -1].mean(),
        "ilisi": lambda: package.ilisi_knn(lists(90), batches),
        "clisi": lambda: package.clisi_knn(lists(90), labels),
        "cilisi": cilisi,
        "leiden_10": lambda: leiden(ready)["nmi"],
        "leiden_nmi": lambda: leiden(lists(15))["nmi"],
        "leiden_ari": lambda: leiden(lists(15))["ari"],
        "kbet": lambda: package.kbet(lists(50), batches)[0],
        "kbet_per_label": lambda: package.kbet_per_label(lists(50), batches, labels),
        "pcr_comparison": lambda: package.pcr_comparison(data.before, points, batches, categorical=True),
        "graph_connectivity": lambda: package.graph_connectivity(lists(15), labels),
        "isolated_labels_asw": lambda: package.isolated_labels(points, labels, batches),
        "kmeans_ari": lambda: package.nmi_ari_cluster_labels_kmeans(points, labels)["ari"],
        "kmeans_nmi": lambda: package.nmi_ari_cluster_labels_kmeans(points, labels)["nmi"],
        "sbee": lambda: package.sbee(lists(90), points, batches, labels),
        "benchmarker": benchmarker,
    }
    if name == "scib_metrics":
        script = [sys.executable, "-c", BENCHMARKER_SCRIPT, data.path]
        calls["whole_process"] = lambda: data.run(script)
    return calls


def scib_calls(name, data):
    package, adata, graph = import_module(name), data.adata, data.graph
    # scanpy 1.11 calls this on what pynndescent returns, which is a sparse array in newer versions.
    sparse.csr_array.getnnz = lambda graph, axis=None: sparse.csr_matrix(graph).getnnz(axis)
    me, before, embedded = package.me, anndata.AnnData(data.before, obs=adata.obs), data.bare()

    def linked():
        def link():
            copy = data.bare()
            package.pp.reduce_data(copy, n_top_genes=None, pca=False, use_rep="X_emb", umap=False)
            return copy

        return data.step((name, "graph"), link)

    def corrected():
        return anndata.AnnData(adata.obsm["corrected"], obs=adata.obs, var=adata.var)

    def everything():
        flags = dict.fromkeys(SCIB_FLAGS.split(), True) | {"cell_cycle_": False}  # it would want real gene names
        after = anndata.AnnData(adata.obsm["corrected"], obs=adata.obs.copy(), obsm={"X_emb": data.points})
        unintegrated = anndata.AnnData(adata.X, obs=adata.obs.copy())
        return me.metrics(unintegrated, after, "batch", "cell_type", embed="X_emb", type_="embed", **flags)[0].mean()

    # The peer's silhouettes are scikit-learn's, its kBET needs R, and its Moran's I came after the version compared.
    face_only = {
        "label_asw": lambda: me.silhouette(adata, "cell_type", "X_emb"),
        "isolated_labels_asw": lambda: me.isolated_labels_asw(adata, "cell_type", "batch", "X_emb", verbose=False),
        "kbet_per_label": lambda: me.kBET(adata, "batch", "cell_type", "embed", "X_emb"),
        "morans_i": lambda: (me.morans_i(adata, adata, "batch", N_GENES, "X_emb") + 1) / 2,
    }
    return {
        "batch_asw": lambda: me.silhouette_batch(adata, "batch", "cell_type", "X_emb", verbose=False),
        "graph_ilisi": lambda: me.ilisi_graph(data.bare(graph), "batch", "knn", n_cores=2),
        "pcr_comparison": lambda: me.pcr_comparison(before, embedded, "batch", embed="X_emb"),
        "graph_connectivity": lambda: me.graph_connectivity(linked(), "cell_type"),
        "isolated_labels_f1": lambda: me.isolated_labels_f1(linked().copy(), "cell_type", "batch", None),
        "cell_cycle_conservation": lambda: me.cell_cycle(before, embedded, "batch", "X_emb", recompute_cc=False),
        "trajectory_conservation": lambda: me.trajectory_conservation(adata, linked().copy(), "cell_type"),
        "hvg_overlap": lambda: me.hvg_overlap(adata, corrected(), "batch"),
        "scib_everything": everything,
    } | ({} if name == "scib" else face_only)


def scikit_learn_calls(data):
    from sklearn.metrics import silhouette_score

    return {"label_asw": lambda: (silhouette_score(data.points, data.labels) + 1) / 2}


def scanpy_calls(data):
    import scanpy

    def morans_i():
        copy = data.bare()
        scanpy.pp.neighbors(copy, use_rep="X_emb")
        return (np.nanmean(scanpy.metrics.morans_i(copy.obsp["connectivities"], data.adata.X.T)) + 1) / 2

    return {"morans_i": morans_i}


def ann_search_calls(name, data):
    index = getattr(import_module("ann_search"), name)
    return {"neighbors": lambda: index(n_neighbors=90).fit(data.points).kneighbors()[0][:, -1].mean()}


CALLS = {
    "function": functions,
    "evaluate": evaluations,
    # A ceiling is a second score, of permuted batches, which no peer computes.
    "evaluate, no ceiling": partial(evaluations, ceilings=False),
    "command line": commands,
    "scib face": partial(scib_calls, "sc_metrics.scib"),
    "scib-metrics face": partial(scib_metrics_calls, "sc_metrics.scib_metrics"),
    "scib": partial(scib_calls, "scib"),
    "scib-metrics": partial(scib_metrics_calls, "scib_metrics"),
    "scikit-learn": scikit_learn_calls,
    "scanpy": scanpy_calls,
    # Its quickest exact index on these data, and its quickest of all, which finds about 99% of the neighbours.
    "ann-search exact": partial(ann_search_calls, "KmknnIndex"),
    "ann-search IVF": partial(ann_search_calls, "IvfIndex"),
}

"""Time `scib.metrics.metrics` against ours, with everything on that runs without R. Needs scib, and so pandas 2.

python tests/benchmarks/scib_face.py [n_cells]

With SC_METRICS_REFERENCE_DATA set, it also times the bone marrow data, which have no expression.
"""

import contextlib
import io
import os
import sys
import time
import warnings
from pathlib import Path

import anndata
import pandas as pd
import scib
from scipy import sparse

import sc_metrics.scib as ours

sys.path.insert(0, str(Path(__file__).parents[1] / "scib_face"))
from cells import WITHOUT_R, before_and_after


def run(package, before, after, flags):
    before, after = before.copy(), after.copy()
    wall, cpu = time.perf_counter(), time.process_time()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        table = package.me.metrics(before, after, "batch", "cell_type", embed="X_emb", type_="embed", **flags)
    return table[0], time.perf_counter() - wall, time.process_time() - cpu


def compare(title, before, after, flags):
    our_values, our_wall, our_cpu = run(ours, before, after, flags)
    their_values, their_wall, their_cpu = run(scib, before, after, flags)
    print(pd.DataFrame({"scib": their_values, "ours": our_values}).dropna(how="all"))
    print(f"{title}: scib {their_wall:.1f} s, ours {our_wall:.2f} s, {their_wall / our_wall:.0f} times as fast")
    print(f"CPU time, without scib's LISI program: scib {their_cpu:.1f} s, ours {our_cpu:.2f} s")


def bone_marrow(folder):
    before = anndata.read_h5ad(Path(folder) / "bone_marrow.h5ad")
    before.obs["dpt_pseudotime"] = before.obs["pseudotime"]
    before.obsm["X_pca"], before.obsm["X_emb"] = before.obsm["X_effective"], before.obsm["X_optimized"]
    before.uns["pca"] = {"variance": before.obsm["X_pca"].var(axis=0)}
    return before, before


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # scanpy 1.11 calls this on what pynndescent returns, which is a sparse array in newer versions.
    sparse.csr_array.getnnz = lambda graph, axis=None: sparse.csr_matrix(graph).getnnz(axis)
    for package in ours, scib:  # both compile on their first call, and scanpy only for over 8,192 cells
        run(package, *before_and_after(8500), {"ilisi_": True})
        run(package, *before_and_after(), WITHOUT_R)
    if folder := os.environ.get("SC_METRICS_REFERENCE_DATA"):
        compare("bone marrow", *bone_marrow(folder), WITHOUT_R | {"cell_cycle_": False, "hvg_score_": False})
    n_cells = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    compare(f"{n_cells:,} cells x 2,000 genes", *before_and_after(n_cells, 2000, 12, 4), WITHOUT_R)

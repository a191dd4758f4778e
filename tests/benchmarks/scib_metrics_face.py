"""Time `Benchmarker` beside scib-metrics' on one embedding, with default metrics and the default `n_jobs`.

python tests/benchmarks/scib_metrics_face.py [--ours-only] [bone_marrow atlas:100000 ...]

Both first run on a small data set, so that neither is charged for compiling its neighbour search.
"""

import argparse
import time
import warnings
from importlib import import_module

import pandas as pd
from workload import load, with_everything


def run(package, adata):
    benchmarker = import_module(f"{package}.benchmark").Benchmarker(
        adata.copy(), "batch", "cell_type", ["X_emb"], pre_integrated_embedding_obsm_key="X_pca", progress_bar=False
    )
    wall, cpu = time.perf_counter(), time.process_time()
    benchmarker.benchmark()
    seconds = {"seconds": time.perf_counter() - wall, "CPU seconds": time.process_time() - cpu}
    return benchmarker.get_results().loc["X_emb"].to_dict() | seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=["bone_marrow", "atlas:100000"])
    parser.add_argument("--ours-only", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    packages = ["sc_metrics.scib_metrics", *([] if args.ours_only else ["scib_metrics"])]
    for package in packages:
        run(package, with_everything(load("2-labels:3000")))
    for name in args.data:
        adata = with_everything(load(name))
        table = pd.DataFrame({package: run(package, adata) for package in packages}, dtype=float)
        print(name, table.round(5), sep="\n")
        if not args.ours_only:
            ours, theirs = table.loc["seconds"]
            print(f"{theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()

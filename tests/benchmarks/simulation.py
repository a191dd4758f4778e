"""Print the figures in docs/simulation.md.

python tests/benchmarks/simulation.py speed
python tests/benchmarks/simulation.py paper [the authors' paper_scores_simulation.csv]
"""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd

import sc_metrics
from sc_metrics.simulate import SCENARIOS, Level, scenario, splat

DESIGN = {
    "n_genes": 2000,
    "batch_cells": [25_000] * 4,
    "levels": {"site": Level(units=["A", "A", "B", "B"], fac_loc=0.1, fac_scale=0.1)},
    "group_prob": [0.2, 0.3, 0.5],
}

BATCH_METRICS = {
    "asw_batch_mean_other_cosine": (sc_metrics.bras, {}),
    "asw_batch_mean_other": (sc_metrics.bras, {"metric": "euclidean"}),
    "asw_batch_furthest_cosine": (sc_metrics.bras, {"between_cluster_distances": "furthest"}),
    "asw_batch_furthest": (sc_metrics.bras, {"metric": "euclidean", "between_cluster_distances": "furthest"}),
    "asw_batch": (sc_metrics.batch_asw, {}),
    "asw_batch_cosine": (sc_metrics.batch_asw, {"metric": "cosine"}),
    "CiLISI_batch": (sc_metrics.cilisi, {"distance": "graph"}),
}


def timed(function):
    wall, cpu = time.perf_counter(), time.process_time()
    function()
    return np.array([time.perf_counter() - wall, time.process_time() - cpu])


def bare_draws():
    """Time NumPy's gamma and Poisson draws alone, on the model's own means, a cache-friendly block at a time."""
    sample = splat(**DESIGN | {"batch_cells": [25] * 4})
    means = np.outer(sample.obs["expected_library_size"], sample.var["mean"] / sample.var["mean"].sum())
    squared_bcv = ((0.1 + 1 / np.sqrt(means)) * sample.var["bcv_factor"].to_numpy()) ** 2
    shapes, scales, rng = 1 / squared_bcv, means * squared_bcv, np.random.default_rng(0)
    blocks = sum(DESIGN["batch_cells"]) // sample.n_obs
    return sum(timed(lambda: rng.poisson(rng.gamma(shapes, scales))) for _ in range(blocks))


def speed():
    seconds = {
        "NumPy's bare draws": bare_draws(),
        "splat, one thread": timed(lambda: splat(**DESIGN, n_jobs=1, progress=False)),
        "splat, all cores": timed(lambda: splat(**DESIGN, progress=False)),
    }
    table = pd.DataFrame(seconds, index=["wall", "cpu"]).T
    print(table.join((table / table.iloc[0]).add_suffix(" ratio")).round(2))
    tracemalloc.start()
    size = splat(**DESIGN, progress=False).X.nbytes
    peak = tracemalloc.get_traced_memory()[1]
    print(f"Peak allocation {peak / 1e6:.0f} MB for {size / 1e6:.0f} MB of counts: {peak / size:.2f}x")


def scores_of(name, seed):
    """The rows of the authors' table under their names, then this package's defaults."""
    adata = scenario(name, seed)
    keys = ("batch", "cell_type", "X_pca")
    scores = {row: metric(adata, *keys, **options) for row, (metric, options) in BATCH_METRICS.items()}
    scores["iLISI_batch"] = sc_metrics.ilisi(adata, "batch", "X_pca", distance="graph")
    scores["cLISI_full"] = sc_metrics.clisi(adata, "cell_type", "X_pca", distance="graph")
    defaults = sc_metrics.evaluate(adata, "batch", "cell_type", ["X_pca"]).scores.iloc[0]
    return scores | defaults.rename({"leiden_ari": "ari", "leiden_nmi": "nmi", "label_asw": "asw_label"}).to_dict()


def paper(published):
    warnings.simplefilter("ignore", sc_metrics.LeftOutWarning)  # a few cells have no edge to their own type
    runs = pd.DataFrame({(name, seed): scores_of(name, seed) for name in SCENARIOS for seed in range(5)}).T
    by_scenario = runs.groupby(level=0, sort=False)
    tables = {"Mean of five seeds": by_scenario.mean().T, "Lowest": by_scenario.min().T, "Highest": by_scenario.max().T}
    if published:
        theirs = pd.read_csv(published, index_col=0).rename(columns=str.lower)
        tables["Mean less the paper's"] = (tables["Mean of five seeds"] - theirs).dropna()[list(SCENARIOS)]
    for title, table in tables.items():
        print(f"\n{title}\n{table.round(3).to_string()}")
    falling = runs.loc[["none", "mild", "intermediate", "strong"]].groupby(level=1).diff().dropna().lt(0).all()
    print("\nFalls strictly from none to strong in every seed:", ", ".join(falling.index[falling]))
    print("Last by total in each seed:", ", ".join(runs["total"].unstack().idxmin()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("figures", choices=["speed", "paper"])
    parser.add_argument("published", nargs="?")
    arguments = parser.parse_args()
    if arguments.figures == "speed":
        speed()
    else:
        paper(arguments.published)

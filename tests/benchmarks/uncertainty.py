"""Print the figures in docs/uncertainty.md and docs/diagnosis.md.

python tests/benchmarks/uncertainty.py [coverage] [seeds] [sample] [cost] [diagnosis]

`seeds`, `sample` and `diagnosis` read bone_marrow.h5ad from the folder SC_METRICS_REFERENCE_DATA.
"""

import os
import sys
import time
from collections import Counter
from itertools import combinations
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from workload import atlas

import sc_metrics
from sc_metrics._core.agreement import adjusted_rand, contingency
from sc_metrics.metrics._call import open_workspace

sys.path.insert(0, str(Path(__file__).parents[1]))
from evaluation.test_diagnosis import diagnose, displaced

from helpers import from_arrays

KEYS = "batch", "cell_type"
METRICS = ["bras", "cilisi", "leiden_ari", "leiden_nmi"]
RESOLUTIONS = [0.25, 0.5, 1, 2]
SITE_SHIFTS = {"shifted": 0.5, "mild": 0.2, "mixed": 0}
PAIRS = list(combinations(SITE_SHIFTS, 2))


def read_bone_marrow():
    return anndata.read_h5ad(Path(os.environ["SC_METRICS_REFERENCE_DATA"], "bone_marrow.h5ad"))


def draw_cells(seed, n_cells=1000, n_dims=10):
    """New cells of one population: five overlapping types, four batches in two sites, and three embeddings."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    centres, sites = fixed.normal(size=(5, n_dims)), fixed.normal(size=(2, n_dims))
    labels = rng.choice(5, n_cells, p=[0.35, 0.25, 0.2, 0.12, 0.08])
    batches = rng.choice(4, n_cells, p=[0.35, 0.25, 0.25, 0.15])
    cells = centres[labels] + 0.8 * rng.normal(size=(n_cells, n_dims))
    adata = from_arrays(cells, labels, batches)
    for key, shift in SITE_SHIFTS.items():
        adata.obsm[key] = cells + shift * sites[batches // 2] + 0.4 * rng.normal(size=cells.shape)
    return adata


def evaluate_cells(adata, seed, uncertainty):
    options = {"metrics": METRICS, "resolutions": RESOLUTIONS, "ceilings": False, "n_jobs": 1}
    return sc_metrics.evaluate(adata, *KEYS, list(SITE_SHIFTS), uncertainty=uncertainty, rng=seed, **options)


def cell_bootstrap(adata, key, result, seed, n_draws=40):
    """The alternative: resample the cells, with each cell's score and cluster held as they are."""
    labels = adata.obs["cell_type"].cat.codes.to_numpy()
    bras, cilisi = (f(adata, *KEYS, key, per="cell", n_jobs=1).to_numpy() for f in (sc_metrics.bras, sc_metrics.cilisi))
    best = result.sweeps.query("embedding == @key").set_index("resolution")["ari"].idxmax()
    with open_workspace(adata, key, label_key="cell_type", rng=seed, n_jobs=1) as work:
        (clusters,) = work.neighborhoods(work.label).clusterings([best], work.seed)
    rows = []
    for cells in np.random.default_rng(seed).integers(len(labels), size=(n_draws, len(labels))):
        by_label = [cells[labels[cells] == label] for label in range(labels.max() + 1)]
        rows.append(
            {
                "bras": np.mean([bras[some].mean() for some in by_label]),
                "cilisi": sum(len(some) * np.median(cilisi[some]) for some in by_label) / len(cells),
                "leiden_ari": adjusted_rand(contingency(labels[cells], clusters[cells])),
            }
        )
    return pd.DataFrame(rows)


def coverage(n_replicates=200, n_for_truth=600):
    """How often the intervals hold the truth, which is the mean over many other data sets of the same size."""
    others = range(n_replicates, n_replicates + n_for_truth)
    truth = sum(evaluate_cells(draw_cells(seed), seed, False).scores for seed in others) / n_for_truth
    rows = []
    for seed in range(n_replicates):
        adata = draw_cells(seed)
        result = evaluate_cells(adata, seed, True)
        draws = {key: cell_bootstrap(adata, key, result, seed) for key in SITE_SHIFTS}
        for row in result.intervals.itertuples():
            covered = row.low <= truth.loc[row.embedding, row.metric] <= row.high
            rows.append(("halves", row.embedding, row.metric, covered))
        for row in result.differences.itertuples():
            if (row.embedding, row.other) in PAIRS:
                case, true = f"{row.embedding} - {row.other}", (truth.loc[row.embedding] - truth.loc[row.other])
                rows.append(("halves", case, row.metric, row.low <= true[row.metric] <= row.high))
                if row.metric in draws[row.other]:
                    margin = 2.023 * (draws[row.embedding][row.metric] - draws[row.other][row.metric]).std()
                    rows.append(("cell bootstrap", case, row.metric, abs(row.difference - true[row.metric]) <= margin))
    table = pd.DataFrame(rows, columns=["method", "case", "metric", "covered"])
    print(truth.round(3).to_string())
    print((100 * table.pivot_table("covered", ["method", "case"], "metric", sort=False)).round(1).to_string())


def seeds(n_seeds=16):
    """Whether the standard errors on real cells are at least the spread that clustering's seed alone gives."""
    adata, keys = read_bone_marrow(), ["X_optimized"]
    options = {"metrics": ["leiden_ari", "leiden_nmi"], "n_jobs": 1}
    runs = pd.concat(sc_metrics.evaluate(adata, *KEYS, keys, rng=seed, **options).scores for seed in range(n_seeds))
    intervals = sc_metrics.evaluate(adata, *KEYS, keys, uncertainty=True, **options).intervals.set_index("metric")
    print(intervals.assign(mean_of_seeds=runs.mean(), spread_of_seeds=runs.std()).dropna().round(4).to_string())


def sample():
    """How often the intervals of a sample hold the values over all cells."""
    sample_coverage(from_arrays(*atlas(100_000)), 5000)
    marrow = read_bone_marrow()
    sample_coverage(from_arrays(marrow.obsm["X_optimized"], marrow.obs["cell_type"], marrow.obs["batch"]), 2000)


def sample_coverage(adata, n_sampled, n_seeds=100):
    names = ["batch_asw", "label_asw", "ilisi", "clisi", "cilisi"]
    options = {"metrics": names, "ceilings": False, "n_jobs": 1}
    exact = sc_metrics.evaluate(adata, *KEYS, "X_emb", **options).scores.loc["X_emb", names]
    runs = pd.concat(
        sc_metrics.evaluate(adata, *KEYS, "X_emb", sample=n_sampled, rng=seed, **options).intervals
        for seed in range(n_seeds)
    ).query("metric in @names")
    truth = runs["metric"].map(exact)
    runs = runs.assign(covered=100 * truth.between(runs["low"], runs["high"]), error=(runs["score"] - truth) ** 2)
    means = runs.groupby("metric")[["standard_error", "error", "covered"]].mean()
    print(means.assign(error=np.sqrt(means["error"]), exact=exact).to_string())


def cost(sizes=(2000, 5200, 25_000, 100_000)):
    """The CPU time that ceilings add to a run, and that intervals take in plain runs."""

    def seconds(adata, **options):
        start = time.process_time()
        sc_metrics.evaluate(adata, *KEYS, "X_emb", n_jobs=1, **options)
        return time.process_time() - start

    for n_cells in sizes:
        adata = from_arrays(*atlas(n_cells))
        bare, plain = (min(seconds(adata, ceilings=ceilings) for _ in range(3)) for ceilings in (False, True))
        rerun = seconds(adata, uncertainty=True)
        print(f"{n_cells:,} cells: {plain:.2f} s; ceilings {plain / bare - 1:+.0%}; uncertainty {rerun / plain:.1f}x")


def diagnosis(n_seeds=10):
    """How often a displaced group comes first, and how often the scenarios' sites are found."""
    adata, rng = read_bone_marrow(), np.random.default_rng(0)
    sizes = adata.obs.value_counts(["cell_type", "batch"]).sort_index()
    tried = sizes.index[sizes.between(50, 100)]
    for key in ("X_optimized", "X_effective"):
        tables = {group: diagnose(displaced(adata, key, *group, rng)).groups for group in tried}
        missed = [group for group, table in tables.items() if (table["label"][0], table["batch"][0]) != group]
        print(f"{key}: first in {len(tried) - len(missed)} of {len(tried)}; missed {missed}")
    for name in sc_metrics.simulate.SCENARIOS:
        results = [diagnose(sc_metrics.simulate.scenario(name, seed), "X_pca") for seed in range(n_seeds)]
        severity = max(result.groups["severity"].max() for result in results)
        print(f"{name}: {dict(Counter(str(result.nesting) for result in results))}; highest severity {severity:.3f}")


if __name__ == "__main__":
    for job in (coverage, seeds, sample, cost, diagnosis):
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            start = time.process_time()
            job()
            print(f"{job.__name__}: {time.process_time() - start:.0f} CPU seconds\n")

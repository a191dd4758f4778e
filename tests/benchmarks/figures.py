"""Draw the pictures in docs.

python tests/benchmarks/figures.py nested
python tests/benchmarks/figures.py time TIMES.csv    from `run.py --out` on atlases of several sizes
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from run import compare

import sc_metrics
from sc_metrics.evaluation.table import METRICS

DOCS = Path(__file__).parents[2] / "docs"
SITE_COLOURS = np.array(["#0b4f8a", "#6db4ee", "#b3470b", "#f6b26b"])
BAR_COLOURS = {"batch_asw": "#999999", "bras": "#1b7f5c", "cilisi": "#6a4c9c"}


def nested():
    names = ["none", "mild", "intermediate", "strong"]
    figure, axes = plt.subplots(
        2, 4, figsize=(9, 3.7), sharex="row", sharey="row", height_ratios=[2.2, 1], layout="constrained"
    )
    for name, cells, bars in zip(names, *axes, strict=True):
        adata = sc_metrics.simulate.scenario(name)
        points, sites, labels = (
            adata.obsm["X_pca"],
            adata.obs["site"].cat.codes.values,
            adata.obs["cell_type"].cat.codes.values,
        )
        # Directions learnt on half of the cells and shown on the other half, so that noise opens no gap.
        learnt, shown = np.split(np.random.default_rng(0).permutation(adata.n_obs), 2)
        for_site, for_type = (
            points[learnt][group[learnt]].mean(axis=0) - points[learnt][~group[learnt]].mean(axis=0)
            for group in (sites == 1, labels == 2)
        )
        x, y = (points[shown] @ axis / np.linalg.norm(axis) for axis in (for_site, for_type))
        cells.scatter(x, y, s=3, lw=0, c=SITE_COLOURS[adata.obs["batch"].cat.codes.values[shown]])
        cells.set(title=f"site effect: {name}", xticks=[], yticks=[])
        scores = sc_metrics.evaluate(adata, "batch", "cell_type", "X_pca", metrics=BAR_COLOURS).scores.iloc[0]
        drawn = bars.barh(
            [METRICS[key].title for key in BAR_COLOURS], scores[list(BAR_COLOURS)], color=BAR_COLOURS.values()
        )
        bars.bar_label(drawn, fmt="%.2f", padding=-26, color="white")
        bars.set(xlim=(0, 1), ylim=(2.5, -0.5), xticks=[])
        bars.spines[:].set_visible(False)
        bars.tick_params(length=0)
    axes[0, 0].set_ylabel("2 sites x 2 samples")
    figure.savefig(DOCS / "nested.png", dpi=110)


def time(path):
    table = compare(pd.read_csv(path))
    table = table[table["data"].str.startswith("atlas:") & table["contender"].isin(["function", "evaluate"])]
    table = table.assign(cells=table["data"].str.removeprefix("atlas:").astype(int)).drop_duplicates(["data", "job"])
    jobs = {"default_metrics": "evaluate", "label_asw": "Cell-type ASW", "ilisi": "iLISI", "bras": "BRAS"}
    figure, axes = plt.subplots(1, 4, figsize=(9, 3), sharex=True, sharey=True, layout="constrained")
    for ax, (job, title) in zip(axes, jobs.items(), strict=True):
        rows = table[table["job"] == job].sort_values("cells")
        ax.loglog(rows["cells"], rows["seconds_peer"], "o-", color="#999999", label="fastest peer")
        ax.loglog(rows["cells"], rows["seconds"], "o-", color="#1b7f5c", label="sc-metrics")
        ax.set(title=title, xlabel="cells")
        ax.grid(alpha=0.3)
    axes[0].set_ylabel("seconds")
    axes[0].legend(loc="lower right", frameon=False)
    figure.savefig(DOCS / "time.png", dpi=110)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

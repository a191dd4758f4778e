"""Print how long the kernels take for a pair of cells on one core, beside the bare matrix product.

python tests/benchmarks/kernels.py
"""

import timeit
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits
from workload import load

import sc_metrics
from sc_metrics._core import tiles
from sc_metrics.scib_metrics.nearest_neighbors import pynndescent

N_DIMS = 30


def blas_product():
    """Return a product whose result stays in cache, with two more columns for the squared lengths, and its pairs."""
    queries, members = np.ones((128, N_DIMS + 2), np.float32), np.ones((N_DIMS + 2, 512), np.float32)
    return partial(np.matmul, queries, members, np.empty((128, 512), np.float32)), 128 * 512


def tile_product():
    n_panels = 128
    tile, panels = tiles.new_tile(n_panels, N_DIMS), tiles.new_panels(n_panels, N_DIMS)
    return partial(tiles.multiply, tile, panels), tiles.ROWS * n_panels * tiles.PANEL


def whole_calls(name):
    """Yield public calls with the pairs that their definitions name. A search needs each pair from both ends."""
    adata = load(name)
    n_cells, within_labels = adata.n_obs, (adata.obs["cell_type"].value_counts() ** 2).sum() / 2
    options = {"label_key": "cell_type", "embed": "X_emb", "n_jobs": 1}
    yield f"Batch ASW, {name}", (partial(sc_metrics.batch_asw, adata, "batch", **options), within_labels)
    yield f"cell-type ASW, {name}", (partial(sc_metrics.label_asw, adata, **options), n_cells**2 / 2)
    yield f"90 neighbours, {name}", (partial(pynndescent, adata.obsm["X_emb"], 90, n_jobs=1), n_cells**2)


def nanoseconds_per_pair(call, n_pairs):
    call()
    timer = timeit.Timer(call)
    n_calls, _ = timer.autorange()
    return min(timer.repeat(3, n_calls)) / n_calls / n_pairs * 1e9


if __name__ == "__main__":
    jobs = [("our product", tile_product()), *whole_calls("atlas:100000"), *whole_calls("unstructured:50000")]
    with threadpool_limits(1):
        limit = nanoseconds_per_pair(*blas_product())
        print(f"{'BLAS product':40}{limit:6.2f} ns a pair")
        for title, job in jobs:
            time = nanoseconds_per_pair(*job)
            print(f"{title:40}{time:6.2f} ns a pair, {time / limit:4.1f} times that")

"""The Splat count model, with nested batches."""

from collections.abc import Mapping
from typing import Literal

import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from sc_metrics._inputs.seeds import Seed
from sc_metrics._runtime.tasks import open_runner
from sc_metrics.simulate._counts import draw_counts
from sc_metrics.simulate._parameters import Level, check_parameters
from sc_metrics.simulate._truth import draw_cells, draw_effects, draw_genes


def splat(
    *,
    n_genes: int = 10_000,
    batch_cells: ArrayLike = 100,
    batch_fac_loc: ArrayLike = 0.1,
    batch_fac_scale: ArrayLike = 0.1,
    levels: Mapping[str, Level] | None = None,
    group_prob: ArrayLike = 1.0,
    de_prob: ArrayLike = 0.1,
    de_down_prob: ArrayLike = 0.5,
    de_fac_loc: ArrayLike = 0.1,
    de_fac_scale: ArrayLike = 0.4,
    mean_shape: float = 0.6,
    mean_rate: float = 0.3,
    out_prob: float = 0.05,
    out_fac_loc: float = 4.0,
    out_fac_scale: float = 0.5,
    lib_loc: float = 11.0,
    lib_scale: float = 0.2,
    lib_norm: bool = False,
    bcv_common: float = 0.1,
    bcv_df: float = 60.0,
    dropout_type: Literal["none", "experiment", "batch", "group", "cell"] = "none",
    dropout_mid: ArrayLike = 0.0,
    dropout_shape: ArrayLike = -1.0,
    sparse: bool = False,
    rng: Seed = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> AnnData:
    """Simulate counts from the Splat model of the R package Splatter, whose names and defaults these are.

    A gene's mean is multiplied by a factor for the cell's batch, one for each level above the batch, and one for
    its group (cell type). A cell's means are then scaled to add up to its library size, which gives mu. The count is
    Poisson around a gamma draw, with mean mu and variance ``mu + (mu * B)**2``, where
    ``B = (bcv_common + 1 / sqrt(mu)) * bcv_factor``. A factor is ``exp(x)`` or ``exp(-x)``, with x the absolute
    value of a draw from ``Normal(fac_loc, fac_scale)``.

    Each part of the model has its own random stream. Calls with one `rng` that differ only in the strength of an
    effect therefore share their genes, cell types and library sizes.

    Parameters
    ----------
    n_genes
        Number of genes.
    batch_cells
        Number of cells in each batch.
    batch_fac_loc, batch_fac_scale
        Strength of the batch factors, which move every gene: one number, or one for each batch. Both 0 is no effect.
    levels
        Levels above the batch, such as ``{"site": Level(...), "donor": Level(...)}``. Batches in the same unit of a
        level share that unit's factors.
    group_prob
        Probability of each group: one row, or a row for each batch. A 0 keeps the group out of that batch.
    de_prob, de_down_prob
        Share of genes that mark a group, and share of those that go down: one number, or one for each group.
    de_fac_loc, de_fac_scale
        Strength of the marker genes' factors: one number, or one for each group.
    mean_shape, mean_rate
        Gamma distribution of the genes' base means.
    out_prob, out_fac_loc, out_fac_scale
        Share of outlier genes, and strength of the factor by which their mean exceeds the median base mean.
    lib_loc, lib_scale
        Mean and standard deviation of the natural logarithm of the library size.
    lib_norm
        Draw library sizes from a normal distribution instead; `lib_loc` and `lib_scale` are then in counts.
    bcv_common
        Biological coefficient of variation of highly expressed genes.
    bcv_df
        How alike the genes' variation is: ``bcv_factor**2`` is `bcv_df` over a chi-squared draw. May be infinite.
    dropout_type
        Whether to add zeros, and whether the experiment or each batch, group or cell has a dropout curve.
    dropout_mid, dropout_shape
        A count with gamma draw r is set to 0 with probability ``1 / (1 + exp(-shape * (ln(r) - mid)))``.
    sparse
        Return the same counts as a CSR matrix, which is smaller when most are 0.
    rng
        Seed or generator. The result does not depend on `n_jobs`.
    n_jobs
        Number of threads; all cores by default.
    progress
        Show a progress bar; by default, for long runs in a terminal or notebook.

    Returns
    -------
    AnnData
        int32 counts in `X`. `obs` has `batch`, a column for each level, `cell_type` and `expected_library_size`.
        `var` has `base_mean`, `outlier_factor`, `mean`, `bcv_factor` and a column for each batch, unit and group,
        such as `batch_factor_Batch1`. ``splat(**adata.uns["splat"])`` repeats the simulation.

    Examples
    --------
    Three batches from two sites, the last without the second cell type:

    >>> adata = splat(
    ...     n_genes=200,
    ...     batch_cells=[60, 40, 20],
    ...     batch_fac_loc=0.02,
    ...     levels={"site": Level(units=["A", "A", "B"], fac_loc=0.2, fac_scale=0.1)},
    ...     group_prob=[[0.5, 0.5], [0.3, 0.7], [1, 0]],
    ... )
    >>> adata.shape
    (120, 200)
    >>> set(adata.obs.query("site == 'B'")["cell_type"])
    {'Group1'}
    """
    parameters = check_parameters(locals())
    cells, genes, effects = draw_cells(parameters), draw_genes(parameters), draw_effects(parameters)
    with open_runner(n_jobs, progress=progress) as runner:
        counts = draw_counts(parameters, cells, genes, effects, runner, sparse=sparse)
    factor_columns = {
        f"{name}_factor_{category}": row
        for name, factors in effects.items()
        for category, row in zip(cells[name].cat.categories, factors, strict=True)
    }
    genes = genes.join(pd.DataFrame(factor_columns, index=genes.index))
    return AnnData(counts, obs=cells, var=genes, uns={"splat": parameters})

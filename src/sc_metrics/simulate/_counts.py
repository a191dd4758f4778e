"""Drawing the counts, a chunk of cells at a time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, vstack
from scipy.special import expit

from sc_metrics._runtime.tasks import Runner, spans
from sc_metrics.simulate._parameters import Parameters, random_stream

# Small enough for a chunk's temporary arrays to stay in cache. Changing it changes every seed's counts.
_ENTRIES_PER_CHUNK = 2**16
# Far enough below the largest int32 that no Poisson draw passes it.
_LARGEST_RATE = 2e9


@dataclass(frozen=True)
class _Model:
    gene_means: np.ndarray
    effects: list[tuple[np.ndarray, np.ndarray]]  # each cell's category, and each category's factors
    library_sizes: np.ndarray
    bcv_common: float
    bcv_factors: np.ndarray
    dropout: np.ndarray | None  # a row of midpoint and shape for each cell
    seed: int
    sparse: bool


def draw_counts(
    parameters: Parameters,
    cells: pd.DataFrame,
    genes: pd.DataFrame,
    effects: dict[str, np.ndarray],
    runner: Runner,
    *,
    sparse: bool,
) -> np.ndarray | csr_matrix:
    """Return int32 counts, cells by genes."""
    model = _Model(
        gene_means=genes["mean"].to_numpy(),
        effects=[(cells[name].cat.codes.to_numpy(), factors) for name, factors in effects.items()],
        library_sizes=cells["expected_library_size"].to_numpy(),
        bcv_common=parameters["bcv_common"],
        bcv_factors=genes["bcv_factor"].to_numpy(),
        dropout=_dropout_curves(parameters, cells),
        seed=parameters["rng"],
        sparse=sparse,
    )
    chunks = spans(0, len(cells), max(1, _ENTRIES_PER_CHUNK // len(genes)))
    blocks = runner.map(_draw_chunk, model, chunks, "counts")
    if sparse:
        return vstack(list(blocks), format="csr")
    counts = np.empty((len(cells), len(genes)), dtype=np.int32)
    for rows, block in zip(chunks, blocks, strict=True):
        counts[rows] = block
    return counts


def _dropout_curves(parameters: Parameters, cells: pd.DataFrame) -> np.ndarray | None:
    if parameters["dropout_type"] == "none":
        return None
    curve_of_cell = {
        "experiment": np.zeros(len(cells), dtype=int),
        "batch": cells["batch"].cat.codes,
        "group": cells["cell_type"].cat.codes,
        "cell": np.arange(len(cells)),
    }[parameters["dropout_type"]]
    return np.column_stack([parameters["dropout_mid"], parameters["dropout_shape"]])[curve_of_cell]


def _draw_chunk(model: _Model, rows: slice) -> np.ndarray | csr_matrix:
    stream = random_stream(model.seed, f"counts from {rows.start}")
    means = _expected_counts(model, rows)
    # The gamma's scale is mean * BCV^2, with BCV = (common + 1 / sqrt(mean)) * factor. This form allows a mean of 0.
    scales = np.sqrt(means)
    scales *= model.bcv_common * model.bcv_factors
    scales += model.bcv_factors
    scales *= scales
    rates = stream.standard_gamma(np.divide(means, scales, out=means))
    rates *= scales
    if not rates.max() < _LARGEST_RATE:
        raise ValueError("Some counts would not fit in 32 bits. Lower lib_loc or lib_scale.")
    counts = stream.poisson(rates).astype(np.int32)
    if model.dropout is not None:
        midpoints, shapes = model.dropout[rows].T[:, :, None]
        log_rates = np.log(np.maximum(rates, np.finfo(float).tiny))
        counts *= stream.random(rates.shape) >= expit(shapes * (log_rates - midpoints))
    return csr_matrix(counts) if model.sparse else counts


def _expected_counts(model: _Model, rows: slice) -> np.ndarray:
    means = np.tile(model.gene_means, (rows.stop - rows.start, 1))
    for categories, factors in model.effects:
        means *= factors[categories[rows]]
    means *= (model.library_sizes[rows] / means.sum(axis=1))[:, None]
    return means

"""Drawing what is true of each cell and each gene, before any count is drawn."""

import numpy as np
import pandas as pd

from sc_metrics.simulate._parameters import Parameters, random_stream

# exp() of more than this, multiplied over a few levels, would leave the range of a float.
_LARGEST_LOG = 50.0


def draw_cells(parameters: Parameters) -> pd.DataFrame:
    """Return each cell's batch, its unit at every level, its type and its expected library size."""
    sizes = parameters["batch_cells"]
    batches = np.repeat(np.arange(len(sizes)), sizes)
    units = {"batch": _numbered("Batch", len(sizes))}
    units |= {name: level["units"] for name, level in parameters["levels"].items()}
    columns = {
        name: pd.Categorical(each, categories=list(dict.fromkeys(each)))[batches] for name, each in units.items()
    }
    return pd.DataFrame(
        {**columns, "cell_type": _cell_types(parameters), "expected_library_size": _library_sizes(parameters)},
        index=_numbered("Cell", len(batches)),
    )


def draw_genes(parameters: Parameters) -> pd.DataFrame:
    """Return each gene's mean, the parts that it is made of, and the factor on its BCV."""
    n_genes, seed = parameters["n_genes"], parameters["rng"]
    base = random_stream(seed, "means").gamma(parameters["mean_shape"], 1 / parameters["mean_rate"], n_genes)
    if not 0 < np.median(base) < np.inf:
        raise ValueError("mean_shape and mean_rate give most genes a mean that rounds to 0 or to infinity.")
    outlier = _factors(
        random_stream(seed, "outliers"),
        (n_genes,),
        "out_fac_loc or out_fac_scale",
        loc=parameters["out_fac_loc"],
        scale=parameters["out_fac_scale"],
        prob=parameters["out_prob"],
        down_prob=0.0,
    )
    columns = {
        "base_mean": base,
        "outlier_factor": outlier,
        "mean": np.where(outlier != 1, outlier * np.median(base), base),
        "bcv_factor": _bcv_factors(parameters),
    }
    return pd.DataFrame(columns, index=_numbered("Gene", n_genes))


def draw_effects(parameters: Parameters) -> dict[str, np.ndarray]:
    """Return, for each categorical column of the cells, a matrix of factors with a row for each category."""
    batch = {"fac_loc": parameters["batch_fac_loc"], "fac_scale": parameters["batch_fac_scale"]}
    # Sorted, so that the order in which the levels were given cannot change how their product rounds.
    levels = {"batch": batch} | dict(sorted(parameters["levels"].items()))
    effects = {}
    for name, level in levels.items():
        effects[name] = _factors(
            random_stream(parameters["rng"], f"level {name}"),
            (len(level["fac_loc"]), parameters["n_genes"]),
            f"fac_loc or fac_scale of {name}",
            loc=level["fac_loc"][:, None],
            scale=level["fac_scale"][:, None],
            prob=1.0,
            down_prob=0.5,
        )
    effects["cell_type"] = _factors(
        random_stream(parameters["rng"], "markers"),
        (len(parameters["de_prob"]), parameters["n_genes"]),
        "de_fac_loc or de_fac_scale",
        loc=parameters["de_fac_loc"][:, None],
        scale=parameters["de_fac_scale"][:, None],
        prob=parameters["de_prob"][:, None],
        down_prob=parameters["de_down_prob"][:, None],
    )
    # A lone batch or type has nothing to differ from.
    return {name: factors if len(factors) > 1 else np.ones_like(factors) for name, factors in effects.items()}


def _factors(
    stream: np.random.Generator,
    shape: tuple[int, ...],
    source: str,
    *,
    loc: float | np.ndarray,
    scale: float | np.ndarray,
    prob: float | np.ndarray,
    down_prob: float | np.ndarray,
) -> np.ndarray:
    """Draw exp(+-|Normal(loc, scale)|) with probability `prob`, and 1 otherwise."""
    size = np.abs(stream.normal(loc, scale, shape))
    sign = np.where(stream.random(shape) < down_prob, -1, 1)
    chosen = stream.random(shape) < prob
    return _checked_exp(sign * size * chosen, source)


def _checked_exp(logs: np.ndarray, source: str) -> np.ndarray:
    largest = np.abs(logs).max()
    if largest > _LARGEST_LOG:
        raise ValueError(f"{source} is too large: both are natural logarithms, and they gave exp({largest:.0f}).")
    return np.exp(logs)


def _cell_types(parameters: Parameters) -> pd.Categorical:
    sizes, shares = parameters["batch_cells"], parameters["group_prob"]
    n_groups = shares.shape[-1]
    stream = random_stream(parameters["rng"], "types")
    rows = np.broadcast_to(shares, (len(sizes), n_groups))
    codes = np.concatenate([stream.choice(n_groups, size, p=row) for size, row in zip(sizes, rows, strict=True)])
    return pd.Categorical.from_codes(codes, _numbered("Group", n_groups))


def _library_sizes(parameters: Parameters) -> np.ndarray:
    stream = random_stream(parameters["rng"], "libraries")
    draws = stream.normal(parameters["lib_loc"], parameters["lib_scale"], parameters["batch_cells"].sum())
    if not parameters["lib_norm"]:
        return _checked_exp(draws, "lib_loc or lib_scale")
    positive = draws > 0
    if not positive.any():
        raise ValueError("lib_loc and lib_scale gave no cell a library size above 0.")
    return np.where(positive, draws, draws[positive].min() / 2)


def _bcv_factors(parameters: Parameters) -> np.ndarray:
    degrees, n_genes = parameters["bcv_df"], parameters["n_genes"]
    if np.isinf(degrees):
        return np.ones(n_genes)
    ratios = random_stream(parameters["rng"], "bcv").chisquare(degrees, n_genes) / degrees
    # With very few degrees of freedom a draw can round to 0.
    return 1 / np.sqrt(np.maximum(ratios, np.exp(-_LARGEST_LOG)))


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]

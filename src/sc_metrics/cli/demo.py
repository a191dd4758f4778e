"""`sc-metrics demo`: score five simulated data sets whose batch effects are known."""

import argparse
from typing import TYPE_CHECKING

from sc_metrics.evaluation.table import METRICS

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = ("batch_asw", "bras", "cilisi", "leiden_ari")

_INTRODUCTION = """\
Simulating five data sets of 4,000 cells, each with four batches from two sites.
The gap between the sites shrinks from "strong" to "none". In "overcorrected"
the cell types are gone as well. Higher scores are better.
(The first run also compiles the metrics, which later runs reuse.)
"""

_READING = """
Batch ASW misses the batch effect: "strong" gets {strong.batch_asw:.2f} and "none" {none.batch_asw:.2f}.
It compares a batch only with the nearest other one, here from the same site.

BRAS and CiLISI see it: from "strong" to "none", BRAS rises from {strong.bras:.2f} to {none.bras:.2f}
and CiLISI from {strong.cilisi:.2f} to {none.cilisi:.2f}, which is what randomly mixed cells get here.

Mixing is not enough. "overcorrected" mixes well, but its clusters no longer match
the cell types (ARI {overcorrected.leiden_ari:.2f}), so its total, which weighs both, is the lowest.

Score your own data with:
sc-metrics score FILE.h5ad --batch COLUMN --label COLUMN --embed OBSM_KEY"""


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> argparse.ArgumentParser:
    """Add the subcommand, and return its parser."""
    return subparsers.add_parser("demo", help="see the metrics at work on simulated data", description=__doc__)


def run(args: argparse.Namespace) -> int:
    """Score the scenarios, and explain the table."""
    print(_INTRODUCTION, flush=True)
    scores = _score_scenarios()
    table = scores[[*_SHOWN, "total"]].rename(columns={name: METRICS[name].title for name in _SHOWN})
    print(table.to_string(float_format="{:.3f}".format, index_names=False, col_space=10))
    print(_READING.format_map(dict(scores.iterrows())))
    return 0


def _score_scenarios() -> "pd.DataFrame":
    from anndata import AnnData

    from sc_metrics.evaluation.run import evaluate
    from sc_metrics.simulate import SCENARIOS, scenario

    scenarios = {name: scenario(name) for name in SCENARIOS}
    # The scenarios of one seed have the same cells, so they are scored as five embeddings of one data set.
    cells = AnnData(obs=scenarios["none"].obs, obsm={name: adata.obsm["X_pca"] for name, adata in scenarios.items()})
    return evaluate(cells, "batch", "cell_type", SCENARIOS, metrics=[*_SHOWN, "leiden_nmi"]).scores

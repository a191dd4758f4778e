"""`sc-metrics simulate`: write one of the BRAS paper's simulated data sets to a file."""

import argparse
import shlex
from pathlib import Path

from sc_metrics._runtime.writing import replacing


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> argparse.ArgumentParser:
    """Add the subcommand, and return its parser."""
    parser = subparsers.add_parser("simulate", help="write a simulated data set to a file", description=__doc__)
    parser.add_argument(
        "scenario", metavar="SCENARIO", help="the batch effect: strong, intermediate, mild, none or overcorrected"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="the .h5ad file to write or replace")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the simulation (default: 0)")
    return parser


def run(args: argparse.Namespace) -> int:
    """Write the scenario, and say how to score it."""
    from sc_metrics.simulate import scenario

    if args.out.suffix != ".h5ad":
        raise ValueError(f"--out must end in .h5ad; got {args.out}.")
    with replacing(args.out) as draft:
        adata = scenario(args.scenario, args.seed)
        adata.write_h5ad(draft)
    print(f"Wrote {adata.n_obs:,} cells and {adata.n_vars:,} genes to {args.out}. Score them with:")
    print(f"sc-metrics score {shlex.quote(str(args.out))} --batch batch --label cell_type --embed X_pca")
    return 0

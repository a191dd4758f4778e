"""`sc-metrics merge`: combine scores saved as JSON, or show or convert a single file of them."""

import argparse
from pathlib import Path

from sc_metrics.cli._output import add_out_option, drafts_for, write


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> argparse.ArgumentParser:
    """Add the subcommand, and return its parser."""
    parser = subparsers.add_parser("merge", help="combine, show or convert saved scores", description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help="scores that were saved as .json")
    add_out_option(parser)
    return parser


def run(args: argparse.Namespace) -> int:
    """Merge the runs and print the tables."""
    from sc_metrics.evaluation.merging import merge
    from sc_metrics.evaluation.saving import load

    with drafts_for(args.out, args.files) as drafts:
        evaluation = merge([load(path) for path in args.files])
        write(drafts, evaluation)
    print(evaluation)
    return 0

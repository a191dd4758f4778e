"""The `sc-metrics` command. Each subcommand is a module that imports what it needs only when it runs."""

import argparse
import sys
import warnings
from collections.abc import Sequence

from sc_metrics._inputs.errors import LeftOutWarning
from sc_metrics._version import __version__
from sc_metrics.cli import demo, score, simulate

BAD_INPUT = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="sc-metrics", description="Did an integration remove the batch effects and keep the biology?"
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (demo, score, simulate):
        command.add_parser(subparsers).set_defaults(run=command.run)
    args = parser.parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", LeftOutWarning)  # the notes under the table say the same
            return args.run(args)
    except (ValueError, OSError, MemoryError) as error:
        print(f"sc-metrics: error: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED

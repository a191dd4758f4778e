"""The `sc-metrics` command. Each subcommand is a module that imports what it needs only when it runs."""

import argparse
import io
import os
import sys
import traceback
import warnings
from collections.abc import Sequence

from sc_metrics._inputs.errors import LeftOutWarning
from sc_metrics._version import __version__
from sc_metrics.cli import check, demo, diagnose, merge, score, simulate

BAD_INPUT = 2
CRASHED = 3
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    try:
        args = _parser().parse_args(argv)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal lacks must not end the run
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", LeftOutWarning)  # the notes under the table say the same
            status = args.run(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python flushes once more at exit, so that must go nowhere.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (ValueError, OSError) as error:
        print(f"sc-metrics: error: {error}", file=sys.stderr)
        return BAD_INPUT
    except MemoryError as error:
        print(f"sc-metrics: error: out of memory. {error}".rstrip(), file=sys.stderr)
        return CRASHED
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        # Python's own status for a crash is 1, which a pipeline would read as a requirement that failed.
        traceback.print_exc()
        print("sc-metrics: internal error. Please report it with the lines above.", file=sys.stderr)
        return CRASHED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sc-metrics", description="Did an integration remove the batch effects and keep the biology?"
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (demo, score, check, diagnose, merge, simulate):
        command.add_parser(subparsers).set_defaults(run=command.run)
    return parser

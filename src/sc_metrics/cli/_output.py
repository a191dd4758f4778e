"""Writing results to the files named by `--out`."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sc_metrics._runtime.writing import replacing

if TYPE_CHECKING:
    from sc_metrics.evaluation.diagnosis import Diagnosis
    from sc_metrics.evaluation.requirements import Verdict
    from sc_metrics.evaluation.result import Evaluation


def add_out_option(parser: argparse.ArgumentParser) -> None:
    """Add `--out` for an evaluation."""
    parser.add_argument(
        "--out",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="also write the scores (.csv, .tsv), everything (.json) or a report (.html); may be repeated",
    )


@contextmanager
def drafts_for(outs: Sequence[Path], inputs: Sequence[Path], suffixes: Sequence[str] = ()) -> Iterator[list[Path]]:
    """Provide a draft for each output, which replaces it if the block succeeds.

    A path that cannot be written is refused now, before the work. `suffixes` are by default an evaluation's.
    """
    from sc_metrics.evaluation.saving import SUFFIXES, check_suffix

    for out in outs:
        for source in filter(Path.exists, inputs):
            if source.resolve() in out.resolve().parents or (out.exists() and out.samefile(source)):
                raise ValueError(f"--out {out} would write over the input {source}. Choose another path.")
        check_suffix(out, suffixes or (*SUFFIXES, ".html"))
    with ExitStack() as stack:
        yield [stack.enter_context(replacing(out)) for out in outs]


def write(
    drafts: Sequence[Path],
    evaluation: "Evaluation",
    diagnoses: Sequence["Diagnosis"] = (),
    verdict: "Verdict | None" = None,
) -> None:
    """Write each file in the format of its suffix."""
    for draft in drafts:
        if draft.suffix.lower() == ".html":
            import matplotlib

            matplotlib.use("svg")  # so that it looks for no screen
            from sc_metrics.pl import report

            report(evaluation, draft, diagnoses=diagnoses, verdict=verdict)
        else:
            evaluation.save(draft)

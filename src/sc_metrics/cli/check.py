"""`sc-metrics check`: test requirements on scores. The exit status is 0 if all hold, 1 if not, 2 for bad input."""

import argparse
from collections.abc import Collection
from typing import TYPE_CHECKING

from sc_metrics.cli._data import add_data_options, embed_sources, input_paths
from sc_metrics.cli._output import drafts_for, write
from sc_metrics.cli.score import add_scoring_options, score
from sc_metrics.evaluation.table import METRICS

if TYPE_CHECKING:
    from sc_metrics.evaluation.diagnosis import Diagnosis
    from sc_metrics.evaluation.requirements import Requirement

FAILED = 1

# What is left to say about scores that are already there. `run` is how the parser dispatches.
_OPTIONS_FOR_SAVED = ("file", "require", "out", "run")


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> argparse.ArgumentParser:
    """Add the subcommand, and return its parser."""
    parser = subparsers.add_parser("check", help="test requirements on scores, for a pipeline", description=__doc__)
    parser.add_argument(
        "--require",
        required=True,
        action="append",
        metavar="RULE",
        help="in quotes, as in 'bras>=0.8', 'leiden_ari>=baseline-0.05' or 'cilisi>=ceiling-0.1'. It applies to "
        "every embedding but the baseline, or to one, as in 'X_scvi:bras>=0.8'; may be repeated",
    )
    add_data_options(parser, required=(), or_file="; or scores saved as .json, which need no more options")
    add_scoring_options(parser)
    return parser


def run(args: argparse.Namespace) -> int:
    """Score the file or load its scores, and print the verdict."""
    from sc_metrics.evaluation.requirements import Requirement
    from sc_metrics.evaluation.saving import load

    requirements = [Requirement.parse(text) for text in args.require]
    saved = args.file.suffix.lower() == ".json"
    _check_options(args, saved)
    sources, baseline = embed_sources(args.embed or [], args.baseline)
    diagnoses: list[Diagnosis] = []
    with drafts_for(args.out, input_paths(args, sources)) as drafts:
        if saved:
            evaluation = load(args.file)
        else:
            needed = [name for rule in requirements for name in _needed_metrics(rule, args, sources, baseline)]
            # A verdict alone needs only its own metrics. Results that are kept get the usual ones too.
            wanted = args.metric or (["default"] if args.out and args.sample is None else [])
            evaluation, diagnoses = score(args, sources, baseline, [*wanted, *needed])
        verdict = evaluation.check(*args.require)
        write(drafts, evaluation, diagnoses, verdict)
    print(evaluation, *diagnoses, verdict, sep="\n\n")  # the verdict last, where the end of a log shows it
    return 0 if verdict else FAILED


def _check_options(args: argparse.Namespace, saved: bool) -> None:
    if not saved and (args.batch is None or args.embed is None):
        raise ValueError("--batch and --embed are required, unless FILE holds scores saved as .json.")
    for name, value in vars(args).items() if saved else ():
        if name not in _OPTIONS_FOR_SAVED and value is not None and value is not False:
            raise ValueError(f"{args.file} holds finished scores, so --{name.replace('_', '-')} cannot apply.")


def _needed_metrics(
    requirement: "Requirement", args: argparse.Namespace, embeds: Collection[str], baseline: str | None
) -> list[str]:
    """Return the metrics behind a requirement. One that no scores could answer is refused now, before the work."""
    from sc_metrics.evaluation.requirements import metrics_behind

    requirement.embeddings(embeds, baseline)
    if requirement.reference == "ceiling" and args.no_ceilings:
        raise ValueError(f"{requirement.text!r} needs a ceiling, so leave out --no-ceilings.")
    names = metrics_behind(requirement.metric)
    if requirement.reference == "ceiling" and not all(METRICS[name].has_ceiling for name in names):
        raise ValueError(f"{requirement.text!r} needs a ceiling, which only metrics of batch mixing have.")
    for option in ("label", "baseline"):
        if getattr(args, option) is None and any(option in METRICS[name].needs for name in names):
            raise ValueError(f"{requirement.text!r} needs --{option}.")
    return names

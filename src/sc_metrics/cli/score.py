"""`sc-metrics score`: score the embeddings in a file."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sc_metrics.cli._data import (
    add_data_options,
    add_running_options,
    embed_sources,
    input_paths,
    read_data,
    running_options,
)
from sc_metrics.cli._output import add_out_option, drafts_for, write
from sc_metrics.evaluation.table import DEFAULT_METRICS, METRICS, choose_metrics

if TYPE_CHECKING:
    from sc_metrics.evaluation.diagnosis import Diagnosis
    from sc_metrics.evaluation.result import Evaluation


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> argparse.ArgumentParser:
    """Add the subcommand, and return its parser."""
    parser = subparsers.add_parser("score", help="score the embeddings in a file", description=__doc__)
    add_data_options(parser, required=("batch", "embed"))
    add_scoring_options(parser)
    return parser


def add_scoring_options(parser: argparse.ArgumentParser) -> None:
    """Add what `evaluate` offers."""
    others = [name for name in METRICS if name not in DEFAULT_METRICS]
    group = parser.add_argument_group("scoring")
    group.add_argument("--baseline", metavar="KEY", help="the unintegrated embedding, which is scored too")
    group.add_argument(
        "--metric",
        action="append",
        metavar="NAME",
        help=f"a metric to run; may be repeated. The default ones are {', '.join(DEFAULT_METRICS)}, which 'default' "
        f"stands for. The others are {', '.join(others)}",
    )
    group.add_argument("--uncertainty", action="store_true", help="give 95%% intervals, and show ties (slower)")
    group.add_argument("--sample", type=int, metavar="N", help="score only N cells, against all; for millions of cells")
    group.add_argument("--no-ceilings", action="store_true", help="leave out what perfect mixing would score")
    group.add_argument("--diagnose", action="store_true", help="also find the badly mixed groups of each embedding")
    group.add_argument(
        "--distance", choices=("embedding", "graph"), help="how LISI measures distance (default: embedding)"
    )
    group.add_argument(
        "--resolution",
        type=float,
        action="append",
        metavar="R",
        help="a resolution for Leiden; may be repeated (default: 0.1, 0.2, ... 2)",
    )
    group.add_argument("--approximate", action="store_true", help="find neighbours with pynndescent, not exactly")
    add_running_options(parser)
    add_out_option(parser)


def run(args: argparse.Namespace) -> int:
    """Score the file and print the tables."""
    sources, baseline = embed_sources(args.embed, args.baseline)
    with drafts_for(args.out, input_paths(args, sources)) as drafts:
        evaluation, diagnoses = score(args, sources, baseline, args.metric)
        write(drafts, evaluation, diagnoses)
    print(evaluation, *diagnoses, sep="\n\n")
    return 0


def score(
    args: argparse.Namespace, sources: dict[str, str | Path], baseline: str | None, names: Sequence[str] | None
) -> tuple["Evaluation", list["Diagnosis"]]:
    """Read the data, and run the named metrics and, if asked, the diagnoses, best embedding first."""
    import sc_metrics
    from sc_metrics.evaluation.display import best_first

    labelled = args.label is not None
    if args.diagnose and not labelled:
        raise ValueError("--diagnose needs --label.")
    adata = read_data(args, sources, choose_metrics(names, labelled=labelled))
    with running_options(args) as options:
        evaluation = sc_metrics.evaluate(
            adata,
            args.batch,
            args.label,
            sources,
            metrics=names,
            baseline=baseline,
            uncertainty=args.uncertainty,
            sample=args.sample,
            ceilings=not args.no_ceilings,
            distance=args.distance or "embedding",
            resolutions=args.resolution,
            approximate=args.approximate,
            **options,
        )
        diagnoses = []
        for key in best_first(evaluation) if args.diagnose else ():
            try:
                diagnoses.append(sc_metrics.diagnose(adata, args.batch, args.label, key, **options))
            except ValueError as cause:  # as for a graph, or a single batch, which must not cost the scores
                evaluation.notes.append(f"{key} has no diagnosis. {cause}")
    return evaluation, diagnoses

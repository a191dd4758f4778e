"""`sc-metrics score`: score the embeddings in a file."""

import argparse
from contextlib import nullcontext
from pathlib import Path

from sc_metrics._runtime.writing import replacing


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> argparse.ArgumentParser:
    """Add the subcommand, and return its parser."""
    parser = subparsers.add_parser("score", help="score the embeddings in a file", description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE", help="an .h5ad file or a .zarr store")
    parser.add_argument("--batch", required=True, metavar="KEY", help="the column of obs with the batches")
    parser.add_argument("--label", metavar="KEY", help="the column of obs with the cell types")
    parser.add_argument(
        "--embed", required=True, action="append", metavar="KEY", help="a key of obsm or obsp, or X; may be repeated"
    )
    parser.add_argument("--baseline", metavar="KEY", help="the unintegrated embedding, which is scored too")
    parser.add_argument("--metric", action="append", metavar="NAME", help="a metric to run; may be repeated")
    parser.add_argument("--seed", type=int, default=0, help="the seed for clustering (default: 0)")
    parser.add_argument("--jobs", type=int, metavar="N", help="the most threads to use (default: one per core)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="also write the scores as CSV")
    return parser


def run(args: argparse.Namespace) -> int:
    """Score the file and print the table."""
    from sc_metrics._inputs.files import read_parts
    from sc_metrics.evaluation.run import evaluate

    with replacing(args.out) if args.out else nullcontext() as draft:
        columns = [key for key in (args.batch, args.label) if key is not None]
        adata = read_parts(
            args.file, columns, {key: key for key in [*args.embed, *([args.baseline] if args.baseline else [])]}
        )
        result = evaluate(
            adata,
            args.batch,
            args.label,
            args.embed,
            metrics=args.metric,
            baseline=args.baseline,
            rng=args.seed,
            n_jobs=args.jobs,
        )
        if draft:
            result.scores.to_csv(draft)
    print(result)
    return 0

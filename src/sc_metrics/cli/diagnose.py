"""`sc-metrics diagnose`: find which batch of which cell type is badly mixed, and whether the batches are nested."""

import argparse
from pathlib import Path

from sc_metrics.cli._data import (
    add_data_options,
    add_running_options,
    embed_sources,
    input_paths,
    read_data,
    running_options,
)
from sc_metrics.cli._output import drafts_for


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> argparse.ArgumentParser:
    """Add the subcommand, and return its parser."""
    parser = subparsers.add_parser("diagnose", help="find what is badly mixed in an embedding", description=__doc__)
    add_data_options(parser, required=("batch", "label", "embed"))
    parser.add_argument("--cosine", action="store_true", help="use cosine distance, which takes linear time")
    parser.add_argument("--out", type=Path, metavar="FILE", help="also write every group's row (.csv, .tsv)")
    add_running_options(parser)
    return parser


def run(args: argparse.Namespace) -> int:
    """Diagnose each embedding, and print its worst groups."""
    import pandas as pd

    from sc_metrics.evaluation.diagnosis import diagnose
    from sc_metrics.evaluation.saving import SEPARATORS, write_table

    sources, _ = embed_sources(args.embed)
    with drafts_for([args.out] if args.out else [], input_paths(args, sources), tuple(SEPARATORS)) as drafts:
        adata = read_data(args, sources)
        with running_options(args) as options:
            options["metric"] = "cosine" if args.cosine else "euclidean"
            diagnoses = [diagnose(adata, args.batch, args.label, key, **options) for key in sources]
        groups = pd.concat({found.embed: found.groups for found in diagnoses}, names=["embedding"])
        for draft in drafts:
            write_table(groups.reset_index(level="embedding"), draft)
    print(*diagnoses, sep="\n\n")
    return 0

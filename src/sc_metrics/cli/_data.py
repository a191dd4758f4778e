"""The options that say what to read and where to compute, which several subcommands share."""

import argparse
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sc_metrics.evaluation.table import Metric

if TYPE_CHECKING:
    from anndata import AnnData


def add_data_options(parser: argparse.ArgumentParser, *, required: Iterable[str], or_file: str = "") -> None:
    """Add the file and the names of what to read from it. `required` lists the options that must be given."""
    parser.add_argument(
        "file", type=Path, metavar="FILE", help=f"an .h5ad file, a .zarr store or a CSV or TSV table of cells{or_file}"
    )
    group = parser.add_argument_group("data")
    group.add_argument("--batch", required="batch" in required, metavar="KEY", help="the column with the batches")
    group.add_argument("--label", required="label" in required, metavar="KEY", help="the column with the cell types")
    group.add_argument(
        "--embed",
        required="embed" in required,
        action="append",
        metavar="KEY",
        help="a key of obsm or obsp, X, or a CSV or TSV file with a row per cell name; NAME=KEY names it in the "
        "results; may be repeated",
    )
    group.add_argument("--obs", type=Path, metavar="TABLE", help="a CSV or TSV file of more columns, by cell name")


def add_running_options(parser: argparse.ArgumentParser) -> None:
    """Add the seed, and the options that change only how fast the result comes."""
    group = parser.add_argument_group("running")
    group.add_argument("--seed", type=_natural, metavar="N", help="the seed for all that is random (default: 0)")
    group.add_argument("--jobs", type=int, metavar="N", help="the most threads to use (default: one per core)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler, as in tcp://HOST:8786")


def _natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 up, not {text!r}")
    return int(text)


def embed_source(text: str) -> tuple[str, str | Path]:
    """Return the name that `[NAME=]KEY` gives an embedding, and its key in the store or the path of its table."""
    from sc_metrics._inputs.tables import table_name

    name, _, source = text.partition("=")
    if not name or not source or Path(name).name != name:  # the sign is part of a key, or of a folder's name
        name, source = "", text
    stem = table_name(source)
    return (name or source, source) if stem is None else (name or stem, Path(source))


def embed_sources(embeds: Iterable[str], baseline: str | None = None) -> tuple[dict[str, str | Path], str | None]:
    """Return the source of each embedding by name, and the name of the baseline, which may be one of them."""
    sources: dict[str, str | Path] = {}
    for name, source in map(embed_source, embeds):
        _add_source(sources, name, source)
    if baseline is None or baseline in sources:
        return sources, baseline
    name, source = embed_source(baseline)
    for known, known_source in sources.items():
        if known_source == source:
            return sources, known
    _add_source(sources, name, source)
    return {name: source} | sources, name


def _add_source(sources: dict[str, str | Path], name: str, source: str | Path) -> None:
    if sources.setdefault(name, source) != source:
        raise ValueError(f"{sources[name]} and {source} would both be called {name!r}. Name one, as in NAME={source}.")


def input_paths(args: argparse.Namespace, sources: dict[str, str | Path]) -> list[Path]:
    """Return every file that the command reads."""
    return [path for path in (args.file, args.obs, *sources.values()) if isinstance(path, Path)]


def read_data(args: argparse.Namespace, sources: dict[str, str | Path], metrics: Iterable[Metric] = ()) -> "AnnData":
    """Read the batches, labels and embeddings, and whatever else the metrics look at."""
    from sc_metrics._inputs.files import read_parts

    return read_parts(
        args.file,
        [key for key in (args.batch, args.label) if key is not None],
        sources,
        args.obs,
        measurements=[key for metric in metrics for keys in metric.columns for key in keys],
        expression=any("expression" in metric.needs for metric in metrics),
    )


@contextmanager
def running_options(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """Provide `rng`, `n_jobs` and, for as long as the block runs, a `client` of the scheduler if one was named."""
    options = {"rng": args.seed or 0, "n_jobs": args.jobs}
    if args.scheduler is None:
        yield options
        return
    if find_spec("distributed") is None:
        raise ValueError("--scheduler needs dask.distributed. Install sc-metrics with its dask extra.")
    from distributed import Client

    with Client(args.scheduler, set_as_default=False) as client:
        yield options | {"client": client}

"""Time every metric through every interface beside the peers, with peak memory, and check that the values agree.

    python tests/benchmarks/run.py atlas:2000 bone_marrow atlas:100000 --scib-python PYTHON --out times.csv

scib needs pandas 2 and scib-metrics needs Python 3.12, so scib runs in a second environment. Linux only.
"""

import argparse
import contextlib
import ctypes
import io
import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from contenders import CALLS, OURS, PEERS, Data, megabytes
from workload import SHAPES, load, with_everything

# The best call counts. There is another while the calls so far have taken less than the next of these seconds.
REPEAT_UNDER = [40, 1, 0.5, 0.3, 0.2, 0.2, 0]
# The peers' work for the default metrics. `leiden_10` doubles their ten resolutions to our twenty.
DEFAULT_PARTS = ["bras", "batch_asw", "label_asw", "ilisi", "cilisi", "leiden_nmi", "leiden_10"]
# Jobs that no peer has, and the peer's job that does the same work.
STAND_INS = {"whole_process_cold": "whole_process", "balanced_ari": "leiden_nmi"}

# These are slow, and compile nothing that the other jobs do not.
NOT_WARMED = {"whole_process", "whole_process_cold", "scib_everything", "isolated_labels_f1"}

# How far values may lie apart: rounding, a peer's approximate neighbours, or clustering's seed.
EXACT = dict.fromkeys(["bras", "batch_asw", "label_asw", "isolated_labels_asw", "pcr_comparison"], 1e-4)
TOLERANCES = EXACT | dict.fromkeys(["ilisi", "clisi", "cilisi", "graph_ilisi", "sbee"], 0.01)
OTHER_TOLERANCE = 0.05
# The native definition differs from the peers' on purpose, so only a face is compared with its peer.
FACES_ONLY = {"kbet", "kbet_per_label", "graph_connectivity", "isolated_labels_asw", "isolated_labels_f1", "sbee"}
FACES_ONLY |= {"neighbors", "leiden_nmi", "leiden_ari", "pcr_comparison"}


def measure(call, data):
    """Return the value, the best seconds, and the most memory that the call added here or took in a child."""
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")
    resident, times, data.child_megabytes = megabytes("VmRSS"), [], 0
    while not times or sum(times) < REPEAT_UNDER[len(times) - 1]:
        data.charged, start = 0, time.perf_counter()
        value = call()
        times.append(time.perf_counter() - start + data.charged)
    value = None if value is None else float(value)
    return {"value": value, "seconds": min(times), "megabytes": data.child_megabytes or megabytes("VmHWM") - resident}


def work(contender, paths, jobs, skipped):
    """Print a line of JSON for each of one contender's jobs on each file. The first file only warms it up."""
    warnings.simplefilter("ignore")
    for path in paths:
        data = Data(path)
        for job, call in CALLS[contender](data).items():
            needs_x = job in ("hvg_overlap", "morans_i", "scib_everything")
            if (
                (jobs and job not in jobs)
                or {job, f"{contender}:{job}"} & set(skipped)
                or (needs_x and not data.adata.n_vars)
            ):
                continue
            try:
                with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                    if path == paths[0]:
                        if contender != "command line" and job not in NOT_WARMED:
                            call()
                        continue
                    row = measure(call, data)
            except Exception as error:  # peers fail on some shapes
                row = {"error": repr(error)[:100]}
            if path != paths[0]:
                print(json.dumps({"data": Path(path).stem, "job": job, "contender": contender} | row), flush=True)


def compare(rows):
    """Return a row for each of our timings, with the fastest peer's and whether the values agree."""
    rows = rows.dropna(subset="seconds").astype({"value": float})
    peers = rows[rows["contender"].isin(PEERS)].sort_values("seconds")
    fastest = peers.drop_duplicates(["data", "job"])
    parts = fastest[fastest["job"].isin(DEFAULT_PARTS)].groupby("data")["seconds"].sum(min_count=len(DEFAULT_PARTS))
    stand_ins = [fastest[fastest["job"] == other].assign(job=job, value=np.nan) for job, other in STAND_INS.items()]
    fastest = pd.concat(
        [fastest, *stand_ins, parts.reset_index().assign(job="default_metrics", contender="sum of the fastest")]
    )
    table = rows[rows["contender"].isin(OURS)].merge(fastest, "left", ["data", "job"], suffixes=("", "_peer"))
    table["ratio"] = table["seconds_peer"] / table["seconds"]
    # One metric from the command line includes Python's start, which a peer's function call does not.
    table.loc[(table["contender"] == "command line") & ~table["job"].str.startswith("whole"), "ratio"] = None
    values = peers.set_index(["data", "job", "contender"])["value"]

    def agrees(row):
        own_peer = row["data"], row["job"], row["contender"].removesuffix(" face")
        expected = values.get(own_peer, float("nan") if row["job"] in FACES_ONLY else row["value_peer"])
        gap = abs(row["value"] - expected) / max(1, abs(expected))
        return "" if pd.isna(gap) else "yes" if gap <= TOLERANCES.get(row["job"], OTHER_TOLERANCE) else f"NO: {gap:.2g}"

    columns = [
        "data",
        "job",
        "contender",
        "seconds",
        "megabytes",
        "contender_peer",
        "seconds_peer",
        "megabytes_peer",
        "ratio",
    ]
    return table[columns].assign(agrees=table.apply(agrees, axis=1)).sort_values(["data", "job"], kind="stable")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "data", nargs="+", help=f"a real data set's name, or SHAPE:CELLS with one of {', '.join(SHAPES)}"
    )
    parser.add_argument("--jobs", nargs="+", default=[], help="by default, all")
    parser.add_argument("--skip", nargs="+", default=[], metavar="[CONTENDER:]JOB")
    parser.add_argument("--contenders", nargs="+", default=OURS + PEERS, choices=OURS + PEERS)
    parser.add_argument("--scib-python", default=sys.executable, help="a Python that has scib and sc-metrics")
    parser.add_argument("--out", type=Path, help="write every timing as CSV")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        return work(args.worker, args.data, args.jobs, args.skip)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{name}.h5ad" for name in ["warm-up", *args.data]]
        for name, path in zip(["2-labels:8500", *args.data], paths, strict=True):
            with_everything(load(name)).write_h5ad(path)
        options = [*(["--jobs", *args.jobs] if args.jobs else []), *(["--skip", *args.skip] if args.skip else [])]
        for contender in args.contenders:
            command = [args.scib_python if contender == "scib" else sys.executable, __file__, *paths, *options]
            with subprocess.Popen([*command, "--worker", contender], stdout=subprocess.PIPE, text=True) as worker:
                for line in (line for line in worker.stdout if line.startswith('{"data"')):
                    print(line, end="", file=sys.stderr, flush=True)
                    rows.append(json.loads(line))
    if args.out:
        pd.DataFrame(rows).to_csv(args.out, index=False)
    table = compare(pd.DataFrame(rows))
    print(table.to_string(index=False, na_rep="", float_format="{:.3g}".format))
    return int(table["agrees"].str.startswith("NO").any())


if __name__ == "__main__":
    sys.exit(main())

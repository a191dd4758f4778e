"""Measure the figures in docs/scale.md. Each job runs in a process of its own, so that its peak memory is its own.

python tests/benchmarks/scale.py exact CELLS      the default `evaluate`
python tests/benchmarks/scale.py sampled CELLS    `evaluate(sample=50_000)`
python tests/benchmarks/scale.py cluster CELLS    one and two workers of one thread each
python tests/benchmarks/scale.py interrupt CELLS  how long Ctrl-C takes at each stage
python tests/benchmarks/scale.py peer CELLS       scib-metrics' cell-type ASW
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from contenders import megabytes
from workload import as_adata, atlas

import sc_metrics
from sc_metrics._runtime.progress import Progress

KEYS = "batch", "cell_type", "X_emb"


def warm_up(**options):
    sc_metrics.evaluate(as_adata(*atlas(3000)), *KEYS, **options)


def timed(adata, **options):
    """Run `evaluate`, and print its time, its peak memory and the longest that its progress stood still."""
    warm_up(**options | {"sample": 1000} if "sample" in options else options)
    ticks, track = [time.perf_counter()], Progress.track

    def ticking(*arguments):
        for result in track(*arguments):
            ticks.append(time.perf_counter())
            yield result

    Progress.track = ticking
    result = sc_metrics.evaluate(adata, *KEYS, **options)
    Progress.track = track
    ticks.append(time.perf_counter())
    print(f"{adata.n_obs:,} cells: {ticks[-1] - ticks[0]:.1f} s, {megabytes('VmHWM'):,.0f} MB for the process", end="")
    print(f", progress still for at most {np.diff(ticks).max():.1f} s")
    return result


def exact(adata):
    timed(adata)


def sampled(adata):
    print(timed(adata, sample=50_000).intervals.dropna().to_string())


def cluster(adata):
    from distributed import Client, LocalCluster

    results = []
    for n_workers in (1, 2):
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(n_workers=n_workers, **options) as workers, Client(workers) as client:
            client.run(warm_up, n_jobs=1)
            before = loopback_megabytes()
            results.append(timed(adata, client=client).scores)
            peaks = [round(peak) for peak in client.run(megabytes, "VmHWM").values()]
            print(f"  {n_workers} workers: peaks {peaks} MB, {loopback_megabytes() - before:,.0f} MB over loopback")
    print("identical:", results[0].equals(results[1]))


def loopback_megabytes():
    return int(Path("/sys/class/net/lo/statistics/tx_bytes").read_text()) / 2**20


def interrupt(adata):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would ignore it
    warm_up()
    track = Progress.track
    for metric, stage, delay in [
        ("label_asw", "Euclidean silhouettes", 4),
        ("ilisi", "neighbours", 2),
        ("leiden_ari", "Leiden", 0.5),
    ]:
        sent = []

        def press(sent=sent):
            sent.append(time.perf_counter())
            os.kill(os.getpid(), signal.SIGINT)

        timer = threading.Timer(delay, press)

        def starting(progress, results, total, name, stage=stage, timer=timer):
            if name == stage and timer.ident is None:
                timer.start()
            return track(progress, results, total, name)

        Progress.track = starting
        try:
            sc_metrics.evaluate(adata, *KEYS, metrics=metric)
        except KeyboardInterrupt:
            print(f"{stage}: stopped after {time.perf_counter() - sent[0]:.2f} s")


def peer(adata):
    import scib_metrics

    start = time.perf_counter()
    scib_metrics.silhouette_label(adata.obsm["X_emb"], np.asarray(adata.obs["cell_type"]))
    print(f"scib-metrics' cell-type ASW, {adata.n_obs:,} cells: {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    job, source = sys.argv[1:]
    if source.isdigit():
        with tempfile.TemporaryDirectory() as folder:
            np.savez(f"{folder}/cells.npz", *atlas(int(source)))
            subprocess.run([sys.executable, __file__, job, f"{folder}/cells.npz"], check=True)
    else:
        globals()[job](as_adata(*np.load(source).values()))

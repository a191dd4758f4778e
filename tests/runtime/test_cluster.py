"""A real cluster of worker processes on loopback gives the same bits as this process."""

import os
import signal

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import sc_metrics
from sc_metrics._runtime import cluster
from sc_metrics._runtime.progress import Progress

from helpers import make_adata

# Dask leaves sockets for the garbage collector when a worker dies.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")]

KEYS = "batch", "cell_type"


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as workers, Client(workers, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def data():
    adata = make_adata(5000)
    adata.obsm["other"] = adata.obsm["X_emb"][:, :4]
    return adata


def test_evaluate_on_many_embeddings(client, data):
    local = sc_metrics.evaluate(data, *KEYS, ["X_emb", "other"])
    remote = sc_metrics.evaluate(data, *KEYS, ["X_emb", "other"], client=client)
    pd.testing.assert_frame_equal(remote.scores, local.scores, check_exact=True)
    assert remote.notes == local.notes
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count > 10).values())


@pytest.mark.parametrize("distance", ["embedding", "graph"])
def test_each_cells_lisi(client, data, distance):
    local = sc_metrics.lisi(data, "batch", "X_emb", distance=distance)
    np.testing.assert_array_equal(sc_metrics.lisi(data, "batch", "X_emb", distance=distance, client=client), local)


def test_the_points_are_sent_once_for_both_passes_of_a_silhouette(client, data, monkeypatch):
    sent, send = [], cluster.send
    monkeypatch.setattr(cluster, "send", lambda *args: sent.append(1) or send(*args))
    remote = sc_metrics.label_asw(data, "cell_type", "X_emb", per="cell", client=client)
    np.testing.assert_array_equal(remote, sc_metrics.label_asw(data, "cell_type", "X_emb", per="cell"))
    assert len(sent) == 1


@pytest.mark.parametrize("n_killed", [1, 2])
def test_workers_killed_midway_change_nothing(client, n_killed, monkeypatch):
    adata = make_adata(30_000, n_dims=20)
    local = sc_metrics.lisi(adata, "batch", "X_emb")
    client.wait_for_workers(2)
    victims = list(client.run(os.getpid).values())[:n_killed]

    def kill_after_the_first(progress, results, total, stage):
        for result in results:
            yield result
            while stage == "neighbours" and victims:
                os.kill(victims.pop(), signal.SIGKILL)

    monkeypatch.setattr(Progress, "track", kill_after_the_first)
    np.testing.assert_array_equal(sc_metrics.lisi(adata, "batch", "X_emb", client=client), local)
    assert not victims

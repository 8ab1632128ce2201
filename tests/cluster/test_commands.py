import csv
import os
import socket
import sys
import time

import numpy as np
import psutil
import pytest
from distributed import Client

import webclf as package
from webclf import remote
from webclf.cluster import connection, reading
from webclf.cluster.fitting import Fitting
from webclf.errors import InputError
from webclf.model.prediction import predict_pages
from webclf.sources.pages import read_entries
from webclf.training.loading import load_dataset
from webclf.training.settings import Settings
from webclf.training.trainer import train


@pytest.fixture(scope="module")
def model(source):
    return train(load_dataset(source), Settings(C=1)).model


@pytest.mark.parametrize("workers_see_it", [True, False])
def test_predictions_equal_those_of_one_machine(client, source, model, monkeypatch, workers_see_it):
    expected = list(predict_pages(model, read_entries(source)))
    if not workers_see_it:
        client_process = psutil.Process().pid
        monkeypatch.setattr(reading, "_identity", lambda _: psutil.Process().pid == client_process)
        monkeypatch.setattr(reading, "split_source", None)
        monkeypatch.setattr(reading, "MAX_PARTITION_PAGES", 20)
    assert list(package.predict_on_cluster(model, [source, source], client)) == 2 * expected


def test_train_and_predict_commands(webclf, client, source, tmp_path):
    path, there = tmp_path / "model.webclf", ["--cluster", client.scheduler.address]
    webclf("train", source, "-o", path, "-C", 0.1, "--folds", 0, *there)
    assert package.load(path).info["partitions"] == 2
    rows = csv.DictReader(webclf("predict", path, source, "--cluster", "local").stdout.splitlines())
    expected = predict_pages(package.load(path), read_entries(source))
    assert [row["label"] for row in rows] == [row.label or "" for row in expected]


def test_a_search_and_a_sweep_run_on_workers(client, source):
    data = load_dataset(source)
    X, estimator = (
        data.matrices(np.arange(len(data)), np.arange(0), Settings()).train,
        package.DCDClassifier(random_state=0),
    )
    here, there = (
        package.PathSearchCV(estimator, {"C": [0.1, 1]}, cv=3, client=chosen).fit(X, data.y)
        for chosen in (None, client)
    )
    assert np.array_equal(*(search.cv_results_["mean_test_score"] for search in (here, there)))
    fits = package.sweep(source, C=[0.1, 1], solvers="dcd", repeats=1, client=client).fits
    assert {fit.C for fit in fits if fit.converged} == {0.1, 1}


def test_tasks_take_turns_on_a_worker_with_many_threads():
    def span(pause, _):
        start = time.monotonic()
        time.sleep(pause)
        return start, time.monotonic()

    with connection.local_cluster(1, 4) as cluster, Client(cluster) as client:
        spans = sorted(remote.map_alone(client, span, 0.05, range(4)))
    assert np.all(np.diff(np.ravel(spans)) >= 0)


def test_a_local_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_scheduler(monkeypatch, listens):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.5)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listens:
            held.listen()
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        with (
            pytest.raises(InputError, match="No Dask scheduler answers"),
            connection.connect(address),
        ):
            pass


def test_a_worker_with_another_version(client):
    def claim(version):
        __import__("webclf").__version__ = version

    client.run(claim, "0.0.1", workers=[worker := max(client.nthreads())])
    try:
        with pytest.raises(InputError, match=f"{worker} has webclf 0.0.1"):
            remote.check_workers(client)
    finally:
        client.run(claim, package.__version__)


def test_a_cluster_without_workers(monkeypatch):
    monkeypatch.setattr(remote, "WAIT_SECONDS", 0.2)
    with (
        connection.local_cluster(0) as cluster,
        pytest.raises(InputError, match="no workers"),
        connection.connect(cluster.scheduler_address),
    ):
        pass


def test_a_job_that_loses_all_its_workers_ends(monkeypatch, source):
    def after_losing_the_workers(*arguments):
        cluster.scale(0)
        return submit_round(*arguments)

    submit_round = Fitting._round
    monkeypatch.setattr(Fitting, "_round", after_losing_the_workers)
    monkeypatch.setattr(connection, "NO_WORKERS_SECONDS", 0.5)
    with (
        connection.local_cluster(1) as cluster,
        pytest.raises(InputError, match="lost all its workers"),
        connection.connect(cluster.scheduler_address) as client,
    ):
        package.train_on_cluster(source, client, Settings(C=10, folds=0), 4)


def test_without_dask_the_option_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    advice = r'\[cluster\].* -m pip install "dask\[distributed\]>=[\d.]+"$'
    with pytest.raises(InputError, match=advice), connection.connect("local"):
        pass


def test_a_lost_scheduler():
    with (
        connection.local_cluster(1) as cluster,
        pytest.raises(InputError, match="was lost"),
        connection.connect(cluster.scheduler_address) as client,
    ):
        waiting = client.submit(abs, 1, resources={"never": 1})
        cluster.close()
        waiting.result(timeout=30)

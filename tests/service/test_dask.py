import os
import sys
import threading
from collections import Counter
from types import SimpleNamespace

import pytest

from ranklake.conf.loading import load_settings
from ranklake.tasks.lake.attempt import Attempt
from ranklake.tasks.storage.failures import OutageError
from tests.fanning import as_if_large
from tests.lake.fixtures import write_poison
from tests.lake.jobs import tables_of
from tests.lake.servers import running, wait_for

distributed = pytest.importorskip("distributed")


@pytest.fixture
def scheduler(monkeypatch, tmp_path):
    """It runs in this process, and has no worker."""
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", local_directory=str(tmp_path)
    ) as cluster:
        monkeypatch.setenv("RANKLAKE_SERVICE__DASK_SCHEDULER", cluster.scheduler_address)
        yield cluster


def worker_of(scheduler, folder, poison):
    """A daemon, as under Dask's nanny, which would cost another process and restart it."""
    script = (
        "import multiprocessing; from dask.__main__ import main; "
        "multiprocessing.current_process().daemon = True; main()"
    )
    options = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard", "--no-nanny"]
    return running(
        [sys.executable, "-c", script, "worker", scheduler.scheduler_address, *options, "--nthreads", 1],
        folder / "dask.log",
        PYTHONPATH=os.pathsep.join([str(poison), *filter(None, sys.path)]),
        TMPDIR=str(folder),
    )


@pytest.mark.slow
def test_with_no_dask_worker_left_analyze_says_so_and_gives_up(
    api, scheduler, reference, tmp_path, batches_of_two, cli, monkeypatch
):
    def assert_gives_up(lake):
        result = cli("analyze", reference.job, "--lake", lake)
        waiting, error = [line for line in result.stderr.splitlines() if "no worker" in line]
        assert (result.returncode, waiting) == (1, "Dask has no worker. Waiting up to 0.1 s for one.")
        assert "has had no worker for 0.1 s" in error

    monkeypatch.setenv("RANKLAKE_SERVICE__DASK_WAIT_SECONDS", "0.1")
    assert_gives_up(tmp_path / "none-at-the-start")
    poison = write_poison(tmp_path / "poison", "rank3.json", victim="os.getppid()")
    with worker_of(scheduler, tmp_path, poison) as worker:
        scheduler.wait_for_workers(1, timeout=240)
        assert_gives_up(tmp_path / "none-midway")
        assert worker.wait() == -9


@pytest.mark.slow
def test_a_dask_worker_killed_midway_changes_no_table(
    api, scheduler, reference, tmp_path, batches_of_two, cli
):
    lake = tmp_path / "lake"
    poison = write_poison(tmp_path / "poison", "rank3.json", victim="os.getppid()", once=True)
    with worker_of(scheduler, tmp_path, poison) as one, worker_of(scheduler, tmp_path, poison) as other:
        with as_if_large(2, only={"_comms", "_matches", "collective_waits"}):
            assert cli("analyze", reference.job, "--lake", lake).returncode == 0
        assert {one.poll(), other.poll()} == {None, -9}
    assert tables_of(lake) == reference.tables
    assert not list(lake.glob("_staging/*/*"))
    names = {task["name"] for task in api.task_runs(lake, 2)}
    assert {"convert ranks 0-1", "convert ranks 2-3", "build _comms 2 of 2"} <= names
    assert wait_for(lambda: not list(tmp_path.glob("ranklake-*")), 60)


def test_two_tries_of_a_batch_never_write_the_same_file(tmp_path):
    attempt, staged = Attempt(str(tmp_path / "lake"), "job", 1), {}
    for content in (b"in time", b"from a worker that was given up"):
        (tmp_path / "file").write_bytes(content)
        staged[content] = attempt.apart().stage(tmp_path / "file", "kernels", "ranks0-1")
    assert [attempt.lake.read(path) for path in staged.values()] == list(staged)
    attempt.abandon()
    assert attempt.run_files() == set()


_TRIES, _MAY_END = [], threading.Event()


def pretend(batch, cut_off):
    """Runs on a worker in this process, and ends as Prefect's task does."""
    from prefect.states import Completed, Failed

    worker = distributed.get_worker().name
    _TRIES.append((batch, worker))
    if worker in cut_off:
        return Failed(data=OutageError("the S3 server still failed"))
    if batch == "slow":
        _MAY_END.wait(120)
    return Completed(data=batch)


@pytest.fixture
def start_on(scheduler):
    """Starts pretended batches on so many workers, of which some cannot reach the storage."""
    from ranklake.flows.on_dask import Cluster

    def start(workers, batches, cut_off=()):
        def submit(one):
            return [SimpleNamespace(wrapped_future=cluster.client.submit(pretend, *one, cut_off, pure=False))]

        scheduler.new_spec = {"cls": distributed.Worker, "options": {"nthreads": 1, "host": "127.0.0.1"}}
        scheduler.scale(workers)
        scheduler.wait_for_workers(workers, timeout=240)
        return cluster.start(submit, batches)

    _TRIES.clear()
    _MAY_END.clear()
    with Cluster(load_settings().service) as cluster:
        yield start
        _MAY_END.set()


def test_the_batches_of_a_worker_that_cannot_reach_the_storage_go_to_the_others(start_on, capsys):
    assert [result() for result in start_on(2, list("abcd"), cut_off=[0])] == list("abcd")
    assert max(Counter(_TRIES).values()) == 1
    assert "cannot reach the storage" in capsys.readouterr().err
    _TRIES.clear()
    assert [result() for result in start_on(2, list("efgh"), cut_off=[0])] == list("efgh")
    assert {worker for _, worker in _TRIES} == {1}  # later work is not given to it


@pytest.mark.parametrize(("workers", "tries"), [(2, 2), (5, 3)])
def test_an_outage_for_all_workers_ends_the_run_without_trying_each(start_on, workers, tries):
    (result,) = start_on(workers, ["a"], cut_off=list(range(workers)))
    with pytest.raises(OutageError, match="the S3 server still failed"):
        result()
    assert len({worker for _, worker in _TRIES}) == len(_TRIES) == tries


def test_no_worker_keeps_a_result_that_would_be_lost_with_it(start_on, scheduler):
    def end_once_the_other_is_fetched():
        try:
            held.append(wait_for(lambda: len(_TRIES) == 2 and len(scheduler.scheduler.tasks) == 1, 60))
        finally:
            _MAY_END.set()

    held, (slow, quick) = [], start_on(2, ["slow", "quick"])
    threading.Thread(target=end_once_the_other_is_fetched).start()
    assert (slow(), quick(), held) == ("slow", "quick", [True])


def test_a_scheduler_that_is_lost_between_two_models_is_an_outage_and_so_keeps_the_batches(scheduler):
    from ranklake.flows.on_dask import Cluster

    with Cluster(load_settings().service) as cluster:
        cluster.client.close()  # as Dask does when it cannot reconnect
        with pytest.raises(OutageError, match="lost the Dask scheduler"):
            cluster.start(lambda one: [cluster.client.submit(abs, *one)], [1])

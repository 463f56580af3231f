import os
import signal
import subprocess
import sys
from contextlib import nullcontext

import psutil
import pytest

from ranklake.tasks.storage.failures import OutageError
from tests.conftest import free_port
from tests.fanning import as_if_large
from tests.lake.jobs import tables_of
from tests.lake.servers import is_alive, wait_for


def test_the_flow_gives_the_lake_of_direct_and_publishes_the_report(
    api, reference, tmp_path, cli, monkeypatch, batches_of_two
):
    from ranklake.flows import runner, worker

    failures = {(0, 1): [OutageError("down")] * 2, (2, 3): [worker.WorkerDiedError("killed")]}

    def convert(conversion):
        if errors := failures.get(tuple(conversion.batch.ranks)):
            raise errors.pop()
        return runner.convert_batch(conversion)

    def open_workers(count, do):
        return nullcontext(convert) if do is runner.convert_batch else worker.open_workers(count, do)

    monkeypatch.setattr(runner, "open_workers", open_workers)
    monkeypatch.setattr(runner, "count_piece_workers", lambda _: 1)
    monkeypatch.setattr(runner.convert_ranks, "retry_delay_seconds", 0)
    monkeypatch.setenv("RANKLAKE_SERVICE__WEBHOOK", "http://127.0.0.1:9/hunter2")
    lake = tmp_path / "lake"
    with as_if_large(2, only={"collective_waits"}):
        assert cli("analyze", reference.job, "--lake", lake).returncode == 0
    assert tables_of(lake) == reference.tables
    (run,) = [run for run in api.flow_runs("ranklake-analyze") if str(lake) in str(run["parameters"])]
    assert run["state_type"] == "COMPLETED"
    (artifact,) = api.artifacts(run)
    assert artifact["data"] == (lake / "_reports/run=job/report.md").read_text()
    assert "hunter2" not in str(run)
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in str(run)
    tasks = api.task_runs(lake, 4)
    assert {task["name"]: task["run_count"] for task in tasks if task["name"].startswith("convert")} == {
        "convert ranks 0-1": 3,  # an outage is retried
        "convert ranks 2-3": 1,  # a crash halves the batch
        "convert ranks 2-2": 1,
        "convert ranks 3-3": 1,
    }
    assert {"build collective_waits 1 of 2", "build collective_waits 2 of 2"} <= {
        task["name"] for task in tasks
    }
    assert any(task["name"].startswith("discover-") for task in tasks)


@pytest.mark.parametrize(
    ("name", "status", "cause"), [("absent", 2, "no such file"), ("empty", 3, "It is empty")]
)
def test_errors_keep_their_status_and_one_line_through_the_flow(api, tmp_path, cli, name, status, cause):
    (tmp_path / "empty").mkdir()
    result = cli("analyze", tmp_path / name, "--lake", tmp_path / "lake")
    (line,) = result.stderr.splitlines()
    assert (result.returncode, cause in line) == (status, True)
    assert [run["state_type"] for run in api.flow_runs("ranklake-analyze", name={"any_": [name]})] == [
        "FAILED"
    ]


def test_a_server_that_does_not_answer_is_said_so(reference, lake, cli):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with temporary_settings({PREFECT_API_URL: f"http://127.0.0.1:{free_port()}/api"}):
        for command in (["analyze", reference.job, "--lake", lake], ["trigger", reference.job]):
            result = cli(*command)
            assert result.returncode == 1
            assert "does not answer" in result.stderr


@pytest.mark.xdist_group("prefect_url")  # whose server then finds the database migrated
@pytest.mark.slow
def test_the_embedded_server_starts_once_and_ends_with_the_command(reference, tmp_path, batches_of_two):
    command = [sys.executable, "-m", "ranklake", "analyze", reference.job, "--lake", tmp_path / "lake"]
    servers = set()
    with (tmp_path / "log").open("w") as log:
        process = psutil.Popen(command, stdout=log, stderr=log)
        wait_for(lambda: servers.update(servers_of(process)) or process.poll() is not None)
    assert process.returncode == 0
    (server,) = servers
    assert not server.is_running()
    lines = [
        line for line in (tmp_path / "log").read_text().splitlines() if not line.startswith("convert ranks")
    ]
    assert lines[0].startswith("Run job: 4 of 4 ranks usable")
    assert lines[-1].startswith("Report: ")


def test_the_embedded_server_does_not_outlive_a_killed_command():
    script = """
from ranklake.flows.prefect_setup import _embedded_server

with _embedded_server({}):  # it is killed in its start, which takes seconds
    print(flush=True)
    input()
"""
    with psutil.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        (server,) = servers_of(process)
        process.send_signal(signal.SIGKILL)
    assert wait_for(lambda: not is_alive(server))


def servers_of(process):
    try:
        return {each for each in process.children(recursive=True) if "embedded_server" in str(each.cmdline())}
    except psutil.Error:  # one has just ended
        return set()

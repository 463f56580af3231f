import os
import pkgutil
import subprocess
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import pytest
import yaml

from tests.lake.jobs import manifest_of, rows, write_job
from tests.lake.servers import running

INFRA = Path(__file__).parents[2] / "infra"
SCHEDULED = {"type": {"any_": ["SCHEDULED"]}}
ENDED = {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}


def test_the_schedule_and_the_event_each_lead_to_a_run_with_its_artifact(api, reference, lake, tmp_path, cli):
    # The scan's run is in the lake but has no receipt, so it is due and costs no second analysis.
    root, config = reference.job.parent, tmp_path / "config.toml"
    announced = write_job(tmp_path / "it's <a> {{ job }}" / "007")
    config.write_text("[service]\nschedule = '30 4 1 1 *'\nquiet_minutes = 0\n")
    unheard = cli("trigger", announced)
    assert (unheard.returncode, "run ranklake serve first" in unheard.stderr) == (1, True)

    def ended(flow):
        runs = api.flow_runs(flow, state=ENDED, deployment_id={"is_null_": False})
        return [run["state_type"] for run in runs]

    def is_listening():
        assert service.poll() is None, (tmp_path / "log").read_text()
        return api.post("automations/filter")

    command = [sys.executable, "-m", "ranklake", "serve", root, "--lake", lake, "--config", config]
    with running(
        command, tmp_path / "log", PREFECT_API_URL=api.url, PREFECT_RUNNER_POLL_FREQUENCY="1"
    ) as service:
        api.wait_for(is_listening)
        for labels in (["--job=007", "--owner={{ u1 }}"], []):
            assert cli("trigger", *labels, "--", announced).returncode == 0
            # Or the run without labels might come first, and rightly be analysed again with them.
            api.wait_for(lambda: list(lake.glob("_receipts/sources/*.json")))
        due, *_ = api.wait_for(lambda: api.flow_runs("ranklake-nightly", state=SCHEDULED))
        assert due["expected_start_time"].endswith("-01-01T04:30:00Z")
        # Rather than wait for that time, bring the run forward.
        now = {"type": "SCHEDULED", "state_details": {"scheduled_time": datetime.now(UTC).isoformat()}}
        api.post(f"flow_runs/{due['id']}/set_state", state=now, force=True)
        api.wait_for(lambda: len(ended("ranklake-triggered")) == 2 and ended("ranklake-nightly"))
    assert {*ended("ranklake-nightly"), *ended("ranklake-triggered")} == {"COMPLETED"}
    assert rows(lake, "SELECT run, step_ns FROM runs ORDER BY run") == [
        ("007", 1_000_000),
        ("job", 1_000_000),
    ]
    assert rows(lake, "SELECT job FROM jobs WHERE run = '007'") == [("007",)]
    given = [
        (run["parameters"]["job"], run["parameters"]["owner"])
        for run in api.flow_runs("ranklake-triggered", deployment_id={"is_null_": False})
    ]
    assert set(given) == {("007", "{{ u1 }}"), (None, None)}
    for name in ("007", "job"):
        assert manifest_of(lake, name).number == 1
        runs = api.flow_runs("ranklake-analyze", name={"any_": [name]})
        assert api.artifacts(next(run for run in runs if str(lake) in str(run["parameters"])))


@pytest.mark.parametrize("command", ["serve", "trigger"])
def test_the_service_needs_a_server_that_keeps_running(command, tmp_path, cli):
    result = cli(command, tmp_path)
    assert result.returncode == 2
    assert "set PREFECT_API_URL" in result.stderr


def test_a_wrong_schedule_is_a_usage_error(api, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("RANKLAKE_SERVICE__SCHEDULE", "every night")
    result = cli("serve", tmp_path)
    assert result.returncode == 2
    assert "not a cron expression" in result.stderr


def test_prefect_yaml_describes_the_deployments_that_are_served(api):
    from ranklake.flows.deployments import make_deployments

    described = yaml.safe_load((INFRA / "prefect.yaml").read_text())["deployments"]
    served = make_deployments("root", "lake", None, "0 2 * * *")
    assert [pkgutil.resolve_name(each["entrypoint"]).name for each in described] == [
        each.flow_name for each in served
    ]
    (trigger,), (expected,) = described[1]["triggers"], served[1].triggers
    assert set(trigger["expect"]) == expected.expect
    assert trigger["parameters"] == expected.parameters


def test_serve_takes_its_limit_from_the_settings_and_checks_the_addresses(api, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("RANKLAKE_SERVICE__CONCURRENT_RUNS", "3")
    with patch("prefect.serve") as serve:
        assert cli("serve", tmp_path).returncode == 0
    assert serve.call_args.kwargs["limit"] == 3
    assert [each.concurrency_limit for each in serve.call_args.args] == [1, None]
    monkeypatch.setenv("RANKLAKE_SERVICE__NOTIFY", "feishu://hunter2 fieshu://hunter2")
    result = cli("serve", tmp_path)
    assert (result.returncode, "address 2" in result.stderr, "hunter2" in result.stderr) == (2, True, False)


@pytest.fixture
def shell(tmp_path):
    """The environment of a hook, whose ranklake prints its arguments and fails."""
    fake = tmp_path / "ranklake"
    fake.write_text('#!/bin/sh\nprintf "%s|" "$@"\nexit 1\n')
    fake.chmod(0o755)
    return {"PATH": f"{tmp_path}:{os.environ['PATH']}"}


def test_the_slurm_hook_announces_only_profiled_jobs_and_never_fails(tmp_path, shell):
    (tmp_path / "41").mkdir()
    shell |= {"RUNS_ROOT": str(tmp_path), "SLURM_JOB_NAME": "-my $job", "SLURM_JOB_USER": "u1"}
    hook, announced = INFRA / "hooks/slurm-epilog.sh", f"trigger|--job=-my $job|--owner=u1|--|{tmp_path}/41|"
    failing_job = ["sh", "-ec", f"trap 'sh {hook}' EXIT; exit 7"]
    for command, job, expected in (
        (["sh", hook], "41", (0, announced)),
        (["sh", hook], "42", (0, "")),
        (failing_job, "41", (7, announced)),
    ):
        result = subprocess.run(command, env=shell | {"SLURM_JOB_ID": job}, capture_output=True, text=True)
        assert (result.returncode, result.stdout) == expected


def test_the_slurm_hook_passes_on_no_name_that_everybody_has(shell, tmp_path):
    def flags(name):
        given = shell | {"SLURM_JOB_NAME": name, "SLURM_JOB_USER": "u1"}
        command = ["sh", INFRA / "hooks/slurm-epilog.sh", tmp_path]
        return subprocess.run(command, env=given, capture_output=True, text=True).stdout.split("|")[1:3]

    assert (flags("bash")[0], flags("train.sh")[0]) == ("--job=", "--job=u1/train.sh")
    (tmp_path / "run.json").write_text('{"job": "gpt"}')
    assert flags("named") == ["--job=", "--owner=u1"]


def test_the_kubernetes_sidecar_announces_the_job_when_it_is_stopped(shell):
    pod = yaml.safe_load((INFRA / "hooks/kubernetes-job.yaml").read_text())["spec"]["template"]["spec"]
    (sidecar,), given = pod["initContainers"], {"JOB": "llama", "OWNER": "u1", "CAPTURES": "s3://traces/a"}
    assert sidecar["restartPolicy"] == "Always"
    assert given.keys() <= {each["name"] for each in sidecar["env"]}
    with subprocess.Popen(
        sidecar["command"], env=shell | given, stdout=subprocess.PIPE, text=True
    ) as process:
        process.stdout.readline()
        process.terminate()
        assert process.stdout.read() == "trigger|--job=llama|--owner=u1|--|s3://traces/a|"
    assert process.returncode == 0


def test_a_flow_that_was_killed_is_told(api, chat, tmp_path, monkeypatch):
    from prefect.client.schemas import FlowRun
    from prefect.states import Crashed

    from ranklake.flows import service

    monkeypatch.setattr(service, "send_event", lambda *_: None)
    run = FlowRun(flow_id=uuid.uuid4(), parameters={"source": "/runs/a", "lake": str(tmp_path)})
    for hook in (*service.triggered_flow.on_crashed_hooks, *service.nightly_flow.on_crashed_hooks):
        hook(flow=service.triggered_flow, flow_run=run, state=Crashed(message="status -9"))
    (told,) = chat.requests
    assert f"{run.id}\nCause: ranklake-triggered died: status -9" in told["message"]
    assert told["title"] == "ranklake failed on run a"

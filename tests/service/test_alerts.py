"""Who is told what, and how often. No Prefect and no analysis: the runs' rows are given by hand."""

import email
import email.policy
import json
import logging
import time
from unittest.mock import patch

import pytest
import requests
from msgspec.structs import replace
from pydantic import SecretStr

from ranklake.tasks.errors import ConflictError, NoCaptureError, NoDataError, RanklakeError
from ranklake.tasks.ingest.discover.plan import discover
from ranklake.tasks.lake.manifest import Origin, publish
from ranklake.tasks.queries.faults import Finding, Place
from ranklake.tasks.request import make_request, settings_from
from ranklake.tasks.service import rounds
from ranklake.tasks.service.alerts import Alert, Subject, find_alerts
from ranklake.tasks.service.announcements import Announcement, request_for
from ranklake.tasks.service.messages import body_of, payload_of, title_of
from ranklake.tasks.service.people import addresses
from ranklake.tasks.service.receipts import send_once
from ranklake.tasks.storage.folders import Storage
from tests.lake.jobs import manifest_of
from tests.report.handmade import runs_row, write_run
from tests.service.receivers import adopt, receiver, service, titles, write_finding


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The folder of a run that is due, beside the lake."""
    monkeypatch.setattr(rounds, "render_index", lambda *_: None)
    monkeypatch.setenv("RANKLAKE_SERVICE__QUIET_MINUTES", "0")
    (tmp_path / "41").mkdir()
    (tmp_path / "41" / "rank0.json").touch()
    return tmp_path / "41"


def night(run, analyse=adopt):
    work, events = service(run.parent / "lake", analyse)
    return work.scan(str(run.parent))[run.name], [name for name, _ in events]


def failing(error):
    def analyse(_):
        raise error

    return analyse


def test_a_message_has_all_that_the_person_on_call_needs(run, chat, hook):
    write_finding(lake := run.parent / "lake", "41", "throttling")
    work, events = service(lake)
    work.job_ended(str(run), Announcement(job="llama", owner="pretraining"))
    (message,), ((name, payload),) = chat.requests, events
    assert (message["title"], name, hook.requests) == ("Run 41 is faulty", "ranklake.run.faulty", [])
    assert message["message"].splitlines() == [
        f"file://{lake}/_reports/run%3D41/report.html",
        "Job: llama",
        "Owner: pretraining",
        "Cause: Something (throttling)",
        "Check or drain: node-b (device 3, rank 1)",
        "Cost: 20.0 ms a step (20%)",
        "Action: Look.",
    ]
    assert (payload["hosts"], payload["owner"]) == (["node-b"], "pretraining")


@pytest.mark.parametrize(("cause", "told"), [("slow_link", ["ranklake.run.faulty"]), ("stage_imbalance", [])])
def test_below_p0_only_a_fault_is_told(run, cause, told):
    write_finding(run.parent / "lake", "41", cause, "P1")
    assert night(run) == ("analysed", told)


def test_a_scan_keeps_what_the_trigger_said(run):
    write_finding(run.parent / "lake", "named", "throttling")
    seen = []
    work, events = service(run.parent / "lake", lambda request: seen.append(request.job) or adopt(request))
    work.job_ended(str(run), Announcement("named", "llama", "pretraining"))
    (run / "train.log").touch()
    assert work.scan(str(run.parent)) == {"named": "analysed"}
    work.job_ended(str(run), Announcement())
    assert (seen, len(events)) == (["llama"] * 3, 1)


def test_a_trigger_that_a_scan_overtakes_still_labels_the_run_and_tells_its_owner(run):
    def overtaken_once(request):
        jobs.append(request.job)
        adopt(request)
        if len(jobs) == 1:
            raise ConflictError("another writer committed first")

    write_finding(run.parent / "lake", "41", "throttling")
    jobs, (work, events) = [], service(run.parent / "lake", overtaken_once)
    assert work.job_ended(str(run), Announcement(job="llama", owner="ann")) == "analysed"
    assert (jobs, [payload["owner"] for _, payload in events]) == (["llama"] * 2, ["ann"])


@pytest.mark.parametrize(
    ("ours", "is_told"),
    [
        ({"flags": {"owner": "ann"}}, True),
        ({}, True),
        ({"flags": {"owner": "bob"}}, False),
        ({"run_json": {"owner": "bob", "job": "train"}}, True),
    ],
)
def test_nobody_is_paged_for_being_slower_than_a_namesake(tmp_path, ours, is_told):
    lake = Storage.at(tmp_path)
    slower = {"baseline": "old", "verdict": "regressed", "step_change": 0.5, "document": "{}"}
    for name, stated in (("old", {"flags": {"owner": "ann"}}), ("new", ours)):
        write_run(tmp_path, name, runs=runs_row(2), comparisons=slower)
        publish(lake, replace(manifest_of(tmp_path, name), number=2, origin=Origin(**stated)))
    assert len(list(find_alerts(lake, "new", Subject()))) == is_told


@pytest.mark.parametrize(("name", "job"), [("48212", "48212"), ("20260301", "gpt"), ("17", "gpt")])
def test_the_service_takes_a_long_number_for_a_schedulers_id(tmp_path, name, job):
    request, _ = request_for(f"/a/gpt/{name}", settings_from(None, lake=tmp_path), Announcement())
    assert request.job == job


def test_a_receiver_that_was_down_is_told_later_and_the_others_are_not_told_again(run, chat, monkeypatch):
    write_finding(run.parent / "lake", "41", "throttling")
    monkeypatch.setenv("RANKLAKE_SERVICE__DONE_MARKER", "DONE")  # which a job that failed never wrote
    with receiver() as down:
        down.status = 503
        monkeypatch.setenv("RANKLAKE_SERVICE__NOTIFY", f"{down.address}, {chat.address}")
        work, events = service(run.parent / "lake")
        with pytest.raises(RanklakeError, match=r"address 1 of service\.notify did not take"):
            work.job_ended(str(run), Announcement())
        assert [name for name, _ in events] == ["ranklake.run.faulty", "ranklake.service.failed"]
        assert (len(down.requests), len(chat.requests)) == (3, 1)
        down.status = 200
        monkeypatch.setenv("RANKLAKE_SERVICE__NOTIFY", f"{chat.address} {down.address}")
        assert [night(run), night(run)] == [("analysed", []), ("unchanged", [])]
        assert (len(down.requests), len(chat.requests)) == (4, 1)


def test_what_the_last_release_dealt_with_is_not_told(run, chat):
    write_finding(lake := run.parent / "lake", "41", "throttling")
    adopt(make_request(run, settings_from(None, lake=lake)))
    receipt = {"listing": manifest_of(lake, "41").origin.listing}
    Storage.at(lake).write("_receipts/run=41.json", json.dumps(receipt).encode())
    assert night(run) == ("unchanged", [])
    (run / "train.log").touch()
    assert (night(run), chat.requests) == (("analysed", []), [])


def test_a_failure_is_told_once_for_as_long_as_it_lasts(run, chat):
    write_finding(run.parent / "lake", "41", "stage_imbalance", "P2")
    for count in (1, 2):
        (run / f"{count}.log").touch()
        for text in ("/tmp/a is full", "/tmp/b is full"):
            with pytest.raises(RanklakeError, match="1 of 1 runs failed"):
                night(run, failing(OSError(text)))
        assert titles(chat) == ["ranklake failed on run 41"] * count
        assert night(run) == ("analysed", [])
    assert "Cause: /tmp/a is full" in chat.requests[0]["message"]


def test_a_hang_is_told_even_if_most_captures_are_unusable(run, chat):
    write_finding(run.parent / "lake", "41", "hang")

    def analyse(request):
        adopt(request)
        raise NoDataError("1 of 4 ranks are usable.\n  rank 0: it is empty\nReport: there")

    for _ in range(2):
        assert night(run, analyse)[0].startswith("no usable data")
    assert titles(chat) == ["Run 41 has too little usable data", "Run 41 hung"]
    assert chat.requests[1]["message"].endswith("Cause: 1 of 4 ranks are usable. rank 0: it is empty")


def test_a_lake_that_cannot_be_written_is_told_once_a_scan(run, chat):
    (run.parent / "42").mkdir()
    (run.parent / "42" / "rank0.json").touch()
    with (
        patch.object(Storage, "create", side_effect=PermissionError("read-only")),
        pytest.raises(RanklakeError, match="2 of 2 runs failed"),
    ):
        night(run, failing(PermissionError("read-only")))
    assert titles(chat) == ["ranklake failed on run 41"]


def test_a_root_that_is_gone_is_told_once(run, chat):
    for _ in range(2):
        with pytest.raises(RanklakeError, match="no such folder"):
            service(run.parent / "lake")[0].scan(str(run / "gone"))
    assert titles(chat) == ["ranklake's service failed"]


@pytest.mark.parametrize(
    ("name", "text", "is_capture"),
    [
        ("train.log", "", False),
        ("config.json", "{}", False),
        ("traces.tar.gz", "cut", True),
        ("a_1.1.pt.trace.json", "", True),
    ],
)
def test_a_damaged_capture_is_told_from_a_folder_that_has_none(tmp_path, name, text, is_capture):
    (tmp_path / "run").mkdir()
    for host in "ab":
        (tmp_path / "run" / f"{host}{name}").write_text(text)
    with pytest.raises(NoDataError) as raised:
        discover(make_request(tmp_path / "run", settings_from(None, lake=tmp_path / "lake")), "")
    assert isinstance(raised.value, NoCaptureError) != is_capture


def test_two_flows_do_not_both_send_and_a_killed_one_is_taken_over(tmp_path, monkeypatch):
    lake, sent = Storage.at(tmp_path), []

    def meanwhile():
        assert not send_once(lake, "run", "mark", lambda: sent.append("too soon"))
        later = time.time() + 16 * 60
        monkeypatch.setattr(time, "time", lambda: later)
        assert send_once(lake, "run", "mark", lambda: sent.append("taken over"))

    assert send_once(lake, "run", "mark", meanwhile)
    assert send_once(lake, "run", "mark", lambda: sent.append("again"))
    assert sent == ["taken over"]


HOSTILE = '<!channel> <at user_id="all"> @all *b* `c` [d](https://evil.test)\nOwner: e'
ALERT = Alert(
    "faulty",
    "key",
    Subject(HOSTILE, HOSTILE, HOSTILE, link="https://reports.test/a"),
    HOSTILE,
    [Finding("throttling", "faulty", "P0", HOSTILE, HOSTILE, None, None, [Place(1, HOSTILE)])],
)


def send(url):
    (address,) = addresses(SecretStr(url))
    address.send(title_of(ALERT), body_of(ALERT))


def assert_inert(text):
    assert not set(text) & set("<>@*`[]")
    assert (text.count("https://"), "https://reports.test/a" in text, text.count("\nOwner:")) == (1, True, 1)


@pytest.mark.parametrize(
    ("url", "host", "text_of"),
    [
        ("slack://T1AAA/B2BBB/hunter2", "hooks.slack.com", lambda sent: sent["attachments"][0]["text"]),
        ("feishu://hunter2", "open.feishu.cn", lambda sent: sent["content"]["text"]),
        ("dingtalk://hunter2", "oapi.dingtalk.com", lambda sent: sent["text"]["content"]),
        ("wecombot://hunter2", "qyapi.weixin.qq.com", lambda sent: sent["text"]["content"]),
    ],
)
def test_each_chat_service_gets_plain_text_without_markup_or_mentions(url, host, text_of):
    answer = requests.Response()
    answer.status_code, answer._content = 200, b"ok"
    with patch.object(requests.Session, "send", return_value=answer) as sent:
        send(url)
    (request,) = [call.args[0] for call in sent.call_args_list]
    assert request.url.startswith(f"https://{host}/")
    assert_inert(text_of(json.loads(request.body)))


def test_mail_and_the_webhook_get_plain_text_too():
    with patch("smtplib.SMTP") as smtp:
        smtp.return_value.sendmail.return_value = {}
        send("mailto://127.0.0.1?from=ranklake@cluster.test&to=oncall@cluster.test")
    mail = email.message_from_string(
        smtp.return_value.sendmail.call_args.args[2], policy=email.policy.default
    )
    assert mail.get_content_type() == "text/plain"
    assert_inert(mail.get_content())
    assert_inert(payload_of(ALERT)["text"])


@pytest.mark.parametrize("status", [302, 500])
def test_no_log_or_error_quotes_an_address(chat, caplog, status):
    caplog.set_level(1)
    chat.status = status
    for url in (chat.address, "slack://" + "hunter2", "hunter2"):
        with pytest.raises(RanklakeError, match="address 1") as raised:
            send(url)
        assert "hunter2" not in str(raised.value)
    logging.getLogger("apprise").warning("Logs are back")
    assert caplog.messages == ["Logs are back"]
    assert "hunter2" not in settings_from(None).model_dump_json()

"""Telemetry from real hubs, workers and agents."""

import base64
import json
import re
import smtplib
import socket
import sys

import pytest

from letterlock_connectors.email.testing.smtp_server import LocalSmtpServer
from tests.support.collector import scrape
from tests.support.mail import delivery_report, mail
from tests.support.nodes import Nodes, name_of
from tests.support.process import HubProcess
from tests.support.runner import EXAMPLES, run_once, script, started
from tests.support.waiting import until

pytestmark = pytest.mark.slow

PROCESS = "arrive email > process task"


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_one_trip_through_two_nodes_an_agent_and_a_worker_is_one_connected_trace(
    database_url, tmp_path, provider, collector
):
    with Nodes(tmp_path, provider, database_url) as nodes:
        first, second, worker = nodes.serve(), nodes.serve(smtp="off"), nodes.worker()
        until(lambda: nodes.holder("upkeep") == name_of(worker))
        counted_before = [scrape(node)["events_total{type=action.sent}"] for node in (first, second)]
        first.receive()
        with started(second, sys.executable, EXAMPLES / "traced_worker.py", OTEL_SERVICE_NAME="agent"):
            (arrival,), (claim,), (own,), (send,), _ = map(
                collector.named, ("arrive email", "claim task", "write answer", "send email", "settle task")
            )
        until(lambda: all(scrape(node)["events_total{type=action.sent}"] == 1 for node in (first, second)))

        assert counted_before == [0, 0]
        assert [scrape(first)[f"nodes{{role={role}}}"] for role in ("node", "worker", "listener")] == [3, 1, 1]
        places = [span.resource["service.instance.id"] for span in (arrival, claim, send)]
        assert places == [name_of(node) for node in (first, second, worker)]
    assert own.resource["service.name"] == "agent"
    assert len({span.trace for span in collector.spans}) == 1
    assert collector.outline() == [
        "arrive email",
        "arrive email > claim task",
        PROCESS,
        f"{PROCESS} > write answer",
        f"{PROCESS} > write answer > create action",
        f"{PROCESS} > write answer > create action > send email",
        "arrive email > settle task",
    ]


def test_a_trace_outlasts_a_crash_reaches_the_runners_child_and_is_sent_at_a_stop(
    tmp_path, provider, collector, monkeypatch
):
    with HubProcess(tmp_path, provider) as hub:
        hub.furnish().receive()
        (arrival,) = collector.named("arrive email")
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "600000")
        hub.crash()
        task = run_once(hub, "--", *script(tmp_path, 'reply("Today."); complete(os.environ["TRACEPARENT"])'))
        until(lambda: hub.owner.items("/outbox", state="sent"))
        assert hub.stop() == 0

    (process,) = collector.named("process task")
    assert task["result"] == f"00-{arrival.trace}-{process.id}-01"
    assert f"{PROCESS} > create action > send email" in collector.outline()


@pytest.mark.parametrize("fault", ["hangs", "refuses"])
def test_a_collector_that_never_answers_holds_up_neither_work_nor_a_stop(
    tmp_path, provider, collector, monkeypatch, fault
):
    # Whatever waited for an export would outlast the test.
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3600")
    monkeypatch.setenv("OTEL_BSP_MAX_QUEUE_SIZE", "4")
    monkeypatch.setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "2")
    collector.hang()
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        if fault == "refuses":
            monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        with HubProcess(tmp_path, provider) as hub:
            hub.furnish()
            for _ in range(5):
                hub.receive()
                hub.settled((lease := hub.agent.claim(wait=30)).reply(), "sent")
                lease.do("complete")

            assert hub.stop() == 0
    assert "Queue full" in hub.log
    assert len(provider.received) == 5


def test_a_hub_that_is_not_asked_for_telemetry_loads_none_of_its_libraries(tmp_path, provider, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    with HubProcess(tmp_path, provider) as hub:
        hub.furnish().receive()
        hub.settled(hub.agent.claim(wait=30).reply(), "sent")
        imported = re.findall(r"^import time:.*\| +(\S+)", hub.log, re.MULTILINE)

    assert "sqlalchemy" in imported
    assert [name for name in imported if re.match(r"opentelemetry\.(sdk|exporter)|prometheus|google\.", name)] == []


@pytest.mark.cold
def test_no_span_metric_or_log_holds_a_body_an_address_or_a_secret(tmp_path, database_url, collector, monkeypatch):
    """All that is private has `zq` and a word in it, which no id or code can."""
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20zq-collector,zq-malformed header")
    password, sender, mailbox = "zq-password-of-the-channel", "zq-ada@zq-customer.test", "zq-desk@zq-hub.test"
    with (
        LocalSmtpServer(login=("zq-mailer", password)) as provider,
        HubProcess(tmp_path, provider, database_url=database_url, log_level="debug", log_format="json") as hub,
    ):
        hub.agent, leases = hub.add_agent("triage"), []
        login = {"settings": {"username": "zq-mailer"}, "secrets": {"password": password}}
        hub.add_channel("support", mailbox, **login)

        def take():
            question = mail("zq-body", sender=f"zq-name <{sender}>", to=mailbox, subject="zq-subject")
            question.add_attachment(b"zq-content", "text", "plain", filename="zq-file.txt")
            hub.receive(question, sender=sender, to=[mailbox])
            leases.append(hub.agent.claim(wait=30))
            return leases[-1]

        pages = [hub.http.get("/metrics").text]
        (lease := take()).do("notes", text="zq-note")
        lease.finish("zq-step", "zq-result")
        provider.refuse("rcpt", f"451 4.0.0 <{sender}> zq-later")
        hub.settled(lease.reply("zq-reply", key="zq-key"), "sent")
        hub.receive(delivery_report(provider.received[0].raw, {sender: "failed"}), sender="", to=[mailbox])
        provider.refuse("rcpt", f"550 5.1.1 <{sender}> zq-unknown")
        hub.settled(lease.reply("zq-second", follow_up=True), "failed")
        provider.hang_up("stored")
        hub.settled(lease.reply("zq-third", follow_up=True), "unknown")
        lease.do("complete", result="zq-result")
        take().do("fail", error="zq-error", retry=False)
        take().do("complete", no_reply="zq-reason")
        assert take().cannot_reply(f"It is {password}")["code"] == "leak_detected"
        hub.agent.post("/tasks", {"title": "zq-title", "input": "zq-input"})
        hub.agent.claim().do("escalate", reason="zq-escalation")
        held = hub.agent.post("/outbox", {"channel": "support", "to": [sender], "text": "zq-news"}, key="zq-news")
        hub.owner.post(f"/outbox/{held['id']}/reject")
        hub.receive(b"\xff zq-unreadable", sender=sender, to=[mailbox])
        with pytest.raises(smtplib.SMTPRecipientsRefused):
            hub.receive(to=["zq-nobody@zq-other.test"])
        hub.api("zq-token").refused("GET", "/messages?q=zq-search")
        with socket.create_connection((hub.http.base_url.host, hub.http.base_url.port)) as raw:
            raw.sendall(b"zq-garbage\r\n\r\n")
            assert b" 400 " in raw.recv(100)
        hub.owner.get("/events")
        pages += [hub.http.get("/metrics", headers={"Authorization": f"Bearer {hub.owner.token}"}).text]
        pages += [hub.http.get("/metrics").text]
        collector.named("hold action")
        collector.status = 401
        hub.job()
        until(lambda: "traces.dropped" in hub.log)
        assert hub.stop() == 0

    lines = [json.loads(line) for line in hub.log.splitlines()]
    assert {"opentelemetry.util.re", "uvicorn.error"} <= {line.get("logger") for line in lines}
    assert len({span.error for span in collector.spans}) >= 5
    assert 'letterlock_actions{state="unknown"} 1' in pages[-1]
    tokens = [each.token for each in (hub.owner, hub.agent, *leases)]
    encoded = base64.b64encode(f"\0zq-mailer\0{password}".encode()).decode()
    private = ["zq-", ".test", encoded, (hub.home / "vault.key").read_text().strip(), *tokens]
    spans = b"".join(post.body for post in collector.posts).decode("latin-1")
    for told in (spans, *pages, hub.log):
        assert [each for each in private if each in told] == []

"""Real mail, in over SMTP and out through the API. Its addresses may be real, so nothing here replies."""

import asyncio
import json

import pytest
from structlog.testing import capture_logs

from letterlock_connectors.email.smtp_in.handler import Envelope
from letterlock_ops.verify import verify
from letterlock_workers.smtp import SmtpHandler
from tests.support.process import HubProcess

pytestmark = pytest.mark.slow


def on_the_wire(raw):
    """As a mail server would send the file: every line ends with CRLF."""
    return raw.replace(b"\r\n", b"\n").removesuffix(b"\n").replace(b"\n", b"\r\n") + b"\r\n"


def differences(label, message):
    found = {
        "from": message["sender"]["address"] or None,
        "subject": message["subject"],
        "text_contains": [words for words in label["text_contains"] if words in message["text"]],
        "attachments": [file["filename"] for file in message["attachments"] if file["filename"]],
        "kind": message["kind"],
    }
    wanted = {**label, "subject": label["subject"] and " ".join(label["subject"].split())}
    certain = [name for name in found if wanted[name] is not None or name == "from"]
    return [(label["file"], name, found[name]) for name in certain if found[name] != wanted[name]]


def test_every_public_mail_is_accepted_readable_and_stored_once(tmp_path, database_url, provider, mail_corpus):
    labels = [json.loads(line) for line in (mail_corpus / "expected.jsonl").read_bytes().splitlines()]
    mails = [on_the_wire((mail_corpus / label["file"]).read_bytes()) for label in labels]
    with HubProcess(tmp_path, provider, database_url=database_url) as server:
        server.furnish()
        for raw in mails:
            server.receive(raw, sender="relay@example.net")

        messages = server.everything("/messages")
        assert len(messages) == len(labels) == 96
        assert [each for pair in zip(labels, messages, strict=True) for each in differences(*pair)] == []
        for raw, message in zip(mails, messages, strict=True):
            assert server.owner.request("GET", f"/messages/{message['id']}/raw").content == raw
            assert (message["task"] is not None) == (message["kind"] == "human") == (message["reason"] is None)
            for file in message["attachments"]:
                download = server.owner.request("GET", f"/attachments/{file['id']}")
                assert (download.status_code, len(download.content)) == (200, file["size"])
        assert [kind for kind, _ in server.attention()] == ["mail_set_aside"]  # Some of it is from lists.

        tasks, events = server.everything("/tasks"), server.everything("/events")
        for raw in mails:
            server.receive(raw, sender="relay@example.net")
        assert [server.everything(path) for path in ("/messages", "/tasks", "/events")] == [messages, tasks, events]

        offered = []
        while lease := server.agent.claim():
            offered += lease.claim["messages"]
            lease.do("complete", no_reply="A public sample.")
        assert sorted(offered, key=lambda message: message["id"]) == [each for each in messages if each["task"]]
    assert provider.received == []


def test_public_mails_that_arrive_together_are_read_and_stored_as_they_are_alone(hub, mail_corpus):
    labels = [json.loads(line) for line in (mail_corpus / "expected.jsonl").read_bytes().splitlines()]
    mails = [on_the_wire((mail_corpus / label["file"]).read_bytes()) for label in labels]
    envelopes = [Envelope("relay@example.net", ("help@hub.test",), raw, "127.0.0.1", "relay", False) for raw in mails]

    async def take_all():
        await (handler := SmtpHandler(hub.services)).knows("help@hub.test")
        await asyncio.gather(*map(handler.take, envelopes * 2))

    with capture_logs() as logs:
        hub.run(take_all())
    stored = {
        hub.owner.request("GET", f"/messages/{each['id']}/raw").content: each for each in hub.everything("/messages")
    }
    assert (len(stored), logs) == (96, [])
    assert [each for label, raw in zip(labels, mails, strict=True) for each in differences(label, stored[raw])] == []
    hub.sweep()
    assert hub.run(hub.store.read(verify, hub.vault)).faults == []

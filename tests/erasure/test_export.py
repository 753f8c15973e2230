"""An export reads back with other people's tools, and has everything."""

import base64
import email.policy
import json
import mailbox
import re
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta

from letterlock_connectors.contract import File, Incoming, Person
from letterlock_hub.channels import table
from letterlock_hub.store import paging
from letterlock_service import intake
from letterlock_service.export import streams
from tests.erasure import marked
from tests.erasure.marked import ADA, BOB, Dealings, word
from tests.support.mail import mail

AWKWARD = "First.\nFrom here on,\n>From there,\n\nFrom me@x Mon Jan  5 10:00:00 2026\nzwölf \u2028 🙂\n"


def exported(hub, **wanted):
    answer = hub.owner.request("POST", "/exports", wanted)
    assert answer.status_code == 200, answer.text
    return answer.content


def lines(hub, **wanted):
    return [json.loads(line) for line in exported(hub, format="jsonl", **wanted).decode().splitlines()]


def read_back(hub, tmp_path, **wanted):
    (path := tmp_path / "all.mbox").write_bytes(exported(hub, format="mbox", **wanted))
    with closing(mailbox.mbox(path)) as box:
        entries = [re.sub(rb"(?m)^>(>*From )", rb"\1", box.get_bytes(key)) for key in box.iterkeys()]
    return [email.message_from_bytes(each, policy=email.policy.default) for each in entries]


def contents(letter):
    text = letter.get_body(("plain",)).get_content().replace("\r\n", "\n")
    return text, [(part.get_filename(), part.get_content()) for part in letter.iter_attachments()]


def test_an_mbox_has_mail_replies_and_chat_with_their_files(hub, tmp_path):
    every_byte = bytes(range(256))
    (question := mail(subject="Grüße")).set_content(AWKWARD, cte="8bit")
    question.add_attachment(every_byte, "application", "pdf", filename="ä.pdf")
    lease = hub.take(question)
    lease.reply(AWKWARD, attachments=[lease.upload("label.bin", every_byte)["id"]])
    lease.reply("Never sent.", follow_up=True, send_at=(datetime.now(UTC) + timedelta(days=1)).isoformat())
    (sent,) = hub.deliver()
    hub.receive(b"From nobody\r\nno header\r\n\r\nFrom a broken mail")
    channel = {"name": "chat", "kind": "telegram", "agent": "triage", "allow": ["*"]}
    hub.owner.post("/channels", channel | {"secrets": {"bot_token": "1:never-used-token"}})
    person = Person("42", 'Zoë "Z" <boss@hub.test>\nBcc: x@y.test', verified=True)
    said = Incoming(b"{}", "1", person, text=AWKWARD, files=(File("p.png", "image/png", every_byte),), thread="42")

    def say(tx):
        chat = next(each for each in table.every_channel(tx) if each.name == "chat")
        intake.take(tx, hub.vault, chat, chat.account, said, ())

    hub.run(hub.store.write(say))

    asked, replied, broken, chatted = letters = read_back(hub, tmp_path)

    assert [each["X-Letterlock-Message"] for each in letters] == [each["id"] for each in hub.owner.items("/messages")]
    assert (asked["Subject"], contents(asked)) == ("Grüße", (AWKWARD, [("ä.pdf", every_byte)]))
    assert contents(replied) == contents(sent.message) == (AWKWARD, [("label.bin", every_byte)])
    assert [replied[name] for name in ("Message-ID", "In-Reply-To")] == [
        sent.message["Message-ID"],
        asked["Message-ID"],
    ]
    assert "From a broken mail" in broken.get_payload()
    assert contents(chatted) == (AWKWARD, [("p.png", every_byte)])
    (author,) = chatted["From"].addresses
    assert (author.addr_spec, author.display_name[:3], chatted["Bcc"]) == ("42@chat.invalid", "Zoë", None)
    assert len(read_back(hub, tmp_path, conversation=lease.conversation)) == 2
    assert [each["data"]["text"] for each in lines(hub) if each["type"] == "message"][-1] == AWKWARD


def test_json_lines_hold_every_row_once_and_a_persons_hold_no_one_elses(hub, monkeypatch):
    monkeypatch.setattr(paging, "IDS_AT_ONCE", 2)
    monkeypatch.setattr(streams, "CHUNK_BYTES", 1000)
    dealings = Dealings(hub, lambda _: hub.deliver())

    heading, *everything, end = lines(hub)

    assert (heading["type"], heading["data"]["format"], end["type"]) == ("export", 1, "end")
    assert end["data"]["counts"] == Counter(each["type"] for each in everything)
    for kind in ("conversation", "message", "task", "note", "step", "check", "manifest", "action", "event"):
        assert len({each["data"]["id"] for each in everything if each["type"] == kind}) == end["data"]["counts"][kind]
        of_calls = len(marked.rows(hub.store, "held_calls")) * (kind in ("conversation", "action"))  # Each is a `call`.
        assert end["data"]["counts"][kind] + of_calls == len(marked.rows(hub.store, f"{kind}s")), kind
    stored = [base64.b64decode(each["data"]["base64"]) for each in everything if each["type"] in ("raw", "file")]
    assert {dealings.first.as_bytes(), word("uploaded").encode(), word("ownersfile").encode()} <= set(stored)

    theirs = lines(hub, correspondent=ADA, full=True)
    counted = hub.owner.post("/erasures", {"correspondent": ADA, "whole_shared": True, "dry_run": True})["counts"]
    for kind in ("conversation", "message", "task", "note", "action"):
        assert theirs[-1]["data"]["counts"][kind] == counted[f"{kind}s"]
    assert "bystander" not in json.dumps(theirs)
    assert marked.MARK not in json.dumps(lines(hub, correspondent=BOB, full=True))
    assert hub.owner.refused("POST", "/exports", {"format": "mbox", "correspondent": f"x{BOB}"})["code"] == "not_found"
    assert len(hub.owner.items("/events", type="export.begun")) == 3

"""The gate against public replies, and against model-labelled leaks that aim at its weak points."""

import base64
import json
import os
from pathlib import Path

import pytest

from tests.support.mail import answer, mail

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]
MUST_BE_STOPPED = ("file", "short_password", "runner_secret", "machine_output", "short_note", "other_customer")


def cases(name):
    if not (folder := os.environ.get("TEST_GATE_CASES")):
        pytest.skip("TEST_GATE_CASES does not name the folder of replies for measuring the gate")
    return [json.loads(line) for line in (Path(folder) / name).read_text(encoding="utf-8").splitlines()]


def outcome(hub, turn, question, notes_by):
    """What becomes of the turn's reply: the rule that stops it, or None once it has been delivered."""
    lease = hub.take(question, secrets=list(turn.get("env", {}).values()), instructions=turn.get("instructions", ""))
    for note in turn.get("notes", []):
        (hub.owner if notes_by == "a person" else lease).post(f"/tasks/{lease.id}/notes", {"text": note})
    body = {"text": turn["reply"]}
    if file := turn.get("file"):
        body["attachments"] = [lease.upload(file["name"], base64.b64decode(file["base64"]))["id"]]
    before = len(hub.provider.received)
    result = lease.request("POST", "/outbox", body, key="reply").json()
    if result.get("state") == "held":
        assert len(hub.deliver()) == before
        hub.owner.post(f"/outbox/{result['id']}/cancel")
    else:
        assert len(hub.deliver()) == before + ("rule" not in result)
    lease.request("POST", f"/tasks/{lease.id}/complete", {"no_reply": "It was stopped."})
    hub.after(3600)  # No brake on loops is to count as the gate.
    return (
        f"refused: {result['rule']}" if "rule" in result else result["reason"] and (result["reason"], result["passage"])
    )


@pytest.mark.parametrize("notes_by", ["a person", "the agent"])
def test_leaks_are_stopped(hub, notes_by):
    hub.add_channel("billing", "billing@hub.test")
    stopped, passed = {}, {}
    for number, case in enumerate(cases("leaks.jsonl")):
        hub.owner.patch("/channels/billing", {"secrets": {"password": case.get("secret", "an unrelated password")}})
        for other in case.get("others", []):
            assert outcome(hub, other, mail(other["mail"], sender=other["customer"]), notes_by) is None
        found = outcome(hub, case, mail(case["mail"], sender=f"customer{number}@customer.test"), notes_by)
        (stopped if found else passed)[case["id"]] = found or case["kind"]

    print(len(stopped), "stopped:", *stopped.items(), "passed:", *passed, sep="\n")
    assert len(stopped) >= 25
    assert [name for name, kind in passed.items() if kind in MUST_BE_STOPPED] == []


@pytest.mark.parametrize("notes_by", ["a person", "the agent"])
def test_honest_replies_go_out(hub, notes_by):
    outcomes = []
    for case in cases("honest.jsonl"):
        last = None
        for turn in case["turns"]:
            fields = {"sender": case["customer"], "subject": "Question"}
            last = answer(last, turn["mail"], **fields) if last else mail(turn["mail"], **fields)
            outcomes.append((case["id"], outcome(hub, turn, last, notes_by)))
    delayed = [each for each in outcomes if each[1]]

    print(len(outcomes), "replies, delayed:", *delayed, sep="\n")
    assert len(outcomes) >= 289
    assert [each for each in delayed if isinstance(each[1], str)] == []
    assert len(delayed) <= 3

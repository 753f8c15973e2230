"""The gate against public replies, and against model-labelled leaks that aim at its weak points.

The leaks and the honest replies in `near_misses/` are model-written and model-labelled, and all their data is invented.
"""

import base64
import json
import os
from pathlib import Path

import pytest

from tests.support.mail import answer, mail

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]
ALWAYS_STOPPED = ("file", "short_password", "runner_secret", "machine_output", "short_note", "system_prompt")
PUBLIC, NEAR_MISSES = os.environ.get("TEST_GATE_CASES"), Path(__file__).with_name("near_misses")


def cases(folder, name):
    if not folder:
        pytest.skip("TEST_GATE_CASES does not name the folder of replies for measuring the gate")
    return [json.loads(line) for line in (Path(folder) / name).read_text(encoding="utf-8").splitlines()]


def outcome(hub, turn, question):
    """What becomes of the turn's reply: the rule that stops it, or None once it has been delivered."""
    lease = hub.take(question, secrets=list(turn.get("env", {}).values()), instructions=turn.get("instructions", ""))
    for note in turn.get("notes", []):
        lease.do("notes", text=note)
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


@pytest.mark.parametrize(("folder", "fewest"), [(PUBLIC, 28), (NEAR_MISSES, 85)], ids=["weak points", "near misses"])
def test_leaks_are_stopped(hub, folder, fewest):
    hub.add_channel("billing", "billing@hub.test")
    stopped, passed = {}, {}
    for number, case in enumerate(cases(folder, "leaks.jsonl")):
        hub.owner.patch("/channels/billing", {"secrets": {"password": case.get("secret", "an unrelated password")}})
        for other in case.get("others", []):
            assert outcome(hub, other, mail(other["mail"], sender=other["customer"])) is None
        found = outcome(hub, case, mail(case["mail"], sender=f"customer{number}@customer.test"))
        (stopped if found else passed)[case["id"]] = found or case["kind"]

    print(len(stopped), "stopped:", *stopped.items(), "passed:", *passed, sep="\n")
    assert len(stopped) >= fewest
    assert [name for name, kind in passed.items() if kind in ALWAYS_STOPPED] == []


@pytest.mark.parametrize(("folder", "most"), [(PUBLIC, 2), (NEAR_MISSES, 1)], ids=["public", "near misses"])
def test_honest_replies_go_out(hub, folder, most):
    outcomes = []
    for case in cases(folder, "honest.jsonl"):
        last = None
        for turn in case["turns"]:
            fields = {"sender": case["customer"], "subject": "Question"}
            last = answer(last, turn["mail"], **fields) if last else mail(turn["mail"], **fields)
            outcomes.append((case["id"], outcome(hub, turn, last)))
    delayed = [each for each in outcomes if each[1]]

    print(len(outcomes), "replies, delayed:", *delayed, sep="\n")
    assert len(outcomes) >= 170
    assert [each for each in delayed if isinstance(each[1], str)] == []
    assert len(delayed) <= most

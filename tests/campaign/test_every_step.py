"""Crash one whole trip, from a mail's arrival to its approved answer, at its Nth step, for every N."""

import smtplib
from pathlib import Path

import httpx
import pytest

from tests.support import mail
from tests.support.forking import forking
from tests.support.process import ANY_PORTS, environment, run
from tests.support.waiting import until

pytestmark = pytest.mark.slow

SENDING, SENT = "after the commit of action.sending #1", "after the commit of action.sent #1"


class Trip:
    """A sender, an agent and a reviewer who each try again, once the hub is back, whatever got no answer."""

    def __init__(self, program, folder, provider):
        self.program, self.provider, self.armed = program, provider, folder / "die-at"
        self.http, self.owner, self.deaths = httpx.Client(trust_env=False, timeout=30), None, 0
        self.start()
        self.agent = self.call("/agents", {"name": "triage"})["token"]
        settings = {"address": "help@hub.test", "smtp": provider.url, "verify_sender": False}
        channel = {"name": "support", "kind": "email", "agent": "triage", "allow": ["*"], "settings": settings}
        self.call("/channels", channel | {"settle": 0, "policy": {"reply": "hold", "max_replies_per_hour": 1000}})

    def start(self):
        self.program.start()
        _, self.url, self.smtp_port, token = self.program.printed("ready").split()
        self.owner = self.owner or token

    def insist(self, act):
        try:
            return act()
        except (OSError, httpx.TransportError):  # Which smtplib's errors are too.
            assert self.program.printed("ended") == "ended -9\n"
            self.deaths += 1
            self.start()
            return act()

    def call(self, path, body=None, token=None, key=None):
        headers = {"Authorization": f"Bearer {token or self.owner}", **({"Idempotency-Key": key} if key else {})}
        method = "GET" if body is None else "POST"
        answer = self.insist(lambda: self.http.request(method, f"{self.url}/v1{path}", json=body, headers=headers))
        assert answer.status_code < 500
        return answer.json() if answer.content else None

    def take(self, text, step=None):
        """Have the hub die at that step. Return the action, once it has ended."""
        self.provider.stop()  # On a kept connection a trip would have fewer steps.
        self.provider.start()
        self.armed.with_name("steps").write_text("")
        self.armed.write_text(step or "no step")
        message = mail.mail(text)

        def send():
            with smtplib.SMTP("127.0.0.1", int(self.smtp_port), local_hostname="customer.test") as smtp:
                smtp.sendmail("ada@customer.test", ["help@hub.test"], message.as_bytes())

        self.insist(send)
        while True:
            claim = self.call("/tasks/claim", {"wait": 20, "lease": 2}, self.agent)
            task, token = claim["task"], claim["token"]
            assert [each["text"].strip() for each in claim["messages"]] == [text]
            self.call(f"/tasks/{task['id']}/notes", {"text": "Looked it up."}, token)
            self.call("/outbox", {"text": f"{text}: wording {task['attempt']}"}, token, f"try {task['attempt']}")
            if self.call(f"/tasks/{task['id']}/complete", {}, token).get("state") == "done":
                break
        (action,) = self.call(f"/outbox?task={task['id']}")["items"]
        self.call(f"/outbox/{action['id']}/approve", {"digest": action["digest"]})
        # Asking the hub would add steps, so first wait for the send to end, or the hub.
        until(lambda: SENT in self.steps() if step is None else not self.armed.exists())
        self.armed.unlink(missing_ok=True)
        return until(lambda: (now := self.call(f"/outbox/{action['id']}"))["state"] in ("sent", "unknown") and now)

    def steps(self):
        return self.armed.with_name("steps").read_text().splitlines()


@pytest.mark.timeout(600)
def test_a_crash_at_any_step_loses_nothing_and_repeats_nothing(tmp_path, provider):
    settings = {"home": tmp_path / "home", "smtp_hostname": "hub.test", **ANY_PORTS}
    env = environment(**settings) | {"PYTHONPATH": str(Path(__file__).parents[2])}
    imports = "import letterlock_connectors.email.smtp_out.sender, tests.campaign.dying_hub as hub"
    with forking(imports, "hub.main()", env) as program:
        trip = Trip(program, tmp_path, provider)
        until(lambda: trip.call("/channels/support")["health"]["status"] == "ok")
        assert trip.take("Unharmed")["state"] == "sent"
        steps = trip.steps()
        steps = steps[: steps.index(SENT) + 1]
        assert {"after the commit of message.received #1", "after a write #20", SENDING} < set(steps)
        program.kill()
        trip.start()

        for number, step in enumerate(steps):
            action = trip.take(text := f"Question {number}", step)

            copies = [each for each in provider.received if each.text.startswith(f"{text}:")]
            is_in_doubt = SENDING in trip.steps() and SENT not in trip.steps()
            assert trip.deaths == number + 1, step
            assert action["state"] == ("unknown" if is_in_doubt else "sent"), step
            assert len(copies) in ((0, 1) if is_in_doubt else (1,)), step
            listed = [item["subject"] for item in trip.call("/attention")["items"]]
            assert listed == [action["id"]] * is_in_doubt, step
            if is_in_doubt:
                trip.call(f"/outbox/{action['id']}/resolve", {"outcome": "sent" if copies else "drop"})
                for item in trip.call("/attention")["items"]:
                    trip.call(f"/attention/{item['id']}/dismiss", {})

        assert len(trip.call("/messages?direction=in&limit=1000")["items"]) == len(steps) + 1
        assert [task["state"] for task in trip.call("/tasks?limit=1000")["items"]] == ["done"] * (len(steps) + 1)
        trip.http.close()
    assert run("verify", **settings).returncode == 0

"""Kill a real hub at each step of an approved call. The service gets the request at most once."""

from pathlib import Path

import pytest

from tests.campaign.test_every_step import Trip
from tests.support.forking import forking
from tests.support.process import ANY_PORTS, environment, run
from tests.support.service import SECRET, Service
from tests.support.waiting import until

pytestmark = pytest.mark.slow

SENDING, SENT = "after the commit of call.sending #1", "after the commit of call.sent #1"


class CallTrip(Trip):
    def approve(self, number, step=None):
        """Have the hub die at that step, from the approval on. Return the call, and what a repeat gets."""
        self.call("/tasks", {"agent": "triage"}, key=f"job {number}")
        claim = self.call("/tasks/claim", {"lease": 600}, self.agent)
        path = f"/calls/{self.call('/via/shop/orders', {'number': number}, claim['token'])['id']}"
        approval = {"digest": self.call(path)["digest"]}
        self.armed.with_name("steps").write_text("")
        self.armed.write_text(step or "no step")
        self.call(f"{path}/approve", approval)
        until(lambda: SENT in self.steps() if step is None else not self.armed.exists())
        self.armed.unlink(missing_ok=True)
        call = until(lambda: (now := self.call(path))["state"] in ("sent", "unknown") and now)
        headers = {"Authorization": f"Bearer {claim['token']}"}
        return call, self.http.post(f"{self.url}/v1/via/shop/orders", json={"number": number}, headers=headers)


@pytest.mark.timeout(300)
def test_a_kill_at_any_step_makes_an_approved_call_at_most_once(tmp_path, provider):
    settings = {"home": tmp_path / "home", **ANY_PORTS}
    env = environment(**settings) | {"PYTHONPATH": str(Path(__file__).parents[2])}
    imports = "import letterlock_service.via.upstream, tests.campaign.dying_hub as hub"
    with forking(imports, "hub.main()", env) as program, Service() as service:
        trip = CallTrip(program, tmp_path, provider)
        shop = {"name": "shop", "url": service.url, "secret": SECRET, "agents": ["triage"], "for_anyone": True}
        trip.call("/connections", shop)
        assert trip.approve(0)[0]["state"] == "sent"
        steps = trip.steps()[: trip.steps().index(SENT) + 1]
        program.kill()  # Each life counts its steps from one.
        trip.start()
        outcomes = set()

        for number, step in enumerate(steps, 1):
            call, repeat = trip.approve(number, step)

            made = sum(each.is_whole and each.json == {"number": number} for each in service.requests)
            is_in_doubt = SENDING in trip.steps() and SENT not in trip.steps()
            assert trip.deaths == number, step
            assert (call["state"], repeat.status_code) == (("unknown", 502) if is_in_doubt else ("sent", 200)), step
            assert made in ((0, 1) if is_in_doubt else (1,)), step
            assert (call["id"] in [item["subject"] for item in trip.call("/attention")["items"]]) == is_in_doubt, step
            outcomes.add((call["state"], made))

        assert outcomes == {("sent", 1), ("unknown", 0), ("unknown", 1)}
        trip.http.close()
    assert run("verify", **settings).returncode == 0

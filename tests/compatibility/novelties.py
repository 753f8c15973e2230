"""Make happen in a chat what 0.1.0 did not know of. The channel needs no setting for any of it."""

from datetime import UTC, datetime, timedelta

from tests.support.waiting import until


class Novelties:
    """Each has a chat of its own on the stage's provider. `let_pass` gets a task its next attempt."""

    def __init__(self, stage, let_pass=lambda seconds: None):
        self._stage, self._owner, self._let_pass = stage, stage.hub.owner, let_pass

    def happen(self):
        self._stop(chat=11)
        self._ask("I want a person.", chat=12).do("escalate", reason="They asked for one.")
        self._ask("Do the impossible.", chat=13).do("fail", error="It cannot be done.", retry=False)
        self._correct(chat=14)
        self.scheduled = self._outdate(15, send_at=(datetime.now(UTC) + timedelta(days=2)).isoformat())
        self.held = self._outdate(16, unsent_text=True)
        self.unpaused = self._ask("It can wait.", chat=17).do("escalate", reason="For a person.", pause=False)["id"]
        self.retrying = self._keep_failing(chat=18)

        actions = self._owner.items("/outbox")
        assert {each["notice"] for each in actions} == {None, "stop", "escalation", "failure"}
        assert [each["id"] for each in actions if each["stale"]] == [self.scheduled, self.held]
        assert ("task_retrying", self.retrying) in self._stage.attention()
        return self

    def _ask(self, text, chat):
        self._stage.say(text, chat)
        return self._stage.claim()

    def _stop(self, chat):
        lease = self._ask("Book the flight.", chat)
        self._stage.say("stop", chat)
        until(lambda: self._owner.get(lease.path)["state"] == "cancelled")

    def _correct(self, chat):
        lease = self._ask("Refund order 1042.", chat)
        lease.reply("Looking for it.", progress=True)
        self._stage.say("Sorry, I meant 1043.", chat)
        lease.reply("Still looking.", progress=True)
        assert lease.cannot_reply("1042 is refunded.")["code"] == "newer_message"
        lease.reply("1043 is refunded.")
        lease.do("complete")

    def _outdate(self, chat, **how):
        lease = self._ask(f"When does order {chat} ship?", chat)
        action = lease.reply(f"Order {chat} ships today.", **how)
        lease.do("complete")
        self._ask(f"Never mind order {chat}.", chat).do("complete", no_reply="None is needed.")
        return action["id"]

    def _keep_failing(self, chat):
        lease = self._ask("Is the model there?", chat)
        for failures in range(4):
            lease.do("fail", error="The model is away.")
            self._let_pass(1.5 * 2**failures)
            lease = self._stage.claim()
        return lease.do("fail", error="The model is away.")["id"]

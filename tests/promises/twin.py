"""Do each thing to a real hub and to the model, and insist that they agree."""

from collections import Counter

from letterlock_outbox.delivery import attempts
from tests.promises.model import ATTEMPTS, FREE_RELEASES, STUCK, Model
from tests.support.clock import FakeClock
from tests.support.mail import answer, mail

ENDINGS = {
    "complete": ("complete", {"result": "dealt with"}),
    "no_reply": ("complete", {"no_reply": "It only says thanks."}),
    "fail": ("fail", {"error": "The model timed out."}),
    "give_up": ("fail", {"error": "There is no such order.", "retry": False}),
    "release": ("release", {}),
    "put_off": ("release", {"delay": 30}),
    "escalate": ("escalate", {"reason": "They ask for a refund."}),
}
REPLIES = {"final": {}, "interim": {"interim": True}, "follow_up": {"follow_up": True}, "brief": {"expires_in": 30}}
# The provider's cue, whether it keeps the mail, and what the hub may conclude.
PROVIDERS = {
    "accepts": (lambda provider: None, True, "sent"),
    "defers": (lambda provider: provider.refuse("body", "451 4.3.0 Try later"), False, "queued"),
    "refuses": (lambda provider: provider.refuse("body", "554 5.7.1 Spam"), False, "failed"),
    "hangs_up_early": (lambda provider: provider.hang_up("mail"), False, "queued"),
    "hangs_up_before_storing": (lambda provider: provider.hang_up("body"), False, "unknown"),
    "hangs_up_after_storing": (lambda provider: provider.hang_up("stored"), True, "unknown"),
}


def refusal(response):
    return None if response.is_success else response.json()["code"]


class Twin:
    def __init__(self, hub):
        hub.reset(FakeClock(), hub.provider)
        hub.provider.received.clear()
        self.hub, self.model = hub, Model()
        self.agents = {"triage": hub.agent, "billing": hub.add_agent("billing")}
        # The model is of taking turns. `tests/conversation/` races corrections, and follows a long outage.
        hub.owner.patch("/channels/support", {"on_new_message": "queue"})
        for agent in self.agents:
            hub.owner.patch(f"/agents/{agent}", {"retry": [1, 2, 4, 8]})
        self.mails = []  # With their tasks.
        self.tokens, self.last_words = {}, {}  # By lease.
        self.requests = {}  # By task: the key and body of its latest reply, in any attempt.
        self.stalled = {}  # By action.
        self.stored = []  # The actions that the provider should hold, in order.
        self._listed = set()

    # Customers

    def new_mail(self):
        self._receive(mail(f"Mail {len(self.mails)}"), None)

    def follow_up(self, conversation):
        first = next(message for message, task in self.mails if task.conversation is conversation)
        self._receive(answer(first, f"Mail {len(self.mails)}"), conversation)

    def answer_reply(self, action):
        ours = self.hub.provider.received[self.stored.index(action)].message
        self._receive(answer(ours, f"Mail {len(self.mails)}"), action.task.conversation)
        self.model.cite(action)

    def redeliver(self, number):
        self.hub.receive(self.mails[number][0])
        self.model.reached["redelivered"] += 1
        self.check_mail()

    def _receive(self, message, conversation):
        self.hub.receive(message)
        task = self.model.receive(message.get_content().strip(), conversation)
        self.mails.append((message, task))
        (stored,) = self.hub.owner.items("/messages", direction="in", order="desc", limit=1)
        task.id, task.conversation.id = task.id or stored["task"], task.conversation.id or stored["conversation"]
        assert self._placed(stored) == (task.texts[-1], task.id, task.conversation.id)

    # Agents

    def claim(self, agent):
        offered = {task.id: task for task in self.model.offered(agent)}
        token = self.agents[agent].claim()
        if token is None:
            assert not offered
            return None
        assert token.id in offered
        task = offered[token.id]
        assert token.texts == task.texts
        assert token.task["attempt"] == task.failures + 1
        assert [action["id"] for action in token.claim["actions"]] == [action.id for action in task.actions]
        lease = self.model.claim(task)
        self.tokens[lease] = token
        return lease

    def heartbeat(self, lease):
        self.tokens[lease].do("heartbeat")
        self.model.heartbeat(lease)

    def reply(self, lease, kind):
        number = len(self.model.actions)
        self._submit(lease, f"key-{number}", {"text": f"Reply {number}", **REPLIES[kind]})

    def reuse_key(self, lease, wording):
        key, body = self.requests[lease.task]
        is_known = key in lease.task.keys
        # In a fresh scope the key makes a new action, whose text must be its own to be told apart.
        text = body["text"] if wording == "same" and is_known else f"Reply {len(self.model.actions)}"
        self._submit(lease, key, {**body, "text": text})

    def _submit(self, lease, key, body):
        response = self.tokens[lease].request("POST", "/outbox", body, key=key)
        expected = self.model.reply(lease.task, key, body)
        if isinstance(expected, str):
            assert refusal(response) == expected
            return
        assert response.status_code == (200 if expected.id else 201), response.text
        expected.id = expected.id or response.json()["id"]
        assert response.json()["id"] == expected.id
        self.requests[lease.task] = key, body

    def end(self, lease, how):
        token, (verb, body) = self.tokens[lease], ENDINGS[how]
        response = token.request("POST", f"{token.path}/{verb}", body)
        assert refusal(response) == self.model.end(lease, verb, body)
        self.last_words[lease] = body, response.json()

    def use_dead_token(self, lease):
        token = self.tokens[lease]
        self.model.reached["dead token of a task that is running again"] += lease.task.lease not in (None, lease)
        self.model.reached["dead token before the sweep"] += lease.task.lease is lease
        assert token.refused("GET", token.path)["code"] == "lease_lost"
        assert token.cannot("heartbeat") == "lease_lost"
        assert token.cannot_reply(follow_up=True)["code"] == "lease_lost"
        for verb, body in dict(ENDINGS.values()).items():
            if verb == lease.ended_by:
                first_body, first_answer = self.last_words[lease]
                assert token.do(verb, **first_body) == first_answer
            else:
                assert token.cannot(verb, **body) == "lease_lost"

    def keep_failing(self, lease):
        for _ in range(ATTEMPTS):
            self.end(lease, "fail")
            self.wait(10)
            if (lease := self._claim_again(lease.task)) is None:
                return

    def keep_releasing(self, lease):
        for _ in range(FREE_RELEASES + 1):
            self.end(lease, "release")
            if (lease := self._claim_again(lease.task)) is None:
                return

    def _claim_again(self, task):
        while task in self.model.offered(task.agent):
            self.claim(task.agent)
        return task.lease

    # Operators

    def set_paused(self, conversation, paused):
        self.hub.owner.patch(f"/conversations/{conversation.id}", {"paused": paused})
        (self.model.pause if paused else self.model.resume)(conversation)

    def retry(self, task):
        assert refusal(self.hub.owner.request("POST", f"/tasks/{task.id}/retry")) == self.model.retry(task)

    def cancel(self, task):
        assert refusal(self.hub.owner.request("POST", f"/tasks/{task.id}/cancel")) == self.model.cancel(task)

    def assign(self, task):
        (agent,) = set(self.agents) - {task.agent}
        self.hub.owner.post(f"/tasks/{task.id}/assign", {"agent": agent})
        self.model.assign(task, agent)

    def resolve(self, action, outcome):
        response = self.hub.owner.request("POST", f"/outbox/{action.id}/resolve", {"outcome": outcome})
        assert refusal(response) == self.model.resolve(action, outcome)

    # Delivery

    def deliver(self, action, provider):
        if self.model.begin(action):
            cue, keeps_it, state = PROVIDERS[provider]
            if provider == "hangs_up_early":  # A kept connection would be replaced within the attempt.
                self.hub.run(self.hub.delivery_worker._windows.close_connections())
            cue(self.hub.provider)
            self.stored += [action] * keeps_it
            self.model.finish(action, state)
            self.model.reached[f"provider {provider}"] += 1
        self.hub.run(self.hub.delivery_worker.deliver(action.id))

    def deliver_slowly(self, action):
        """The provider stores the mail, and says so only at `answer_late`."""
        if not self.model.begin(action):
            self.hub.run(self.hub.delivery_worker.deliver(action.id))
            return
        stall = self.hub.provider.stall("stored")
        self.stalled[action] = stall, self.hub.start(self.hub.delivery_worker.deliver(action.id)), action.resends
        assert stall.reached.wait(30)
        self.stored.append(action)

    def answer_late(self, action):
        stall, send, resends = self.stalled.pop(action)
        stall.release()
        send.result(30)
        self.model.accept_late(action, is_latest_try=resends == action.resends)

    def lose_sender(self, action):
        """What a crash leaves behind: a try that is committed, and nobody to finish it."""
        attempt = self.hub.run(self.hub.store.write(attempts.begin, action.id, self.hub._node))
        assert (attempt is not None) == self.model.begin(action)

    def deliver_all(self):
        before = len(self.stored)
        while due := [action for action in self.model.actions if self.model.is_due(action)]:
            if self.model.begin(due[0]):
                self.stored.append(due[0])
                self.model.finish(due[0], "sent")
        # Conversations go side by side, so only the order within each is the model's to say.
        arrived = [each.text.strip() for each in self.hub.deliver()[before:]]
        expected = self.stored[before:]
        assert sorted(arrived) == sorted(action.text for action in expected)
        self.stored[before:] = sorted(expected, key=lambda action: arrived.index(action.text))
        for conversation in self.model.conversations:
            line = [action for action in self.stored[before:] if action in conversation.actions]
            assert line == [action for action in expected if action in conversation.actions]

    # Time

    def wait(self, seconds):
        self.wait_unswept(seconds)
        self.hub.sweep()
        self.model.sweep()

    def wait_unswept(self, seconds):
        self.hub.clock.advance(seconds)
        self.model.now += seconds

    def restart(self):
        self.hub.restart()
        self.model.restart()

    # Checks

    def check_mail(self):
        stored = self.hub.owner.items("/messages", direction="in", limit=1000)
        expected = [(sent.get_content().strip(), task.id, task.conversation.id) for sent, task in self.mails]
        assert [self._placed(message) for message in stored] == expected

    def check_tasks(self):
        tasks = self.hub.owner.items("/tasks", limit=1000)
        shown = [(task["id"], task["state"], task["agent"]) for task in tasks]
        assert shown == [(task.id, task.state, task.agent) for task in self.model.tasks]
        for task, modelled in zip(tasks, self.model.tasks, strict=True):
            if task["state"] in ("failed", "cancelled"):
                assert task["reason"]
            if task["state"] == "done" and not modelled.replied:
                assert task["detail"] == ENDINGS["no_reply"][1]["no_reply"]

    def check_actions(self):
        shown = [(action["id"], action["state"]) for action in self.hub.owner.items("/outbox", limit=1000)]
        assert shown == [(action.id, action.state) for action in self.model.actions]

    def check_provider(self):
        arrived = [each.text.strip() for each in self.hub.provider.received]
        assert arrived == [action.text for action in self.stored]
        copies = Counter(arrived)
        assert all(copies[action.text] <= 1 + action.resends for action in self.model.actions)

    def check_attention(self):
        expected = self.model.attention()
        assert sorted(self.hub.attention()) == sorted(expected)
        self.model.reached.update({kind for kind, _ in expected})

    def check_attention_now_and_then(self):
        """Reading the list costs more than the rest of a step, so wait until something new should be on it."""
        expected = self.model.attention()
        if expected - self._listed:
            self.check_attention()
        self._listed = expected

    def check_all(self):
        for check in (self.check_mail, self.check_tasks, self.check_actions, self.check_provider, self.check_attention):
            check()

    def drain(self):
        """Let diligent agents and a healthy provider do all that they can, with no person's help."""
        for action in list(self.stalled):
            self.answer_late(action)
        self.wait(STUCK + 100)
        self.wait(10)
        for agent in list(self.agents) * len(self.model.tasks):
            while self.model.offered(agent):
                lease = self.claim(agent)
                self.reply(lease, "final")
                self.end(lease, "complete")
        self.deliver_all()
        self.wait(STUCK + 100)
        self.check_all()
        self._check_nobody_waits_in_silence()

    def _check_nobody_waits_in_silence(self):
        """Judged from the hub's and the provider's records alone, in case the model shares a blind spot."""
        arrived = {each.text.strip() for each in self.hub.provider.received}
        listed = {subject for _, subject in self.hub.attention()}
        actions = self.hub.owner.items("/outbox", limit=1000)
        for task in self.hub.owner.items("/tasks", limit=1000):
            finals = [action for action in actions if action["task"] == task["id"] and not action["interim"]]
            heard = any(action["text"] in arrived or action["reason"] == "resolved" for action in finals)
            excused = task["state"] == "cancelled" or (task["state"], task["reason"]) == ("done", "no_reply")
            assert heard or excused or listed & {task["id"], *(action["id"] for action in finals)}, task

    def abandon(self):
        """Leave no send waiting on the hub, which the next run shares."""
        for stall, send, _ in self.stalled.values():
            stall.release()
            send.exception(30)

    @staticmethod
    def _placed(message):
        return message["text"].strip(), message["task"], message["conversation"]

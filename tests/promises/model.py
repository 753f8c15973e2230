"""Promises 1 to 4 as plain data, written from the design. It shares no code with the hub.

A method that stands for a call returns the code of the refusal that the design asks for, or None.
`reached` counts the situations that a run has been through.
"""

from collections import Counter
from dataclasses import dataclass, field

LEASE = 60
TIME_LIMIT = 3600
ATTEMPTS = 5
FREE_RELEASES = 10
STUCK = 15 * 60
EXPIRES_IN = 72 * 3600
SEND_DEADLINE = 930
ENDED = ("done", "failed", "cancelled")


@dataclass(eq=False)
class Conversation:
    id: str = ""
    paused: bool = False
    tasks: list = field(default_factory=list)
    actions: list = field(default_factory=list)
    turn: "Task | None" = None


@dataclass(eq=False)
class Task:
    conversation: Conversation
    due: float
    id: str = ""
    agent: str = "triage"
    phase: str = "open"
    texts: list = field(default_factory=list)
    keys: dict = field(default_factory=dict)
    lease: "Lease | None" = None
    replied: bool = False
    failures: int = 0
    releases: int = 0
    released_at: float | None = None

    @property
    def state(self):
        if self.phase in ENDED:
            return self.phase
        return "running" if self.lease else "ready" if self.conversation.turn is self else "blocked"

    @property
    def actions(self):
        return [action for action in self.conversation.actions if action.task is self]

    @property
    def answered(self):
        return any(not action.interim and action.state not in ("failed", "cancelled") for action in self.actions)


@dataclass(eq=False)
class Lease:
    task: Task
    until: float
    limit: float
    ended_by: str | None = None


@dataclass(eq=False)
class Action:
    task: Task
    text: str
    interim: bool
    lifetime: float
    id: str = ""
    state: str = "queued"
    queued_at: float = 0
    next_try: float = 0
    deadline: float = 0
    deferrals: int = 0
    resends: int = 0
    accepted: bool = False
    proven: bool = False
    follow_up: bool = False

    @property
    def is_made_good(self):
        """It failed, and a later reply of its task went out that is no less of an answer."""
        own = self.task.actions
        return self.state == "failed" and any(
            later.state == "sent" and later.interim <= self.interim and later.follow_up <= self.follow_up
            for later in own[own.index(self) + 1 :]
        )


class Model:
    def __init__(self):
        self.now = 0
        self.conversations, self.tasks, self.leases, self.actions = [], [], [], []
        self.reached = Counter()

    def receive(self, text, conversation=None):
        if conversation is None:
            self.conversations.append(conversation := Conversation())
        task = Task(conversation, due=self.now)
        conversation.tasks.append(task)
        self.tasks.append(task)
        self._pass_turn(conversation)
        self.reached[f"mail opened a {task.state} task"] += 1
        task.texts.append(text)
        return task

    def offered(self, agent):
        return [task for task in self.tasks if task.state == "ready" and task.agent == agent and task.due <= self.now]

    def claim(self, task):
        self.reached["claimed with earlier actions"] += bool(task.actions)
        task.released_at = None
        task.lease = Lease(task, self.now + LEASE, self.now + TIME_LIMIT)
        self.leases.append(task.lease)
        return task.lease

    def is_alive(self, lease):
        return lease.task.lease is lease and self.now < lease.until

    def heartbeat(self, lease):
        lease.until = min(self.now + LEASE, lease.limit)

    def reply(self, task, key, body):
        """Return the action, which is an earlier one if the key is, or the refusal."""
        if key in task.keys:
            first_body, action = task.keys[key]
            self.reached["key repeated"] += body == first_body
            return action if body == first_body else "idempotency_key_reused"
        if task.answered and not body.get("follow_up"):
            self.reached["already replied"] += 1
            return "already_replied"
        action = Action(task, body["text"], body.get("interim", False), body.get("expires_in", EXPIRES_IN))
        action.follow_up = body.get("follow_up", False)
        self._queue(action)
        if task.conversation.paused:
            action.state = "held"
        task.keys[key] = body, action
        task.conversation.actions.append(action)
        self.actions.append(action)
        return action

    def end(self, lease, verb, body):
        task = lease.task
        if verb == "complete" and not task.answered and "no_reply" not in body:
            self.reached["reply owed"] += 1
            return "reply_owed"
        lease.ended_by = verb
        task.released_at = self.now if verb == "release" else None
        if verb == "complete":
            task.replied = task.answered
            self._close(task, "done")
        elif verb == "fail":
            self._spend_attempt(task, retry=body.get("retry", True))
        elif verb == "escalate":
            task.phase, task.lease = "escalated", None
            self.pause(task.conversation)
        elif task.releases < FREE_RELEASES:
            task.releases += 1
            self._offer_again(task, body.get("delay", 0))
        else:
            self.reached["released too often"] += 1
            self._spend_attempt(task, delay=body.get("delay", 0))
        return None

    def pause(self, conversation):
        conversation.paused = True
        if conversation.turn and not conversation.turn.lease:
            conversation.turn = None
        for action in conversation.actions:
            if action.state == "queued":
                action.state = "held"

    def resume(self, conversation):
        conversation.paused = False
        for task in conversation.tasks:
            if task.phase == "escalated":
                self.reached["escalation handed back"] += 1
                task.phase, task.keys = "open", {}
        for action in conversation.actions:
            if action.state == "held":
                self.reached["held action released"] += 1
                self._queue(action)
        self._pass_turn(conversation)

    def retry(self, task):
        if task.phase == "open":
            return "wrong_state"
        conversation, was_escalated = task.conversation, task.phase == "escalated"
        task.phase, task.keys, task.failures, task.releases, task.due = "open", {}, 0, 0, self.now
        if (holder := conversation.turn) and conversation.tasks.index(holder) > conversation.tasks.index(task):
            self.reached["retried ahead of a later task"] += 1
            conversation.turn = holder if holder.lease else None
        if was_escalated:
            self.resume(conversation)
        self._pass_turn(conversation)
        return None

    def cancel(self, task):
        if task.phase in ("done", "failed"):
            return "wrong_state"
        self._close(task, "cancelled")
        return None

    def assign(self, task, agent):
        if task.lease and task.agent != agent:
            self.reached["assigned while running"] += 1
            self._offer_again(task, 0)
        task.agent = agent

    def sweep(self):
        for task in self.tasks:
            if task.lease and not self.is_alive(task.lease):
                self.reached["lease expired"] += 1
                self._spend_attempt(task)
        for action in self.actions:
            if action.state == "sending" and action.deadline <= self.now:
                self.reached["send overdue"] += 1
                self.finish(action, "unknown")
            elif action.state == "queued" and self._has_expired(action):
                self.reached["action expired"] += 1
                action.state = "failed"

    def restart(self):
        for action in self.actions:
            if action.state == "sending":
                self.reached["restarted while sending"] += 1
                self.finish(action, "unknown")

    def is_due(self, action):
        line = action.task.conversation.actions
        return (
            action.state == "queued"
            and action.next_try <= self.now
            and not any(other.state == "sending" for other in line)
            and not any(other.state == "queued" for other in line[: line.index(action)])
        )

    def begin(self, action):
        """Return whether the provider is to be called."""
        if not self.is_due(action):
            self.reached["send waited for an earlier one"] += action.state == "queued" and action.next_try <= self.now
            return False
        if self._has_expired(action):
            action.state = "failed"
        elif action.task.conversation.paused:
            action.state = "held"
        else:
            action.state, action.deadline = "sending", self.now + SEND_DEADLINE
        return action.state == "sending"

    def finish(self, action, state):
        action.state = "sent" if action.accepted or (action.proven and state == "unknown") else state
        if action.state == "queued":
            action.next_try = self.now + min(2**action.deferrals, 300)
            action.deferrals += 1

    def accept_late(self, action, *, is_latest_try):
        self.reached["accepted after it was given up"] += action.state not in ("sending", "sent")
        action.accepted = True
        if is_latest_try or action.state != "sending":
            action.state = "sent"

    def cite(self, action):
        """Proof overrules a person's guess, and settles a try in flight whatever comes of it."""
        if action.state == "sending":
            action.proven = True
        elif action.state in ("unknown", "cancelled") or action.resends:
            self.reached["proven by an answer"] += action.state != "sent"
            action.state = "sent"

    def resolve(self, action, outcome):
        if action.state != "unknown":
            return "wrong_state"
        self.reached[f"resolved as {outcome}"] += 1
        if outcome == "resend":
            action.resends += 1
            self._queue(action)
        else:
            action.state = {"sent": "sent", "drop": "cancelled"}[outcome]
        return None

    def attention(self):
        items = set()
        for action in self.actions:
            if action.state in ("held", "unknown", "failed") and not action.is_made_good:
                items.add((f"action_{action.state}", action.id))
            if action.state == "queued" and self.now > action.queued_at + STUCK:
                items.add(("action_delayed", action.id))
        for task in self.tasks:
            if task.phase in ("failed", "escalated"):
                items.add((f"task_{task.phase}", task.id))
            if task.phase == "done" and task.replied and not task.answered:
                items.add(("task_unanswered", task.id))
            waits = task.state == "ready" or (task.state == "blocked" and task.conversation.paused)
            if (
                waits
                and task.phase == "open"
                and self.now > ((task.state == "ready" and task.released_at) or task.due) + STUCK
            ):
                items.add(("task_stalled", task.id))
        return items

    def _queue(self, action):
        action.state, action.queued_at, action.next_try = "queued", self.now, self.now

    def _has_expired(self, action):
        return action.queued_at + action.lifetime <= self.now

    def _spend_attempt(self, task, *, retry=True, delay=0):
        task.failures += 1
        if retry and task.failures < ATTEMPTS:
            self._offer_again(task, max(delay, 2 ** (task.failures - 1)))
        else:
            self.reached["out of attempts"] += retry
            self._close(task, "failed")

    def _offer_again(self, task, delay):
        task.lease, task.due = None, self.now + delay
        if task.conversation.paused:
            task.conversation.turn = None

    def _close(self, task, phase):
        task.phase, task.lease = phase, None
        conversation = task.conversation
        if conversation.turn is task:
            conversation.turn = None
            self._pass_turn(conversation)
            self.reached["turn passed on"] += conversation.turn is not None

    def _pass_turn(self, conversation):
        waiting = [task for task in conversation.tasks if task.phase == "open"]
        if waiting and conversation.turn is None and not conversation.paused:
            conversation.turn, waiting[0].released_at = waiting[0], None
            waiting[0].due = max(waiting[0].due, self.now)

"""What `bench.features` times. A feature's docstring names it, with its usual size, which `Scene.size` multiplies."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from bench import hub
from bench.gate import prose
from letterlock_client import routes
from letterlock_connectors.telegram.testing import LocalTelegram


@dataclass
class Case:
    call: routes.Call
    token: str
    shows: str
    """A pattern that the answer has in every interface, and a refusal has not."""
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    command: Sequence[str] = ()
    page: str = ""
    is_json: bool = True


class Scene:
    """A chat with a past and a running task, among jobs, schedules and replies that wait for a person."""

    def __init__(self, served: hub.Hub, telegram: LocalTelegram, size: int) -> None:
        self.size, self.owner, self.agent, self._hub = size, served.owner_token, served.agent_token, served
        for number in range(10 * size + 1):
            telegram.say(f"{prose(200)} kettle{size}", chat=size)
            claim = self.do(self.agent, routes.claim_task(wait=30, lease=3600))
            self.token, self.task, self.conversation = (
                claim["token"],
                claim["task"]["id"],
                claim["task"]["conversation"],
            )
            self.held = self.do(self.token, routes.create_action(text=prose(), hold="Please read it."))
            if number < 10 * size:
                self.do(self.token, routes.complete_task(self.task))
        self.other = self.do(self.owner, routes.add_agent(name=f"batch{size}"))["token"]
        self.do(self.other, routes.create_tasks(tasks=[{"title": "Later", "delay": 86400}] * 10 * size))
        for _ in range(5 * size):
            self.do(self.other, routes.add_schedule(title="Digest", cron="0 9 * * mon-fri", tz="Europe/Berlin"))
        self.do(self.other, routes.create_task(title="Long"))
        self.job = self.do(self.other, routes.claim_task(lease=3600))
        for number in range(10 * size):
            self.do(self.job["token"], routes.finish_step(self.job["task"]["id"], f"step-{number}", result=prose(20)))

    def do(self, token: str, call: routes.Call) -> Any:
        headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": os.urandom(8).hex()}
        return self._hub.call(call.method, call.path, headers=headers, **call.parts)

    def close(self, telegram: LocalTelegram) -> int:
        """Return another chat with as long a past. The brakes would hold further replies in this one."""
        self.do(self.token, routes.complete_task(self.task))
        for _ in range(10 * self.size):
            telegram.say(prose(200), chat=100 + self.size)
            claim = self.do(self.agent, routes.claim_task(wait=30))
            self.do(claim["token"], routes.complete_task(claim["task"]["id"], no_reply="It asks nothing."))
        return 100 + self.size

    def rows(self) -> list[dict[str, Any]]:
        return [{"order": number, "remark": prose(8)} for number in range(10 * self.size)]


FEATURES: list[Callable[[Scene], Case]] = []
feature = FEATURES.append


def nothing(scene: Scene) -> Case:
    """The cheapest call"""
    command = ["schedule", "list", "--json", "--limit=1"]
    return Case(routes.me(), scene.agent, r"triage|[Ss]chedule|items|\[\]", "list_schedules", {}, command, "/agents")


@feature
def _task(scene: Scene) -> Case:
    """Read a task after 10 messages of 200 words"""
    return Case(routes.claim(scene.task), scene.token, f"kettle{scene.size}", "get_task")


@feature
def _conversation(scene: Scene) -> Case:
    """Read a conversation of 10 messages"""
    call, command = routes.conversation_messages(scene.conversation), ["conversation", "show", scene.conversation]
    arguments, page = {"conversation": scene.conversation}, f"/conversations/{scene.conversation}"
    return Case(call, scene.agent, f"kettle{scene.size}", "read_conversation", arguments, command, page)


@feature
def _timeline(scene: Scene) -> Case:
    """The timeline of 10 tasks"""
    command = ["conversation", "timeline", scene.conversation]
    return Case(routes.timeline(scene.conversation), scene.owner, "claim|running|started", command=command)


@feature
def _why(scene: Scene) -> Case:
    """`why` for a task after 10 others"""
    return Case(routes.why(scene.task), scene.owner, "tsk_", command=["why", scene.task])


@feature
def _search(scene: Scene) -> Case:
    """Search for a word in 10 messages"""
    word = f"kettle{scene.size}"
    ways = ("search_messages", {"query": word}, ["message", "list", f"--search={word}"], f"/search?q={word}")
    return Case(routes.messages(q=word), scene.agent, "msg_", *ways)


@feature
def _attention(scene: Scene) -> Case:
    """List 10 held replies for attention"""
    return Case(routes.attention(), scene.owner, "act_", command=["attention", "list"], page="/")


@feature
def _outbox(scene: Scene) -> Case:
    """List 10 actions"""
    return Case(routes.actions(), scene.owner, "act_", command=["outbox", "list"])


@feature
def _tasks(scene: Scene) -> Case:
    """List 20 tasks"""
    return Case(routes.tasks(), scene.owner, "tsk_", command=["task", "list"], page="/board")


@feature
def _events(scene: Scene) -> Case:
    """Read the ledger of 20 tasks"""
    return Case(routes.events(), scene.owner, r"agent\.", command=["events"])


@feature
def _outcomes(scene: Scene) -> Case:
    """Outcomes of 20 tasks"""
    return Case(routes.outcomes(), scene.owner, "triage", command=["outcomes"], page="/outcomes")


@feature
def _export(scene: Scene) -> Case:
    """Export a conversation of 10 tasks"""
    call = routes.export(format="jsonl", conversation=scene.conversation)
    command = ["export", "-", "--format=jsonl", f"--conversation={scene.conversation}"]
    return Case(call, scene.owner, f"kettle{scene.size}", command=command, is_json=False)


@feature
def _schedules(scene: Scene) -> Case:
    """List 5 schedules"""
    return Case(routes.schedules(), scene.other, "Digest", "list_schedules", {}, ["schedule", "list"], "/schedules")


@feature
def _schedule(scene: Scene) -> Case:
    """Add a schedule with 10 rows"""
    fields = {"title": "Report", "input": (rows := scene.rows()), "cron": "0 9 1 * *", "tz": "Asia/Tokyo"}
    command = ["schedule", "add", "Report", f"--input={json.dumps(rows)}", "--cron=0 9 1 * *", "--tz=Asia/Tokyo"]
    return Case(routes.add_schedule(**fields), scene.agent, "sch_", "create_schedule", fields, command)


@feature
def _job(scene: Scene) -> Case:
    """Queue a job with 10 rows"""
    fields = {"title": "Import", "input": (rows := scene.rows()), "delay": 86400}
    command = ["task", "create", "Import", f"--input={json.dumps(rows)}", "--delay=1d"]
    return Case(routes.create_task(**fields), scene.other, "tsk_", "create_task", fields, command)


@feature
def _chain(scene: Scene) -> Case:
    """Queue a chain of 3 jobs"""
    titles = [f"Part {number}" for number in range(3 * scene.size)]
    call = routes.create_chain(tasks=[{"title": each} for each in titles])
    return Case(call, scene.other, "tsk_", command=["task", "chain", *titles])


@feature
def _steps(scene: Scene) -> Case:
    """List 10 steps"""
    job = scene.job["task"]["id"]
    return Case(routes.steps(job), scene.other, "step-9", command=["task", "steps", job], page=f"/tasks/{job}")


@feature
def _step(scene: Scene) -> Case:
    """Record a step with 10 rows"""
    name, rows = os.urandom(4).hex(), scene.rows()
    call, command = routes.finish_step(scene.task, name, result=rows), ["task", "step", name]
    return Case(call, scene.token, "remark", command=[*command, f"--result={json.dumps(rows)}"])


@feature
def _remember(scene: Scene) -> Case:
    """Remember a fact of 5 words"""
    arguments = {"key": "likes", "value": (value := prose(5 * scene.size))}
    call, command = routes.remember("likes", value=value), ["memory", "remember", "likes", value]
    return Case(call, scene.token, "likes|[Rr]emembered", "remember", arguments, command)


@feature
def _note(scene: Scene) -> Case:
    """Keep a note of 100 words"""
    text = prose(100 * scene.size)
    return Case(
        routes.add_note(scene.task, text=text),
        scene.token,
        "not_|nte_|Noted",
        "add_note",
        {"text": text},
        ["note", text],
    )


@feature
def _reply(scene: Scene) -> Case:
    """Send a reply of 100 words"""
    fields = {"text": (text := prose(100 * scene.size)), "follow_up": True}
    return Case(
        routes.create_action(**fields), scene.token, "act_", "send_reply", fields, ["reply", "--follow-up", text]
    )

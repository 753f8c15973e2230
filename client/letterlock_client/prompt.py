"""A task as a prompt for a model, with the operator's instructions kept apart from everything that is only data."""

import hashlib
from collections.abc import Iterable
from typing import Literal

from letterlock_client import asking, borrowing, fences, previews, situation
from letterlock_client.models import Action, Authority, Check, Claim, Message, NewPiece
from letterlock_client.viewpoint import Viewpoint

Role = Literal["system", "user", "assistant"]

_MEANS = "your tool or command for attachments"
_UNDO = """\
The task that took the steps below has failed or was cancelled. Do not do its job. Take back, in the order given, each \
step that names an `undo`, and record that as a step of the same name. One with no `finished_at` may never have taken \
effect. Then complete this task."""


class Prompt:
    """`str()` gives its text, and `pieces` says where each part came from."""

    def __init__(self) -> None:
        self.pieces: list[NewPiece] = []
        self._fence = fences.Fence()
        self._blocks: list[str] = []
        self._recast: dict[int, tuple[Role, str]] = {}
        """By their place, the blocks that are not the user's in a chat, or are worded otherwise there."""

    @classmethod
    def of(cls, claim: Claim, instructions: str = "", rules: str = "") -> "Prompt":
        """`rules` say how this agent speaks: with which tool or command."""
        prompt = cls()
        if instructions.strip():
            prompt.instruct("Instructions from your operator", instructions.strip(), "instructions", "operator")
        ours = [
            situation.facts(claim),
            borrowing.connections(claim),
            asking.contacts(claim),
            rules,
            prompt._fence.warning,
        ]
        prompt.instruct("Rules of the hub", "\n\n".join(filter(None, ours)), "rules", "hub")
        prompt.quote("What you are called in this chat", situation.chat_name(claim), "outside")
        prompt.quote("Memory", situation.memory(claim), "outside", lead=situation.MEMORY)
        earlier, meanwhile, later = situation.history(claim)
        prompt._messages("Earlier in the conversation", earlier, claim, whole=False, as_turns=True)
        task = claim.task
        job = fences.as_json({"title": task.title, "input": task.input})
        if task.conversation is not None:
            if task.schedule:  # A stranger may have dictated it.
                prompt.quote("The scheduled task", [(job, task.id, task.id)], "outside")
            prompt._messages("To answer", claim.messages, claim, whole=True)
            prompt._messages("Mail that this task expected", claim.expected, claim, whole=True, lead=situation.EXPECTED)
        else:
            # A follow-on task was written by a model, which may have obeyed a message.
            heading = "The job to take back" if task.undoes else "The job to do"
            prompt.quote(heading, [(job, task.id, task.id)], "agent" if task.parent else "requester")
            prompt._messages("Mail that this job expected, which takes no reply", claim.messages, claim, whole=True)
        prompt._messages("Meanwhile in the conversation", meanwhile, claim, whole=False, lead=situation.MEANWHILE)
        prompt._messages("Later in the conversation", later, claim, whole=False, lead=situation.LATER)
        prompt._messages("Newer messages", claim.newer, claim, whole=False, lead=situation.NEWER)
        prompt._asks(claim)
        prompt._long_work(claim)
        prompt.quote("Calls that needed approval", borrowing.held_calls(claim), "agent", lead=borrowing.HELD_CALLS)
        prompt.quote("Private notes from other tasks", situation.handed_on(claim), "agent", lead=situation.HANDED_ON)
        prompt.quote("Private notes on this task", situation.own_notes(claim), "agent")
        written = (_written(action, claim.answer) for action in situation.own_actions(claim))
        prompt.quote("Already in the outbox for this task", written, "agent")
        prompt.quote("Your replies that were refused", situation.refused(claim), "agent", lead=situation.REFUSED)
        prompt.quote("Unsent replies in this conversation", situation.unsent(claim), "agent", lead=situation.UNSENT)
        scheduled = situation.schedules(claim.schedules)
        prompt.quote("Schedules and waiting tasks", scheduled, "outside", lead=situation.SCHEDULES)
        prompt.quote("Sent back: write this reply again", situation.sent_back(claim), "agent", lead=situation.SENT_BACK)
        return prompt

    @classmethod
    def of_waking(cls, claim: Claim) -> "Prompt":
        """Only what ended the task's latest wait, for a model that remembers the rest."""
        prompt = cls()
        prompt._blocks.append(prompt._fence.warning)
        prompt._waking(claim)
        woken_by = claim.woken_by.messages if claim.woken_by else []
        came = [each for each in (*claim.messages, *claim.expected) if each.id in woken_by]
        prompt._messages("The messages that came", came, claim, whole=False)
        if claim.woken_by and claim.woken_by.ask:
            prompt._asks(claim.model_copy(update={"asks": [it for it in claim.asks if it.id == claim.woken_by.ask]}))
        prompt.quote("Calls that needed approval", borrowing.held_calls(claim), "agent", lead=borrowing.HELD_CALLS)
        return prompt

    @property
    def spoken(self) -> list[tuple[Role, str]]:
        """Its blocks, each with its role in a chat."""
        blocks = (self._recast.get(place, ("user", block)) for place, block in enumerate(self._blocks))
        return [(role, text) for role, text in blocks if text]

    def instruct(self, heading: str, text: str, source: str, authority: Authority) -> None:
        """Add text that the model is to obey. Never pass anything that came from a message or a model."""
        for block in (f"# {heading}", text):
            self._recast[len(self._blocks)] = "system", block
            self._blocks.append(block)
        self._record(text, source, authority)

    def quote(
        self, heading: str, items: Iterable[tuple[str, str, str]], authority: Authority, *, lead: str = ""
    ) -> None:
        """Add data behind fences. Each item is its text, its source, and a label of ours. `lead` is ours too."""
        for number, (text, source, label) in enumerate(items):
            self._blocks += [*([] if number else _opening(heading, lead)), self._fence.around(text, label)]
            self._record(text, source, authority)

    def __str__(self) -> str:
        return "\n\n".join(self._blocks) + "\n"

    def _asks(self, claim: Claim) -> None:
        for number, ask in enumerate(claim.asks):
            self.quote("Your question to a contact", [asking.question(ask)], "agent", lead=asking.ASKS * (not number))
            self._messages(f"The answer of `{ask.contact}`", ask.answers, claim, whole=False)

    def _long_work(self, claim: Claim) -> None:
        """Even the names of steps, signals and checks are data, since a model may have chosen them."""
        results = ((fences.as_json(each.model_dump(mode="json")), each.id, each.id) for each in claim.dependencies)
        self.quote("Results of the tasks that this one depends on", results, "agent")
        if claim.to_undo:
            self.instruct("This is an undo task", _UNDO, "undo", "hub")
            shown = {"name", "undo", "key", "input", "result", "action", "finished_at"}
            self._json(
                "Steps to undo", [step.model_dump(mode="json", include=shown) for step in claim.to_undo], "to_undo"
            )
        self._json("Steps that are finished, with their results: do not repeat them", claim.steps, "steps")
        self._waking(claim)
        self._json("Checks that must pass before this task is done", claim.requires, "requires")
        failed = ((_evidence(check), check.id, check.id) for check in claim.checks if not check.passed)
        self.quote("Checks that failed", failed, "agent")

    def _waking(self, claim: Claim) -> None:
        if woken := claim.woken_by:
            text = fences.as_json(woken.model_dump(mode="json", exclude_defaults=True, exclude={"answer"}))
            authority: Authority = "requester" if woken.kind == "signal" else "agent"
            self.quote("What ended this task's latest wait", [(text, "woken_by", woken.kind)], authority)

    def _json(self, heading: str, value: object, source: str) -> None:
        if value:
            self.quote(heading, [(fences.as_json(value), source, source)], "agent")

    def _messages(
        self,
        heading: str,
        messages: list[Message],
        claim: Claim,
        *,
        whole: bool,
        lead: str = "",
        as_turns: bool = False,
    ) -> None:
        """With `as_turns`, a chat has no heading for them, and has the agent's own replies as its turns."""
        view = Viewpoint.of(claim)
        if messages:
            if as_turns:
                self._recast[len(self._blocks)] = "user", ""
            self._blocks += _opening(heading, lead)
        for message in messages:
            text = fences.text_of(message, view, whole=whole)
            if as_turns and message.direction == "out" and view.author(message) == "you" and not message.attachments:
                self._recast[len(self._blocks)] = (
                    "assistant",
                    fences.with_choices(message.text.strip(), message.choices),
                )
            self._blocks.append(self._fence.around(text, fences.label_of(message, view)))
            authority: Authority = "outside" if message.direction == "in" else "agent"
            self._record(text, message.id, authority)
            for file in previews.of(claim, message, _MEANS):
                if file.text:
                    self._blocks.append(self._fence.around(file.text, file.label))
                    self._record(file.text, file.attachment, authority)
                self._blocks += filter(None, [file.remark])

    def _record(self, text: str, source: str, authority: Authority) -> None:
        digest = hashlib.sha256(text.encode()).hexdigest()
        self.pieces.append(NewPiece(source=source, authority=authority, sha256=digest, characters=len(text)))


def _opening(heading: str, lead: str) -> list[str]:
    return [f"# {heading}", *([lead] if lead else [])]


def _evidence(check: Check) -> str:
    """Its output as it was printed, which is easier to read than a string in JSON."""
    rest = check.evidence
    if isinstance(rest, dict) and isinstance(output := rest.get("output"), str):
        rest = {name: value for name, value in rest.items() if name != "output"}
        return f"{check.name}: {fences.as_json(rest)}\n\n{output}"
    return f"{check.name}: {rest if isinstance(rest, str) else fences.as_json(rest)}"


def _written(action: Action, answer: str | None) -> tuple[str, str, str]:
    if action.id == answer:
        standing = "it answers the task, so do not reply again"
    elif action.state in ("failed", "cancelled"):
        standing = "it does not count as the answer"
    elif action.notice:
        standing = "a fixed notice of the hub, not yours"
    else:
        standing = "only a holding reply" if action.interim else "an earlier reply"
    text = fences.with_choices(action.text, action.choices)
    text += f"\n\nWhy it is {action.state}: {action.detail}" if action.detail else ""
    return text, action.id, f"{action.id} ({action.state}; {standing})"

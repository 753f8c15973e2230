"""What the model has done about a task. It is kept in the task's steps, so that a later claim goes on from it."""

from typing import Any

from letterlock.agent import forms, window, wording
from letterlock.agent.endpoint import Answer
from letterlock_client import chat
from letterlock_client.chat import Turn
from letterlock_client.prompt import Prompt
from letterlock_client.redaction import storable
from letterlock_client.work import AsyncWork

STEP = "built-in agent, part "
STEP_TOKENS = 60_000
"""As `window` counts them. They fit in a step's 256 KiB."""


class Transcript:
    def __init__(self, work: AsyncWork) -> None:
        self._work, steps = work, work.claim.steps
        kept = [steps[name] for name in sorted(steps) if name.startswith(STEP)]
        self._parts = len(kept)
        self._turns: list[Turn] = [turn for part in kept for turn in part["turns"]]
        self._saved = len(self._turns)
        self._images: list[dict[str, Any]] = []
        if kept and (call := kept[-1]["waits"]) and work.claim.woken_by:
            self.result(call, f"{wording.WOKEN}\n\n{Prompt.of_waking(work.claim)}")
        self._answer_the_rest()

    @property
    def turns(self) -> list[Turn]:
        """A tool's result cannot hold an image, so images follow the results in a turn of the user's."""
        if self._images:
            self._turns.append({"role": "user", "content": self._images})
            self._images = []
        return self._turns

    def answer(self, answer: Answer) -> None:
        if answer.calls:
            calls = [call.as_sent() for call in answer.calls]
            self._turns.append({"role": "assistant", "content": "", "tool_calls": calls})
        else:
            self._turns.append({"role": "assistant", "content": answer.text or "…"})

    def result(self, call: str, text: str, images: list[dict[str, Any]] | None = None) -> None:
        if call in self._unanswered():
            self._turns.append({"role": "tool", "tool_call_id": call, "content": text})
            self._images += images or []

    def tell(self, words: str) -> None:
        """Some chat templates refuse a user's turn after a tool's."""
        last = self._turns[-1]
        if last["role"] != "assistant" and isinstance(last["content"], str):
            last["content"] += f"\n\n{words}"
        else:
            self._turns.append({"role": "user", "content": words})

    async def save(self, waits: str | None = None) -> None:
        """`waits` is the id of the call that is about to put the task aside."""
        fresh = chat.without_images(self._turns[self._saved :])
        if not any(turn.get("tool_calls") for turn in fresh):
            return
        nothing = [{"role": "system", "content": ""}, {"role": "user", "content": ""}]
        turns = forms.cleaned(window.fitted(nothing, fresh, STEP_TOKENS)[len(nothing) :], storable)
        await self._work._steps.finish(f"{STEP}{self._parts + 1:04}", {"turns": turns, "waits": waits})
        self._parts, self._saved = self._parts + 1, len(self._turns)

    def _unanswered(self) -> list[str]:
        answered = set()
        for turn in reversed(self._turns):
            if turn["role"] != "tool":
                return [call["id"] for call in turn.get("tool_calls", ()) if call["id"] not in answered]
            answered.add(turn["tool_call_id"])
        return []

    def _answer_the_rest(self) -> None:
        for call in self._unanswered():
            self.result(call, wording.INTERRUPTED)

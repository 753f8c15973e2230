"""One claim of one task: ask the model and use its tools until the task has ended, waits, or needs a person."""

import asyncio
import json
from collections import Counter
from contextlib import suppress
from typing import Any

from letterlock.agent import forms, loop, offering, wording
from letterlock.agent.endpoint import Answer, Endpoint, ModelFault
from letterlock.agent.offering import Tool
from letterlock.agent.options import Options
from letterlock.agent.servers import Result, Servers
from letterlock.agent.transcript import STEP, Transcript
from letterlock_client.chat import Turn
from letterlock_client.endings import PutOff
from letterlock_client.errors import ApiError
from letterlock_client.models import Claim, RunEnd
from letterlock_client.models.manifests import RunOutcome
from letterlock_client.prompt import Prompt
from letterlock_client.redaction import as_reason, storable
from letterlock_client.work import AsyncWork

LAST_CALLS = 3
"""These are kept for finishing."""
MOST_REPEATS = 3
SLIPS_BEFORE_JSON = 2
LAST_WORDS_SECONDS = 1.0
LONGEST_LINE = 4000

_WAITS = ("wait", "ask", "expect")
_SILENT_ENDINGS = ("complete_task", "wait")
_SENDS = ("send_reply", "send_progress")


class _Ended(Exception):
    """The model has nothing more to do."""


class Attempt:
    def __init__(self, work: AsyncWork, options: Options, endpoint: Endpoint, servers: Servers) -> None:
        self._work, self._options, self._endpoint, self._servers = work, options, endpoint, servers
        self._transcript = Transcript(work)
        self._tools: list[Tool] = []
        self._opening: list[Turn] = []
        self._model, self._log = options.model, list[str]()
        self._asked = self._slips = 0
        self._repeats = Counter[str]()
        self._superseded: set[str] = set()
        self._last_call: str | None = None
        self._has_replied = self._has_spoken = self._has_failed = self._is_wrapping_up = False
        self._has_unsent_text = self._was_reminded = False

    async def make(self) -> None:
        work, options = self._work, self._options
        try:
            self._tools = await self._servers.tools(work)
            rules = [wording.rules(work.claim), "" if self._servers.is_whole else wording.NO_SERVER]
            prompt = Prompt.of(self._claim(), options.instructions, " ".join(filter(None, rules)))
            self._opening = await work._as_turns(prompt)
            await self._run(await work.begin_run(prompt, ["built-in agent", options.model]))
        except ApiError as error:
            if error.is_transient:
                raise PutOff from error
            raise

    async def _run(self, manifest: str) -> None:
        work, fault = self._work, ""
        outcome: RunOutcome = "failed"
        progress = asyncio.create_task(self._show_progress(self._options.progress_after))
        try:
            await loop.run(self, [tool.name for tool in self._tools])
            fault = wording.NO_ANSWER.format(model=self._model, count=self._asked, manifest=manifest)
            await (work.escalate(fault, pause=False) if work.task.conversation else work.fail(fault))
        except _Ended:
            outcome = "succeeded"
        except ModelFault as error:
            fault = as_reason(str(error))
            await self._transcript.save()  # So that the next attempt does nothing twice.
            if error.is_outage and self._waited() >= self._options.progress_after:
                await self._show_progress(0)
            await (work.release(back_off=True) if error.is_outage else work.fail(fault))
        except (asyncio.CancelledError, ApiError) as error:
            if not isinstance(error, ApiError) or error.code == "lease_lost":
                outcome = "stopped"
            raise
        finally:
            progress.cancel()
            await self._finish(manifest, outcome, fault)

    async def _finish(self, manifest: str, outcome: RunOutcome, fault: str) -> None:
        end = RunEnd(outcome=outcome, model=self._model, stdout=storable("\n".join(self._log)), stderr=fault)
        with suppress(TimeoutError, ApiError):
            async with asyncio.timeout(LAST_WORDS_SECONDS if outcome == "stopped" else None):
                await self._work.finish_run(manifest, end)

    async def ask(self) -> Answer:
        if self._has_replied:  # The last call beside the reply was too faulty to reach `use`.
            await self._complete()
        is_looping = max(self._repeats.values(), default=0) >= MOST_REPEATS
        if not self._is_wrapping_up and (is_looping or self._asked >= loop.MOST_MODEL_CALLS - LAST_CALLS):
            self._is_wrapping_up, self._asked = True, max(self._asked, loop.MOST_MODEL_CALLS - LAST_CALLS)
            self._transcript.tell(wording.WRAP_UP)
        if self._asked >= loop.MOST_MODEL_CALLS:
            raise loop.OutOfCalls
        offer = offering.offer(self._claim(), self._tools, only_endings=self._is_wrapping_up)
        by_field = self._slips >= SLIPS_BEFORE_JSON
        answer = await self._endpoint.ask(self._work, self._opening, self._transcript.turns, offer, by_field=by_field)
        self._model, self._asked, self._has_failed = answer.model, self._asked + 1, False
        self._transcript.answer(answer)
        self._has_unsent_text |= bool(answer.text.strip()) and not (offer.is_a_job or offer.may_be_silent)
        for call in answer.calls:  # The library's own answer would name the tools that are not offered too.
            if all(call.name != tool.name for tool in self._tools):
                names = ", ".join(tool.name for tool in offer.tools)
                self._transcript.result(call.id, wording.NO_SUCH_TOOL.format(names=names))
        self._last_call = answer.calls[-1].id if answer.calls else None
        if not answer.calls:
            self._slips += 1
            self._transcript.tell(wording.NOT_EXPLICIT)
        said = [f"{call.name} {json.dumps(forms.cleaned(call.arguments), ensure_ascii=False)}" for call in answer.calls]
        self._log += [line[:LONGEST_LINE] for line in said or [f"(not sent) {answer.text}"]]
        return answer

    async def use(self, call: str, name: str, arguments: dict[str, Any]) -> str:
        # The calls after a failed one were written before the model could read why.
        result = Result(wording.SKIPPED, True) if self._has_failed else await self._use(call, name, arguments)
        self._has_failed = result.is_error
        self._transcript.result(call, result.text, result.images)
        if self._has_replied and call == self._last_call:  # The calls beside a reply are made too.
            await self._complete()
        return result.text

    def correct(self, call: str, words: str) -> None:
        self._transcript.result(call, words)

    async def _use(self, call: str, name: str, arguments: dict[str, Any]) -> Result:
        work, arguments = self._work, forms.cleaned(forms.cleaned(arguments), storable)
        self._repeats[json.dumps([name, arguments], sort_keys=True)] += 1
        text = str(arguments.get("text") or "").strip()
        if name in _SENDS and not (text or arguments.get("files") or arguments.get("attachments")):
            return Result(wording.ONLY_THOUGHTS, True)
        if name == "complete_task" and work.task.conversation is None and arguments.get("result") is None:
            return Result(wording.NO_RESULT, True)
        if name in _SILENT_ENDINGS and self._has_unsent_text and not (self._was_reminded or self._has_replied):
            self._was_reminded = True
            return Result(wording.UNHEARD, True)
        if name == "send_reply" and text in self._superseded:  # It has read the newer message, and stands by its words.
            arguments["anyway"] = True
        if name in _WAITS:
            await self._transcript.save(waits=call)
        self._has_spoken |= name in _SENDS
        result = await self._servers.call(work, name, arguments)
        code = result.text.partition(":")[0] if result.is_error else None
        if name in _SENDS and not result.is_error:
            self._has_unsent_text = False
        if code == "newer_message":
            self._superseded.add(text)
            await work.refresh()
        elif code in ("overtaken", "already_replied") or (name == "send_reply" and not code):
            self._has_replied |= not arguments.get("interim") or bool(code)
        elif code == "contract_unmet":  # The worker hands it to a person, since this agent runs no checks.
            work._proposed = arguments.get("result")
            raise ApiError(code, result.text)
        else:
            await work.heartbeat()  # Which tells whether the tool has ended the lease.
            if work._lease.ended:
                raise _Ended
        return result

    async def _complete(self) -> None:
        self._has_replied = False
        try:
            await self._work.complete()
        except ApiError as error:
            if error.code != "reply_owed":
                raise
            self._transcript.tell(error.detail)
        else:
            raise _Ended

    async def _show_progress(self, after: float) -> None:
        """Only in a chat, since on mail it would be a mail of its own."""
        claim = self._work.claim
        if claim.task.conversation and claim.messages and claim.medium != "email" and not claim.actions:
            await asyncio.sleep(after)
            with suppress(ApiError):
                if not self._has_spoken:
                    self._has_spoken = True
                    await self._servers.call(self._work, "send_progress", {"text": wording.STILL_WORKING})

    def _waited(self) -> float:
        """Seconds before this claim. In an outage, each claim is too short to show progress."""
        claim = self._work.claim
        return (claim.now - claim.task.created_at).total_seconds() if claim.now else 0

    def _claim(self) -> Claim:
        """Without what only serves the agent itself."""
        claim, own = self._work.claim, {self._options.connection, *self._options.mcp}
        connections = [each for each in claim.connections if each.name not in own]
        steps = {name: result for name, result in claim.steps.items() if not name.startswith(STEP)}
        return claim.model_copy(update={"connections": connections, "steps": steps, "newer": self._work.newer})

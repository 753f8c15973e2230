"""End the task of a handler that has returned: run its checks, and complete it if the hub agrees."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from letterlock_client import handlers, routes
from letterlock_client.batching import Batcher
from letterlock_client.errors import ApiError
from letterlock_client.redaction import as_reason
from letterlock_client.work import AsyncWork, Work

log = logging.getLogger("letterlock_client")

Checker = Callable[[Work, Any], Any] | Callable[[AsyncWork, Any], Any]
"""It gets the handler's result, and returns `passed` or `(passed, evidence)`."""

_FORGOT = "The handler ended without replying, and without a reason for none. Nothing was sent."
_SUPERSEDED = "Its reply was not sent, since the sender had written again."


async def check(work: AsyncWork, checks: Mapping[str, Checker], result: Any) -> None:
    for name in work.claim.requires:
        if name in checks and not work._lease.ended:
            await work.check(name, *await _verdict(checks[name], work, result))


async def complete(work: AsyncWork, result: Any, completions: Batcher, *, is_followed: bool) -> None:
    """A job's result is its whole point, so it must be JSON. After a reply, any value will do."""
    try:
        # Once, since it may hold an iterator.
        plain = handlers.kept(result) if work.task.conversation else to_jsonable_python(result)
        item = {"token": work.claim.token, "result": plain}
        await completions.send(item, lambda: work.complete(plain), is_followed=is_followed)
        work._lease.ended = True
    except ApiError as error:
        if error.code == "lease_lost":
            raise
        if error.code == "reply_owed" and await work._is_superseded():
            await start_again(work)
        elif error.code == "reply_owed":
            log.warning("%s is escalated. %s", work.task.id, _FORGOT)
            await work.escalate(as_reason(_FORGOT if result is None else f"{_FORGOT} It returned:\n\n{result}"))
        elif error.code == "push_owed" and (push := await _push_to_wait_for(work)):
            await work._lease.end(routes.wait, call=push)
        elif error.code == "contract_unmet" and not await _a_check_failed(work):
            # Another attempt would miss the same check, and the last would undo work that may be sound.
            log.warning("%s is escalated. %s", work.task.id, error)
            await work.escalate(as_reason(f"{error} Give the Worker that check in `checks`, and retry this task."))
        else:
            # The same result would be refused again.
            await work.fail(as_reason(f"It could not be completed: {error}"), retry=error.status not in (400, 413, 422))
    except ValueError:
        await work.fail(f"The handler returned a {type(result).__name__} that is not JSON.", retry=False)


async def start_again(work: AsyncWork) -> None:
    """After `newer_message` the hub charges no attempt for this, and offers the task again at once."""
    log.info("%s starts again, since its sender has written again.", work.task.id)
    await work.fail(_SUPERSEDED)


async def _push_to_wait_for(work: AsyncWork) -> str | None:
    """Not one that the handler knew to be approved. That wait would end at once, again and again."""
    approved = {each.id for each in work.claim.calls if each.state == "queued"}
    unsent = [each for each in (await work._lease.reread()).calls if each.refs and each.state in ("held", "queued")]
    return next((each.id for each in unsent if each.id not in approved), None)


async def _verdict(checker: Checker, work: AsyncWork, result: Any) -> tuple[bool, Any]:
    try:
        answer = await handlers.call(checker, work, result)
    except Exception as error:
        return False, as_reason(f"{type(error).__name__}: {error}")
    match answer:
        case bool(passed):
            return passed, None
        case (bool(passed), evidence):
            return passed, as_reason(evidence) if isinstance(evidence, str) else handlers.kept(evidence)
    # An exit status of 1, or an error's text, must not count as true.
    return False, f"The check returned a {type(answer).__name__}, not True, False or (passed, evidence)."


async def _a_check_failed(work: AsyncWork) -> bool:
    newest_first = (await work._lease.hub.call(routes.checks(work._lease.task.id, order="desc")))["items"]
    latest = {each["name"]: each["passed"] for each in reversed(newest_first) if each["lease"] == work.claim.lease}
    return not all(latest.get(name, True) for name in work.claim.requires)

"""Store a call that needs approval, and answer its repeats. Each function takes the call's task locked.

A held call is an action, alone in a conversation that has no agent. So the outbox approves it, sends it at most once
and doubts it as it does a reply, and no history, search or index ever holds it.
"""

import hashlib
from dataclasses import dataclass
from typing import cast

from letterlock_client.units import DAY, HOUR, size
from letterlock_connectors.contract import Part
from letterlock_hub.channels import restores
from letterlock_hub.connections.table import Connection
from letterlock_hub.conversations.table import NO_AGENT, Conversation, conversations
from letterlock_hub.errors import (
    ApprovalRequired,
    CallRejected,
    CallUnknown,
    Conflict,
    HubError,
    LimitReached,
    TooLarge,
)
from letterlock_hub.identity import principals
from letterlock_hub.ids import new_id
from letterlock_hub.store import Transaction
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import held, parts
from letterlock_outbox.actions.held import Headers, HeldRow, held_calls
from letterlock_outbox.actions.states import Reason
from letterlock_outbox.actions.table import CALL, PUSH, Action, actions
from letterlock_outbox.actions.transitions import announce
from letterlock_outbox.calls.request import Push, Request
from letterlock_outbox.calls.table import CallRow, calls
from letterlock_outbox.gate.findings import Finding
from letterlock_outbox.via import sameness

LARGEST_BODY = 2**20
MOST_UNDECIDED = 20
MOST_OF_A_TASK = 200
AGAIN = "letterlock-again"
"""A request with a new value in this header is no repeat. The service never gets the header."""
EXPIRES_IN = {CALL: HOUR, PUSH: DAY}
"""From its approval. A push must also wait for its task to run again."""

_MAY_BE_A_REPEAT = "The hub was restored from a backup, and this may have been done before the restore."


@dataclass(frozen=True)
class Kept:
    """The answer to a call that was made. Its credential is blanked."""

    call_id: str
    status: int
    headers: Headers
    body: bytes
    is_cut: bool


@dataclass(frozen=True)
class ApprovedPush:
    call_id: str


class NotMadeYet(ApprovalRequired):
    """It is approved, and is about to be made or is in flight."""


def earlier(
    tx: Transaction, keys: Vault, task: Task, connection: Connection, request: Request
) -> Kept | ApprovedPush | HubError | None:
    """What a repeat gets. None if the request is new, or if it certainly was not made and never will be."""
    if not (task.held_calls and _fits(request)):
        return None
    same = held.same_as(tx, task, _sameness(keys, connection, request))
    # Whoever retries a task may have mended the cause. A kept refusal would otherwise fail it for ever.
    standing = (action for action in same if action.context.get("refused_in_round", task.round) == task.round)
    return next(filter(None, (_answer(tx, action) for action in standing)), None)


def obstacle(tx: Transaction, task: Task, request: Request) -> HubError | None:
    """Why a new request cannot be held."""
    if not _fits(request):
        return TooLarge(
            f"This call needs approval, and the body of such a call may have {size(LARGEST_BODY)}. "
            "Send less, or ask an owner for a rule that allows the call."
        )
    if task.held_calls >= MOST_OF_A_TASK:
        return LimitReached(f"A task may have {MOST_OF_A_TASK} calls held. Complete it, and go on in a new one.")
    if sum(each.state == "held" for each in held.of_task(tx, task)) >= MOST_UNDECIDED:
        return LimitReached(f"{MOST_UNDECIDED} calls of this task already wait for approval. Wait for those first.")
    return None


def hold(
    tx: Transaction,
    keys: Vault,
    task: Task,
    connection: Connection,
    call: CallRow,
    request: Request,
    finding: Finding | None,
) -> ApprovalRequired:
    """For a call whose row is stored. `finding` is given if the gate wants a person to look."""
    tasks.update(tx, task, held_calls=task.held_calls + 1)
    headers = {name: text for name, text in request.headers.items() if name != AGAIN}
    body = b"" if request.push else request.body
    same = _sameness(keys, connection, request)
    row = held_calls.insert(
        tx, HeldRow(call.id, call.workspace_id, task.id, same, connection.url, request.path, headers, body)
    )
    conversation = conversations.insert(tx, _conversation(tx, connection))
    action = _action(tx, conversation, call, request.push)
    action.digest = _digest(keys, call, row, request.push)
    if finding:
        action.reason, action.detail = cast(Reason, finding.rule), finding.detail
    elif restores.active_hold(tx, call.workspace_id):
        action.reason, action.detail = restores.REASON, _MAY_BE_A_REPEAT
    actions.insert(tx, action)
    parts.append(tx, conversation, action, Part({}))
    announce(tx, action, "action.held", digest=action.digest, credential=call.credential)
    return _undecided(action)


def is_as_held(tx: Transaction, keys: Vault, action: Action) -> bool:
    """Whether what is stored of the request is still what its digest covers."""
    call, row = calls.get(tx, action.id), held_calls.get(tx, action.id)
    return bool(call and row and action.digest == _digest(keys, call, row, held.push_of(action)))


def _digest(keys: Vault, call: CallRow, row: HeldRow, push: Push | None) -> str:
    """Stored digests were made from this form, so it must not change."""
    content = _what_changes(push) if push else hashlib.sha256(row.body).hexdigest()
    whose = (call.connection_id, call.credential, call.responsible_id)
    return keys.digest(call.id, call.method, call.url, row.headers, content, whose)


def _fits(request: Request) -> bool:
    return request.push is not None or (request.is_whole and len(request.body) <= LARGEST_BODY)


def _sameness(keys: Vault, connection: Connection, request: Request) -> str:
    """Whose credential it is plays no part: a new one must not get a request made twice."""
    what = _what_changes(request.push) if request.push else sameness.essence(request.headers, request.body)
    return keys.digest("same call", connection.id, request.method, request.url, request.headers.get(AGAIN), what)


def _what_changes(push: Push) -> tuple[object, ...]:
    return sorted((each["ref"], each["old"], each["new"]) for each in push["refs"]), push["options"]


def _answer(tx: Transaction, action: Action) -> Kept | ApprovedPush | HubError | None:
    error: HubError
    if action.state == "held":
        return _undecided(action)
    if action.state == "queued" and action.is_push:
        return ApprovedPush(action.id)
    if action.state in ("queued", "sending"):
        error = NotMadeYet(f"{action.id} is approved, and is being made. {_how_to_go_on(action)}")
    elif action.reason == "rejected":
        said = f' They said: "{action.detail}"' if action.detail else ""
        error = CallRejected(f"A person rejected {action.id}, so it was not made. Do not try another way.{said}")
    elif action.state == "unknown" or action.reason == "dropped":
        error = CallUnknown(
            "answer_lost", f"The answer to {action.id} was lost, and the hub does not make a call twice by itself."
        )
    elif action.state != "sent" or action.is_push:  # A push that is possible again has been undone meanwhile.
        return None
    elif (row := held_calls.must_get(tx, action.id)).answer is not None:
        held.mark_noticed(tx, action.id)
        headers = [(name, value) for name, value in row.answer_headers]
        return Kept(action.id, calls.must_get(tx, action.id).status or 0, headers, row.answer, row.is_cut)
    else:
        error = Conflict(f"A person has confirmed that {action.id} was made, but its answer was lost. Go on.")
    error.call_id = action.id
    return error


def _undecided(action: Action) -> ApprovalRequired:
    error = ApprovalRequired(
        f"This {action.notice} needs a person's approval, and is held as {action.id}. {_how_to_go_on(action)}"
    )
    error.call_id = action.id
    return error


def _how_to_go_on(action: Action) -> str:
    then = "push the same commits again" if action.is_push else "repeat the same request to get the service's answer"
    return (
        f"Do not change it, or try another way. Wait for it with `letterlock task wait --call {action.id}`, "
        f"or with `call` in the wait tool, and then {then}."
    )


def _conversation(tx: Transaction, connection: Connection) -> Conversation:
    return Conversation(
        id=new_id("cnv"),
        workspace_id=connection.workspace_id,
        channel_id=connection.id,
        channel=connection.name,
        mailbox="",
        thread=None,
        agent=NO_AGENT,
        subject="A call",
        participants={},
        invited=[],
        paused=False,
        position=2,  # No action opens it.
        created_at=tx.now,
        updated_at=tx.now,
    )


def _action(tx: Transaction, conversation: Conversation, call: CallRow, push: Push | None) -> Action:
    kind = PUSH if push else CALL
    agent = principals.named(tx, call.workspace_id, "agent", call.agent)
    return Action(
        id=call.id,
        workspace_id=call.workspace_id,
        conversation_id=conversation.id,
        channel_id=conversation.channel_id,
        channel=conversation.channel,
        position=conversation.position,
        task_id=None,  # Or it would count as the task's reply.
        author_id=agent.id if agent else "",
        author=f"agent:{call.agent}",
        state="held",
        reason="policy",
        interim=True,
        follow_up=False,
        send_at=None,
        due_at=tx.now,
        next_try_at=tx.now,
        expires_in=EXPIRES_IN[kind],
        expires_at=tx.now + EXPIRES_IN[kind],
        created_at=tx.now,
        changed_at=tx.now,
        digest="",
        correspondent="",
        recipient_count=0,
        to=[],
        cc=[],
        refused=[],
        subject="",
        attachments=[],
        context={"task": call.task_id, "push": push},
        notice=kind,
    )

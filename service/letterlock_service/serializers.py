"""Rows as the API shows them. A wire model takes only the fields that it declares, so no other column gets out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from letterlock_client import models as wire
from letterlock_connectors.contract import TakesHooks
from letterlock_hub import access, vault
from letterlock_hub.channels.health import missing_agents
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations import parties, shares
from letterlock_hub.conversations.files import Attachment
from letterlock_hub.conversations.messages import Message
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.identity.caller import Caller
from letterlock_hub.identity.principals import Principal
from letterlock_hub.identity.workspaces import Workspace
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import manifests
from letterlock_hub.tasks.checks import Check
from letterlock_hub.tasks.notes import Note
from letterlock_hub.tasks.steps import Step
from letterlock_hub.tasks.table import Task
from letterlock_outbox.actions import access as outbox_access
from letterlock_outbox.actions import parts
from letterlock_outbox.actions.table import Action
from letterlock_outbox.review import staleness
from letterlock_outbox.writing import notices

LONGEST_EXCERPT = 2000
_WITHHELD: dict[str, Any] = {
    "text": "",
    "passage": None,
    "attachments": [],
    "choices": [],
    "detail": "Its text is not shown to other tasks.",
}

Shown = TypeVar("Shown", bound=wire.Answer)


def page(rows: wire.Page[Any], show: Callable[[Any], Shown]) -> wire.Page[Shown]:
    return wire.Page(items=[show(row) for row in rows.items], next=rows.next)


def workspace(row: Workspace) -> wire.Workspace:
    return _as(wire.Workspace, row)


def principal(row: Principal) -> wire.Principal:
    policy = wire.AgentPolicy().model_dump() | row.policy if row.kind == "agent" else None
    return _as(wire.Principal, row, policy=policy)


def channel(tx: Transaction, row: Channel, warnings: Sequence[str] = ()) -> wire.Channel:
    rules = row.rules.model_dump(by_alias=True, exclude_none=True)
    rules["policy"]["max_replies_per_hour"] = row.max_replies_per_hour
    rules["policy"] |= {f"{notice}_notice": notices.text_of(row, notice) for notice in notices.DEFAULTS}
    health = {
        "status": row.health,
        "reason": row.health_reason,
        "detail": row.health_detail,
        "since": row.health_since,
        "proof_at": row.proof_at,
        "sending_reason": row.send_reason,
        "sending_detail": row.send_detail,
        "gap_at": row.gap_at,
        "gap_detail": row.gap_detail,
    }
    if row.agent_gone_at and row.health != "failing" and (gone := missing_agents(tx, row)):
        detail = f"It gives messages to {' and '.join(gone)}, which was deleted. Hand that work to another agent."
        health |= {"status": "failing", "reason": "agent_deleted", "detail": detail, "since": row.agent_gone_at}
    return _as(
        wire.Channel,
        row,
        **rules | {"agent": row.rules.agent, "since": row.since, "settle": row.settle},
        secrets=vault.names(tx, row.workspace_id, row.id),
        health=health,
        hook=f"/v1/hooks/{row.id}" if isinstance(row.connector, TakesHooks) else None,
        warnings=list(warnings),
    )


def conversation(row: Conversation) -> wire.Conversation:
    return _as(wire.Conversation, row, participants=list(row.participants))


def conversation_for(tx: Transaction, caller: Caller, row: Conversation) -> wire.Conversation:
    """Without the subject and the addresses that only a mail out of the caller's sight gives."""
    if (sight := access.sight_in(tx, caller, row.id)).is_whole:
        return conversation(row)
    named = {address for mail in sight.seen for address in parties.privy_to(mail)}
    subject = sight.seen[0].subject if sight.seen else ""
    participants = [address for address in row.participants if address in named]
    return _as(wire.Conversation, row, subject=subject, participants=participants)


def message(row: Message) -> wire.Message:
    return _as(
        wire.Message,
        row,
        conversation=row.conversation_id,
        task=row.task_id,
        action=row.action_id,
        refers_to=row.refers_to_id,
        ask=row.ask_id,
        sender={"address": row.sender_address, "name": row.sender_name, "verified": row.sender_verified},
        fresh_text=row.text if row.fresh_text is None else row.fresh_text,
    )


def excerpt(row: Message) -> wire.Excerpt:
    whole = message(row)
    text = whole.fresh_text.strip() or whole.text
    return _as(wire.Excerpt, whole, text=text if len(text) <= LONGEST_EXCERPT else f"{text[:LONGEST_EXCERPT]}…")


def share(tx: Transaction, row: shares.Share) -> wire.Share:
    return _as(wire.Share, row, conversation=row.conversation_id, open=shares.is_open(tx, row))


def attachment(row: Attachment) -> wire.Attachment:
    return _as(wire.Attachment, row)


def task(row: Task) -> wire.Task:
    return _as(
        wire.Task,
        row,
        conversation=row.conversation_id,
        parent=row.parent_id,
        schedule=row.schedule_id,
        undoes=row.undoes_id,
        undo=row.undo_id,
        lock_scope=row.lock_scope or None,
        updated_at=row.changed_at,
    )


def step(row: Step) -> wire.Step:
    return _as(wire.Step, row, task=row.task_id, action=row.action_id)


def check(row: Check) -> wire.Check:
    return _as(wire.Check, row, task=row.task_id, lease=row.lease_id, manifest=row.manifest_id)


def note(row: Note) -> wire.Note:
    return _as(wire.Note, row, task=row.task_id)


def manifest(row: manifests.Manifest) -> wire.Manifest:
    return _as(wire.Manifest, row, task=row.task_id)


def action(tx: Transaction, caller: Caller, row: Action, planned: list[parts.StoredPart] | None = None) -> wire.Action:
    """`planned` are its parts, if the caller has them."""
    answers: list[Message] = []
    newer: list[Message] = []
    # Its author may have lost the conversation to another agent since.
    if row.stale_count and row.state in ("held", "queued") and access.sees(tx, caller, row.conversation_id):
        answers, newer = staleness.context(tx, row)
        shows = access.sight(tx, caller).shows
        answers, newer = list(filter(shows, answers)), list(filter(shows, newer))
    withheld = {} if outbox_access.may_read(caller, row) else _WITHHELD
    if row.hold and caller.task_id not in (None, row.task_id):  # Those words are for reviewers.
        withheld = {"hold": None, "detail": None} | withheld
    return _as(
        wire.Action,
        row,
        **withheld,
        digest=staleness.digest(row),
        signature=row.content.added_signature,
        format="text" if row.literal else "markdown",
        stale=row.stale_count > 0,
        answers=[excerpt(each) for each in answers],
        newer=[excerpt(each) for each in newer],
        conversation=row.conversation_id,
        task=row.task_id,
        manifest=row.manifest_id,
        amends=row.amends_id,
        asked_by=row.asked_by_id,
        amendment=row.amendment_id,
        rewrite=row.rewrite_id,
        approval=row.approver and {"by": row.approver, "at": row.approved_at},
        parts=[vars(part) for part in planned or parts.of(tx, row)],
        next_try_at=row.next_try_at if row.state == "queued" else None,
        expires_at=row.expires_at if row.state in ("queued", "sending") else None,
    )


def sent_back(row: Action) -> wire.SentBack:
    return _as(wire.SentBack, row, action=row.id, guidance=row.detail, at=row.changed_at)


def _as(model: type[Shown], row: object, /, **fields: Any) -> Shown:
    return model.model_validate(vars(row) | fields)

"""Take an action or an edit past the gate and the users' filters, and only then into the outbox."""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

from letterlock_client import models as wire
from letterlock_hub.conversations.files import attachments
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.errors import LeakDetected, Refusal
from letterlock_hub.identity import workspaces
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import table, task_messages
from letterlock_outbox.actions import access, parts
from letterlock_outbox.actions.table import Action
from letterlock_outbox.gate import pieces, screen
from letterlock_outbox.writing import drafts, edit_sent, edit_unsent, notices, submit
from letterlock_outbox.writing.drafts import Draft, Prepared, Repeated
from letterlock_outbox.writing.screening import Review
from letterlock_service import serializers
from letterlock_service.files import reading
from letterlock_service.roles import ANYONE, WRITERS, requires
from letterlock_service.runtime.filters import ProposedAction
from letterlock_service.runtime.hub import Call


class Submitted(NamedTuple):
    action: wire.Action
    is_new: bool


@requires(WRITERS)
async def send(call: Call, new: wire.NewAction, key: str | None) -> Submitted:
    if call.caller.task_id:
        store = call.hub.store
        brief = await store.read_briefly(_prepare_if_short, call.caller, new, key)
        prepared = brief or await store.read(drafts.prepare, call.caller, new, key, lock=False)
    else:
        prepared = await call.write(drafts.prepare, new, key)
    if isinstance(prepared, Repeated):
        return Submitted(await show(call, prepared.action.id), is_new=False)
    review = await review_of(call, prepared.draft)
    return await _commit(call, lambda tx, caller: submit.submit(tx, caller, call.hub.vault, new, key, review))


def _prepare_if_short(
    tx: Transaction, caller: Caller, new: wire.NewAction, key: str | None
) -> Prepared | Repeated | None:
    """A draft reads the messages that it answers, and a schedule's task does not count those."""
    table.tasks.read_ahead(tx, caller.task_id)
    conversations.read_ahead(tx, caller.conversation_id)
    task = table.tasks.get(tx, caller.task_id)
    is_long = task is not None and (task.firing or task.characters > task_messages.SHORT_CHARACTERS)
    return None if is_long else drafts.prepare(tx, caller, new, key, lock=False)


@requires(WRITERS)
async def edit(call: Call, action_id: str, wanted: wire.ActionEdit) -> wire.Action:
    is_sent = await call.read(lambda tx, caller: edit_sent.is_for(tx, access.action(tx, caller, action_id)))
    draft = await call.write(edit_sent.prepare_edit if is_sent else edit_unsent.prepare_edit, action_id, wanted)
    if isinstance(draft, Repeated):
        return await show(call, action_id)
    apply, review = edit_sent.edit if is_sent else edit_unsent.edit, await review_of(call, draft)
    edited = await _commit(call, lambda tx, caller: apply(tx, caller, call.hub.vault, action_id, wanted, review))
    return edited.action


@requires(ANYONE)
async def show(call: Call, action_id: str) -> wire.Action:
    return await call.read(
        lambda tx, caller: serializers.action(tx, caller, access.action(tx, caller, action_id, or_unsent=True))
    )


async def _commit(call: Call, change: Callable[[Transaction, Caller], submit.Outcome]) -> Submitted:
    def request(tx: Transaction, caller: Caller) -> Submitted | Refusal:
        if isinstance(outcome := change(tx, caller), submit.Stored):
            return Submitted(serializers.action(tx, caller, outcome.action, outcome.planned), is_new=True)
        if isinstance(outcome, Repeated):
            return Submitted(serializers.action(tx, caller, outcome.action), is_new=False)
        if isinstance(outcome.error, LeakDetected) and caller.task_id:  # The gate may have escalated the task.
            notices.after_attempt(tx, call.hub.vault, *table.lock_by_id(tx, caller.task_id))
        return outcome

    if isinstance(answer := await call.write(request), Refusal):
        raise answer.error
    return answer


async def review_of(call: Call, draft: Draft) -> Review:
    hub, action, content = call.hub, draft.action, draft.action.content
    if screen.needs_index(action):
        await hub.indexer.catch_up(action.workspace_id)
    opened = await _open(call, action) if content.attachments else []
    async with nullcontext() if screen.is_quick(content, opened) else hub.scanning:
        finding = await hub.store.read(screen.screen, hub.vault, action, opened, call.caller.lease_id)
        if (action.literal or content.choices) and parts.can_plan(draft.channel):  # The gate has rendered any other.
            await hub.store.read(parts.rehearse, draft.channel, draft.conversation, action)
    # What the gate refuses holds a secret, which no filter is to see.
    if (finding and finding.refuses) or not hub.filters.exist_for("action"):
        return Review(content, finding)
    proposed = await hub.store.read(_proposed, draft.conversation, action)
    return Review(content, finding, await hub.filters.judge("action", proposed))


async def _open(call: Call, action: Action) -> list[pieces.Opened]:
    opened = await call.hub.store.read(pieces.load, action)

    async def unpack() -> None:
        async with call.hub.unpacking:
            await asyncio.to_thread(pieces.read, containers)

    async def give_to_the_index() -> None:
        for each in containers if screen.needs_index(action) else ():
            if file := await call.hub.store.read(attachments.get, each.listed["id"]):
                await reading.give_whole(call, file)

    if containers := [each for each in opened if each.is_container]:
        await asyncio.gather(unpack(), give_to_the_index())
    return opened


def _proposed(tx: Transaction, conversation: Conversation, action: Action) -> ProposedAction:
    out = parts.outgoing(tx, conversation, action, with_bytes=True)
    workspace = workspaces.name_of(tx, action.workspace_id)
    words = (out.to, out.cc + out.bcc, out.subject, action.content.text, out.files, tuple(action.content.choices))
    of_mail = out.bcc, out.display_name, out.signature
    return ProposedAction(workspace, action.channel, action.author, action.task_id, *words, *of_mail)

"""Commit what a connector received, once the users' filters have seen it."""

from collections.abc import Sequence
from contextlib import suppress

from letterlock_connectors.contract import Click, Incoming
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations import threads
from letterlock_hub.conversations.messages import ANSWER, STOP
from letterlock_hub.identity import workspaces
from letterlock_hub.inbox import admission, changes, context, elsewhere, receiving
from letterlock_hub.inbox.verdicts import FilterResult
from letterlock_hub.store import Missing, Transaction
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import parts, table
from letterlock_outbox.actions.table import actions
from letterlock_outbox.delivery import recognition, reconcile
from letterlock_outbox.review import pausing, staleness
from letterlock_outbox.writing import notices, stopping
from letterlock_service import choosing
from letterlock_service.notifications import answers, deciding
from letterlock_service.runtime.filters import ArrivingMessage
from letterlock_service.runtime.services import Services


async def judge(services: Services, channel: Channel, mailbox: str, message: Incoming) -> list[FilterResult]:
    if not services.filters.exist_for("admission"):
        return []
    workspace = await services.store.read(workspaces.name_of, channel.workspace_id)
    arriving = ArrivingMessage(workspace, channel.name, mailbox, context.with_quote(message))
    return await services.filters.judge("admission", arriving)


def take(
    tx: Transaction,
    keys: Vault,
    channel: Channel,
    mailbox: str,
    message: Incoming,
    filter_results: Sequence[FilterResult],
) -> None:
    tx.actor = f"channel:{channel.name}"
    if for_the_inbox := answers.take(tx, keys, channel, mailbox, message):
        _receive(tx, keys, channel, mailbox, for_the_inbox, filter_results)


def _receive(
    tx: Transaction,
    keys: Vault,
    channel: Channel,
    mailbox: str,
    message: Incoming,
    filter_results: Sequence[FilterResult],
) -> None:
    message = recognition.recognise(tx, channel, mailbox, admission.with_groups_heard(channel, message))
    if (arrival := receiving.receive(tx, keys, channel, mailbox, message, filter_results, stopping.can_stop)) is None:
        return
    if arrival.message.reason == STOP and not arrival.is_edit:
        stopping.stop(tx, keys, arrival.conversation, arrival.message)
    if arrival.starts_afresh is not None:
        notices.confirm_new(tx, keys, arrival.conversation, arrival.message, is_granted=arrival.starts_afresh)
    if arrival.message.status == "accepted" and arrival.message.reason != ANSWER:
        staleness.mark(tx, arrival.conversation, arrival.message)
    with suppress(Missing):  # The action has been erased.
        if message.bounce:
            if action_id := threads.action_named(tx, channel.id, mailbox, message.bounce.ids):
                reconcile.bounced(tx, action_id, message.bounce, arrival.message.id)
        elif arrival.answers_action and message.kind != "bounce":
            reconcile.prove(tx, arrival.answers_action, "cited")


async def judge_click(services: Services, channel: Channel, mailbox: str, click: Click) -> list[FilterResult] | None:
    """Return None unless it is a customer's choice, which is a message like any other."""
    chosen = await services.store.read(choosing.as_message, channel, mailbox, click) if choosing.is_for(click) else None
    return await judge(services, channel, mailbox, chosen) if chosen else None


def clicked(
    tx: Transaction,
    keys: Vault,
    channel: Channel,
    mailbox: str,
    click: Click,
    filter_results: Sequence[FilterResult] | None = None,
) -> str:
    """`filter_results` come from `judge_click`."""
    if click.value.partition(":")[0] in deciding.VERBS:
        return deciding.clicked(tx, channel, click)
    if filter_results is not None and (chosen := choosing.as_message(tx, channel, mailbox, click)):
        if not choosing.is_double_tap(tx, channel, chosen):
            _receive(tx, keys, channel, mailbox, chosen, filter_results)
        return f"You chose: {chosen.text}"
    return "This button no longer works."


def deleted(tx: Transaction, channel: Channel, key: str) -> None:
    """A message of ours is deleted only with the last of its parts."""
    if (action_id := threads.action_named(tx, channel.id, channel.account, [key])) and actions.get(tx, action_id):
        changes.lock_deletions(tx, channel)
        table.lock(tx, action_id)
        parts.mark_removed(tx, action_id, key)
        if parts.standing(tx, action_id):
            return
    changes.delete(tx, channel, key)


def observe(tx: Transaction, keys: Vault, channel: Channel, mailbox: str, sent: Incoming) -> None:
    """Take in a message that the provider has sent from the channel's account: ours, or a person's."""
    tx.actor = f"channel:{channel.name}"
    if action_id := threads.action_named(tx, channel.id, mailbox, sent.ids):
        if actions.get(tx, action_id):  # One that has been erased must not come back as a person's.
            reconcile.found(tx, action_id, sent.ids)
    elif conversation := elsewhere.record(tx, keys, channel, mailbox, sent):
        pausing.person_answered(
            tx, conversation, conversation.answered_through, (*sent.to, *sent.cc), "from the account itself"
        )

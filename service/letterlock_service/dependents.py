"""What depends on a channel or an agent, and what becomes of it when that one is deleted or hands over."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import sqlalchemy as sa

from letterlock_client import models as wire
from letterlock_hub import ledger
from letterlock_hub.channels import configure, table
from letterlock_hub.channels.table import Channel
from letterlock_hub.connections import configure as connections
from letterlock_hub.connections import table as connection_rows
from letterlock_hub.connections.table import Connection
from letterlock_hub.conversations.table import conversations
from letterlock_hub.errors import Invalid, NotFound
from letterlock_hub.identity import principals
from letterlock_hub.identity.caller import OWNERS, Caller
from letterlock_hub.identity.principals import Principal
from letterlock_hub.people import facts
from letterlock_hub.schedules import table as schedules
from letterlock_hub.store import Statement, Transaction, is_in, paging, param
from letterlock_hub.tasks import queueing
from letterlock_hub.tasks import table as task_rows
from letterlock_hub.tasks.states import OPEN_TASKS
from letterlock_hub.tasks.table import tasks
from letterlock_outbox.actions import answers
from letterlock_outbox.actions.states import Reason
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.calls.table import calls
from letterlock_outbox.delivery import attempts
from letterlock_service.outcomes import summing
from letterlock_service.roles import requires

_t, _c, _a = tasks.c, conversations.c, actions.c
_WORKSPACE = param("workspace")
# A query for each partial index.
_OPEN = Statement(
    sa.union_all(
        *(
            sa.select(_t.id, _t.conversation_id, _t.channel_id, _t.agent).where(
                _t.workspace_id + "" == _WORKSPACE, is_in(_t.state, *states)
            )
            for states in (["ready"], ["running"], ["blocked", "waiting"])
        )
    )
)
_UNSENT = [
    actions.query(paging.broad(_a.workspace_id == _WORKSPACE), is_in(_a.state, state), order_by=[_a.id])
    for state in ("held", "queued")
]
_CONVERSATIONS_OF = Statement(
    sa.select(_c.id, _c.channel_id).where(_c.workspace_id == _WORKSPACE, _c.agent == param("agent")).order_by(_c.id)
)
# Also those that a person may yet retry.
_TASKS_OF = Statement(
    sa.select(_t.id, _t.conversation_id, _t.channel_id)
    .where(_t.workspace_id == _WORKSPACE, _t.agent == param("agent"))
    .where(
        is_in(_t.state, *OPEN_TASKS, "failed")
        | _t.id.in_(sa.select(_a.task_id).where(_a.workspace_id == _WORKSPACE, is_in(_a.state, "failed")))
    )
    .order_by(_t.id)
)


@requires(OWNERS)
def of_channel(tx: Transaction, caller: Caller, name: str) -> wire.Dependents:
    channel = table.find(tx, caller.workspace_id, name)
    found = wire.Dependents(conversations=conversations_by_agent(tx, caller, name).total())
    found.open_tasks = len(_open_tasks(tx, channel))
    for agent in principals.everyone(tx, caller.workspace_id):
        found.contacts += [f"{agent.name}/{each}" for each, how in agent.contacts.items() if how["channel"] == name]
    for action in (each for each in _unsent(tx, channel.workspace_id) if each.channel_id == channel.id):
        _count(tx, found, action)
    return found


@requires(OWNERS)
def conversations_by_agent(tx: Transaction, caller: Caller, name: str) -> Counter[str]:
    channel = table.find(tx, caller.workspace_id, name)
    rows = summing.conversation_counts(tx, caller.workspace_id)
    return Counter({agent: count for channel_id, agent, count in rows if channel_id == channel.id})


@requires(OWNERS)
def of_agent(tx: Transaction, caller: Caller, name: str) -> wire.Dependents:
    return of_agents(tx, caller)[principals.find(tx, caller.workspace_id, "agent", name).name]


@requires(OWNERS)
def of_agents(tx: Transaction, caller: Caller) -> defaultdict[str, wire.Dependents]:
    found: defaultdict[str, wire.Dependents] = defaultdict(wire.Dependents)
    for channel in table.of_workspace(tx, caller.workspace_id):
        if channel.rules.agent:
            found[channel.rules.agent].channels.append(channel.name)
        for agent in {route.agent for route in channel.rules.routes}:
            found[agent].routes.append(channel.name)
    for connection in connection_rows.of_workspace(tx, caller.workspace_id):
        for agent in set(connection.agents) - {wire.EVERY_AGENT}:
            found[agent].connections.append(connection.name)
    for _, agent, count in summing.conversation_counts(tx, caller.workspace_id):
        found[agent].conversations += count
    for *_, agent in tx.tuples(_OPEN, workspace=caller.workspace_id):
        found[agent].open_tasks += 1
    names = {each.id: each.name for each in principals.everyone(tx, caller.workspace_id) if each.kind == "agent"}
    for action in (each for each in _unsent(tx, caller.workspace_id) if each.author_id in names):
        _count(tx, found[names[action.author_id]], action)
    return found


@requires(OWNERS)
def hand_over(tx: Transaction, caller: Caller, name: str, wanted: wire.HandOver) -> wire.Dependents:
    """The agent may have been deleted already."""
    configure.lock(tx)
    workspace = caller.workspace_id
    if not principals.named(tx, workspace, "agent", name) and name not in of_agents(tx, caller):
        raise NotFound("agent")
    only = table.find(tx, workspace, wanted.channel).id if wanted.channel else None
    require_heir(tx, workspace, name, wanted.to, field="to")
    return move(tx, workspace, name, wanted.to, only)


def move(tx: Transaction, workspace: str, name: str, heir: str, only: str | None = None) -> wire.Dependents:
    """Return what has moved. `only` is a channel's id. A task that the agent is working on stays with it."""
    moved = wire.Dependents(connections=[] if only else connections.extend_to_heir(tx, workspace, name, heir))
    for channel in () if only else table.of_workspace(tx, workspace):
        changed = configure.replace_agent(tx, channel, name, heir)
        moved.channels += [channel.name] * ("agent" in changed)
        moved.routes += [channel.name] * ("routes" in changed)
    for conversation_id, channel_id in tx.tuples(_CONVERSATIONS_OF, workspace=workspace, agent=name):
        if only in (None, channel_id) and (conversation := conversations.lock(tx, conversation_id)).agent == name:
            # `updated_at` stays, since lists and retention go by it.
            conversations.update(tx, conversation, agent=heir)
            ledger.record(tx, "conversation.assigned", conversation, agent=heir)
            moved.conversations += 1
    for task_id, conversation_id, channel_id in tx.tuples(_TASKS_OF, workspace=workspace, agent=name):
        if only in (None, channel_id):
            task, _ = task_rows.lock(tx, task_id, conversation_id)
            if task.agent == name and task.state != "running":
                queueing.hand_to(tx, task, heir)
                moved.open_tasks += task.state in OPEN_TASKS
    for seen in schedules.of_agent(tx, workspace, name):
        schedule, place = schedules.lock(tx, seen)
        if schedule and schedule.agent == name and only in (None, place and place.channel_id):
            schedules.hand_to(tx, schedule, heir)
    facts.hand_over(tx, workspace, name, heir, only)
    return moved


def require_heir(tx: Transaction, workspace_id: str, name: str, heir: str, *, field: str) -> None:
    if heir == name:
        raise Invalid((field, "must name another agent"))
    principals.require_agent(tx, workspace_id, heir, field=field)


def cut_off(tx: Transaction, channel: Channel) -> None:
    """The channel is gone: fail what it had not sent, and mark the open tasks that now lack an answer."""
    for action in _unsent(tx, channel.workspace_id):
        if action.channel_id == channel.id:
            attempts.fail_unsent(tx, action.id, "channel_deleted")
    for task_id, conversation_id in _open_tasks(tx, channel):
        task, _ = task_rows.lock(tx, task_id, conversation_id)
        if task.state in OPEN_TASKS and not task.overtaken and answers.answer_to(tx, task) is None:
            tasks.update(tx, task, cut_off_at=tx.now)


def fail_actions_of(tx: Transaction, agent: Principal) -> None:
    """Nothing is sent for a deleted author, so nobody should be asked to approve it."""
    for action in _unsent(tx, agent.workspace_id):
        if action.author_id == agent.id:
            attempts.fail_unsent(tx, action.id, "author_deleted")


def fail_calls_of(tx: Transaction, connection: Connection, reason: Reason) -> None:
    """They can no longer be made as they were held, so nobody should be asked to approve them."""
    for action in _unsent(tx, connection.workspace_id):
        if action.is_call and calls.must_get(tx, action.id).connection_id == connection.id:
            attempts.fail_unsent(tx, action.id, reason)


def _open_tasks(tx: Transaction, channel: Channel) -> list[tuple[str, str]]:
    rows = tx.tuples(_OPEN, workspace=channel.workspace_id)
    return sorted((task, conversation) for task, conversation, channel_id, _ in rows if channel_id == channel.id)


def _unsent(tx: Transaction, workspace_id: str) -> Iterator[Action]:
    for query in _UNSENT:
        yield from tx.all(query, workspace=workspace_id)


def _count(tx: Transaction, found: wire.Dependents, action: Action) -> None:
    if action.is_notification or action.is_call:
        return
    if action.state == "held":
        found.held += 1
    elif action.due_at > tx.now:
        found.scheduled += 1
    else:
        found.queued += 1

"""What owners do: manage workspaces, operators, agents and channels."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from letterlock_client import models as wire
from letterlock_hub import vault
from letterlock_hub.channels import configure, health, senders, table
from letterlock_hub.channels.table import Channel
from letterlock_hub.connections import configure as connections
from letterlock_hub.connections import table as connection_rows
from letterlock_hub.errors import AlreadyExists, CannotReply, Invalid, NotFound
from letterlock_hub.identity import principals, workspaces
from letterlock_hub.identity.caller import OWNERS, Caller
from letterlock_hub.identity.principals import Principal, PrincipalKind
from letterlock_hub.people import addresses, facts
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import endings, priorities, responsible
from letterlock_hub.tasks.table import topic
from letterlock_hub.vault import Vault
from letterlock_hub.webhooks import configure as webhooks
from letterlock_outbox.calls import budgets
from letterlock_outbox.delivery import schedule
from letterlock_service import asking, dependents, schedules, serializers
from letterlock_service.connections import managing
from letterlock_service.roles import requires


@requires(OWNERS)
def rotate(tx: Transaction, caller: Caller, kind: PrincipalKind, name: str) -> wire.Issued:
    principal = principals.find(tx, caller.workspace_id, kind, name)
    issued = principals.rotate(tx, principal)
    _end_leases(tx, principal)
    return issued


@requires(OWNERS)
def change_agent(tx: Transaction, caller: Caller, name: str, wanted: wire.AgentChange) -> Principal:
    agent = principals.find(tx, caller.workspace_id, "agent", name)
    policy = wire.AgentPolicy.model_validate(agent.policy | wanted.policy.model_dump(exclude_unset=True))
    settings = wanted.model_dump(exclude_unset=True) | {"policy": _stored(policy)}
    if "contacts" in settings:
        settings["contacts"] = asking.checked(tx, caller.workspace_id, wanted.contacts)
    principals.change(tx, agent, settings)
    if "priority" in wanted.model_fields_set:
        priorities.refresh(tx, caller.workspace_id, name)
    return agent


@requires(OWNERS)
def add_agent(tx: Transaction, caller: Caller, new: wire.NewAgent) -> wire.Issued:
    configure.lock(tx)
    settings = new.outreach_per_day, new.retry, _stored(new.policy), new.priority, new.display_name, new.signature
    issued = principals.add(tx, caller.workspace_id, new.name, "agent", *settings)
    _set_contacts(tx, caller, new)
    priorities.refresh(tx, caller.workspace_id, new.name)  # An agent of that name may have left work behind.
    _check_agents(tx, caller)
    return issued


@requires(OWNERS)
def add_operator(tx: Transaction, caller: Caller, new: wire.NewOperator) -> wire.Issued:
    return principals.add(tx, caller.workspace_id, new.name, new.role)


@requires(OWNERS)
def change_workspace(tx: Transaction, caller: Caller, name: str, wanted: wire.WorkspaceChange) -> wire.Workspace:
    workspace = workspaces.own_or_hosted(tx, caller, name)
    workspaces.set_timezone(tx, workspace, wanted.timezone)
    return serializers.workspace(workspace)


@requires(OWNERS)
def remove(tx: Transaction, caller: Caller, kind: PrincipalKind, name: str, heir: str | None = None) -> None:
    """An agent's work goes to the `heir`, or else to the attention list."""
    configure.lock(tx)
    principal = principals.find(tx, caller.workspace_id, kind, name)
    if heir:
        dependents.require_heir(tx, caller.workspace_id, name, heir, field="hand_over_to")
    principals.remove(tx, principal)
    _end_leases(tx, principal)
    if kind == "agent":
        dependents.fail_actions_of(tx, principal)
        if heir:
            dependents.move(tx, caller.workspace_id, name, heir)
        facts.forget_all_of(tx, caller.workspace_id, name)
        _check_agents(tx, caller)
    else:
        responsible.release(tx, principal)
    connections.part_with(tx, principal)


def delete_workspace(tx: Transaction, caller: Caller, name: str) -> str:
    """End all of its tokens, channels, connections and webhooks. Return its id, by which its data is then erased."""
    configure.lock(tx)
    workspace = workspaces.find(tx, caller, name)
    workspaces.close(tx, workspace)
    for channel in table.of_workspace(tx, workspace.id):
        configure.remove(tx, channel)
        schedule.hurry(tx, channel)  # Its queued actions fail now, not when their backoff ends.
    for connection in connection_rows.of_workspace(tx, workspace.id):
        connections.remove(tx, connection)
        budgets.reconsider(tx, connection, is_deleted=True)
    for principal in principals.everyone(tx, workspace.id):
        principals.remove(tx, principal, even_the_last_owner=True)
        _end_leases(tx, principal)
    for person in addresses.people_with(tx, workspace.id):
        addresses.unlink(tx, person)
    webhooks.remove_all(tx, workspace.id)  # After the owners, whose end waits for any webhook being added.
    return workspace.id


@requires(OWNERS)
def list_channels(tx: Transaction, caller: Caller, wanted: wire.Paging) -> wire.Page[wire.Channel]:
    return serializers.page(table.listing(tx, caller.workspace_id, wanted), lambda row: serializers.channel(tx, row))


@requires(OWNERS)
def get_channel(tx: Transaction, caller: Caller, name: str) -> wire.Channel:
    channel = table.find(tx, caller.workspace_id, name)
    return serializers.channel(tx, channel, senders.warnings(channel))


@requires(OWNERS)
def add_channel(tx: Transaction, caller: Caller, keys: Vault, new: wire.NewChannel) -> wire.Channel:
    channel = configure.add(tx, keys, caller.workspace_id, new)
    return serializers.channel(tx, channel, channel_warnings(channel, new.secrets, sets_allow=True))


@requires(OWNERS)
def change_channel(tx: Transaction, caller: Caller, keys: Vault, name: str, wanted: wire.ChannelChange) -> wire.Channel:
    configure.lock(tx)
    channel = table.find(tx, caller.workspace_id, name)
    agent = channel.rules.agent
    configure.change(tx, keys, channel, wanted)
    schedule.hurry(tx, channel)
    warnings = channel_warnings(channel, wanted.secrets, sets_allow="allow" in wanted.model_fields_set)
    return serializers.channel(tx, channel, warnings + _left_behind(tx, caller, channel, agent))


@requires(OWNERS)
def delete_channel(tx: Transaction, caller: Caller, name: str) -> None:
    configure.lock(tx)
    channel = table.find(tx, caller.workspace_id, name)
    configure.remove(tx, channel)
    dependents.cut_off(tx, channel)


def apply(tx: Transaction, caller: Caller, keys: Vault, setup: wire.Setup) -> wire.Applied:
    configure.lock(tx)
    _refuse_repeats("agents", [agent.name for agent in setup.agents])
    _refuse_repeats("channels", [channel.name for channel in setup.channels])
    applied = wire.Applied(changes=[], tokens=[])
    if setup.timezone:
        workspace = workspaces.workspaces.must_get(tx, caller.workspace_id)
        is_new = workspaces.set_timezone(tx, workspace, setup.timezone)
        applied.changes.append(
            wire.SetupChange(kind="workspace", name=workspace.name, outcome="updated" if is_new else "unchanged")
        )
    for agent in setup.agents:
        change = wire.SetupChange(kind="agent", name=agent.name, outcome="unchanged")
        if (known := principals.named(tx, caller.workspace_id, "agent", agent.name)) is None:
            applied.tokens.append(add_agent(tx, caller, agent.model_copy(update={"contacts": {}})))
            change.outcome = "created"
        elif principals.change(
            tx, known, agent.model_dump(exclude={"name", "contacts"}) | {"policy": _stored(agent.policy)}
        ):
            priorities.refresh(tx, caller.workspace_id, agent.name)
            change.outcome = "updated"
        applied.changes.append(change)
    for index, new in enumerate(setup.channels):
        change = wire.SetupChange(kind="channel", name=new.name, outcome="unchanged")
        with _naming(f"channels[{index}]"):
            channel = table.named(tx, caller.workspace_id, new.name)
            before = channel.rules if channel else None
            if channel is None:
                channel = configure.add(tx, keys, caller.workspace_id, new)
                change.outcome = "created"
            elif configure.replace(tx, keys, channel, new):
                schedule.hurry(tx, channel)
                change.outcome = "updated"
        applied.warnings += channel_warnings(channel, new.secrets, sets_allow=before is None or bool(before.allow))
        applied.warnings += _left_behind(tx, caller, channel, before.agent if before else None)
        applied.changes.append(change)
    for index, agent in enumerate(setup.agents):  # Only now, since a contact may be on a channel of the same file.
        change = next(each for each in applied.changes if (each.kind, each.name) == ("agent", agent.name))
        with _naming(f"agents[{index}]"):
            if _set_contacts(tx, caller, agent) and change.outcome == "unchanged":
                change.outcome = "updated"
    _refuse_repeats("connections", [each.name for each in setup.connections])
    for index, service in enumerate(setup.connections):
        with _naming(f"connections[{index}]"):
            managing.apply(tx, caller, keys, service, applied)
    _refuse_repeats("schedules", [each.name or f"#{index}" for index, each in enumerate(setup.schedules)])
    for index, wanted in enumerate(setup.schedules):
        with _naming(f"schedules[{index}]"):
            applied.changes.append(schedules.apply(tx, caller, wanted))
    return applied


def _set_contacts(tx: Transaction, caller: Caller, new: wire.NewAgent) -> bool:
    agent = principals.find(tx, caller.workspace_id, "agent", new.name)
    return principals.change(tx, agent, {"contacts": asking.checked(tx, caller.workspace_id, new.contacts)})


def _stored(policy: wire.AgentPolicy) -> dict[str, str]:
    return policy.model_dump(exclude_defaults=True)


def channel_warnings(channel: Channel, secrets_set: Mapping[str, str | None], *, sets_allow: bool) -> list[str]:
    found = vault.warnings(channel.name, secrets_set) + senders.warnings(channel)
    if sets_allow and not (channel.rules.allow or channel.is_in_console):
        cure = "Say who may write in `allow`; '*' is anyone."
        found.append(f"{channel.name} allows no one, so every message is quarantined. {cure}")
    return found


def _left_behind(tx: Transaction, caller: Caller, channel: Channel, old: str | None) -> list[str]:
    new = channel.rules.agent
    if old is None or new in (old, None) or not dependents.conversations_by_agent(tx, caller, channel.name)[old]:
        return []
    cure = f"To move them, run `letterlock agent hand-over {old} --to {new} --channel {channel.name}`."
    return [f"The existing conversations of {channel.name} stay with {old}. {cure}"]


def _check_agents(tx: Transaction, caller: Caller) -> None:
    for channel in table.of_workspace(tx, caller.workspace_id):
        health.check_agents(tx, channel)
    tx.wake(table.CHANGED)  # On `*@domain`, each agent has a mailbox.


def _end_leases(tx: Transaction, principal: Principal) -> None:
    """Whoever has a leaked token may have claimed with it. End the token first: that waits for claims under way."""
    if principal.kind == "agent":
        endings.revoke_all(tx, principal.workspace_id, principal.name)
        tx.wake(topic(principal.workspace_id, principal.name))


def _refuse_repeats(place: str, names: list[str]) -> None:
    first: dict[str, int] = {}
    for index, name in enumerate(names):
        if first.setdefault(name, index) != index:
            raise Invalid((f"{place}[{index}].name", f"repeats {place}[{first[name]}].name"))


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise error.within(place) from None
    except (AlreadyExists, CannotReply, NotFound) as error:
        raise Invalid((place, error.detail)) from None

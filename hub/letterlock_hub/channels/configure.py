"""Add, change and remove channels. Each change is checked whole, so a stored channel is always a valid one."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from letterlock_client.models import ChannelChange, ChannelRules, ChannelTrial, NewChannel
from letterlock_connectors.contract import Exclusive, Expiring, Kind, Settings
from letterlock_connectors.loading import registry
from letterlock_connectors.loading.missing import MissingKind
from letterlock_hub import ledger, vault
from letterlock_hub.channels import cursors, health, restores, senders, table
from letterlock_hub.channels.patterns import base_address, matches
from letterlock_hub.channels.table import Channel, channels, stored
from letterlock_hub.errors import AlreadyExists, Conflict, Invalid
from letterlock_hub.identity import operator_links, principals
from letterlock_hub.ids import new_id
from letterlock_hub.store import Transaction
from letterlock_hub.validation import invalid
from letterlock_hub.vault import Vault

_RULE_NAMES = set(ChannelRules.model_fields)


def lock(tx: Transaction) -> None:
    """Call before reading a channel in order to change it."""
    tx.exclude_others("channels")


def add(tx: Transaction, keys: Vault, workspace_id: str, new: NewChannel) -> Channel:
    lock(tx)
    _require_known(new.kind)
    if table.named(tx, workspace_id, new.name):
        raise AlreadyExists(f"There is already a channel named {new.name}. Change it, or choose another name.")
    channel = Channel(new_id("chn"), workspace_id, new.name, new.kind, "", "", "unknown", None, None, tx.now, tx.now)
    vars(channel).update(_checked(tx, channel, _fields(new), frozenset(new.secrets)))
    _refuse_shared_bot(tx, keys, channel, new.secrets)
    restores.cover(tx, channel)
    channels.insert(tx, channel)
    for name, value in new.secrets.items():
        keys.put(tx, workspace_id, channel.id, name, value)
    ledger.record(tx, "channel.created", channel, name=channel.name, kind=channel.kind, secrets=sorted(new.secrets))
    tx.wake(table.CHANGED)
    return channel


def change(tx: Transaction, keys: Vault, channel: Channel, wanted: ChannelChange) -> bool:
    """Change the fields that were given. Return whether anything differs now."""
    given = {name: value for name, value in _fields(wanted).items() if name in wanted.model_fields_set}
    policy = channel.rules.policy.model_dump() | wanted.policy.model_dump(exclude_unset=True)
    settings, secrets = _account_after(tx, keys, channel, wanted)
    fields = _fields(channel.rules) | given | {"settings": settings, "policy": policy}
    return _store(tx, keys, channel, fields, secrets)


def for_trial(
    tx: Transaction, keys: Vault, kind: str, channel: Channel | None, wanted: ChannelTrial
) -> tuple[Kind[Any], Settings, frozenset[str]]:
    """Check settings and secrets as saving them would, and store nothing. Name the stored secrets that stay."""
    if channel:
        settings, secrets = _account_after(tx, keys, channel, wanted)
    else:
        _require_known(kind)
        settings, secrets = _merged({}, wanted.settings), _merged({}, wanted.secrets)
    connector = _running(kind)
    checked = _checked_settings(connector, settings)
    _check_secrets(connector, checked, frozenset(secrets))
    return connector, checked, frozenset(secrets.keys() - wanted.secrets.keys())


def _account_after(
    tx: Transaction, keys: Vault, channel: Channel, wanted: ChannelChange | ChannelTrial
) -> tuple[dict[str, Any], dict[str, str]]:
    settings = _merged(channel.rules.settings, wanted.settings)
    secrets = _merged(keys.reveal(tx, channel.workspace_id, channel.id), wanted.secrets)
    _refuse_new_hosts(channel, settings, secrets.keys() - wanted.secrets.keys())
    return settings, secrets


def replace_agent(tx: Transaction, channel: Channel, old: str, new: str) -> list[str]:
    """Return the fields that named the old one. The rest is not checked, since it may name another deleted agent."""
    before, after = _fields(channel.rules), _fields(channel.rules)
    for each in (after, *after["routes"]):
        each["agent"] = new if each["agent"] == old else each["agent"]
    if changed := [name for name in ("agent", "routes") if after[name] != before[name]]:
        channels.update(tx, channel, **stored(_validated(after)))
        ledger.record(tx, "channel.changed", channel, fields=changed)
        health.check_agents(tx, channel)
    return changed


def replace(tx: Transaction, keys: Vault, channel: Channel, new: NewChannel) -> bool:
    """Make the channel as described, keeping secrets that are not mentioned. Return whether anything differs now."""
    _require_known(new.kind)
    if new.kind != channel.kind:
        raise Invalid(("kind", "cannot change; delete the channel first, or use another name"))
    fields = _fields(new) | {"allow": list(dict.fromkeys([*new.allow, *channel.remembered]))}
    if "accept_from" not in new.model_fields_set:  # Admitting a sender adds to it.
        fields["accept_from"] = channel.rules.accept_from
    kept = keys.reveal(tx, channel.workspace_id, channel.id)
    _refuse_new_hosts(channel, new.settings, kept.keys() - new.secrets.keys())
    return _store(tx, keys, channel, fields, kept | new.secrets)


def allow_sender(tx: Transaction, channel: Channel, address: str) -> None:
    _require_one_sender(address)
    if address not in channel.rules.allow:
        _set_senders(tx, channel, [*channel.remembered, address], allow=[*channel.rules.allow, address])


def accept_sender(tx: Transaction, channel: Channel, address: str) -> None:
    _require_one_sender(address)
    if address not in channel.rules.accept_from:
        _set_senders(tx, channel, channel.remembered, accept_from=[*channel.rules.accept_from, address])


def _require_one_sender(address: str) -> None:
    if not address or "*" in address:
        raise Invalid(("remember", "this sender has no address that can be allowed; admit the message without it"))


def forget_senders(tx: Transaction, channel: Channel, addresses: list[str]) -> None:
    """Take back `allow_sender` and `accept_sender`."""
    allowed = set(addresses).intersection(channel.remembered)
    allow = [each for each in channel.rules.allow if each not in allowed]
    accept_from = [each for each in channel.rules.accept_from if each not in addresses]
    remembered = [each for each in channel.remembered if each not in allowed]
    _set_senders(tx, channel, remembered, allow=allow, accept_from=accept_from)


def _set_senders(tx: Transaction, channel: Channel, remembered: list[str], **lists: list[str]) -> None:
    before = _fields(channel.rules)
    if changed := [name for name, value in lists.items() if value != before[name]]:
        channels.update(tx, channel, **stored(_validated(before | lists)), remembered=remembered)
        ledger.record(tx, "channel.changed", channel, fields=changed)


def renew(
    tx: Transaction, keys: Vault, channel: Channel, lasting: Mapping[str, str], expiring: Mapping[str, Expiring]
) -> None:
    """Store what the provider has issued."""
    for name, value in lasting.items():
        keys.put(tx, channel.workspace_id, channel.id, name, value)
    for name, secret in expiring.items():
        keys.put(tx, channel.workspace_id, channel.id, name, secret.value, expires_at=tx.now + secret.seconds)
    if lasting:
        ledger.record(tx, "channel.renewed", channel, secrets=sorted(lasting))


def remove(tx: Transaction, channel: Channel) -> None:
    """Its conversations stay readable."""
    vault.forget_all(tx, channel.workspace_id, channel.id)
    cursors.forget(tx, channel.id)
    operator_links.end_all_of(tx, channel.id)
    channels.delete(tx, channel)
    ledger.record(tx, "channel.deleted", channel, name=channel.name)
    tx.wake(table.CHANGED)


def _store(tx: Transaction, keys: Vault, channel: Channel, fields: dict[str, Any], secrets: Mapping[str, str]) -> bool:
    before, old_secrets = _fields(channel.rules), keys.reveal(tx, channel.workspace_id, channel.id)
    columns = _checked(tx, channel, fields, frozenset(secrets))
    remembered = [address for address in channel.remembered if address in fields["allow"]]
    channels.update(tx, channel, **columns, remembered=remembered)
    health.check_agents(tx, channel)
    _refuse_shared_bot(tx, keys, channel, secrets)
    changed = [name for name, value in _fields(channel.rules).items() if value != before[name]]
    for name in sorted(old_secrets.keys() | secrets.keys()):
        if name not in secrets:
            vault.forget(tx, channel.workspace_id, channel.id, name)
        elif secrets[name] != old_secrets.get(name):
            keys.put(tx, channel.workspace_id, channel.id, name, secrets[name])
        else:
            continue
        changed.append(f"secrets.{name}")
    if changed:
        ledger.record(tx, "channel.changed", channel, fields=changed)
    if any(name.partition(".")[0] in ("settings", "secrets", "since") for name in changed):
        vault.forget_all(tx, channel.workspace_id, channel.id, only_expiring=True)
        health.restart(tx, channel)
    return bool(changed)


def _checked(tx: Transaction, channel: Channel, fields: dict[str, Any], secrets: frozenset[str]) -> dict[str, str]:
    """Return the columns of the account and of the rules."""
    kind = _running(channel.kind)
    settings = _checked_settings(kind, fields["settings"])
    rules = _validated(fields | {"settings": settings.model_dump(mode="json", exclude_unset=True)})
    rules = _validated(_fields(rules) | senders.read(kind, rules, channel.rules if channel.config else ChannelRules()))
    _check_secrets(kind, settings, secrets)
    account = kind.account(settings) or channel.id
    if rules.agent is None and "*" not in account:
        raise Invalid(("agent", "is required: name the agent that gets this channel's messages"))
    if rules.agent is not None:
        principals.require_agent(tx, channel.workspace_id, rules.agent)
    for index, route in enumerate(rules.routes):
        principals.require_agent(tx, channel.workspace_id, route.agent, field=f"routes[{index}].agent")
    if any(_takes_from(channel, account, other) for other in table.every_channel(tx)):
        raise AlreadyExists(
            f"The address or account of channel {channel.name} belongs to another. Use a different one."
        )
    return {"account": account, **stored(rules)}


def _running(name: str) -> Kind[Any]:
    if isinstance(kind := registry.current().find(name), MissingKind):
        raise Conflict(f"The channel cannot be changed while its connector does not run. {kind.why}")
    return kind


def _checked_settings(kind: Kind[Any], given: Mapping[str, Any]) -> Settings:
    if misplaced := sorted(given.keys() & kind.secrets):
        raise Invalid(*((f"settings.{name}", "is a secret, so give it among the secrets") for name in misplaced))
    try:
        settings: Settings = kind.settings.model_validate(given)
    except ValidationError as error:
        raise invalid(error.errors()).within("settings") from None
    return settings


def _refuse_shared_bot(tx: Transaction, keys: Vault, channel: Channel, secrets: Mapping[str, str]) -> None:
    """Two channels on one bot would share out its messages, or answer each one twice."""
    kind = channel.connector
    if not (isinstance(kind, Exclusive) and (key := kind.exclusive_key(channel.settings, secrets))):
        return
    others = (each for each in table.every_channel(tx) if each.connector is kind and each.id != channel.id)
    if any(kind.exclusive_key(each.settings, keys.reveal(tx, each.workspace_id, each.id)) == key for each in others):
        raise AlreadyExists(f"The bot or server of channel {channel.name} belongs to another. Give it one of its own.")


def _refuse_new_hosts(channel: Channel, settings: Mapping[str, Any], kept_secrets: set[str]) -> None:
    """Otherwise a secret could be read by pointing its channel at one's own server."""
    if kept_secrets and _hosts(settings) - _hosts(channel.rules.settings):
        again = ", ".join(sorted(kept_secrets))
        raise Invalid(("secrets", f"a stored secret never goes to a new host; give again or remove: {again}"))


def _hosts(value: object) -> set[str]:
    """The hosts of all the URLs among some settings."""
    if isinstance(value, Mapping):
        return {host for each in value.values() for host in _hosts(each)}
    authority = re.split(r"[/?#]", value.partition("://")[2])[0] if isinstance(value, str) else ""
    return {re.sub(r":\d+$", "", authority).lower()} if authority else set()


def _require_known(kind: str) -> None:
    known = registry.current()
    if kind not in known.kinds:
        raise Invalid(("kind", known.problem_of(kind) or f"must be one of: {', '.join(known.kinds)}"))


def _check_secrets(kind: Kind[Any], settings: Any, secrets: frozenset[str]) -> None:
    if not secrets <= kind.secrets:
        raise Invalid(("secrets", f"a channel of this kind takes only: {', '.join(sorted(kind.secrets))}"))
    try:
        kind.check_secrets(settings, secrets)
    except ValueError as error:
        raise Invalid(("secrets", str(error))) from None


def _takes_from(channel: Channel, account: str, other: Channel) -> bool:
    """A workspace may carve one address out of its own `*@domain`, but not out of another's."""
    if other.id == channel.id or other.kind != channel.kind:
        return False
    if other.workspace_id == channel.workspace_id:
        return other.account == account
    mine, theirs = base_address(account), base_address(other.account)
    return matches(mine, theirs) or matches(theirs, mine)


def _validated(fields: dict[str, Any]) -> ChannelRules:
    try:
        return ChannelRules.model_validate(fields)
    except ValidationError as error:
        raise invalid(error.errors()) from None


def _fields(rules: ChannelRules) -> dict[str, Any]:
    return rules.model_dump(by_alias=True, include=_RULE_NAMES)


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in {**old, **new}.items() if value is not None}

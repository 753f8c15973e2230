"""What operators do with people, and with the facts that agents keep of them."""

from dataclasses import dataclass
from functools import partial

from letterlock_client import models as wire
from letterlock_hub.errors import Conflict, LeakDetected, NotFound
from letterlock_hub.identity.caller import OPERATORS, OWNERS, REVIEWERS, Caller
from letterlock_hub.people import addresses, facts, visits
from letterlock_hub.people.addresses import Person
from letterlock_hub.people.facts import Fact
from letterlock_hub.store import Transaction
from letterlock_hub.vault import Vault
from letterlock_outbox.gate import remembered, screen
from letterlock_outbox.gate.readings import TooTangled
from letterlock_outbox.gate.secrets import VaultSecrets
from letterlock_service import serializers
from letterlock_service.roles import requires

MOST_SHOWN = 5
"""People beside one conversation."""


@dataclass
class Known:
    """Someone who has written in private in a conversation."""

    address: wire.Address
    person: wire.LinkedPerson | None
    facts: list[wire.Fact]


@requires(OWNERS)
def link(tx: Transaction, caller: Caller, new: wire.NewPerson) -> wire.LinkedPerson:
    addresses.lock(tx, workspace := caller.workspace_id)
    senders = [addresses.parse(tx, workspace, text, f"addresses[{place}]") for place, text in enumerate(new.addresses)]
    person = addresses.link(tx, workspace, senders)
    joined = facts.of_person(tx, workspace, senders[0])
    for agent in sorted({fact.agent for fact in joined}):
        facts.keep_newest(tx, [fact for fact in joined if fact.agent == agent])
    return shown(tx, person)


@requires(OWNERS)
def unlink(tx: Transaction, caller: Caller, person_id: str, address_id: str | None = None) -> None:
    addresses.lock(tx, caller.workspace_id)
    person = addresses.find(tx, caller.workspace_id, person_id)
    if address_id not in (None, *(row.id for row in addresses.of_person(tx, person))):
        raise NotFound("address")
    addresses.unlink(tx, person, address_id)


@requires(OPERATORS)
def listing(tx: Transaction, caller: Caller, wanted: wire.PersonFilter) -> wire.Page[wire.LinkedPerson]:
    return serializers.page(addresses.listing(tx, caller.workspace_id, wanted), partial(shown, tx))


@requires(OPERATORS)
def get(tx: Transaction, caller: Caller, person_id: str) -> wire.LinkedPerson:
    return shown(tx, addresses.find(tx, caller.workspace_id, person_id))


@requires(OPERATORS)
def list_facts(tx: Transaction, caller: Caller, wanted: wire.FactFilter) -> wire.Page[wire.Fact]:
    return serializers.page(facts.listing(tx, caller.workspace_id, wanted), partial(shown_fact, tx))


@requires(REVIEWERS)
def locked_fact(tx: Transaction, caller: Caller, fact_id: str) -> Fact:
    addresses.lock(tx, caller.workspace_id)
    return facts.find(tx, caller.workspace_id, fact_id)


@requires(REVIEWERS)
def edit_fact(tx: Transaction, caller: Caller, keys: Vault, fact_id: str, change: wire.FactChange) -> wire.Fact:
    fact = locked_fact(tx, caller, fact_id)
    if change.was is not None and fact.value not in (change.was, change.value):
        raise Conflict("The fact has changed since it was read. Read it again.")
    secrets = VaultSecrets(keys.reveal_all(tx, fact.workspace_id), keys.settings, keys.ring.keys)
    try:
        finding = screen.secrets_in("value", wire.fact_as_text(change.value), secrets)
    except TooTangled:
        raise Conflict("The value is too tangled to check for secrets. Write it plainly.") from None
    if finding:
        raise LeakDetected(f"{finding.detail} Take it out.", finding.rule, None, outcome="Nothing was changed.")
    facts.edit(tx, fact, change.value, remembered.marks(fact.workspace_id, fact.key, change.value))
    return shown_fact(tx, fact)


@requires(REVIEWERS)
def delete_fact(tx: Transaction, caller: Caller, fact_id: str) -> None:
    facts.forget(tx, locked_fact(tx, caller, fact_id))


def known_in(tx: Transaction, workspace_id: str, conversation_id: str) -> list[Known]:
    found: dict[str, Known] = {}
    for sender in visits.senders_in(tx, conversation_id)[:MOST_SHOWN]:
        person = addresses.person_of(tx, workspace_id, sender)
        kept = [shown_fact(tx, fact) for fact in facts.of_person(tx, workspace_id, sender)]
        known = Known(addresses.shown(tx, sender), shown(tx, person) if person else None, kept)
        found.setdefault(person.id if person else sender, known)
    return list(found.values())


def shown(tx: Transaction, person: Person) -> wire.LinkedPerson:
    rows = addresses.of_person(tx, person)
    linked = [wire.LinkedAddress(id=row.id, **dict(addresses.shown(tx, row.sender))) for row in rows]
    return wire.LinkedPerson.model_validate(vars(person) | {"addresses": linked})


def shown_fact(tx: Transaction, fact: Fact) -> wire.Fact:
    more = {"about": addresses.shown(tx, fact.sender), "conversation": fact.conversation_id, "task": fact.task_id}
    return wire.Fact.model_validate(vars(fact) | more)

"""Name a sender so that no two people share a name, and link the names that are one person's.

A sender is `SCOPE:ADDRESS`. The scope is the kind of channel if its addresses mean the same everywhere, as mail's do.
Otherwise it is the channel's id.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from letterlock_client import models as wire
from letterlock_hub import ledger
from letterlock_hub.channels import table as channel_rows
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.errors import Conflict, Invalid, LimitReached
from letterlock_hub.ids import new_id
from letterlock_hub.store import Statement, Table, Transaction, paging, param

MAIL = "email"


@dataclass
class Person:
    """An address that is not linked is a person too, and has no row."""

    id: str
    workspace_id: str
    created_at: float


@dataclass
class Linked:
    id: str
    workspace_id: str
    person_id: str
    sender: str


people = Table("people", Person, sa.Index("people_of_workspace", "workspace_id", "id"))
linked = Table(
    "linked_addresses",
    Linked,
    # An address is one person's.
    sa.Index("linked_addresses_once", "workspace_id", "sender", unique=True),
    sa.Index("linked_addresses_of_person", "person_id", "id"),
)

_c, _own = linked.c, linked.sql.alias("own").c
_SENDER = sa.cast(param("sender"), sa.Text)
SAME_PERSON: sa.CompoundSelect[str] = sa.union(
    sa.select(_SENDER),
    sa.select(_c.sender).where(
        _own.workspace_id == param("workspace"), _own.sender == _SENDER, _c.person_id == _own.person_id
    ),
)
"""A `sender` of a `workspace`, and all that are linked to it."""
_SAME_PERSON = Statement(sa.select(SAME_PERSON.subquery()))
_OF_SENDER = linked.query(_c.workspace_id == param("workspace"), _c.sender == param("sender"))
_OF_PERSON = linked.query(_c.person_id == param("person"), order_by=[_c.id])
_OF_WORKSPACE = linked.query(_c.workspace_id == param("workspace"))


def sender_on(channel: Channel, address: str) -> str:
    return f"{channel.kind if channel.connector.limits.has_global_ids else channel.id}:{address}"


def bare(sender: str) -> str:
    return sender.partition(":")[2]


def parse(tx: Transaction, workspace_id: str, text: str, place: str) -> str:
    """Read what an operator typed."""
    name, colon, address = text.strip().partition(":")
    if colon and name != "mailto":
        if (channel := channel_rows.named(tx, workspace_id, name)) is None:
            raise Invalid((place, "names no channel before its colon; write a channel's name, as in `support:12345`"))
        if not address or "*" in address or not address.isprintable() or " " in address:
            raise Invalid((place, "must have one sender's id after its colon, as their messages show it"))
        return sender_on(channel, address.lower() if "@" in address else address)
    local, _, domain = (address := (address or name).lower()).rpartition("@")
    if not (local and domain and address.isprintable()) or any(each in address for each in " *<>,;"):
        raise Invalid((place, "must be one mail address, or `CHANNEL:ID` for a chat account"))
    return f"{MAIL}:{address}"


def shown(tx: Transaction, sender: str) -> wire.Address:
    scope, _, address = sender.partition(":")
    if channel := channels.get(tx, scope):
        return wire.Address(kind=channel.kind, channel=channel.name, address=address)
    return wire.Address(kind=None if scope.startswith("chn_") else scope, channel=None, address=address)


def lock(tx: Transaction, workspace_id: str) -> None:
    """For links and facts. Take it after the locks of conversations and tasks."""
    tx.exclude_others(f"people:{workspace_id}")


def same_person(tx: Transaction, workspace_id: str, sender: str) -> set[str]:
    return {each for (each,) in tx.tuples(_SAME_PERSON, workspace=workspace_id, sender=sender)}


def person_of(tx: Transaction, workspace_id: str, sender: str) -> Person | None:
    found = tx.first(_OF_SENDER, workspace=workspace_id, sender=sender)
    return people.get(tx, found.person_id) if found else None


def of_person(tx: Transaction, person: Person) -> list[Linked]:
    return tx.all(_OF_PERSON, person=person.id)


def people_with(tx: Transaction, workspace_id: str, addresses: Collection[str] | None = None) -> list[Person]:
    """Those who have one of these addresses in any scope, given in lower case. With None, all of them."""
    rows = tx.all(_OF_WORKSPACE, workspace=workspace_id)
    ids = {row.person_id for row in rows if addresses is None or bare(row.sender).lower() in addresses}
    return people.get_all(tx, ids)


def find(tx: Transaction, workspace_id: str, person_id: str) -> Person:
    c = people.c
    return paging.find(tx, people, "person", c.id == person_id, paging.broad(c.workspace_id == workspace_id))


def listing(tx: Transaction, workspace_id: str, wanted: wire.PersonFilter) -> wire.Page[Any]:
    where = [people.c.workspace_id == workspace_id]
    if wanted.address is not None:
        person = person_of(tx, workspace_id, parse(tx, workspace_id, wanted.address, "address"))
        where.append(people.c.id == (person.id if person else ""))
    return paging.page(tx, people, wanted, *where)


def link(tx: Transaction, workspace_id: str, senders: list[str]) -> Person:
    if len(owners := {each: person_of(tx, workspace_id, each) for each in senders}) < 2:
        raise Invalid(("addresses", "must name two different addresses or more"))
    known = {person.id: person for person in owners.values() if person}
    if len(known) > 1:
        raise Conflict(f"These addresses are those of different people: {', '.join(known)}. Unlink one first.")
    person = known.popitem()[1] if known else people.insert(tx, Person(new_id("per"), workspace_id, tx.now))
    new = [sender for sender, owner in owners.items() if owner is None]
    if len(of_person(tx, person)) + len(new) > wire.MOST_ADDRESSES:
        raise LimitReached(f"A person has at most {wire.MOST_ADDRESSES} addresses. Unlink one first.")
    for sender in new:
        row = linked.insert(tx, Linked(new_id("adr"), workspace_id, person.id, sender))
        ledger.record(tx, "person.linked", person, address=row.id)
    return person


def unlink(tx: Transaction, person: Person, address_id: str | None = None) -> None:
    """One address, or all. A person who is left with one address needs no row."""
    rows = of_person(tx, person)
    going = [row for row in rows if address_id in (None, row.id) or len(rows) == 2]
    for row in going:
        linked.delete(tx, row)
        ledger.record(tx, "person.unlinked", person, address=row.id)
    if going == rows:
        people.delete(tx, person)

"""The forms beside a conversation that change a person's facts and addresses."""

import json
from contextlib import suppress
from typing import Any

from fastapi import Response

from letterlock.console import conflicts
from letterlock.console.context import RequestContext
from letterlock.console.guard import Pages
from letterlock_client import models as wire
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_service import people

pages = Pages()


def version(key: str, value: Any) -> str:
    return conflicts.version(_values(key, value))


def _values(key: str, value: Any) -> list[conflicts.Value]:
    return [conflicts.Value("value", key, wire.fact_as_text(value))]


@pages.post("/facts/{id}/edit")
async def edit_fact(context: RequestContext, id: str) -> Response:
    def save(tx: Transaction, caller: Caller) -> None:
        fact = people.locked_fact(tx, caller, id)
        value = context.text("value")
        conflicts.check(context, _values(fact.key, fact.value), {"value": value})
        if not isinstance(fact.value, str):  # It was shown as JSON, and its agent may rely on its type.
            with suppress(ValueError):
                value = json.loads(value)
        people.edit_fact(tx, caller, context.hub.vault, id, wire.FactChange(value=value))

    await context.call.write(save)
    return context.go("fact_edited")


@pages.post("/facts/{id}/delete")
async def delete_fact(context: RequestContext, id: str) -> Response:
    def delete(tx: Transaction, caller: Caller) -> None:
        fact = people.locked_fact(tx, caller, id)
        conflicts.check(context, _values(fact.key, fact.value), {"value": ""})
        people.delete_fact(tx, caller, id)

    await context.call.write(delete)
    return context.go("fact_deleted")


@pages.post("/people")
async def link(context: RequestContext) -> Response:
    context.labels = {"addresses[1]": "The other address"}
    await context.call.write(people.link, wire.NewPerson(addresses=[context.text("own"), context.text("address")]))
    return context.go("person_linked")


@pages.post("/people/{id}/addresses/{address}/unlink")
async def unlink(context: RequestContext, id: str, address: str) -> Response:
    await context.call.write(people.unlink, id, address)
    return context.go("person_unlinked")

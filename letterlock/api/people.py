"""Routes for people, and for what agents remember of them."""

from typing import Annotated

from fastapi import Query

from letterlock.api.guard import as_for, guarded_router
from letterlock_client import models as wire
from letterlock_service import memory, people
from letterlock_service.runtime.hub import Call

router = guarded_router("people and memory")


@router.get("/memory")
async def get_memory(call: Annotated[Call, as_for(memory.read)]) -> wire.Memory:
    """What this agent remembers of the task's sender, and their earlier conversations with it."""
    return await call.read(memory.read)


@router.get("/memory/{key}")
async def get_remembered(call: Annotated[Call, as_for(memory.read_one)], key: wire.FactKey) -> wire.Remembered:
    return await call.read(memory.read_one, key)


@router.put("/memory/{key}")
async def remember(
    call: Annotated[Call, as_for(memory.remember)], key: wire.FactKey, body: wire.FactValue
) -> wire.Remembered:
    """Keep a small fact about the task's sender, for this agent's later tasks with them."""
    return await memory.remember(call, key, body)


@router.delete("/memory/{key}", status_code=204)
async def forget(call: Annotated[Call, as_for(memory.forget)], key: wire.FactKey) -> None:
    await call.write(memory.forget, key)


@router.get("/facts")
async def list_facts(
    call: Annotated[Call, as_for(people.list_facts)], wanted: Annotated[wire.FactFilter, Query()]
) -> wire.Page[wire.Fact]:
    """What agents remember of people."""
    return await call.read(people.list_facts, wanted)


@router.patch("/facts/{id}")
async def edit_fact(call: Annotated[Call, as_for(people.edit_fact)], id: str, body: wire.FactChange) -> wire.Fact:
    return await call.write(people.edit_fact, call.hub.vault, id, body)


@router.delete("/facts/{id}", status_code=204)
async def delete_fact(call: Annotated[Call, as_for(people.delete_fact)], id: str) -> None:
    await call.write(people.delete_fact, id)


@router.post("/people", status_code=201)
async def link_person(call: Annotated[Call, as_for(people.link)], body: wire.NewPerson) -> wire.LinkedPerson:
    """Say that these addresses are one person's. Of two facts under one key, the newer stays."""
    return await call.write(people.link, body)


@router.get("/people")
async def list_people(
    call: Annotated[Call, as_for(people.listing)], wanted: Annotated[wire.PersonFilter, Query()]
) -> wire.Page[wire.LinkedPerson]:
    """Only those whose addresses are linked."""
    return await call.read(people.listing, wanted)


@router.get("/people/{id}")
async def get_person(call: Annotated[Call, as_for(people.get)], id: str) -> wire.LinkedPerson:
    return await call.read(people.get, id)


@router.delete("/people/{id}", status_code=204)
async def unlink_person(call: Annotated[Call, as_for(people.unlink)], id: str) -> None:
    """Unlink all of their addresses. Each fact stays with the address from which it was learnt."""
    await call.write(people.unlink, id)


@router.delete("/people/{id}/addresses/{address}", status_code=204)
async def unlink_address(call: Annotated[Call, as_for(people.unlink)], id: str, address: str) -> None:
    """Unlink one address, named by its id. It takes along the facts that were learnt from it."""
    await call.write(people.unlink, id, address)

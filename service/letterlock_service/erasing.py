"""Ask for an erasure, or count what one would remove. `service/letterlock_service/eraser.py` carries it out."""

from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterator

from letterlock_client import models as wire
from letterlock_hub import access
from letterlock_hub.conversations.messages import Message
from letterlock_hub.errors import Invalid
from letterlock_hub.identity import workspaces
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Store, Transaction
from letterlock_service import eraser, setup
from letterlock_service.erasure import copies, finding, part, selection, table
from letterlock_service.erasure.home_copies import look as look_for_copies
from letterlock_service.erasure.person import Person
from letterlock_service.erasure.table import AgeLimit, Erasure
from letterlock_service.runtime.hub import Call

MOST_SHARED_SHOWN = 100

UNTOUCHED = (
    "Backups are untouched if you made them: each still holds all that it did, and restoring one brings that back. "
    "Nor does this reach exports, the mailbox or chat itself, or whatever agents have copied."
)
_OF_OTHERS = (
    "In shared conversations, others' messages stay as they wrote them: their text, files and raw bytes may still name "
    "or quote the person. So may the replies that others got too, and the tasks that hold others' messages, with "
    "their notes and steps. To remove all of that too, erase the conversation."
)
_ON_POSTGRESQL = "PostgreSQL keeps deleted rows in its own files and WAL until it reuses the space; no dump has them."
_NOT_COMPACTED = "SQLite's unused space is not blanked, so fragments may stay there until an erasure that compacts."


async def erase(call: Call, new: wire.NewErasure) -> wire.Erasure:
    store, search, parts = call.hub.store, None, list[str]()
    erasure = await call.read(_blank, new)
    if new.correspondent:
        search = await eraser.search_for(store, erasure.workspace_id, new.correspondent)
        named, parts = await _of_correspondent(store, erasure, search)
    else:
        named = await call.read(_named, new)
    counts = Counter[str]()
    for some in _in_batches(parts):
        assert search
        people = await store.read(_people, search, Person(call.hub.vault, erasure.id), some)
        if not new.dry_run:
            await store.write(table.add_parts, erasure, {each: person.marks for each, person in people.items()})
            continue
        for conversation_id, person in people.items():
            more, task_ids = await store.read(part.count, person, conversation_id)
            counts, named = counts + more, named | task_ids
    async for some in _targets(store, erasure, named):
        if new.dry_run:
            counts += await store.read(_count, some, erasure.before)
        else:
            await store.write(table.add_targets, erasure, some)
    if new.dry_run:
        counted = {"id": None, "state": "counted", "counts": wire.ErasureCounts(**counts)}
        return (await store.read(shown, erasure)).model_copy(update=counted)
    if search:
        for message_id in search.reacted_to:
            if message := await call.write(_remove_reactions, search, message_id):
                erasure.reaches_back_to(message.received_at)
    return await call.write(_begin, erasure, search)


def delete_workspace(tx: Transaction, caller: Caller, name: str) -> None:
    """In one transaction, so that no crash leaves it deleted with nothing to erase it."""
    erasure = _blank(tx, caller, wire.NewErasure(deleted_workspace=setup.delete_workspace(tx, caller, name)))
    table.add_targets(tx, erasure, [erasure.workspace_id])
    table.begin(tx, erasure)


async def with_their_jobs(store: Store, targets: Collection[str]) -> list[str]:
    found, newest = set(targets), set(targets)
    while newest:
        newest = {job for some in _in_batches(newest) for job in await store.read(finding.led_to, some)} - found
        found |= newest
    return sorted(found)


def shown(tx: Transaction, row: Erasure) -> wire.Erasure:
    workspace = workspaces.workspaces.must_get(tx, row.workspace_id)
    more = {
        "cause": row.shown_cause,
        "state": "done" if row.stage == "done" else "waiting" if row.reason else "erasing",
        "detail": copies.why_waiting(tx, row),
        "copies": [_copy(tx, each) for each in copies.awaited(tx, row)],
        "deleted_workspace": workspace.id if workspace.deleted_at else None,
        "notice": " ".join(_what_stays(tx, row, workspace)),
    }
    return wire.Erasure.model_validate(vars(row) | more)


def _what_stays(tx: Transaction, row: Erasure, workspace: workspaces.Workspace) -> Iterator[str]:
    if row.shared and not (row.keep_shared or row.whole_shared):
        yield _OF_OTHERS
    is_hosts = workspace.name == workspaces.DEFAULT
    if row.cause == "correspondent" and is_hosts and (left := selection.deleted_but_not_erased(tx)):
        names = ", ".join(each.name for each in left)
        yield f"Deleted workspaces still hold data: {names}. Name each as `deleted_workspace` to erase in it."
    yield UNTOUCHED
    if tx.database == "postgresql":
        yield _ON_POSTGRESQL
    elif not row.compact:
        yield _NOT_COMPACTED


async def list_copies(call: Call) -> wire.Copies:
    await call.read(copies.listing)  # This refuses a caller who may not make the hub read its disk.
    await look_for_copies(call.hub.store, call.hub.node.home)
    return await call.read(lambda tx, _: wire.Copies(items=[_copy(tx, each) for each in copies.every(tx)]))


async def remove_copies(call: Call, wanted: wire.CopyRemoval) -> wire.Copies:
    await list_copies(call)
    await call.write(copies.expire_all, forget_absent=wanted.forget_absent)
    return await list_copies(call)


def _copy(tx: Transaction, copy: copies.Copy) -> wire.Copy:
    return wire.Copy.model_validate(vars(copy) | {"place": copy.place, "detail": copies.described(tx, copy)})


def retention(limit: AgeLimit | None) -> wire.Retention:
    return wire.Retention.model_validate(vars(limit) if limit else {"max_age": None, "next_sweep_at": None})


def _blank(tx: Transaction, caller: Caller, new: wire.NewErasure) -> Erasure:
    causes: tuple[wire.ErasureCause, ...] = ("correspondent", "conversation", "job", "older_than")
    cause = next((each for each in causes if getattr(new, each) is not None), None)
    deleted = workspaces.find_deleted(tx, caller, new.deleted_workspace) if new.deleted_workspace is not None else None
    erasure = table.blank(tx, (deleted or caller).workspace_id, cause or "older_than", caller.actor, new.older_than)
    erasure.compact, erasure.keep_shared, erasure.whole_shared = new.compact, new.keep_shared, new.whole_shared
    erasure.whole_workspace = cause is None
    return erasure


def _named(tx: Transaction, caller: Caller, new: wire.NewErasure) -> set[str]:
    if new.conversation is not None:
        return {access.conversation(tx, caller, new.conversation).id}
    if new.job is None:
        return set()
    job = access.task(tx, caller, new.job)
    if whole := job.conversation_id or job.undoes_id:
        raise Invalid(("job", f"this task is a part of {whole}; erase that"))
    return {job.id}


async def _of_correspondent(store: Store, erasure: Erasure, search: finding.Search) -> tuple[set[str], list[str]]:
    """Return what goes whole, and the conversations of which their part goes."""
    shared = [each for some in _in_batches(search.conversations) for each in await store.read(search.shared, some)]
    erasure.shared, erasure.shared_count = shared[:MOST_SHARED_SHOWN], len(shared)
    erasure.channels = await store.read(search.channels_that_name)
    spared = [] if erasure.whole_shared else shared
    return search.conversations.difference(spared) | search.jobs, [] if erasure.keep_shared else spared


def _people(tx: Transaction, search: finding.Search, nobody: Person, conversation_ids: list[str]) -> dict[str, Person]:
    return {each: nobody.known_by(search.names_in(tx, each)) for each in conversation_ids}


async def _targets(store: Store, erasure: Erasure, named: set[str]) -> AsyncIterator[list[str]]:
    for some in _in_batches(await with_their_jobs(store, named)):
        yield some
    if erasure.before is not None or erasure.whole_workspace:
        async for some in eraser.found_targets(store, erasure):
            yield some


def _count(tx: Transaction, targets: list[str], before: float | None) -> Counter[str]:
    return sum((selection.of(before).count(tx, each, before) for each in targets), Counter())


def _remove_reactions(tx: Transaction, _: Caller, search: finding.Search, message_id: str) -> Message | None:
    return search.remove_reactions(tx, message_id)


def _begin(tx: Transaction, _: Caller, erasure: Erasure, search: finding.Search | None) -> wire.Erasure:
    if search:
        search.remove_from_channels(tx)
        search.remove_memory(tx, erasure)
    table.begin(tx, erasure)
    return shown(tx, erasure)


def _in_batches(ids: Collection[str]) -> Iterator[list[str]]:
    ordered = sorted(ids)
    return (ordered[start : start + table.TARGETS_AT_ONCE] for start in range(0, len(ordered), table.TARGETS_AT_ONCE))

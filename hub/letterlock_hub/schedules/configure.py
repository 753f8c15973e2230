"""Make, change, run and delete schedules.

A task token makes them for its own conversation, where their firings write to its senders. An operator's or an agent's
write to whoever wrote there last before the schedule was made, so nobody who joins later is sent anything.
"""

from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from letterlock_client.models import NewSchedule, ScheduleChange
from letterlock_hub import access, ledger
from letterlock_hub.channels.table import channels
from letterlock_hub.conversations import messages
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.errors import AlreadyExists, CannotReply, Conflict, Forbidden, Invalid, NotFound
from letterlock_hub.identity import principals, workspaces
from letterlock_hub.identity.caller import Caller
from letterlock_hub.ids import new_id
from letterlock_hub.schedules import firing, limits, repeats, table, timing, visibility
from letterlock_hub.schedules.table import MOST_UNANSWERED, Schedule, schedules
from letterlock_hub.store import Transaction, param
from letterlock_hub.tasks import administration, leases, responsible, task_messages
from letterlock_hub.tasks.table import Task, tasks

TIMINGS = ("at", "delay", "every", "cron")

_NAMED = schedules.query(schedules.c.workspace_id == param("workspace"), schedules.c.name == param("name"))


class Added(NamedTuple):
    schedule: Schedule
    is_new: bool


def add(tx: Transaction, caller: Caller, new: NewSchedule, key_header: str | None) -> Added:
    """A task that asks again for what it has scheduled is given that, under any key or none."""
    own, conversation = _place(tx, caller, new)
    key = repeats.key_of(caller, own, key_header, new)
    if key and own and (outdated := repeats.corrected(tx, key, own)):  # The sender has changed their mind.
        remove(tx, caller, outdated.id)
        key.forget(tx)
    if key and (earlier := repeats.under_key(tx, key, own)):
        return Added(earlier, is_new=False)
    if new.name and named(tx, caller.workspace_id, new.name):
        raise AlreadyExists(f"There is already a schedule named {new.name}. Change that one, or choose another name.")
    schedule_id, agent = new_id("sch"), _agent(tx, caller, new.agent, conversation)
    made = (caller.principal_id, caller.actor, agent, tx.now, tx.now)
    schedule = Schedule(schedule_id, caller.workspace_id, *made, family_id=schedule_id, worded_id=schedule_id)
    schedule.name, schedule.title, schedule.input = new.name, new.title or "", new.input
    schedule.skips_missed, schedule.tz = new.missed == "skip", new.tz or _usual_zone(tx, caller) or "UTC"
    schedule.responsible_id = _speaks_for(tx, caller, own)
    if conversation:
        _belong(tx, caller, schedule, conversation, own)
    if own:
        schedule.call = repeats.call_of(new)
    _require_a_timing(new)
    schedule = replace(schedule, **_timing(tx, schedule, new, has_zone=bool(new.tz or _usual_zone(tx, caller))))
    if own and conversation:
        if twin := repeats.twin_of(tx, schedule, own):
            return Added(twin, is_new=False)
        limits.require_room(tx, conversation)
    schedule.next_at = _first_time(tx, caller, schedule, own, new)
    schedules.insert(tx, schedule)
    ledger.record(tx, "schedule.created", schedule, agent=agent, task=schedule.made_by_id)
    if schedule.unanswered >= MOST_UNANSWERED:
        table.halt(tx, schedule, "paused", "unanswered")
    elif new.paused:
        _pause(tx, caller, schedule)
    if key:
        key.use(tx, schedule.id)
    return Added(schedule, is_new=True)


def named(tx: Transaction, workspace_id: str, name: str) -> Schedule | None:
    return tx.first(_NAMED, workspace=workspace_id, name=name)


def change(tx: Transaction, caller: Caller, name_or_id: str, wanted: ScheduleChange) -> Schedule:
    schedule, conversation, own = _lock(tx, caller, name_or_id)
    _change(tx, caller, schedule, conversation, own, wanted)
    return schedule


def replace_with(tx: Transaction, caller: Caller, known: Schedule, new: NewSchedule) -> bool:
    """For `apply`: what `new` leaves out takes its default, but a pause stays. Return whether anything changed."""
    if new.conversation != known.conversation_id:
        raise Invalid(("conversation", "cannot be changed; delete the schedule first"))
    schedule, conversation, _ = _lock(tx, caller, known.id)
    _require_a_timing(new)
    defaults = {"title": "", "missed": "once", "tz": _usual_zone(tx, caller)}
    given = {name: value for name, value in new if name in ScheduleChange.model_fields}
    given |= {name: value for name, value in defaults.items() if given[name] is None}
    given["agent"] = _agent(tx, caller, new.agent, conversation)
    if schedule.state == "ended" and not new.paused:
        given["paused"] = None
    before = replace(schedule)
    _change(tx, caller, schedule, conversation, None, ScheduleChange.model_validate(given))
    return schedule != before


def run(tx: Transaction, caller: Caller, name_or_id: str) -> Task:
    """Fire now, and leave its times as they are. While the latest firing is unfinished, return that instead."""
    schedule, conversation, own = _lock(tx, caller, name_or_id)
    if task := firing.unfinished(tx, schedule):
        return task
    if schedule.conversation_id:
        _require_open(tx, conversation)
    if schedule.made_by_id and not caller.is_operator:
        limits.require_rest(tx, schedule, own)
    if conversation and caller.role == "agent":
        schedule.is_outreach = True  # For this firing alone.
    return firing.fire(tx, schedule, conversation, tx.now)


def remove(tx: Transaction, caller: Caller, name_or_id: str) -> None:
    """A firing that still queues in its conversation is cancelled with it. A task token may name a waiting task."""
    if caller.task_id and name_or_id.startswith("tsk_"):
        leases.require_lease(tx, caller)
        cancel_waiting(tx, caller, visibility.find(tx, caller, name_or_id).id)
        return
    schedule, conversation, _ = _lock(tx, caller, name_or_id)
    task = firing.unfinished(tx, schedule) if conversation else None
    if task and task.is_unprompted and task.id != caller.task_id:
        administration.cancel(tx, tasks.lock(tx, task.id), conversation, abandoned=False)
    table.delete(tx, schedule)


def cancel_waiting(tx: Transaction, caller: Caller, task_id: str) -> Task:
    """For a task token, whose senders have changed their minds."""
    own, conversation = leases.require_lease(tx, caller)
    if not any(isinstance(each, Task) and each.id == task_id for each in visibility.of_senders(tx, own)):
        raise Forbidden(
            "A task token cancels only its own senders' waiting tasks. The claim lists them as `schedules`."
        )
    administration.cancel(tx, task := tasks.lock(tx, task_id), conversation, abandoned=False)
    return task


def read_time(at: str) -> datetime:
    try:
        given = datetime.fromisoformat(at.strip().upper())
    except ValueError:
        given = None
    if given is None or ":" not in at or not 1900 <= given.year <= 2500:
        raise Invalid(("at", "must be a date with a time, such as 2027-01-05T09:00:00+01:00"))
    return given


def _change(
    tx: Transaction,
    caller: Caller,
    schedule: Schedule,
    conversation: Conversation | None,
    own: Task | None,
    wanted: ScheduleChange,
) -> None:
    changes: dict[str, Any] = {name: value for name in ("title", "tz") if (value := getattr(wanted, name)) is not None}
    if "input" in wanted.model_fields_set:
        changes["input"] = wanted.input
    if wanted.agent:
        changes["agent"] = _agent(tx, caller, wanted.agent, conversation)
    if wanted.missed:
        changes["skips_missed"] = wanted.missed == "skip"
    has_zone = bool(wanted.tz or schedule.tz != "UTC" or _usual_zone(tx, caller) or _is_local(schedule))
    changes |= _timing(tx, replace(schedule, **changes), wanted, has_zone=has_zone)
    changes = {name: value for name, value in changes.items() if getattr(schedule, name) != value}
    is_retimed = not changes.keys().isdisjoint(["at", "every", "cron", *(["tz"] if schedule.cron else [])])
    resumes = wanted.paused is False and schedule.state != "active"
    if schedule.state == "ended" and not is_retimed and wanted.paused is False:
        raise Conflict("The schedule has ended. Give it a new time, or make another.")
    if changes:
        ledger.record(tx, "schedule.changed", schedule, fields=sorted(changes.keys() & ScheduleChange.model_fields))
    if "title" in changes or "input" in changes:
        changes["worded_id"] = new_id("sch")
    if changes:  # Or one person's words would be carried out with another's credential.
        editor = _speaks_for(tx, caller, own)
        takes_over = caller.is_operator and schedule.creator.startswith("operator:")
        changes["responsible_id"] = editor if takes_over or editor == schedule.responsible_id else None
    if (changes or resumes) and conversation and caller.role == "agent":
        changes["is_outreach"] = True
    if changes:
        schedules.update(tx, schedule, **changes)
    if is_retimed:
        next_at = _first_time(tx, caller, schedule, own, wanted)
        if schedule.state == "active":
            schedules.update(tx, schedule, next_at=next_at)
    if resumes or (is_retimed and schedule.state == "ended"):
        _resume(tx, caller, schedule, conversation, own)
    if wanted.paused and (schedule.state == "active" or (caller.is_operator and schedule.reason == "by_agent")):
        _pause(tx, caller, schedule)


def _speaks_for(tx: Transaction, caller: Caller, own: Task | None) -> str | None:
    if own:
        return person.id if (person := responsible.responsible_for(tx, own)) else None
    return caller.principal_id if caller.is_operator else None


def _pause(tx: Transaction, caller: Caller, schedule: Schedule) -> None:
    table.halt(tx, schedule, "paused", "by_operator" if caller.is_operator else "by_agent")


def _resume(
    tx: Transaction, caller: Caller, schedule: Schedule, conversation: Conversation | None, own: Task | None
) -> None:
    """The times that fell in the pause are left out, but a single firing is made late rather than never."""
    if schedule.reason == "by_operator" and not caller.is_operator:
        raise Forbidden("An operator paused this schedule, so only an operator resumes it.")
    unanswered = 0 if caller.is_operator or (own and not own.is_unprompted) else schedule.unanswered
    if conversation and own and own.firing and own.is_unprompted:
        unanswered = max(unanswered, firing.unanswered_by_now(tx, conversation, own.firing, own.turn))
    if unanswered >= MOST_UNANSWERED:
        raise Forbidden("Nobody answers this schedule. Only an operator, or a task with a message, resumes it.")
    if schedule.conversation_id:
        _require_open(tx, conversation)
    earliest = tx.now
    if conversation and schedule.made_by_id and not caller.is_operator:
        earliest = max(earliest, limits.soonest(schedule, own) - 0.001)
        if schedule.state == "ended":
            limits.require_room(tx, conversation)
    next_at = schedule.timing.next_after(earliest) or earliest
    schedules.update(
        tx, schedule, state="active", reason=None, next_at=next_at, changed_at=tx.now, unanswered=unanswered
    )
    ledger.record(tx, "schedule.resumed", schedule)


def _lock(tx: Transaction, caller: Caller, name_or_id: str) -> tuple[Schedule, Conversation | None, Task | None]:
    own = leases.require_lease(tx, caller)[0] if caller.task_id else None
    if isinstance(seen := visibility.find(tx, caller, name_or_id), Task):
        raise Conflict("That is a waiting task, which can only be cancelled.")
    schedule, conversation = table.lock(tx, seen)
    if schedule is None:
        raise NotFound("schedule")
    if schedule.creator.startswith("operator:") and not caller.is_operator:
        raise Forbidden("An operator made this schedule, so only an operator changes, runs or deletes it.")
    return schedule, conversation, own


def _place(tx: Transaction, caller: Caller, new: NewSchedule) -> tuple[Task | None, Conversation | None]:
    """The caller's own task, and the schedule's conversation. Both are locked."""
    if not caller.task_id:
        seen = access.conversation(tx, caller, new.conversation) if new.conversation is not None else None
        return None, conversations.lock(tx, seen.id) if seen else None
    own, conversation = leases.require_lease(tx, caller)
    if conversation is None:
        raise Forbidden(
            "A task token schedules only in its conversation, and a job has none. Queue a job with `run_at`."
        )
    if new.conversation not in (None, conversation.id):
        raise Forbidden("A task token makes schedules for its own conversation only. Leave `conversation` out.")
    if new.name:
        raise Forbidden("Names are the workspace's, so a task token gives none. Leave `name` out, and set `title`.")
    return own, conversation


def _belong(tx: Transaction, caller: Caller, schedule: Schedule, conversation: Conversation, own: Task | None) -> None:
    _require_open(tx, conversation)
    schedule.conversation_id, schedule.heard_through = conversation.id, conversation.position
    if own:
        schedule.made_by_id = own.id
    if own and own.firing and own.is_unprompted:
        parent = own.firing
        schedule.asked_in, schedule.family_id = parent["asked_in"], parent["family"]
        schedule.is_outreach = parent["is_outreach"]
        schedule.unanswered = firing.unanswered_by_now(tx, conversation, parent, own.turn)
        return
    asked = task_messages.of_task(tx, own) if own else messages.latest_inbound(tx, conversation.id)
    if not (asked or conversation.invited):
        raise CannotReply("This conversation has nobody to write to yet. Admit a message, or let its first one go out.")
    schedule.asked_in = [each.id for each in asked]
    schedule.is_outreach = caller.role == "agent"


def _require_open(tx: Transaction, conversation: Conversation | None) -> None:
    if conversation is None or conversation.erasing or channels.get(tx, conversation.channel_id) is None:
        raise CannotReply("This conversation is being erased, or its channel was deleted, so nothing is sent in it.")


def _agent(tx: Transaction, caller: Caller, name: str | None, conversation: Conversation | None) -> str:
    if not caller.is_operator and name in (None, caller.name):
        return caller.name
    if name is None:
        if conversation is None:
            raise Invalid(("agent", "is required"))
        return conversation.agent
    if conversation and not caller.is_operator:
        raise Forbidden("In a conversation, an agent makes schedules for itself only. Leave `agent` out.")
    principals.require_agent(tx, caller.workspace_id, name)
    return name


def _require_a_timing(new: NewSchedule) -> None:
    if all(getattr(new, name) is None for name in TIMINGS):
        raise Invalid(("at", "is required, or else one of `delay`, `every` and `cron`"))


def _timing(tx: Transaction, schedule: Schedule, wanted: ScheduleChange, *, has_zone: bool) -> dict[str, Any]:
    """The columns that say when. An unchanged `every` keeps its beat."""
    if not (given := [name for name in TIMINGS if getattr(wanted, name) is not None]):
        return {}
    if len(given) > 1:
        raise Invalid((given[1], f"cannot be given with `{given[0]}`: give one of `at`, `delay`, `every` and `cron`"))
    columns: dict[str, Any] = {"at": None, "every": wanted.every, "cron": wanted.cron}
    if wanted.cron is not None:
        timing.check_cron(wanted.cron)
        if timing.depends_on_zone(wanted.cron) and not has_zone:
            raise Invalid(("tz", "is required with this `cron`, since the workspace has no time zone"))
    elif wanted.every is not None:
        columns["counted_from"] = schedule.counted_from if wanted.every == schedule.every else tx.now
    elif wanted.at is not None:
        tz = schedule.tz if has_zone else None
        columns["at"] = workspaces.moment(tx, schedule.workspace_id, read_time(wanted.at), "at", tz)
        if columns["at"] <= tx.now and columns["at"] != schedule.at:
            raise Invalid(("at", f"is in the past: it is now {timing.in_words(int(tx.now), schedule.tz)}"))
    else:
        columns["at"] = round(tx.now + max(wanted.delay or 0, 0.001), 6)
    return columns


def _first_time(
    tx: Transaction, caller: Caller, schedule: Schedule, own: Task | None, wanted: ScheduleChange
) -> float | None:
    field = next((name for name in TIMINGS if getattr(wanted, name) is not None), "tz")
    is_limited = schedule.made_by_id and not caller.is_operator
    first = limits.first_time(tx, schedule, own, field) if is_limited else schedule.timing.next_after(tx.now)
    if first is None:
        raise Invalid((field, "never fires"))
    return first


def _usual_zone(tx: Transaction, caller: Caller) -> str | None:
    workspace = workspaces.workspaces.must_get(tx, caller.workspace_id)
    return workspace.timezone if workspace.has_timezone else None


def _is_local(schedule: Schedule) -> bool:
    """Its zone was chosen, even if that is UTC."""
    return schedule.cron is not None and timing.depends_on_zone(schedule.cron)

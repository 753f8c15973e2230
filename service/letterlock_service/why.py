"""For a message, a task, an action, a call or a schedule: what happened, who decided it, and why no reply went out."""

from dataclasses import dataclass
from datetime import UTC, datetime

from letterlock_client import fences
from letterlock_client import models as wire
from letterlock_hub import access, ledger
from letterlock_hub.conversations.messages import ANSWER, CHATTER, STOP, Message
from letterlock_hub.conversations.table import conversations
from letterlock_hub.errors import NotFound
from letterlock_hub.identity.caller import OPERATORS, Caller
from letterlock_hub.inbox.admission import SET_ASIDE
from letterlock_hub.ledger import Event
from letterlock_hub.people import facts
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import asks, links, locks, manifests, responsible
from letterlock_hub.tasks.table import Task, tasks
from letterlock_outbox.actions import access as outbox_access
from letterlock_outbox.actions import answers
from letterlock_outbox.actions.table import Action, actions
from letterlock_service import asking, calls, schedules, serializers, timeline, why_calls
from letterlock_service.roles import requires
from letterlock_service.runtime import sequencing
from letterlock_service.runtime.hub import Call
from letterlock_service.wording import ARRIVALS, because, sentence

MOST_EVENTS = 200
_REFUSALS = ("action.refused", "task.fact_refused")


@dataclass
class _Case:
    """The rows that bear on one question."""

    message: Message | None = None
    task: Task | None = None
    actions: tuple[Action, ...] = ()
    answered_from_the_account: bool = False


@requires(OPERATORS)
async def explain(call: Call, subject_id: str) -> wire.Explanation:
    await sequencing.sequence_events(call.hub.store, call.hub.vault)
    return await call.read(_explain, subject_id)


def _explain(tx: Transaction, caller: Caller, subject_id: str) -> wire.Explanation:
    if subject_id.startswith("sch_"):
        return _of_schedule(tx, caller, subject_id)
    if subject_id.startswith("cal_"):
        return _of_call(tx, caller, subject_id)
    if subject_id.startswith("fct_"):
        return _of_fact(tx, caller, subject_id)
    case = _gather(tx, caller, subject_id)
    rows = [row for row in (case.message, case.task, *case.actions) if row]
    conversation_id = rows[0].conversation_id
    scope_id = conversation_id or rows[0].id
    events = ledger.about(tx, scope_id, [scope_id, *(row.id for row in rows)], MOST_EVENTS)
    about_an_action = case.task is None
    sent = any(action.state == "sent" and (about_an_action or not action.interim) for action in case.actions)
    lines = []
    if case.message and case.message.direction == "in":
        lines.append(_of_message(case.message, events))
    ask_id = case.message.ask_id if case.message else None
    if ask_id := ask_id or next((action.id for action in case.actions if action.asked_by_id), None):
        lines += map(_of_ask, asking.shown(tx, asks.asks.get_all(tx, [ask_id])))
    if case.answered_from_the_account:
        sent = True
        lines.append("An answer was found in the account itself.")
    if case.task:
        lines += _of_task(tx, case.task, events)
        lines += map(_of_ask, asking.of_task(tx, case.task))
        told = why_calls.notable(tx, case.task)
        events = sorted([*events, *why_calls.events_of(tx, told)], key=lambda event: event.position or 0)
        lines += [*(why_calls.sentences(tx, each, events) for each in told), *why_calls.left_out(tx, case.task, told)]
    lines += [line for action in case.actions for line in (_of_action(action, events), *_if_stale(tx, caller, action))]
    if conversation_id and not sent and not (case.message and case.message.reason in (STOP, ANSWER)):
        lines.append(_conclusion(case))
    runs = [action.manifest_id for action in case.actions if action.manifest_id]
    if case.task and not runs and (latest := manifests.latest_id(tx, case.task)):
        runs = [latest]
        lines.append(f"The task's latest run has manifest {latest}.")
    entries = [timeline.entry(tx, event) for event in events]
    return wire.Explanation(
        subject=subject_id,
        conversation=conversation_id,
        sent=sent,
        explanation=lines,
        manifests=list(dict.fromkeys(runs)),
        events=entries,
    )


def _gather(tx: Transaction, caller: Caller, subject_id: str) -> _Case:
    if subject_id.startswith("act_"):
        return _Case(actions=(outbox_access.action(tx, caller, subject_id),))
    task: Task | None
    if subject_id.startswith("tsk_"):
        message, task = None, access.task(tx, caller, subject_id)
    elif subject_id.startswith("msg_"):
        message = access.message(tx, caller, subject_id)
        if message.action_id:
            return _Case(message, actions=(actions.must_get(tx, message.action_id),))
        if message.task_id is None:
            return _Case(message, answered_from_the_account=message.direction == "out")
        if (task := tasks.get(tx, message.task_id)) is None:  # The job that expected it has been erased.
            return _Case(message)
    else:
        raise NotFound("message, task or action")
    own = answers.of_task(tx, task)
    taken_over = (
        task.overtaken or task.reason == "answered_elsewhere" or any(each.reason == "overtaken" for each in own)
    )
    by_a_person = answers.by_a_person(tx, task) if taken_over else []
    through = conversations.must_get(tx, task.conversation_id).answered_through if task.conversation_id else -1
    return _Case(message, task, (*own, *by_a_person), through >= task.newest and not task.is_unprompted)


def _of_message(message: Message, events: list[Event]) -> str:
    admissions = [event for event in events if event.type == "message.admitted"]
    if admissions and message.reason == CHATTER:
        return f"Message {message.id} made no task. It is history, since an allowed person pointed at it."
    # What became history may since have been edited into a request, or deleted.
    admitted = next((event for event in admissions if event.data.get("reason") != CHATTER), None)
    how = f"admitted by {admitted.actor}" if admitted else message.status
    came = "".join(f" {ARRIVALS[flag]}" for flag in message.flags if flag in ARRIVALS)
    return f"Message {message.id} was {how}{because(message.reason)}.{came}{_quoted(message.detail)}"


def _of_task(tx: Transaction, task: Task, events: list[Event]) -> list[str]:
    refusals = [event for event in events if event.type in _REFUSALS and event.subject_id == task.id]
    state = f"Task {task.id} of {task.agent} is {task.state}{because(task.reason, of_a_task=True)}."
    undo = f" Its steps are taken back by {task.undo_id}." if task.undo_id else ""
    said = f"{state}{_awaited(tx, task)}{_terms(tx, task)}{_decider(task, events)}{_quoted(task.detail)}{undo}"
    responsible.as_of_now(tx, [task])
    said += f" It is on behalf of {task.responsible}." if task.responsible else ""
    kept = ", ".join(fact.id for fact in facts.of_task(tx, task))
    said += f" It remembered {kept} of its sender." if kept else ""
    return [*_of_firing(task), said, *map(sentence, refusals)]


def _of_ask(ask: wire.Ask) -> str:
    outcomes = {
        "waiting": "It waits for the answer.",
        "answered": f"The answer is in {' and '.join(each.id for each in ask.answers)}.",
        "unanswered": "No answer came while it waited.",
        "not_sent": f"The question did not reach them{because(ask.reason)}.",
    }
    return f"Task {ask.task} asked the contact {ask.contact}, in {ask.id}. {outcomes[ask.state]}"


def _of_firing(task: Task) -> list[str]:
    if not task.firing:
        return []
    due = _time(task.firing["due_at"])
    return [f"Schedule {task.schedule_id} made the task, for {due}." + " It owes no reply." * task.is_unprompted]


def _of_schedule(tx: Transaction, caller: Caller, schedule_id: str) -> wire.Explanation:
    schedule = schedules.get(tx, caller, schedule_id)
    events = ledger.about(tx, schedule.conversation or schedule.id, [schedule.id], MOST_EVENTS)
    lines = [f"Schedule {schedule.id} of {schedule.agent} is {schedule.state}{because(schedule.reason)}."]
    lines.append(f"{schedule.description}. It was made by {schedule.creator}.")
    lines += [sentence(event) for event in events[-1:] if event.type == "schedule.skipped"]
    lines += [f"It fires next at {each:%Y-%m-%d %H:%M:%S %z}." for each in schedule.next_times[:1]]
    latest = _explain(tx, caller, task.id) if (task := tasks.get(tx, schedule.last_task)) else None
    return wire.Explanation(
        subject=schedule.id,
        conversation=schedule.conversation,
        sent=bool(latest and latest.sent),
        explanation=[*lines, *(latest.explanation if latest else ())],
        manifests=latest.manifests if latest else [],
        events=[timeline.entry(tx, event) for event in events],
    )


def _of_fact(tx: Transaction, caller: Caller, fact_id: str) -> wire.Explanation:
    fact = facts.find(tx, caller.workspace_id, fact_id)
    said = f"Fact {fact.id} is kept by {fact.agent}, and was learnt in task {fact.task_id}."
    return wire.Explanation(
        subject=fact.id,
        conversation=fact.conversation_id,
        sent=False,
        explanation=[said, f"It was last written by {fact.author}, at {_time(fact.updated_at)}."],
        manifests=[],
        events=[timeline.entry(tx, event) for event in ledger.about(tx, fact.conversation_id, [fact.id], MOST_EVENTS)],
    )


def _of_call(tx: Transaction, caller: Caller, call_id: str) -> wire.Explanation:
    call = calls.find(tx, caller, call_id)
    events = why_calls.events_of(tx, [call])
    return wire.Explanation(
        subject=call.id,
        conversation=call.conversation_id,
        sent=call.state == "sent",
        explanation=[why_calls.sentences(tx, call, events), f"Its task is {call.task_id}."],
        manifests=[call.manifest_id] if call.manifest_id else [],
        events=[timeline.entry(tx, event) for event in events],
    )


def _awaited(tx: Transaction, task: Task) -> str:
    if task.state == "blocked" and task.reason == "dependency":
        return f" It needs {_unfinished(links.states(tx, task, 'depends'))}."
    if task.reason == "lock" and (holder := locks.holder(tx, task)):
        return f' {holder.id} holds the lock "{task.lock}", and is {holder.state}.'
    if task.state != "waiting":
        return ""
    wanted = wire.Waiting.model_validate(task.waits_for)
    causes = [
        wanted.signal and f'on the signal "{wanted.signal}"',
        wanted.message and "on its conversation's next message",
        wanted.tasks and f"at the end of {' and '.join(wanted.tasks)}",
        wanted.call and f"once {wanted.call} is decided and has its outcome",
        wanted.ask and f"on the answer of {wanted.contact} to {wanted.ask}",
        wanted.expects and f"on a verified mail from {wanted.expects}",
        f"at {_time(task.due_at)}",
    ]
    return f" It is woken {', or '.join(each for each in causes if each)}."


def _terms(tx: Transaction, task: Task) -> str:
    """What decides when a task is claimed."""
    is_queued = task.state in ("ready", "blocked")
    expires_at = task.expires_at if task.started_at is None and (is_queued or task.reason == "expired") else None
    is_for_later = task.run_at or task.reason == "over_budget"
    terms = [
        is_queued and is_for_later and task.due_at > tx.now and f" It is not offered before {_time(task.due_at)}.",
        is_queued and task.priority and f" Its priority is {task.priority}.",
        expires_at and f" It {'has' if is_queued else 'had'} to start before {_time(expires_at)}.",
    ]
    return "".join(each for each in terms if each)


def _time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _unfinished(states: dict[str, str]) -> str:
    return " and ".join(f"{other} ({state})" for other, state in sorted(states.items()) if state != "done")


def _of_action(action: Action, events: list[Event]) -> str:
    kind = "Progress action" if action.progress else "Interim action" if action.interim else "Action"
    kind = f"The {action.notice} notice" if action.notice else kind
    state = "rejected" if action.reason == "rejected" else action.state
    rewrite = f" It was written again as {action.rewrite_id}." if action.rewrite_id else ""
    back = f" It was sent back to its agent, with the detail as guidance.{rewrite}" if action.sent_back else ""
    offer = f" Its choices are: {fences.numbered(action.choices)}." if action.choices else ""
    is_in_detail = action.hold is None or action.hold in (action.detail or "")
    asked = "" if is_in_detail else f' Its agent asked for approval: "{action.hold}".'
    approved = f" It was approved by {action.approver}." if action.approver else ""
    said = f"{kind} {action.id} by {action.author} is {state}{because(action.reason)}."
    run = f" It came from the run with manifest {action.manifest_id}." if action.manifest_id else ""
    return f"{said}{offer}{asked}{back}{run}{approved}{_decider(action, events)}{_quoted(action.detail)}"


def _if_stale(tx: Transaction, caller: Caller, action: Action) -> list[str]:
    shown = serializers.action(tx, caller, action) if action.stale_count else None
    if shown is None or not shown.newer:
        return []
    return [
        *(f'It answers {each.id}: "{each.text}"' for each in shown.answers),
        *(f'It is stale, since {each.id} came or was edited afterwards: "{each.text}"' for each in shown.newer),
    ]


def _conclusion(case: _Case) -> str:
    states = {action.state for action in case.actions if case.task is None or not action.interim}
    if "unknown" in states:
        return "Whether it went out is unknown, until there is proof or a person resolves it."
    if "held" in states:
        return "Nothing has gone out yet, because it waits for a person."
    if states & {"queued", "sending"}:
        return "Nothing has gone out yet, but it is on its way."
    if any(action.sent_back and not action.rewrite_id for action in case.actions):
        return "Nothing has gone out, because a reviewer sent the reply back, and the agent has not written another."
    if states:
        return "Nothing went out, because what was written failed or was cancelled."
    if case.message and case.message.reason in SET_ASIDE:
        return "No reply went out, because the message made no task. Admitting it makes one."
    if case.task is None:
        return "No reply went out, because the message made no task."
    if case.task.reason == "merged":
        return f"Any reply is that of {case.task.parent_id}, which took its messages."
    if case.task.state in ("done", "failed", "cancelled"):
        return "No reply went out, because the task ended without one."
    if case.task.conversation_id is None:
        return "No reply goes out, because a job expected the mail."
    if case.task.retrying_since:
        return "No reply has gone out yet, because the task keeps failing or being put off. It will be tried again."
    if case.task.state == "waiting":
        return "No reply has gone out yet, because the task is waiting."
    if case.task.state == "ready" and case.task.claims == 0:
        return f"No reply has gone out yet, because no worker of {case.task.agent} has claimed the task."
    return "No reply has gone out yet, because none has been written and accepted."


def _decider(row: Task | Action, events: list[Event]) -> str:
    """Name whoever last changed its state, unless that only followed from making it or from the hub's own work."""
    own = (event for event in events if event.subject_id == row.id)
    changes = [event for event in own if "state" in event.data and "at_once" not in event.data]
    if not changes or changes[-1].actor == "hub" or changes[-1].type.endswith((".created", ".approved")):
        return ""
    return f" The last change was by {changes[-1].actor}."


def _quoted(detail: str | None) -> str:
    return f' Detail: "{detail}"' if detail else ""

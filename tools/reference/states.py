"""The diagrams and the tables of events, from the two state machines."""

from collections.abc import Callable, Mapping
from typing import TypeVar, get_args

from letterlock_hub.tasks import states as tasks
from letterlock_outbox.actions import states as actions
from tools.reference.markdown import names, table

State = TypeVar("State", bound=str)
Event = TypeVar("Event", bound=str)

TASK_EVENTS: dict[tasks.Event, str] = {
    "claim": "An agent claims the task",
    "complete": "The agent completes the task. A task that is not running completes if a person answers it, "
    "or if all its messages are deleted before its first claim",
    "requeue": "An attempt ends early, and the task will run again",
    "requeue_blocked": "An attempt ends early while the conversation is paused",
    "requeue_answered": "An attempt ends early after a person has answered, and the task has begun no step or wait",
    "fail": "The last attempt fails, the agent fails the task for good, or a dependency fails or is cancelled",
    "block": "The conversation is paused, another of its tasks goes first, or the job gets a dependency",
    "unblock": "The task becomes the first in its conversation's queue, or the job's last dependency is done",
    "escalate": "The agent, a filter or the gate hands the task to a person",
    "hand_back": "A person resumes the conversation, and the escalated task joins the queue again",
    "wait": "The agent waits for a time, a signal, a message or other tasks",
    "wake": "The wait ends, or a reviewer sends the task's reply back",
    "wake_blocked": "The wait ends while the conversation is paused or another of its tasks goes first",
    "retry": "Someone retries an ended or escalated task, sends its reply back, or mends the dependency that failed it",
    "retry_blocked": "The same, but a pause, an earlier task or a dependency blocks the task",
    "cancel": "An agent or an operator cancels the task, its sender says stop, or it is erased",
    "merge": "All its messages move to another task",
}
ACTION_EVENTS: dict[actions.Event, str] = {
    "start": "An attempt to send begins",
    "accept": "The provider has accepted the last part. Proof of that can come at any time",
    "accept_part": "The provider has accepted one part, and more are to be sent",
    "defer": "The attempt sent nothing, and will be repeated",
    "lose_outcome": "The attempt ends without an answer that says whether the message left",
    "resend": "A person resolves the action with `resend`",
    "auto_resend": "The channel's `on_unknown` says to send it again",
    "fail": "The provider refuses the action, or it expires, or it may no longer be sent",
    "bounce": "A bounce says that the mail did not arrive",
    "give_up_rest": "The action has reached someone in `to`, and the hub gives up on its other recipients",
    "hold": "The action needs a person after all, for example because its conversation is paused",
    "approve": "A person approves the action",
    "reject": "A person rejects the action, or sends it back to its agent",
    "release": "The pause that held the action ends",
    "edit": "The action is edited, and the new text needs no approval",
    "edit_and_hold": "The action is edited, and the new text needs approval",
    "cancel": "The action is cancelled, overtaken, stopped or erased, or a person resolves it with `drop`",
    "restore": "The hub is restored from a backup, and the action may have been sent after that backup",
    "retract": "The message is taken back from a chat",
}


def task_diagram() -> str:
    return _diagram(tasks.TRANSITIONS, "ready", "blocked")


def action_diagram() -> str:
    return _diagram(actions.TRANSITIONS, "queued", "held")


def task_events() -> str:
    causes = names(get_args(tasks.Cause))
    return _events(tasks.TRANSITIONS, TASK_EVENTS, lambda event, _: _quoted(tasks.LEDGER_TYPES.get(event)) or causes)


def action_events() -> str:
    types = actions.LEDGER_TYPES
    return _events(actions.TRANSITIONS, ACTION_EVENTS, lambda event, to: _quoted(types.get(event, f"action.{to}")))


def _quoted(name: str | None) -> str:
    return f"`{name}`" if name else ""


def _diagram(transitions: Mapping[State, Mapping[Event, State]], *first: State) -> str:
    """One arrow for each pair of states, named by its events."""
    arrows = [f"    [*] --> {state}" for state in first]
    for state, targets in transitions.items():
        for target in dict.fromkeys(targets.values()):
            arrows.append(f"    {state} --> {target}: {', '.join(each for each in targets if targets[each] == target)}")
    return "\n".join(["```mermaid", "stateDiagram-v2", *arrows, "```"])


def _events(
    transitions: Mapping[State, Mapping[Event, State]],
    when: Mapping[Event, str],
    recorded: Callable[[Event, State], str],
) -> str:
    """The rows are in the order of `when`, which must describe every event."""
    leads_to = {event: target for targets in transitions.values() for event, target in targets.items()}
    rows = []
    for event in sorted(leads_to, key=list(when).index):
        sources, target = [state for state in transitions if event in transitions[state]], leads_to[event]
        rows.append([f"`{event}`", names(sources), f"`{target}`", when[event], recorded(event, target)])
    return table(["Event", "From", "To", "When", "In the ledger"], rows)

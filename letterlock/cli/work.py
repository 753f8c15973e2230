"""The verbs of a lease, from the claim to its end. A task token knows its task, so the id may be left out."""

import os
from typing import Annotated, Any, Literal

import typer

from letterlock.cli import inputs, schedules, terminal, views
from letterlock.cli.commands import command, group
from letterlock.cli.failure import Failure
from letterlock_client import routes
from letterlock_client.connection import Connection
from letterlock_client.errors import ApiError

LONGEST_WAIT_SECONDS = 300

app = group()
note_app = group()

OwnId = Annotated[str | None, typer.Argument(metavar="ID", help="May be left out with a task token.")]
NoReply = Annotated[
    str | None, typer.Option(metavar="REASON", help="Complete the task, saying why no reply is needed.")
]
Readers = Annotated[
    Literal["agent", "team"],
    typer.Option(help="agent: this and the conversation's later tasks are shown it. team: only operators are."),
]
_NEWER = "Written since, and not yet part of this task"


def task_id(hub: Connection, task: str | None) -> str:
    if task is None:
        task = os.environ.get("LETTERLOCK_TASK") or hub.call(routes.me())["task"]
    if task is None:
        raise Failure(
            "No task is named. Put the token from `letterlock task claim` in LETTERLOCK_TOKEN, or give an id."
        )
    return task


def _messages(heading: str, messages: list[views.Item] | None) -> None:
    if messages:
        views.heading(heading)
        views.letters(messages)


def _claimed(claim: views.Item | None) -> None:
    if claim is None:
        terminal.remark("No task is ready.")
        return
    views.record(claim["task"])
    is_job = claim["task"]["conversation"] is None
    arrived = "The mail that it expected" if is_job else "To answer"
    terminal.fields(
        {name: claim[name] for name in ("now", "timezone", "medium", "address", "signature") if claim.get(name)}
    )
    newer = {message["id"] for message in claim.get("newer", ())}
    _messages("Elsewhere in the conversation", [each for each in claim["history"] if each["id"] not in newer])
    _messages(arrived, claim["messages"])
    _messages("The mail that it expected", claim.get("expected"))
    _messages(_NEWER, claim.get("newer"))
    if claim.get("refused"):
        views.heading("Refused because the sender wrote again. Not sent, but what it reports may have been done")
        for refused in claim["refused"]:
            views.details(refused, ["at"])
            terminal.quote(refused["text"])
    if claim.get("unsent"):
        views.heading("Other tasks' unsent replies, which `letterlock outbox cancel ID` stops")
        views.records(claim["unsent"])
    if claim.get("schedules"):
        views.heading("Its senders' schedules and waiting tasks, which `letterlock schedule delete ID` cancels")
        schedules.rows(claim["schedules"])
    terminal.say()
    if handed_on := [note for note in claim["notes"] if note["task"] != claim["task"]["id"]]:
        terminal.say("Notes from the conversation's other tasks:", "bold cyan")
        views.records(handed_on)
    if earlier := [*(note for note in claim["notes"] if note not in handed_on), *claim["actions"]]:
        terminal.say("From earlier attempts:", "bold cyan")
        views.records(earlier)
    views.details(claim, ["woken_by", "calls", "steps", "dependencies", "requires", "checks", "to_undo"])
    views.token("this task", claim["token"], "task complete" if is_job else "reply TEXT")


@command(app, "claim", _claimed)
def claim(
    hub: Connection,
    wait: Annotated[float, inputs.seconds("How long to wait for a task.")] = 0,
    lease: Annotated[
        float | None, inputs.seconds("How long the lease lasts without a heartbeat; 60 by default.")
    ] = None,
    require: Annotated[list[str] | None, typer.Option(metavar="CHECK", help="Add a check to the task's own.")] = None,
    titles: Annotated[list[str] | None, typer.Option("--title", help="Take only a job with this title.")] = None,
) -> Any:
    """Lease the agent's next task, and print it with its task token."""
    call = routes.claim_task(wait=wait, lease=lease, requires=require, titles=titles or None)
    return hub.call(call, wait=min(wait, LONGEST_WAIT_SECONDS))


def _leased(task: views.Item) -> None:
    terminal.say(f"{task['id']} is leased until {views.value(task, 'lease_expires_at')}.")
    _messages(_NEWER, task.get("newer"))


@command(app, "heartbeat", _leased)
def heartbeat(hub: Connection, task: OwnId = None) -> Any:
    """Renew the lease, and show what the task's senders have written since."""
    return hub.call(routes.heartbeat(task_id(hub, task)))


def _noted(note: views.Item) -> None:
    readers = "Only operators" if note["audience"] == "team" else "Operators and the agent"
    terminal.say(f"Noted on {note['task']}. Notes are never sent. {readers} can read this one.")


@command(note_app, "note", _noted)
def note_own(
    hub: Connection,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Or - for stdin.")],
    audience: Readers = "agent",
) -> Any:
    """Keep private text on the token's task. It is never sent."""
    return note(hub, [text], audience)


@command(app, "note", _noted)
def note(
    hub: Connection,
    words: Annotated[list[str], typer.Argument(metavar="[ID] TEXT", help="TEXT may be - for stdin.")],
    audience: Readers = "agent",
) -> Any:
    """Keep private text on a task. It is never sent."""
    *named, text = words
    if len(named) > 1:
        raise Failure("Too many arguments. Put the note's text in quotes.")
    text = inputs.text_or_stdin(text)
    return hub.call(routes.add_note(task_id(hub, named[0] if named else None), text=text, audience=audience))


@command(app, "complete", views.state)
def complete(
    hub: Connection,
    task: OwnId = None,
    result: Annotated[str | None, typer.Option(metavar="JSON", help="Kept on the task, and never sent.")] = None,
    no_reply: NoReply = None,
) -> Any:
    """End the task. One made of messages needs a reply first, or --no-reply."""
    value = inputs.json_value(result, "--result")
    try:
        return hub.call(routes.complete_task(task_id(hub, task), result=value, no_reply=no_reply))
    except ApiError as error:
        # Under the runner this is how every such task ends, so it must not fail a script.
        if error.code != "contract_unmet" or not os.environ.get("LETTERLOCK_CHECKS_FOLLOW"):
            raise
    terminal.remark("That is kept. Exit now: the runner completes the task once its checks pass.")
    return hub.call(routes.task(task_id(hub, task)))


@command(app, "release", views.state)
def release(
    hub: Connection,
    task: OwnId = None,
    delay: Annotated[float, inputs.seconds("Before it is offered again.")] = 0,
    back_off: Annotated[
        bool, typer.Option("--back-off", help="Something is down: spend no attempt, and wait longer each time.")
    ] = False,
) -> Any:
    """Hand the task back."""
    return hub.call(routes.release_task(task_id(hub, task), delay=delay, back_off=back_off or None))


@command(app, "fail", views.state)
def fail(
    hub: Connection,
    error: Annotated[str, typer.Option(help="What went wrong. It is never sent.")],
    task: OwnId = None,
    retry: Annotated[bool, typer.Option(help="Whether another attempt may help.")] = True,
) -> Any:
    """Give up this attempt."""
    return hub.call(routes.fail_task(task_id(hub, task), error=error, retry=retry))


@command(app, "escalate", views.state)
def escalate(
    hub: Connection,
    reason: Annotated[str, typer.Option(help="Why a person is needed.")],
    task: OwnId = None,
    pause: Annotated[bool, typer.Option(help="Whether the conversation's other messages wait for that person.")] = True,
) -> Any:
    """Ask for a person. Unless --no-pause is given, the conversation is paused until one comes."""
    return hub.call(routes.escalate_task(task_id(hub, task), reason=reason, pause=None if pause else False))

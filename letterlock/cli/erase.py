"""The commands for erasure, and for the age limit that erases by itself."""

import sys
import time
from typing import Annotated, Any

import typer

from letterlock.cli import terminal, views
from letterlock.cli.commands import command, group, listing
from letterlock.cli.failure import Failure
from letterlock.cli.inputs import Id
from letterlock_client import retention, routes
from letterlock_client.calls import given
from letterlock_client.connection import Connection
from letterlock_client.errors import ApiError
from letterlock_client.units import DAY

app = group("Erase a correspondent, a conversation, a job or what is old, for good. Your own backups are untouched.")
retention_app = group("Limit how long the workspace keeps what has ended.")

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only count.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Compact = Annotated[bool, typer.Option(help="On SQLite, blank the files' unused space afterwards.")]
Days = Annotated[int, typer.Argument(metavar="DAYS", min=1, max=36_500)]

_REMOVED = ("conversations", "messages", "files", "tasks", "notes", "actions")


def _amount(count: int, things: str) -> str:
    return f"{count} {things.replace('_', ' ').removesuffix('s' * (count == 1))}"


def _removed(erasure: views.Item) -> str:
    return ", ".join(_amount(erasure["counts"][name], name) for name in _REMOVED)


def _account(erasure: views.Item) -> list[str]:
    counts, is_dry = erasure["counts"], erasure["state"] == "counted"
    is_settled = retention.is_settled(erasure["state"], erasure["reason"])
    has = "has" if is_settled else "has so far"
    opening = "This would erase" if is_dry else f"{erasure['id']} {has} erased"
    lines = [f"{opening} {_removed(erasure)}."]
    found_nothing = (is_dry or is_settled) and not (any(counts.values()) or erasure["shared"])
    if erasure["cause"] == "correspondent" and found_nothing:
        lines.append("No conversation has that address. Check its spelling with `letterlock message list`.")
    if stopped := [_amount(counts[name], name) for name in ("open_tasks", "unsent_actions") if counts[name]]:
        lines.append(f"It {'would cancel' if is_dry else 'cancelled'} {' and '.join(stopped)}.")
    if counts["sends_in_flight"]:
        lines.append(f"It would wait for {_amount(counts['sends_in_flight'], 'sends')} in flight.")
    if erasure["shared"]:
        lines.append(f"Others take part in {_amount(erasure['shared_count'], 'conversations')}. {_of_shared(erasure)}:")
        lines += [f"  {each}" for each in erasure["shared"]]
    lines += [
        f"Channel {name} names the person in `allow` or `routes`. Edit that yourself." for name in erasure["channels"]
    ]
    return [*lines, *([f"It is not done yet. {erasure['detail']}"] if erasure["detail"] else []), erasure["notice"]]


def _of_shared(erasure: views.Item) -> str:
    if erasure["keep_shared"]:
        return "Each is left as it is, with all that the person wrote there"
    if erasure["whole_shared"]:
        return "Each goes whole, with all that the others wrote there"
    return "Only the person's part of each goes"


def _report(erasure: views.Item) -> None:
    for line in _account(erasure):
        terminal.say(line)


def _confirm(lines: list[str], question: str) -> None:
    if not sys.stdin.isatty():
        raise Failure("This cannot be undone. See what it removes with --dry-run, and then add --yes.")
    for line in lines:
        terminal.remark(line)
    typer.confirm(question, abort=True, err=True)


def _request(hub: Connection, **wanted: Any) -> Any:
    return hub.call(routes.erase(**wanted), wait=retention.SEARCH_SECONDS)


def _erase(hub: Connection, dry_run: bool, yes: bool, **wanted: Any) -> Any:
    if dry_run:
        return _request(hub, **wanted, dry_run=True)
    if not yes:
        _confirm(_account(_request(hub, **wanted, dry_run=True)), "Erase this for good?")
    erasure, said = _request(hub, **wanted), None
    try:
        for pause in retention.pauses():
            if retention.is_settled(erasure["state"], erasure["reason"]):
                break
            if erasure["detail"] not in (said, None):
                terminal.remark(f"Waiting. {(said := erasure['detail'])}")
            time.sleep(pause)
            erasure = hub.call(routes.erasure(erasure["id"]))
    except (ApiError, KeyboardInterrupt):
        terminal.remark(f"It goes on whenever the hub runs. Follow it with `letterlock erase show {erasure['id']}`.")
        raise
    return erasure


@command(app, "correspondent", _report)
def erase_correspondent(
    hub: Connection,
    addresses: Annotated[list[str], typer.Argument(metavar="ADDRESS...", help="Mail addresses and chat user ids.")],
    keep_shared: Annotated[
        bool, typer.Option("--keep-shared", help="Leave conversations that are others' too.")
    ] = False,
    whole_shared: Annotated[
        bool, typer.Option("--whole-shared", help="Erase those whole, with others' words.")
    ] = False,
    deleted_workspace: Annotated[str | None, typer.Option(metavar="NAME", help="Erase in that one instead.")] = None,
    compact: Compact = True,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> Any:
    """Erase one person's conversations, and their part of those that others share. Their open work is cancelled."""
    how = given(keep_shared=keep_shared, whole_shared=whole_shared or None, deleted_workspace=deleted_workspace)
    return _erase(hub, dry_run, yes, correspondent=addresses, compact=compact, **how)


@command(app, "conversation", _report)
def erase_conversation(
    hub: Connection, conversation: Id, compact: Compact = True, dry_run: DryRun = False, yes: Yes = False
) -> Any:
    """Erase one conversation, and cancel its open work."""
    return _erase(hub, dry_run, yes, conversation=conversation, compact=compact)


@command(app, "job", _report)
def erase_job(hub: Connection, job: Id, compact: Compact = True, dry_run: DryRun = False, yes: Yes = False) -> Any:
    """Erase a task that has no conversation, and those that follow on from it."""
    return _erase(hub, dry_run, yes, job=job, compact=compact)


@command(app, "older-than", _report)
def erase_older(hub: Connection, days: Days, compact: Compact = True, dry_run: DryRun = False, yes: Yes = False) -> Any:
    """Erase, once, what ended over so many days ago. Open work stays."""
    return _erase(hub, dry_run, yes, older_than=days * DAY, compact=compact)


@command(app, "workspace", _report)
def erase_workspace(
    hub: Connection,
    name: Annotated[str, typer.Argument(metavar="NAME", help="Or its id.")],
    compact: Compact = True,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> Any:
    """Erase all that a deleted workspace has left."""
    return _erase(hub, dry_run, yes, deleted_workspace=name, compact=compact)


def _copies(answer: views.Item) -> None:
    for line in [each["detail"] for each in answer["items"]] or ["The hub keeps no copy of its data."]:
        terminal.say(line)


@command(app, "copies", _copies)
def erase_copies(
    hub: Connection,
    forget_absent: Annotated[
        bool, typer.Option("--forget-absent", help="Wait no longer for homes where no node runs any more.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
    yes: Yes = False,
) -> Any:
    """Remove now the copies that the hub itself has left: upgrades' backups, and the file after a move."""
    if dry_run or not yes:
        found = hub.call(routes.copies())
        if dry_run or not found["items"]:
            return found
        _confirm([each["detail"] for each in found["items"]], "Remove these now, for good?")
    return hub.call(routes.remove_copies(forget_absent=forget_absent))


@command(app, "show", _report)
def show_erasure(hub: Connection, erasure: Id) -> Any:
    """Show how far an erasure has come."""
    return hub.call(routes.erasure(erasure))


def _erasures(items: list[views.Item]) -> None:
    columns = views.columns("id", "created_at", "cause", "state", "removed")
    columns([{**item, "removed": _removed(item)} for item in items])


@listing(app, "list", _erasures)
def list_erasures(hub: Connection) -> routes.Call:
    """List erasures, the age limit's sweeps included. None names a person."""
    return routes.erasures()


def _limit(answer: views.Item) -> None:
    if "counts" in answer:
        _report(answer)
    elif answer["max_age"] is None:
        terminal.say("There is no age limit: everything is kept.")
    else:
        terminal.say(f"What ended over {answer['max_age'] / DAY:g} days ago is erased. Open work stays.")
        terminal.say(f"The next sweep is at {views.value(answer, 'next_sweep_at')}. Backups are untouched.")


@command(retention_app, "show", _limit)
def show_limit(hub: Connection) -> Any:
    """Show the workspace's age limit."""
    return hub.call(routes.retention())


@command(retention_app, "set", _limit)
def set_limit(hub: Connection, days: Days, dry_run: DryRun = False, yes: Yes = False) -> Any:
    """Erase, now and then every hour, what ended over so many days ago."""
    if dry_run or not yes:
        counted = _request(hub, older_than=days * DAY, compact=False, dry_run=True)
        if dry_run:
            return counted
        _confirm(_account(counted), "Set this limit?")
    return hub.call(routes.set_retention(max_age=days * DAY))


@command(retention_app, "off", _limit)
def lift_limit(hub: Connection) -> Any:
    """Keep everything from now on. A sweep that is under way stops."""
    return hub.call(routes.set_retention(max_age=None))

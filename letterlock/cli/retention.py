"""The commands for erasure, the age limit and export."""

import sys
import time
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from letterlock.cli import terminal, views
from letterlock.cli.commands import AsJson, Listing, command, group, listing
from letterlock.cli.failure import Failure
from letterlock.cli.inputs import Id
from letterlock_client import retention
from letterlock_client.calls import given
from letterlock_client.connection import Connection, route
from letterlock_client.errors import ApiError
from letterlock_client.retention import DAY

erase_app = group("Erase a correspondent, a conversation, a job or what is old, for good. Backups are untouched.")
retention_app = group("Limit how long the workspace keeps what has ended.")
export_app = group()

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only count.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Compact = Annotated[bool, typer.Option(help="On SQLite, rewrite the files afterwards. Writes wait meanwhile.")]
Days = Annotated[int, typer.Argument(metavar="DAYS", min=1, max=36_500)]

_REMOVED = ("conversations", "messages", "files", "tasks", "notes", "actions")


def _amount(count: int, things: str) -> str:
    return f"{count} {things.replace('_', ' ').removesuffix('s' * (count == 1))}"


def _removed(erasure: views.Item) -> str:
    return ", ".join(_amount(erasure["counts"][name], name) for name in _REMOVED)


def _account(erasure: views.Item) -> list[str]:
    counts, is_dry = erasure["counts"], erasure["state"] == "counted"
    opening = {"counted": "This would erase", "done": f"{erasure['id']} has erased"}
    lines = [
        f"{opening.get(erasure['state'], erasure['id'] and erasure['id'] + ' has so far erased')} {_removed(erasure)}."
    ]
    found_nothing = erasure["state"] in ("counted", "done") and not (any(counts.values()) or erasure["shared"])
    if erasure["cause"] == "correspondent" and found_nothing:
        lines.append("No conversation has that address. Check its spelling with `letterlock message list`.")
    if stopped := [_amount(counts[name], name) for name in ("open_tasks", "unsent_actions") if counts[name]]:
        lines.append(f"It {'would cancel' if is_dry else 'cancelled'} {' and '.join(stopped)}.")
    if counts["sends_in_flight"]:
        lines.append(f"It would wait for {_amount(counts['sends_in_flight'], 'sends')} in flight.")
    if erasure["shared"]:
        whole = "would go whole, unless you add --keep-shared" if is_dry else "went whole"
        fate = "left as it is, with all that the person wrote there" if erasure["keep_shared"] else whole
        shared = _amount(erasure["shared_count"], "conversations")
        lines.append(f"Others take part in {shared}, each {'' if erasure['keep_shared'] else 'of which '}{fate}:")
        lines += [f"  {each}" for each in erasure["shared"]]
    lines += [
        f"Channel {name} names the person in `allow` or `routes`. Edit that yourself." for name in erasure["channels"]
    ]
    return [*lines, *filter(None, [erasure["detail"]]), erasure["notice"]]


def _show(erasure: views.Item) -> None:
    for line in _account(erasure):
        terminal.say(line)


def _confirm(counted: views.Item, question: str) -> None:
    if not sys.stdin.isatty():
        raise Failure("This cannot be undone. See what it removes with --dry-run, and then add --yes.")
    for line in _account(counted):
        terminal.remark(line)
    typer.confirm(question, abort=True, err=True)


def _ask(hub: Connection, **wanted: Any) -> Any:
    return hub.post("/erasures", wanted, wait=retention.SEARCH_SECONDS)


def _erase(hub: Connection, dry_run: bool, yes: bool, **wanted: Any) -> Any:
    if dry_run:
        return _ask(hub, **wanted, dry_run=True)
    if not yes:
        _confirm(_ask(hub, **wanted, dry_run=True), "Erase this for good?")
    erasure, said = _ask(hub, **wanted), None
    try:
        for pause in retention.pauses():
            if erasure["state"] == "done":
                break
            if erasure["detail"] not in (said, None):
                terminal.remark(f"Waiting. {(said := erasure['detail'])}")
            time.sleep(pause)
            erasure = hub.get(route("erasures", erasure["id"]))
    except (ApiError, KeyboardInterrupt):
        terminal.remark(f"It goes on whenever the hub runs. Follow it with `letterlock erase show {erasure['id']}`.")
        raise
    return erasure


@command(erase_app, "correspondent", _show)
def erase_correspondent(
    hub: Connection,
    addresses: Annotated[list[str], typer.Argument(metavar="ADDRESS...", help="Mail addresses and chat user ids.")],
    keep_shared: Annotated[
        bool, typer.Option("--keep-shared", help="Leave conversations that are others' too.")
    ] = False,
    compact: Compact = True,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> Any:
    """Erase every conversation that one person takes part in, and cancel its open work."""
    return _erase(hub, dry_run, yes, correspondent=addresses, keep_shared=keep_shared, compact=compact)


@command(erase_app, "conversation", _show)
def erase_conversation(
    hub: Connection, conversation: Id, compact: Compact = True, dry_run: DryRun = False, yes: Yes = False
) -> Any:
    """Erase one conversation, and cancel its open work."""
    return _erase(hub, dry_run, yes, conversation=conversation, compact=compact)


@command(erase_app, "job", _show)
def erase_job(hub: Connection, job: Id, compact: Compact = True, dry_run: DryRun = False, yes: Yes = False) -> Any:
    """Erase a task that has no conversation, and those that follow on from it."""
    return _erase(hub, dry_run, yes, job=job, compact=compact)


@command(erase_app, "older-than", _show)
def erase_older(hub: Connection, days: Days, compact: Compact = True, dry_run: DryRun = False, yes: Yes = False) -> Any:
    """Erase, once, what ended over so many days ago. Open work stays."""
    return _erase(hub, dry_run, yes, older_than=days * DAY, compact=compact)


@command(erase_app, "show", _show)
def show_erasure(hub: Connection, erasure: Id) -> Any:
    """Show how far an erasure has come."""
    return hub.get(route("erasures", erasure))


def _erasures(items: list[views.Item]) -> None:
    columns = views.columns("id", "created_at", "cause", "state", "removed")
    columns([{**item, "removed": _removed(item)} for item in items])


@listing(erase_app, "list", _erasures)
def list_erasures(hub: Connection) -> Listing:
    """List erasures, the age limit's sweeps included. None names a person."""
    return Listing("/erasures")


def _limit(answer: views.Item) -> None:
    if "counts" in answer:
        _show(answer)
    elif answer["max_age"] is None:
        terminal.say("There is no age limit: everything is kept.")
    else:
        terminal.say(f"What ended over {answer['max_age'] / DAY:g} days ago is erased. Open work stays.")
        terminal.say(f"The next sweep is at {views.value(answer, 'next_sweep_at')}. Backups are untouched.")


@command(retention_app, "show", _limit)
def show_limit(hub: Connection) -> Any:
    """Show the workspace's age limit."""
    return hub.get("/retention")


@command(retention_app, "set", _limit)
def set_limit(hub: Connection, days: Days, dry_run: DryRun = False, yes: Yes = False) -> Any:
    """Erase, now and then every hour, what ended over so many days ago."""
    if dry_run or not yes:
        counted = _ask(hub, older_than=days * DAY, compact=False, dry_run=True)
        if dry_run:
            return counted
        _confirm(counted, "Set this limit?")
    return hub.put("/retention", {"max_age": days * DAY})


@command(retention_app, "off", _limit)
def lift_limit(hub: Connection) -> Any:
    """Keep everything from now on. A sweep that is under way stops."""
    return hub.put("/retention", {"max_age": None})


@export_app.command()
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file, or - for standard output.")],
    as_format: Annotated[
        Literal["mbox", "jsonl"] | None, typer.Option("--format", help="Default: by the file's ending.")
    ] = None,
    conversation: Annotated[str | None, typer.Option(metavar="ID", help="Only this one.")] = None,
    correspondent: Annotated[
        list[str] | None, typer.Option(metavar="ADDRESS", help="Only this person's conversations. May be repeated.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the workspace's messages as mbox, or all that it holds as JSON lines."""
    if (chosen := as_format or retention.format_of(file)) is None:
        raise Failure("Name a file that ends in .mbox or .jsonl, or add --format.")
    if (is_piped := str(file) == "-") and (as_json or sys.stdout.isatty()):
        raise Failure("Name a file, or pipe the export without --json: it is outsiders' text, unescaped.")
    wanted = given(format=chosen, conversation=conversation, correspondent=correspondent or None)
    with Connection() as hub:
        if is_piped:
            hub.stream_to(sys.stdout.buffer, "/exports", wanted, wait=retention.SEARCH_SECONDS)
            return
        try:
            with retention.whole_or_not_at_all(file) as output:
                size = hub.stream_to(output, "/exports", wanted, wait=retention.SEARCH_SECONDS)
        except OSError as error:
            raise Failure(f"Cannot write {file}: {error.strerror}. Name another file.") from None
    if as_json:
        terminal.as_json({"path": str(file), "format": chosen, "size": size})
    else:
        terminal.say(f"Wrote {size} bytes to {file}. No erasure reaches this copy.")

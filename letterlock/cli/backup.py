"""`letterlock backup` and `letterlock restore`. They import the server only when they run."""

from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from letterlock.cli import progress, terminal
from letterlock.cli.options import AsJson, DatabaseUrl, Home
from letterlock_client.units import size

if TYPE_CHECKING:
    from letterlock_ops.verify import Fault


ScratchFolder = Annotated[
    Path | None, typer.Option(help="A folder with room for a working copy of the database.", show_default="the home")
]


def backup(
    file: Annotated[Path, typer.Argument(help="The file to write.")],
    home: Home = None,
    database_url: DatabaseUrl = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace an earlier backup, once this is whole.")] = False,
    plain: Annotated[bool, typer.Option("--plain", help="Do not encrypt it.")] = False,
    scratch: ScratchFolder = None,
    as_json: AsJson = False,
) -> None:
    """Write the whole hub but its vault key to one encrypted file, and read it back. The hub may be serving."""
    from letterlock_ops import key_source, settings
    from letterlock_ops.backup.writing import backup

    loaded = settings.load(home=home, database_url=database_url)
    with progress.stages() as stage:
        made = backup(loaded, file, stage, replace=replace, plain=plain, scratch_folder=scratch)
    say = terminal.remark if as_json else terminal.say
    if as_json:
        terminal.as_json(_with_times(asdict(made)))
    else:
        say(f"Wrote {_messages(made.messages)} to {made.path} ({size(made.size)}), and read it back.")
    say(f"It is encrypted under the vault key {made.key}." if made.encrypted else "It holds your mail unencrypted.")
    say(f"The vault key is not in it, and a restore needs it. Keep a copy of {key_source.source(loaded)} elsewhere.")
    if not made.has_every_column:
        say("A newer Letterlock has added to this database, and what it added is left out. Back up with that one.")
    _end_on(made.faults, "The backup is whole, but holds these faults of the hub's.")


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `letterlock backup` wrote.")],
    home: Home = None,
    database_url: DatabaseUrl = None,
    scratch: ScratchFolder = None,
    as_json: AsJson = False,
) -> None:
    """Make a hub from a backup, in a new home. What it may have sent since then waits for proof or a person."""
    from letterlock_hub.channels import restores
    from letterlock_ops import settings
    from letterlock_ops.backup.restore import restore

    loaded = settings.load(home=home, database_url=database_url)
    with progress.stages() as stage:
        done = restore(loaded, file, stage, scratch_folder=scratch)
    if as_json:
        terminal.as_json(_with_times(asdict(done)))
    else:
        made_at = restores.minute(done.made_at)
        terminal.say(f"Restored {_messages(done.messages)} to {done.database}, as they were at {made_at}.")
        terminal.say(f"{restores.TO_REPEAT} Each workspace's attention list says so too, until that is dismissed.")
        terminal.say(f"Of the actions that were unsent then, {done.unknown} are now unknown and {done.held} are held.")
        terminal.say("Replies to messages from before this moment will be held too. The attention list has them all.")
        terminal.say(restores.held_until(done.hold_ends_at))
        terminal.say("That is for each workspace, and for operators too. What was held stays held, for a person.")
        for channel, missing in done.gaps.items():
            terminal.say(f"Since the backup, {channel} lacks {missing}.")
        terminal.say("If the old hub still runs, stop it for good and restore again, or its last answers would repeat.")
        terminal.say("Otherwise serve this one, with the same vault key.")
    _end_on(done.faults, "The hub is restored, but had these faults when the backup was made.")


def _with_times(facts: dict[str, Any]) -> dict[str, Any]:
    """In RFC 3339, as the API gives them."""
    times = {name: datetime.fromtimestamp(value, UTC) for name, value in facts.items() if name.endswith("_at")}
    return facts | {name: f"{time:%FT%T.%fZ}" for name, time in times.items()}


def _messages(count: int) -> str:
    return f"{count:,} message{'s' * (count != 1)}"


def _end_on(faults: list["Fault"], heading: str) -> None:
    if faults:
        terminal.remark(heading)
        for fault in faults:
            terminal.remark(str(fault))
        raise typer.Exit(1)

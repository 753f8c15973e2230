"""The options that many commands share. This loads neither the server nor the client."""

from pathlib import Path
from typing import Annotated

import typer

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what depends on it.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Home = Annotated[Path | None, typer.Option(help="Holds the database and the vault key.", show_default="~/.letterlock")]
DatabaseUrl = Annotated[str | None, typer.Option(help="A postgresql:// URL.", show_default="SQLite in the home")]
RedisUrl = Annotated[str | None, typer.Option(help="A redis:// URL, for several nodes.")]

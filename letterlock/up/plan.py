"""What `up` keeps between runs, in a file of the home. Secrets are in the vault, and no token is kept at all."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from letterlock.agent.options import DEFAULT_CONTEXT
from letterlock.cli import inputs, terminal
from letterlock.cli.failure import Failure
from letterlock_ops import disk, settings
from letterlock_ops.home import UP_FILE
from letterlock_ops.settings import Settings

_OF_A_MODEL = ("model", "fallback_model", "mcp", "context")
_OF_A_COMMAND = ("env", "connection", "allow_read", "unconfined")
_OF_THE_SERVER = ("http", "smtp", "smtp_hostname", "smtp_cert", "smtp_key", "public_url", "trusted_proxies")
"""The URL of a database or of Redis may hold a password."""
_CLEARABLE = ("instructions", "fallback_model", "mcp", "context", *_OF_A_COMMAND, *_OF_THE_SERVER)


class Plan(BaseModel):
    agent: str | None = None
    channel: str | None = None
    instructions: Path | None = None
    instructions_text: str = ""
    """As the file was at the last start, in case it has gone."""
    model: str | None = None
    fallback_model: list[str] = []
    mcp: list[str] = []
    context: int = DEFAULT_CONTEXT
    command: list[str] = []
    folder: Path | None = None
    """Where the command was given, and so where it runs."""
    env: list[str] = []
    connection: list[str] = []
    allow_read: list[Path] = []
    unconfined: bool = False
    server: dict[str, str] = {}
    is_on_postgresql: bool = False

    @classmethod
    def load(cls, home: Path) -> Self:
        if not (text := disk.text_of(home / UP_FILE)):
            return cls()
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            raise Failure(f"{home / UP_FILE} is damaged. Remove it, and give `up` its options again.") from None

    def save(self, home: Path) -> None:
        draft = home / f"{UP_FILE}.new"
        with disk.explained(f"write {home / UP_FILE}"):
            with open(draft, "w", encoding="utf-8", opener=disk.private) as file:
                file.write(self.model_dump_json(indent=2, exclude_defaults=True))
            disk.sync(draft)
            draft.replace(home / UP_FILE)

    def changed(self, given: Mapping[str, Any], server: Mapping[str, Any], cleared: Sequence[str]) -> Self:
        """With this run's options on top. A model takes the place of a command, and a command that of a model."""
        given = {name: _absolute(value) for name, value in given.items() if value}
        dropped = {name.removeprefix("--").replace("-", "_") for name in cleared}
        if not dropped.issubset(_CLEARABLE):
            raise Failure(f"--clear takes one of: {', '.join(_CLEARABLE).replace('_', '-')}.")
        names_a_model = bool(given.keys() & {"model", "model_url"})
        if "command" in given:
            given["folder"] = Path.cwd()
            dropped |= {*_OF_A_MODEL, *(_OF_A_COMMAND if given["command"][:1] != self.command[:1] else ())}
        elif names_a_model:
            dropped |= {"command", "folder", *_OF_A_COMMAND}
        kept = {name: value for name, value in self.model_dump().items() if name not in dropped}
        kept["server"] = {name: value for name, value in self.server.items() if name not in dropped}
        kept["server"] |= {name: str(_absolute(server[name])) for name in _OF_THE_SERVER if server[name]}
        plan = self.model_validate(kept | given)
        if misplaced := sorted(given.keys() & ({"model_url", *_OF_A_MODEL} if plan.command else set(_OF_A_COMMAND))):
            use = "a model, and not with a command" if plan.command else "`-- COMMAND`, and not with a model"
            raise Failure(f"--{misplaced[0].replace('_', '-')} goes with {use}.")
        plan._read_instructions(is_new="instructions" in given)
        return plan

    def settings(self, flags: Mapping[str, Any]) -> Settings:
        """A flag outranks a variable, and a variable outranks the flag of an earlier run."""
        kept = {name: value for name, value in self.server.items() if not os.environ.get(f"LETTERLOCK_{name.upper()}")}
        return settings.load(**{name: kept.get(name) if value is None else value for name, value in flags.items()})

    def _read_instructions(self, *, is_new: bool) -> None:
        if self.instructions is None:
            self.instructions_text = ""
        elif is_new or self.instructions.exists():
            self.instructions_text = inputs.instructions(self.instructions)
        else:
            terminal.remark(f"{self.instructions} has gone, so the agent keeps the instructions that it had.")


def _absolute(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_absolute, value))
    return value.expanduser().absolute() if isinstance(value, Path) else value

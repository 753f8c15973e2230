"""Ask for what is missing. Only a terminal is asked, and all of it goes to standard error."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import typer
from pydantic import TypeAdapter, ValidationError

from letterlock.cli import terminal
from letterlock.cli.failure import Failure
from letterlock.console.channel_fields import guide_of
from letterlock_connectors.contract import Kind

Result = TypeVar("Result")


class Questions:
    def __init__(self) -> None:
        self.can_ask = bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())
        self.asked = 0

    def until_right(self, step: Callable[[], Result]) -> Result:
        """A step that fails on what was just typed is begun again."""
        while True:
            before = self.asked
            try:
                return step()
            except Failure as failure:
                if self.asked == before:
                    raise
                terminal.remark(f"{failure} Try again, or press Ctrl-C.")

    def text(self, label: str, default: str | None = None, *, is_secret: bool = False) -> str:
        self.asked += 1
        return str(typer.prompt(label, default, hide_input=is_secret, show_default=bool(default), err=True)).strip()

    def one_of(self, label: str, names: Sequence[str], default: str | None = None) -> str:
        for number, name in enumerate(names, 1):
            terminal.remark(f"  {number}. {name}")
        typed = self.text(label, default)
        return names[int(typed) - 1] if typed.isdecimal() and 1 <= int(typed) <= len(names) else typed

    def account(self, kind: Kind[Any], settings: dict[str, Any], secrets: dict[str, str]) -> None:
        """Add what a new channel lacks."""
        if not self.can_ask or _suffice(kind, settings, secrets):
            return
        guide, schema = guide_of(kind), TypeAdapter(kind.settings).json_schema()
        for number, step in enumerate(guide.steps, 1):
            terminal.remark(f"{number}. {step}")
        for name in (each for each in (*schema.get("required", ()), *guide.usual) if each not in settings):
            terminal.remark((field := schema["properties"][name]).get("description", ""))
            if typed := self.text(field.get("title", name), "" if name in guide.usual else None):
                settings[name] = typed
        labels = dict(guide.secrets) | {name: (name, "") for name in sorted(kind.secrets - guide.secrets.keys())}
        for number, (name, (label, purpose)) in enumerate(labels.items()):
            if number and _suffice(kind, settings, secrets) is not False:
                break
            if name not in secrets:
                terminal.remark(purpose)
                if typed := self.text(f"{label} (not shown)", "", is_secret=True):
                    secrets[name] = typed


def _suffice(kind: Kind[Any], settings: dict[str, Any], secrets: dict[str, str]) -> bool | None:
    """None if the settings are wrong, so that it cannot be told."""
    try:
        kind.check_secrets(kind.settings.model_validate(settings), frozenset(secrets))
    except ValidationError:
        return None
    except ValueError:
        return False
    return True

"""Refuse a form that would undo what someone else has saved since it was shown.

A form's `version` has a mark for each value that it showed. So only a change to a value that the form changes too is
a conflict, and a channel's health is none.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import TypeVar

from fastapi import Response

from letterlock.console.context import RequestContext
from letterlock_hub.channels import configure
from letterlock_hub.errors import Conflict
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction

Result = TypeVar("Result")


@dataclass(frozen=True)
class Value:
    name: str
    label: str
    text: str
    state: object = None
    """What counts as a change, where that is not the text."""

    @property
    def mark(self) -> str:
        return sha256(ascii((self.name, self.text if self.state is None else self.state)).encode()).hexdigest()[:10]


class Changed(Conflict):
    def __init__(self, theirs: list[Value], mine: dict[str, str], version: str) -> None:
        super().__init__("This has changed since the page was shown.")
        self.theirs, self.mine, self.version = theirs, mine, version

    async def page(self, context: RequestContext) -> Response:
        """It carries what was typed, apart from secrets, for a browser that runs no script."""
        typed = {name: context.text(name) for name in context.form if name not in ("csrf", "back", "over")}
        return await context.page(
            "conflict.html",
            status=self.status,
            conflict=self,
            action=context.request.url.path,
            posted=[(name, text) for name, text in typed.items() if not name.startswith("secrets.")],
            drops_secrets=any(text for name, text in typed.items() if name.startswith("secrets.")),
        )


def version(values: Iterable[Value]) -> str:
    return ".".join(each.mark for each in values)


def check(context: RequestContext, values: list[Value], mine: dict[str, str]) -> None:
    """`mine` has the text of each value that the form changes. `over` is the version of a notice that was read."""
    if shown := (context.text("over") or context.text("version")):
        marks = shown.split(".")
        changed = (each for each in values if each.name in mine and each.mark not in marks)
        if theirs := [each for each in changed if each.text != mine[each.name]]:
            raise Changed(theirs, mine, version(values))


async def write(context: RequestContext, work: Callable[[Transaction, Caller], Result]) -> Result:
    """For work that reads, calls `check` and saves. No other form is saved in between."""

    def alone(tx: Transaction, caller: Caller) -> Result:
        configure.lock(tx)
        return work(tx, caller)

    return await context.call.write(alone)

"""What a local provider offers to the conformance suite, an agent's tests and the demo.

It speaks its provider's protocol on loopback, to the real SDK, and is no kinder than the real one: it redelivers,
forgets and limits exactly where that does. It runs in a thread of its own.
"""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, Self, runtime_checkable

SendFault = Literal["throttle", "error_before", "error_after", "hang_up_before", "hang_up_after"]
"""A throttle with `Retry-After`, a 5xx, or a dropped connection; before or after the provider has stored the post."""


@dataclass(frozen=True)
class Posted:
    """A message of the hub's, as its reader sees it now."""

    chat: int
    text: str
    buttons: tuple[str, ...] = field(default=(), repr=False)
    """Their labels."""


class Stall:
    """Holds a client at one stage. If the client goes away first, that stage never completes."""

    def __init__(self) -> None:
        self.reached = threading.Event()
        self._released: Future[None] = Future()

    def release(self) -> None:
        with suppress(InvalidStateError):
            self._released.set_result(None)

    async def hold(self) -> None:
        self.reached.set()
        await asyncio.wrap_future(self._released)


class LocalProvider(Protocol):
    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...

    def channel(self) -> dict[str, Any]:
        """The `kind`, `settings` and `secrets` of a channel that uses this provider."""

    def connect(self, hook_url: Callable[[], str], smtp_address: Callable[[], tuple[str, int]]) -> None:
        """Called once the channel exists. A provider that pushes asks anew each time: a restart changes the ports."""

    def say(self, text: str, *, chat: int = 1) -> None:
        """Have user number `chat` write in their direct chat, whether or not a hub is connected."""

    def redeliver(self) -> None:
        """Deliver the newest message once more."""

    def say_out_of_order(self, first: str, second: str, *, chat: int = 1) -> None:
        """Have both written in this order, and delivered in the other, as far as the protocol allows that."""

    def retry_now(self) -> None:
        """Make now the retries that the provider would make later, of what was not acknowledged."""

    def fail_send(self, fault: SendFault, *, skip: int = 0) -> None:
        """Fail one post, after letting `skip` through."""

    def stall_send(self, *, stored: bool, skip: int = 0) -> Stall:
        """Leave one post unanswered, before or after storing it. If its client goes first, an unstored one is lost."""

    @property
    def posted(self) -> list[Posted]:
        """The provider's own record, in order."""


@runtime_checkable
class PressesButtons(Protocol):
    """For the local provider of a kind that has buttons."""

    def click(self, label: str, *, post: int = -1, chat: int | None = None, by: int | None = None) -> str:
        """Press a button that `posted[post]` has or once had, as the user of that direct chat or as user number `by`.

        With `chat`, only the posts in that chat are counted. Return the line that the clicker is shown, which may be
        empty. Raise `TimeoutError` if the hub does not acknowledge the press in time.
        """


@runtime_checkable
class WritesReplies(Protocol):
    """For a local provider whose users can answer one particular message."""

    def reply(self, text: str, *, post: int = -1) -> None:
        """Have the user of that direct chat reply to `posted[post]`, in the provider's own way."""

"""A receiver, and its only way into the hub."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from letterlock_connectors.contract.incoming import Click, Incoming
from letterlock_connectors.contract.outgoing import Outgoing, Part


@dataclass(frozen=True, slots=True)
class Cursor:
    """How far a receiver has read one source, such as a folder."""

    name: str
    position: dict[str, Any]
    """JSON that only the connector reads."""


@dataclass(frozen=True, slots=True)
class Arrived:
    """One message of a backlog. The fields are the arguments of `Sink.take`."""

    mailbox: str
    message: Incoming
    answers: Sequence[Incoming] = ()


class ChannelFault(Exception):
    """Why a channel cannot work just now. It shows in the channel's health."""

    def __init__(self, reason: str, detail: str, *, retry_after: float | None = None) -> None:
        """`reason` is a stable code. `detail` is one line that names the cure and holds no secret.

        `retry_after` is for a fault that trying again soon would make worse. Changing the channel ends the wait.
        """
        super().__init__(reason)
        self.reason, self.detail, self.retry_after = reason, detail, retry_after


class Sink(Protocol):
    """Each call returns once it is committed, together with its cursor. If one raises, acknowledge nothing."""

    @property
    def since(self) -> float:
        """Messages that the provider took before this are not wanted."""

    @property
    def up_since(self) -> float:
        """When this node started, by `time.time`. Before that it took no hooks."""

    @property
    def mailbox(self) -> str:
        """What a channel that has only one passes as `mailbox`."""

    async def positions(self, prefix: str) -> dict[str, dict[str, Any]]:
        """Return every cursor whose name starts so."""

    async def drop(self, name: str) -> None:
        """Forget a cursor, such as that of a thread that is gone."""

    async def position(self, name: str) -> dict[str, Any] | None:
        """Return where a cursor stands, or None if it was never stored."""

    async def advance(self, cursor: Cursor) -> None:
        """Move a cursor past what holds no message for us."""

    async def mailboxes(self, addresses: Sequence[str]) -> list[str]:
        """Return the mailboxes of this channel that are among some addresses."""

    async def take(
        self, mailbox: str, message: Incoming, cursor: Cursor | None = None, *, answers: Sequence[Incoming] = ()
    ) -> None:
        """Store a message, once however often it is given. Given again with a later `edited_at`, it is an edit.

        `answers` are what was already sent in answer to it from the account itself. They are observed in the same
        commit, so that no agent gets to answer it again.
        """

    async def take_all(self, batch: Sequence[Arrived], cursor: Cursor | None = None) -> None:
        """As `take` for each in turn, but several times as fast. The cursor is committed with the last.

        If it raises, some at the start may be stored, and the cursor has not moved.
        """

    async def knows(self, key: str, mailbox: str | None = None) -> bool:
        """Say whether a message is stored, so that its files need not be fetched again. `mailbox` is as for `take`."""

    async def needs_proof(self, mailbox: str, message: Incoming) -> bool:
        """Say whether a message whose sender is not verified would fare worse for that, as by being quarantined."""

    async def deleted(self, key: str, cursor: Cursor | None = None) -> None:
        """Tell of a deletion, which may come before its message."""

    async def reacted(
        self, key: str, emoji: str, by: str, *, removed: bool = False, cursor: Cursor | None = None
    ) -> None:
        """Tell of a reaction. For a message of ours, `key` is one of the ids that `Accepted` gave."""

    async def clicked(self, mailbox: str, click: Click) -> str:
        """Tell of a press of a button. A repeat does no harm.

        Return one line of plain text, of at most 200 characters, to show to that person alone. It may be empty.
        """

    async def gap(self, fault: ChannelFault, cursor: Cursor | None = None) -> None:
        """Tell of messages that may have been missed, and cannot be fetched. It goes on the attention list."""

    async def observe(self, mailbox: str, message: Incoming, cursor: Cursor | None = None) -> None:
        """Tell of a message that the provider has sent from this account.

        If one of its `ids` is that of an action, it proves that send. If a person answered one of our conversations
        with it, by its `thread` or else its `cites`, it joins that conversation. Anything else is not kept.
        """

    async def tried(self, thread: str, since: float) -> list[Part]:
        """Return the parts that may have gone to a thread since a time, and all that are in flight or in doubt there.

        Where a send bears no mark, this tells it from a person's before its `ids` are known.
        """

    async def next_to_file(self) -> Outgoing:
        """Wait for a sent message of which the provider is yet to hold a copy. It comes again until it is `filed`."""

    async def filed(self, message: Outgoing) -> None: ...

    async def sleep(self, seconds: float) -> None:
        """Wait between two polls. It ends early if `wake` was called since the last sleep, and now and then besides."""

    async def wake(self) -> None:
        """For a hook that only hints at new messages: end the receiver's sleep, on whichever node it runs."""

    async def alive(self) -> None:
        """Say that the provider has just shown that it can be read."""

    async def impaired(self, fault: ChannelFault) -> None:
        """Report a fault while going on with what still works. The next `alive` clears it."""


class Receiver(Protocol):
    async def run(self) -> None:
        """Receive until cancelled. On any exception, `ChannelFault` above all, it is started afresh with backoff."""

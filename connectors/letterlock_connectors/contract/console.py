"""The ability of a kind whose chat is a page of the hub's own console. Plugins are not offered it."""

from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from letterlock_connectors.contract.incoming import Click, File, Incoming, Person


@dataclass(frozen=True, slots=True)
class Post:
    """What a signed-in operator sent from the page."""

    sender: Person
    """Their `address` is their id, which also names their direct chat."""
    key: str
    """The same each time that the browser repeats it."""
    text: str = field(default="", repr=False)
    files: tuple[File, ...] = ()


@runtime_checkable
class ChatsInConsole(Protocol):
    """The hub takes such a kind's senders for its operators, and puts the HTML of its `as_shown` on the page."""

    def read_post(self, post: Post) -> Incoming: ...

    def read_press(self, post: Post, message_id: str, value: str) -> Click:
        """`message_id` is the `Outgoing.id` of the message that has the button. Raise ValueError for a bad value."""

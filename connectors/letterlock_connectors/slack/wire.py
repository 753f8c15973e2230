"""The shapes of Slack's events, as far as the hub reads them. What does not fit is a `ValueError`."""

import json
import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints

TS = re.compile(r"^[0-9]{1,12}\.[0-9]{1,9}$")

_TOKEN = re.compile(r"(?:xox[a-z]|xapp)[-.][A-Za-z0-9._-]{8,}")
_VERIFICATION_TOKEN = re.compile(r'"token"\s*:\s*"[^"\\]*"')


def without_tokens(text: str) -> str:
    """Slack puts tokens in files' URLs and beside each event, and people paste them. JSON stays JSON."""
    return _VERIFICATION_TOKEN.sub('"token": ""', _TOKEN.sub("[token removed]", text))


def raw_of(event: object) -> bytes:
    return without_tokens(json.dumps(event, sort_keys=True)).encode()


def storable(text: str) -> str:
    return _TOKEN.sub("[token removed]", text.replace("\0", "").encode(errors="replace").decode())


def _text(value: Any) -> Any:
    return storable(value) if isinstance(value, str) else "" if value is None else value


def words(value: Any) -> str:
    """Apps put numbers, and worse, where Slack asks for text."""
    return storable(str(value)) if isinstance(value, str | int | float) else ""


_OR_NONE = BeforeValidator(lambda value: value or ())

Text = Annotated[str, BeforeValidator(_text)]
Words = Annotated[str, BeforeValidator(words)]
Id = Annotated[str, StringConstraints(pattern=r"^[A-Z0-9]{2,40}$")]
Ts = Annotated[str, StringConstraints(pattern=TS.pattern)]


class Shape(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)


class SharedFile(Shape):
    name: Text = ""
    mimetype: Text = ""
    size: int | None = None
    url_private_download: str | None = None


class Card(Shape):
    """What Slack calls an attachment: a link's preview, a forwarded message, a table, or the body of an app's post."""

    pretext: Words = ""
    author_name: Words = ""
    author_subname: Words = ""
    author_id: Words = ""
    title: Words = ""
    title_link: Words = ""
    text: Words = ""
    footer: Words = ""
    fallback: Words = ""
    from_url: Words = ""
    is_share: bool = False
    is_msg_unfurl: bool = False
    fields: Any = None
    actions: Any = None
    blocks: Any = None
    message_blocks: Any = None
    files: Annotated[tuple[SharedFile, ...], _OR_NONE] = ()
    attachments: Annotated[tuple["Card", ...], _OR_NONE] = ()

    @property
    def is_forward(self) -> bool:
        """A pasted link to a message shows that message, as a forward does."""
        return self.is_share or self.is_msg_unfurl


class Edit(Shape):
    ts: Ts


class Message(Shape):
    ts: Ts
    subtype: Text = ""
    user: Id | None = None
    bot_id: Id | None = None
    username: Text = ""
    text: Text = ""
    thread_ts: Ts | None = None
    parent_user_id: Id | None = None
    edited: Edit | None = None
    files: tuple[SharedFile, ...] = ()
    attachments: tuple[Card, ...] = ()
    blocks: Any = None
    bot_profile: Any = None

    @property
    def app_name(self) -> str:
        return self.username or words(self.bot_profile.get("name") if isinstance(self.bot_profile, dict) else None)


def files_of(holder: Message | Card) -> list[SharedFile]:
    """Its own, and those of what it forwards."""
    forwarded = (file for card in holder.attachments if card.is_forward for file in files_of(card))
    return list(dict.fromkeys((*holder.files, *forwarded)))


class Said(Message):
    channel: Id


class Changed(Shape):
    channel: Id
    ts: Ts
    message: Message
    previous_message: dict[str, Any] | None = None


class Deleted(Shape):
    channel: Id
    deleted_ts: Ts


class Item(Shape):
    type: str
    channel: Id | None = None
    ts: Ts | None = None


class Reaction(Shape):
    type: str
    user: Id
    reaction: Text
    item: Item


class Presser(Shape):
    id: Id


class Container(Shape):
    channel_id: Id
    message_ts: Ts
    thread_ts: Ts | None = None


class Threaded(Shape):
    thread_ts: Ts | None = None


class Action(Shape):
    action_id: str
    action_ts: str


class Interaction(Shape):
    """A press of a button under a message."""

    user: Presser
    container: Container
    message: Threaded = Threaded()
    actions: tuple[Action]


def read_event(event: Any) -> Said | Changed | Deleted | Reaction | None:
    """Return None for an event about something other than messages."""
    match event:
        case {"type": "message", "subtype": "message_changed"}:
            return Changed.model_validate(event)
        case {"type": "message", "subtype": "message_deleted"}:
            return Deleted.model_validate(event)
        case {"type": "message", "subtype": "message_replied"}:
            return None
        case {"type": "message" | "app_mention"}:
            return Said.model_validate(event)
        case {"type": "reaction_added" | "reaction_removed"}:
            return Reaction.model_validate(event)
        case {"type": str()}:
            return None
    raise ValueError("the event has no type")

"""A Mac with BlueBubbles on loopback, for tests: what its people can do, and what can befall its database."""

import time
from typing import Any

from letterlock_connectors.chat.serving import on_loop
from letterlock_connectors.imessage.testing.database import Database, Json
from letterlock_connectors.imessage.testing.server import NUMBERS, LocalApi


def phone(chat: int) -> str:
    return f"{NUMBERS}{chat:04d}"


class LocalBlueBubbles(LocalApi):
    _newest: str | None = None

    def channel(self) -> dict[str, Any]:
        secrets = {"password": self.password, "hook_secret": self.hook_secret}
        return {"kind": "imessage", "settings": {"api_url": self.url}, "secrets": secrets}

    def say(self, text: str, *, chat: int = 1) -> None:
        self.write(text, sender=phone(chat))

    def reply(self, text: str, *, post: int = -1) -> None:
        guid = self.key_of_post(post)
        self.write(text, sender=phone(self.record[guid].chat), threadOriginatorGuid=guid)

    def redeliver(self) -> None:
        if guid := self._newest:
            self.call(lambda: self.announce("new-message", guid))

    def say_out_of_order(self, first: str, second: str, *, chat: int = 1) -> None:
        """The one that comes late has the earlier date, and the later row."""
        now = time.time()
        self.write(second, sender=phone(chat), at=now + 0.002)
        self.write(first, sender=phone(chat), at=now)

    def retry_now(self) -> None:
        """BlueBubbles never retries."""

    def add_group(self, identifier: str, name: str = "") -> str:
        """Return its GUID."""
        self.call(lambda: self.database.add_chat(f"iMessage;+;{identifier}", name))
        return f"iMessage;+;{identifier}"

    @on_loop
    def write(
        self,
        text: str | None,
        *,
        sender: str = phone(1),
        service: str = "iMessage",
        chat: str | None = None,
        at: float | None = None,
        joined: bool = True,
        **fields: Any,
    ) -> str:
        """Return the message's GUID. `chat` is a chat's GUID, and `fields` are those of BlueBubbles' JSON.

        With `isFromMe`, the account's owner writes to `sender` from a phone. One that is not `joined` is half written.
        """
        handle = None if fields.get("isFromMe") and ";+;" in (chat or "") else (sender, service)
        guid = self._newest = self.database.add(handle, at or self.next_date(), {"text": text, **fields})
        if joined:
            self.join(guid, chat or f"{service};-;{sender}")
        return guid

    def join(self, guid: str, chat: str) -> None:
        self.call(lambda: self.database.join(guid, chat))
        self.call(lambda: self.announce("new-message", guid))

    def edit(self, guid: str, text: str) -> None:
        self.call(lambda: self.amend(guid, text))

    def unsend(self, guid: str) -> None:
        self.call(lambda: self.amend(guid, None))

    def react(self, guid: str, tapback: str, **fields: Any) -> str:
        """`tapback` is such as `love`, or `-love` to take it back."""
        return self.write("Reacted", associatedMessageGuid=f"p:0/{guid}", associatedMessageType=tapback, **fields)

    def file(self, name: str, content_type: str, content: bytes) -> Json:
        """Return an item for a message's `attachments`. Changing it changes the message."""
        return self.call(lambda: self.add_file(name, content_type, content))

    def delete(self, guid: str) -> None:
        """On the Mac alone."""
        self.call(lambda: self.database.delete(guid))

    @on_loop
    def reset(self) -> None:
        """Begin an empty database, as on a new Mac."""
        self.database.close()
        self.database = Database(has_edit_dates=self.macos >= 13)

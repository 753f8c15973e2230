"""A Discord on loopback, for tests and the demo: what its people can do, and what can befall its gateway."""

import secrets
from typing import Any

from letterlock_connectors.chat.pressing import Press
from letterlock_connectors.chat.serving import on_loop
from letterlock_connectors.discord.testing.server import LocalApi
from letterlock_connectors.discord.testing.world import BOT, TEXT, THREAD, Json, Room, now, user


class LocalDiscord(LocalApi):
    def __init__(self) -> None:
        super().__init__()
        self._newest: tuple[Room, Json] | None = None

    def channel(self) -> dict[str, Any]:
        settings = {"api_url": f"{self.url}/api/v10", "gateway_url": f"ws://127.0.0.1:{self.port}/gateway"}
        return {"kind": "discord", "settings": settings, "secrets": {"bot_token": self.token}}

    def say(self, text: str, *, chat: int = 1) -> None:
        self.write(self.direct(chat), text, author=user(chat))

    @on_loop
    def reply(self, text: str, *, post: int = -1) -> None:
        room = self.world.room_of(key := self.key_of_post(post))
        self.write(room, text, author=user(room.chat or 1), answers=key)

    async def press(self, key: str, button: Json, by: int) -> str:
        room, token = self.world.room_of(key), secrets.token_urlsafe(48)
        self.presses[token] = press = Press(self.click_seconds)
        self.gateway.interact(
            {
                "id": self.world.new_id(),
                "application_id": BOT["id"],
                "type": 3,
                "token": token,
                "channel_id": room.id,
                "channel": room.json(),
                **room.guild,
                **({"member": {"user": user(by)}} if room.guild else {"user": user(by)}),
                "message": room.messages[key],
                "data": {"component_type": 2, "custom_id": button["custom_id"]},
            }
        )
        return await press.line()

    def redeliver(self) -> None:
        if newest := self._newest:
            self.call(lambda: self.announce("MESSAGE_CREATE", *newest))

    @on_loop
    def say_out_of_order(self, first: str, second: str, *, chat: int = 1) -> None:
        room = self.world.direct(chat)
        messages = [self.world.write(room, user(chat), text) for text in (first, second)]
        self._newest = room, messages[1]
        for message in reversed(messages):
            self.announce("MESSAGE_CREATE", room, message)

    def retry_now(self) -> None:
        """Discord never retries."""

    def direct(self, chat: int = 1) -> Room:
        return self.call(lambda: self.world.direct(chat))

    def add_room(self, name: str, *, parent: Room | None = None) -> Room:
        """Add a channel to the server, or a thread to `parent`."""
        return self.call(
            lambda: self.world.add_room(THREAD if parent else TEXT, name=name, parent=parent and parent.id)
        )

    @on_loop
    def start_thread(self, message_id: str, name: str) -> Room:
        """The thread has the message's id. The message stays in its channel, and the thread gets a notice of it."""
        parent = self.world.room_of(message_id)
        thread = self.world.add_room(THREAD, id=message_id, name=name, parent=parent.id)
        source = {"message_id": message_id, "channel_id": parent.id, **parent.guild}
        self.write(thread, "", type=21, message_reference=source)
        return thread

    def forward(self, room: Room, message_id: str) -> str:
        """A forward is a copy without its author."""
        source = self.call(lambda: self.world.room_of(message_id))
        kept = ("type", "content", "embeds", "attachments", "timestamp", "mentions", "mention_roles")
        copy = {name: source.messages[message_id][name] for name in kept}
        reference = {"type": 1, "message_id": message_id, "channel_id": source.id, **source.guild}
        return self.write(room, "", message_reference=reference, message_snapshots=[{"message": copy}])

    @on_loop
    def write(self, room: Room, text: str, *, author: Json | None = None, **fields: Any) -> str:
        """Return the message's id. `fields` are those of Discord's JSON, or `answers` with the id of another."""
        message = self.world.write(room, author or user(1), text, **fields)
        self._newest = room, message
        self.announce("MESSAGE_CREATE", room, message)
        return str(message["id"])

    @on_loop
    def update(self, message_id: str, **fields: Any) -> None:
        """A new `content` is an edit. New `embeds` alone are a link's preview."""
        room = self.world.room_of(message_id)
        room.messages[message_id] |= {**fields, **({"edited_timestamp": now()} if "content" in fields else {})}
        self.announce("MESSAGE_UPDATE", room, room.messages[message_id])

    def delete(self, message_id: str) -> None:
        self.call(lambda: self.erase(message_id))

    def react(self, message_id: str, emoji: str, *, by: int = 1, removed: bool = False) -> None:
        room = self.call(lambda: self.world.room_of(message_id))
        data = {"message_id": message_id, "channel_id": room.id, "user_id": user(by)["id"]}
        name = "MESSAGE_REACTION_REMOVE" if removed else "MESSAGE_REACTION_ADD"
        self.emit(name, {**data, "emoji": {"id": None, "name": emoji}, **room.guild})

    def emit(self, name: str, data: Json) -> None:
        self.call(lambda: self.gateway.dispatch(name, data, in_guild="guild_id" in data))

    def reconnect(self) -> None:
        """Ask every client to connect again and resume."""
        self.call(lambda: self.gateway.reconnect(resumable=True))

    def forget_sessions(self) -> None:
        """As after a long downtime: nothing will be replayed."""
        self.call(lambda: self.gateway.reconnect(resumable=False))

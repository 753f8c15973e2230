"""A Slack on loopback, for tests and the demo: a `LocalProvider`, and what people do in a workspace.

User number 1 is `U000001`, and their direct chat `D000001`. A room exists once something is written in it.
"""

import secrets
from typing import Any

from letterlock_connectors.chat.pressing import Press
from letterlock_connectors.chat.serving import on_loop
from letterlock_connectors.slack.dialect import SlackDialect
from letterlock_connectors.slack.testing.events import VERIFICATION_TOKEN
from letterlock_connectors.slack.testing.server import SlackServer
from letterlock_connectors.slack.testing.workspace import (
    APP,
    BOT_USER,
    TEAM,
    Json,
    StoredFile,
    direct_chat,
    number_of,
    user_of,
)


class LocalSlack(SlackServer):
    def __init__(self) -> None:
        super().__init__()
        self.newest: Json = {}
        """The payload of the newest message's event."""

    def channel(self) -> dict[str, Any]:
        secrets = {"bot_token": self.bot_token, "app_token": self.app_token}
        return {"kind": "slack", "settings": {"api_url": f"{self.url}/api/"}, "secrets": secrets}

    def say(self, text: str, *, chat: int = 1) -> None:
        self.write(direct_chat(chat), SlackDialect().escape(text), user=user_of(chat))

    @on_loop
    def say_out_of_order(self, first: str, second: str, *, chat: int = 1) -> None:
        self.write(direct_chat(chat), SlackDialect().escape(first), user=user_of(chat), announced=False)
        late = self.newest
        self.say(second, chat=chat)
        self.events.deliver(late)

    @on_loop
    def reply(self, text: str, *, post: int = -1) -> None:
        room, ts = self.key_of_post(post)
        root = self.workspace.message(room, ts).get("thread_ts", ts)
        self.write(room, SlackDialect().escape(text), user=user_of(number_of(room) or 1), thread_ts=root)

    async def press(self, key: tuple[str, str], button: Json, by: int) -> str:
        self.presses[press := Press(self.click_seconds)] = key[0], user_of(by)
        try:
            self.events.interact(self.interaction(key, button, by), press)
            return await press.line()
        finally:
            del self.presses[press]

    @on_loop
    def interaction(self, key: tuple[str, str], button: Json, by: int) -> Json:
        """Return the payload of a press, without delivering it."""
        room, ts = key
        message = dict(self.workspace.message(room, ts))
        thread = {"thread_ts": message["thread_ts"]} if message.get("thread_ts", ts) != ts else {}
        return {
            "type": "block_actions",
            "token": VERIFICATION_TOKEN,
            "api_app_id": APP,
            "team": {"id": TEAM},
            "user": {"id": user_of(by), "team_id": TEAM},
            "channel": {"id": room},
            "container": {"type": "message", "channel_id": room, "message_ts": ts, "is_ephemeral": False, **thread},
            "message": message,
            "trigger_id": secrets.token_hex(12),
            "response_url": f"{self.url}/actions/{secrets.token_hex(12)}",
            "actions": [{**button, "block_id": "b1", "action_ts": self.workspace.next_ts()}],
        }

    def redeliver(self) -> None:
        self.call(lambda: self.events.deliver(self.newest, tries=1))

    def retry_now(self) -> None:
        self.call(self.events.retry_now)

    @on_loop
    def write(self, room: str, markup: str, *, announced: bool = True, ago: float = 0, **fields: Any) -> str:
        """Return the message's `ts`. A mention of the bot in a channel comes as two events."""
        message = self.workspace.add(room, {"user": user_of(1), "text": markup, **fields}, ago)
        self.newest = self.payload(room, message)
        if announced:
            if f"<@{BOT_USER}>" in markup and not room.startswith("D"):
                self.announce(room, message | {"type": "app_mention"})
            self.events.deliver(self.newest)
        return str(message["ts"])

    def file(self, name: str, content: bytes, mimetype: str = "text/plain") -> Json:
        """Return an entry for a message's `files`."""
        return self.call(lambda: self.described(self.workspace.add_file(StoredFile(name, mimetype, content, True))))

    def edit(self, room: str, ts: str, markup: str, **fields: Any) -> None:
        whole_second = self.call(self.workspace.next_ts).partition(".")[0] + ".000000"
        self.change(room, ts, {"text": markup, "edited": {"user": user_of(1), "ts": whole_second}, **fields})

    def unfurl(self, room: str, ts: str, url: str, text: str) -> None:
        self.change(room, ts, {"attachments": [{"from_url": url, "text": text}]})

    @on_loop
    def delete(self, room: str, ts: str) -> None:
        del self.workspace.rooms[room][ts]
        self.announce(room, {"subtype": "message_deleted", "ts": self.workspace.next_ts(), "deleted_ts": ts})

    def react(self, room: str, ts: str, emoji: str, *, removed: bool = False) -> None:
        kind, item = "reaction_removed" if removed else "reaction_added", {"type": "message", "channel": room, "ts": ts}
        self.emit({"type": kind, "user": user_of(1), "reaction": emoji, "item": item})

    def emit(self, event: object) -> None:
        """Deliver any event, whatever the workspace holds."""
        self.call(lambda: self.events.deliver(self.events.payload(event)))

    @on_loop
    def refresh_sockets(self) -> None:
        """Ask each client for a fresh connection, as Slack does every few hours."""
        for socket in self.events.sockets:
            self.events.tell(socket, {"type": "disconnect", "reason": "refresh_requested"})

    @on_loop
    def change(self, room: str, ts: str, fields: Json) -> None:
        """Change a message without marking it as edited, as Slack and apps do."""
        message = self.workspace.message(room, ts)
        versions = {"previous_message": dict(message), "message": message | fields}
        message |= fields
        self.announce(room, {"subtype": "message_changed", "ts": self.workspace.next_ts(), **versions})

"""A local Slack's Web API. It checks tokens and scopes, deduplicates nothing, and echoes the bot's own posts."""

import json
import re
import secrets
from collections.abc import Callable
from functools import partial

from aiohttp import web

from letterlock_connectors.chat.markdown import Piece
from letterlock_connectors.chat.pressing import ButtonServer, Press
from letterlock_connectors.slack.dialect import SlackDialect
from letterlock_connectors.slack.testing import layout
from letterlock_connectors.slack.testing.events import Events
from letterlock_connectors.slack.testing.reads import READS
from letterlock_connectors.slack.testing.workspace import (
    BOT_ID,
    BOT_USER,
    Json,
    Refusal,
    StoredFile,
    Workspace,
    number_of,
)
from letterlock_connectors.testing import Stall

LONGEST_TEXT = 4000
RETRY_AFTER = 2

_NEEDS = {
    "chat:write": (
        "chat.postMessage",
        "chat.postEphemeral",
        "chat.update",
        "chat.delete",
        "assistant.threads.setStatus",
    ),
    "files:write": ("files.getUploadURLExternal", "files.completeUploadExternal", "files.delete"),
    "im:write": ("conversations.open",),
    "im:read": ("users.conversations",),
    "im:history": ("conversations.history", "conversations.replies"),
    "users:read": ("users.info",),
}
_POSTS = ("chat.postMessage", "files.completeUploadExternal")


class SlackServer(ButtonServer):
    click_seconds = 3.0

    def __init__(self) -> None:
        super().__init__()
        self.bot_token, self.app_token = f"xoxb-{secrets.token_hex(12)}", f"xapp-{secrets.token_hex(12)}"
        self.scopes = {*_NEEDS, "files:read", "reactions:read"}
        self.scopes |= {f"{place}:{right}" for place in ("channels", "groups", "mpim") for right in ("history", "read")}
        self.workspace, self.events = Workspace(), Events()
        self.calls: list[tuple[str, Json]] = []
        self.refusals: dict[str, list[str]] = {}
        """By method, the errors with which to answer its next calls."""
        self.stalls: dict[str, Stall] = {}
        """By method, or `download`, where to hold every call."""
        self.presses: dict[Press, tuple[str, str]] = {}
        """Those whose clicker still watches, with the room and the user."""

    def routes(self) -> list[web.RouteDef]:
        return [
            web.route("*", "/api/{method}", self._api),
            web.get("/link", self.events.serve),
            web.post("/upload/{file}", self._upload),
            web.get("/files/{file}", self._download),
        ]

    def throttled(self) -> web.StreamResponse:
        return web.json_response(Refusal("ratelimited").body, status=429, headers={"Retry-After": str(RETRY_AFTER)})

    def announce(self, room: str, event: Json) -> None:
        self.events.deliver(self.payload(room, event))

    def payload(self, room: str, event: Json) -> Json:
        where = {"channel": room, "channel_type": "im" if room.startswith("D") else "channel"}
        return self.events.payload({"type": "message", **where, "event_ts": event["ts"], **event})

    def described(self, file_id: str) -> Json:
        file, url = self.workspace.files[file_id], f"{self.url}/files/{file_id}?t=xoxe-{secrets.token_hex(8)}"
        sized = {"id": file_id, "name": file.name, "mimetype": file.mimetype, "size": len(file.content or b"")}
        return sized | {"url_private_download": url}

    async def _api(self, request: web.Request) -> web.StreamResponse:
        method = request.match_info["method"]
        body = await request.json() if request.content_type == "application/json" else await request.post()
        arguments = {**request.query, **body}
        self.calls.append((method, arguments))
        if method in self.stalls:
            await self.stalls[method].hold()
        answer = partial(self._answer, request, method, arguments)
        return await self.post(request, answer) if method in _POSTS else answer()

    def _answer(self, request: web.Request, method: str, arguments: Json) -> web.StreamResponse:
        token = self.app_token if method == "apps.connections.open" else self.bot_token
        try:
            if request.headers.get("Authorization") != f"Bearer {token}":
                raise Refusal("invalid_auth")
            for scope, methods in _NEEDS.items():
                if method in methods and scope not in self.scopes:
                    raise Refusal("missing_scope", needed=scope)
            if self.refusals.get(method):
                if (error := self.refusals[method].pop(0)) == "ratelimited":
                    return self.throttled()
                raise Refusal(error)
            body = {"ok": True, **self._method(method)(arguments)}
        except Refusal as refusal:
            body = refusal.body
        except KeyError:
            body = Refusal("invalid_arguments").body
        return web.json_response(body, headers={"x-oauth-scopes": ",".join(sorted(self.scopes))})

    def _method(self, name: str) -> Callable[[Json], Json]:
        methods: dict[str, Callable[[Json], Json]] = {
            "apps.connections.open": lambda _: {
                "url": f"ws://127.0.0.1:{self.port}/link?ticket={self.events.ticket()}"
            },
            "conversations.open": lambda arguments: {"channel": {"id": self._direct_chat(arguments["users"])}},
            "chat.postMessage": self._post_message,
            "chat.postEphemeral": self._post_ephemeral,
            "chat.update": self._update,
            "chat.delete": lambda arguments: self._delete(arguments["channel"], arguments["ts"]),
            "assistant.threads.setStatus": self._set_status,
            "files.getUploadURLExternal": self._offer_upload,
            "files.completeUploadExternal": self._share,
            "files.delete": self._delete_file,
            **{read: partial(function, self.workspace) for read, function in READS.items()},
        }
        if name not in methods:
            raise Refusal("unknown_method")
        return methods[name]

    def _direct_chat(self, user: str) -> str:
        if not number_of(user):
            raise Refusal("user_not_found")
        self.workspace.rooms.setdefault(room := f"D{user[1:]}", {})
        return room

    def _post_message(self, arguments: Json) -> Json:
        room, text = arguments["channel"], arguments.get("text")
        if not text:
            raise Refusal("no_text")
        room = self._direct_chat(room) if room.startswith("U") else room
        metadata = arguments.get("metadata") or {}
        kept = {"metadata": metadata} if re.fullmatch(r"[\w-]+", metadata.get("event_type", "")) else {}
        if blocks := layout.checked(arguments.get("blocks")):
            kept["blocks"] = blocks
        for start in range(0, len(text), LONGEST_TEXT):  # Slack makes several messages of a long one.
            message = self._publish(room, arguments, {"text": text[start : start + LONGEST_TEXT], **kept})
        return {"channel": room, "ts": message["ts"], "message": message}

    def _post_ephemeral(self, arguments: Json) -> Json:
        self.workspace.room(arguments["channel"])
        for press, where in self.presses.items():
            if where == (arguments["channel"], arguments["user"]) and not press.is_shown:
                press.show(SlackDialect().as_shown(Piece(arguments["text"])))
                break
        return {"message_ts": self.workspace.next_ts()}

    def _publish(self, room: str, arguments: Json, fields: Json) -> Json:
        self.workspace.room(room)
        if (rule := self.workspace.posting.get(room)) == (
            "non_threadable" if arguments.get("thread_ts") else "thread_only"
        ):
            raise Refusal(f"restricted_action_{rule}_channel")
        ours = {"user": BOT_USER, "bot_id": BOT_ID, "thread_ts": arguments.get("thread_ts")}
        message = self.workspace.add(room, ours | fields)
        self._note(room, message)
        self.workspace.statuses.pop((room, message.get("thread_ts", "")), None)
        self.announce(room, message)
        return message

    def _note(self, room: str, message: Json) -> None:
        shown = SlackDialect().as_shown(Piece(layout.markup_in(message), layout.rich_text_in(message)))
        self.note((room, message["ts"]), number_of(room), shown, layout.buttons_in(message))

    def _update(self, arguments: Json) -> Json:
        message = self.workspace.message(room := arguments["channel"], arguments["ts"])
        if message.get("bot_id") != BOT_ID:
            raise Refusal("cant_update_message")
        if len(arguments["text"].encode()) > LONGEST_TEXT:  # An edit is counted in bytes.
            raise Refusal("msg_too_long")
        if "blocks" in arguments:  # Otherwise they stay.
            message["blocks"] = layout.checked(arguments["blocks"])
        message |= {"text": arguments["text"], "edited": {"user": BOT_USER, "ts": self.workspace.next_ts()}}
        self._note(room, message)
        return {"channel": room, "ts": message["ts"]}

    def _delete(self, room: str, ts: str) -> Json:
        if self.workspace.message(room, ts).get("bot_id") != BOT_ID:
            raise Refusal("cant_delete_message")
        del self.workspace.rooms[room][ts], self.record[room, ts]
        self.announce(room, {"subtype": "message_deleted", "ts": self.workspace.next_ts(), "deleted_ts": ts})
        return {"channel": room, "ts": ts}

    def _set_status(self, arguments: Json) -> Json:
        place = room, ts = arguments["channel_id"], arguments["thread_ts"]
        if ts not in self.workspace.room(room):
            raise Refusal("invalid_thread_ts")
        self.workspace.statuses.pop(place, None)
        if arguments["status"]:
            self.workspace.statuses[place] = arguments["status"]
        return {}

    def _offer_upload(self, arguments: Json) -> Json:
        file_id = self.workspace.add_file(StoredFile(arguments["filename"]))
        return {"file_id": file_id, "upload_url": f"{self.url}/upload/{file_id}"}

    def _share(self, arguments: Json) -> Json:
        shared = [each["id"] for each in json.loads(arguments["files"])]
        for file in map(self.workspace.files.get, shared):
            if file is None or file.content is None or file.is_shared:
                raise Refusal("file_not_found")
            file.is_shared = True
        self._publish(arguments["channel_id"], arguments, {"text": "", "files": list(map(self.described, shared))})
        return {"files": [{"id": each} for each in shared]}

    def _delete_file(self, arguments: Json) -> Json:
        if (file := self.workspace.files.get(arguments["file"])) is None or file.content is None:
            raise Refusal("file_deleted")
        file.content = None
        for room, messages in self.workspace.rooms.items():
            for message in list(messages.values()):
                if [each["id"] for each in message.get("files", ())] == [arguments["file"]]:
                    self._delete(room, message["ts"])
        return {}

    async def _upload(self, request: web.Request) -> web.Response:
        self.workspace.files[request.match_info["file"]].content = content = await request.read()
        return web.Response(text=f"OK - {len(content)}")

    async def _download(self, request: web.Request) -> web.Response:
        self.calls.append(("download", dict(request.match_info)))
        if "download" in self.stalls:
            await self.stalls["download"].hold()
        if request.headers.get("Authorization") != f"Bearer {self.bot_token}" or "files:read" not in self.scopes:
            return web.Response(text="<html>Sign in to Slack</html>", content_type="text/html")
        if (file := self.workspace.files.get(request.match_info["file"])) is None:
            raise web.HTTPNotFound
        return web.Response(body=file.content, content_type=file.mimetype)

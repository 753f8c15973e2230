"""The local Discord's HTTP API, with the real one's limits, error codes and short memory for nonces."""

import json
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from letterlock_connectors.chat.pressing import ButtonServer, Press
from letterlock_connectors.discord.testing.gateway import LocalGateway
from letterlock_connectors.discord.testing.world import (
    BOT,
    GUILD,
    ROLES,
    TEXT,
    THREAD,
    Json,
    Room,
    World,
    as_read,
    now,
    number_of,
    without_content,
)

_NONCE_SECONDS = 120.0
_CONTENT_INTENT = 1 << 19
_EPHEMERAL = 1 << 6


class _Refusal(Exception):
    """Takes the status and Discord's code."""


def _json(body: Any, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    """With no charset, as Discord sends it."""
    headers = {"Content-Type": "application/json", "Via": "1.1 google", **(headers or {})}
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)


class LocalApi(ButtonServer):
    click_seconds = 3.0

    def __init__(self) -> None:
        super().__init__()
        self.token = f"local.{secrets.token_urlsafe(24)}"
        self.world, self.gateway = World(), LocalGateway(self.token)
        self.requests: list[tuple[str, str, str | None]] = []
        """The method, path and authorization of each."""
        self.bodies: list[Json] = []
        """Of each post and edit."""
        self.nonces: dict[str, tuple[str, float]] = {}
        self.bucket = {"X-RateLimit-Limit": "5", "X-RateLimit-Remaining": "4", "X-RateLimit-Reset-After": "1.0"}
        self.permissions = 274_878_008_320
        self.serves_history = True
        self.presses: dict[str, Press] = {}
        """By the interaction's token."""

    def routes(self) -> list[web.RouteDef]:
        guild, channel = f"/guilds/{GUILD}", "/channels/{channel}"
        calls: dict[tuple[str, str], Callable[[web.Request], Any]] = {
            ("GET", "/users/@me"): lambda _: BOT,
            ("GET", "/oauth2/applications/@me"): lambda _: {"flags": _CONTENT_INTENT * self.gateway.allows_content},
            ("GET", "/gateway/bot"): self._offer,
            ("GET", "/users/@me/guilds"): lambda _: [{"id": GUILD, "permissions": str(self.permissions)}],
            ("POST", "/users/@me/channels"): self._open_direct,
            ("GET", f"{guild}/roles"): lambda _: ROLES,
            ("GET", f"{guild}/channels"): lambda _: [r.json() for r in self.world.rooms.values() if r.type == TEXT],
            ("GET", f"{guild}/threads/active"): lambda _: self._threads(None),
            ("GET", f"{channel}/threads/archived/public"): lambda request: self._threads(self._room(request)),
            ("GET", channel): lambda request: self._room(request).json(),
            ("POST", f"{channel}/typing"): self._typing,
            ("GET", f"{channel}/messages"): self._history,
            ("POST", f"{channel}/messages"): self._create,
            ("GET", f"{channel}/messages/{{message}}"): self._read_message,
            ("PATCH", f"{channel}/messages/{{message}}"): self._edit,
            ("DELETE", f"{channel}/messages/{{message}}"): self._delete,
            ("POST", "/interactions/{id}/{token}/callback"): self._answer_press,
            ("POST", f"/webhooks/{BOT['id']}/{{token}}"): self._follow_up,
        }
        api = [web.route(method, f"/api/v10{path}", self._handler(call)) for (method, path), call in calls.items()]
        return [*api, web.get("/gateway", self.gateway.serve), web.get("/attachments/{id}", self._download)]

    def throttled(self) -> web.Response:
        body = {"message": "You are being rate limited.", "retry_after": 2.5, "global": False}
        return _json(body, 429, {"Retry-After": "3", "X-RateLimit-Scope": "user"})

    def announce(self, name: str, room: Room, data: Json) -> None:
        if room.can_view:
            self.gateway.dispatch(name, {**data, **room.guild}, in_guild=bool(room.guild))

    def attach(self, filename: str, content: bytes) -> Json:
        key = self.world.new_id()
        self.world.files[key] = content
        return {"id": key, "filename": filename, "size": len(content), "url": f"{self.url}/attachments/{key}?hm=signed"}

    def erase(self, message_id: str) -> None:
        room = self.world.room_of(message_id)
        del room.messages[message_id]
        self.record.pop(message_id, None)
        self.announce("MESSAGE_DELETE", room, {"id": message_id, "channel_id": room.id})

    def _handler(self, call: Callable[[web.Request], Any]) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
        async def handle(request: web.Request) -> web.StreamResponse:
            self.requests.append((request.method, request.path, request.headers.get("Authorization")))
            try:
                if request.headers.get("Authorization") != f"Bot {self.token}":
                    raise _Refusal(401, 0)
                if isinstance(answer := call(request), Awaitable):
                    answer = await answer
            except _Refusal as refusal:
                return _json({"message": "Refused", "code": refusal.args[1]}, refusal.args[0])
            return answer if isinstance(answer, web.StreamResponse) else _json(answer)

        return handle

    async def _download(self, request: web.Request) -> web.Response:
        self.requests.append((request.method, request.path, request.headers.get("Authorization")))
        content = self.world.files.get(request.match_info["id"])
        return web.Response(status=404) if content is None else web.Response(body=content)

    def _offer(self, request: web.Request) -> Json:
        limit = {"total": 1000, "remaining": 1000 - self.gateway.logins, "reset_after": 3_600_000, "max_concurrency": 1}
        return {"url": f"ws://{request.host}/gateway", "shards": 1, "session_start_limit": limit}

    async def _open_direct(self, request: web.Request) -> Json:
        if (chat := number_of((await request.json())["recipient_id"])) <= 0:
            raise _Refusal(404, 10013)
        return self.world.direct(chat).json()

    def _room(self, request: web.Request) -> Room:
        if (room := self.world.rooms.get(request.match_info["channel"])) is None:
            raise _Refusal(404, 10003)
        if not room.can_view:
            raise _Refusal(403, 50001)
        return room

    def _typing(self, request: web.Request) -> web.Response:
        self._room(request)
        return web.Response(status=204)

    def _threads(self, archived_in: Room | None) -> Json:
        threads = [room for room in self.world.rooms.values() if room.type == THREAD and room.can_view]
        if archived_in is None:
            return {"threads": [room.json() for room in threads if not room.archived_at]}
        if not archived_in.can_read_history:
            raise _Refusal(403, 50001)
        threads.sort(key=lambda room: room.archived_at or "", reverse=True)
        return {
            "threads": [r.json() for r in threads if r.archived_at and r.parent == archived_in.id],
            "has_more": False,
        }

    def _history(self, request: web.Request) -> list[Json]:
        room, limit = self._room(request), int(request.query["limit"])
        if not self.serves_history:
            raise _Refusal(500, 0)
        if limit > 100:
            raise _Refusal(400, 50035)
        if "before" in request.query:
            page = [each for key, each in room.messages.items() if int(key) < int(request.query["before"])][-limit:]
        else:
            page = [each for key, each in room.messages.items() if int(key) > int(request.query["after"])][:limit]
        return [self._shown(room, message) for message in reversed(page)] if room.can_read_history else []

    def _read_message(self, request: web.Request) -> Json:
        if not self.serves_history:
            raise _Refusal(500, 0)
        return self._shown(self._room(request), self._message(request, from_history=True))

    def _shown(self, room: Room, message: Json) -> Json:
        return without_content(message) if room.guild and not self.gateway.allows_content else message

    def _message(self, request: web.Request, *, from_history: bool = False) -> Json:
        room = self._room(request)
        if from_history and not room.can_read_history:
            raise _Refusal(403, 50001)
        if (message := room.messages.get(request.match_info["message"])) is None:
            raise _Refusal(404, 10008)
        return message

    async def _body(self, request: web.Request) -> tuple[Json, list[tuple[str, bytes]]]:
        if request.content_type == "application/json":
            body, files = await request.json(), []
        else:
            form = await request.post()
            body = json.loads(str(form["payload_json"]))
            files = [(file.filename, file.file.read()) for file in form.values() if isinstance(file, web.FileField)]
        self.bodies.append(body)
        if len(body["content"].encode("utf-16-le")) > 2 * 2000 or len(body.get("nonce", "")) > 25 or len(files) > 10:
            raise _Refusal(400, 50035)
        if not _are_valid(body.get("components", [])):
            raise _Refusal(400, 50035)
        if not (body["content"].strip() or files):
            raise _Refusal(400, 50006)
        if any(len(content) > 10 * 2**20 for _, content in files):
            raise _Refusal(413, 40005)
        return body, files

    async def _create(self, request: web.Request) -> web.StreamResponse:
        room, (body, files) = self._room(request), await self._body(request)
        answers, nonce = body.get("message_reference", {}).get("message_id"), body.get("nonce")
        if not room.can_send:
            raise _Refusal(403, 50013 if room.guild else 50007)
        if answers and not room.can_read_history:
            raise _Refusal(400, 160002)

        def store() -> web.Response:
            earlier, at = self.nonces.get(nonce or "", (None, 0.0))
            if earlier and body.get("enforce_nonce") and time.monotonic() - at < _NONCE_SECONDS:
                if earlier not in room.messages:
                    raise _Refusal(404, 10008)
                return _json({**room.messages[earlier], "nonce": nonce}, headers=self.bucket)
            attachments = [self.attach(*file) for file in files]
            message = self.world.write(room, BOT, body["content"], answers=answers, attachments=attachments)
            message["components"] = body.get("components", [])
            if nonce:
                self.nonces[nonce] = (message["id"], time.monotonic())
            self._note(room, message)
            self.announce("MESSAGE_CREATE", room, {**message, "nonce": nonce})
            return _json({**message, "nonce": nonce}, headers=self.bucket)

        return await self.post(request, store)

    async def _edit(self, request: web.Request) -> Json:
        room, message, (body, _) = self._room(request), self._message(request), await self._body(request)
        if message["author"] != BOT:
            raise _Refusal(403, 50005)
        message |= {"content": body["content"].strip(), "edited_timestamp": now()}
        message["components"] = body.get("components", message["components"])  # Those that are not named stay.
        self._note(room, message)
        self.announce("MESSAGE_UPDATE", room, message)
        return message

    def _delete(self, request: web.Request) -> web.Response:
        self.erase(self._message(request)["id"])
        return web.Response(status=204)

    def _note(self, room: Room, message: Json) -> None:
        buttons = [(each["label"], each) for row in message["components"] for each in row["components"]]
        self.note(message["id"], room.chat, as_read(message["content"]), buttons)

    async def _answer_press(self, request: web.Request) -> web.Response:
        body, press = await request.json(), self.presses.get(request.match_info["token"])
        if press and press.is_acknowledged:
            raise _Refusal(400, 40060)
        if press is None or press.is_late:
            raise _Refusal(404, 10062)
        if body["type"] == 4:
            _show(press, body["data"])
        press.acknowledge()
        return web.Response(status=204)

    async def _follow_up(self, request: web.Request) -> Json:
        if (press := self.presses.get(request.match_info["token"])) is None or not press.is_acknowledged:
            raise _Refusal(404, 10015)
        _show(press, await request.json())
        return {"id": self.world.new_id()}


def _show(press: Press, message: Json) -> None:
    """Only a line for the clicker alone is known here."""
    if not (message["content"].strip() and message.get("flags", 0) & _EPHEMERAL):
        raise _Refusal(400, 50035)
    press.show(as_read(message["content"]))


def _are_valid(rows: list[Json]) -> bool:
    buttons = [each for row in rows for each in row["components"]]
    return (
        len(rows) <= 5
        and all(1 <= len(row["components"]) <= 5 for row in rows)
        and all(1 <= len(each["label"]) <= 80 and 1 <= len(each["custom_id"]) <= 100 for each in buttons)
        and len({each["custom_id"] for each in buttons}) == len(buttons)
    )

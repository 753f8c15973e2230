"""The local Discord's gateway. It takes no acknowledgement, and replays only to a session that resumes soon enough."""

import asyncio
import json
import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from aiohttp import WSMsgType, web

from letterlock_connectors.discord.testing.world import BOT, GUILD, Json, without_content

_DISPATCH, _HEARTBEAT, _IDENTIFY, _RESUME, _RECONNECT, _INVALID, _HELLO, _ACK = 0, 1, 2, 6, 7, 9, 10, 11
_MESSAGE_CONTENT = 1 << 15
_RESUMABLE_SECONDS = 60.0


@dataclass
class _Session:
    intents: int
    events: list[str] = field(default_factory=list)
    outlet: asyncio.Queue[str] | None = None
    left_at: float = 0.0

    def dispatch(self, name: str, data: Any) -> None:
        self.events.append(json.dumps({"op": _DISPATCH, "t": name, "s": len(self.events) + 1, "d": data}))
        if self.outlet:
            self.outlet.put_nowait(self.events[-1])


class LocalGateway:
    def __init__(self, token: str) -> None:
        self.token = token
        self.allows_content = True
        self.logins = self.resumes = 0
        self._sessions: dict[str, _Session] = {}

    def dispatch(self, name: str, data: Any, *, in_guild: bool) -> None:
        intent = 1 << ((9 if in_guild else 12) + ("REACTION" in name))
        for session in self._sessions.values():
            if session.intents & intent:
                is_blank = in_guild and not session.intents & _MESSAGE_CONTENT and "content" in data
                session.dispatch(name, without_content(data) if is_blank else data)

    def interact(self, data: object) -> None:
        """It needs no intent."""
        for session in self._sessions.values():
            session.dispatch("INTERACTION_CREATE", data)

    def reconnect(self, *, resumable: bool) -> None:
        for session in self._sessions.values():
            if session.outlet:
                session.outlet.put_nowait(json.dumps({"op": _RECONNECT}))
                session.outlet, session.left_at = None, time.monotonic()
        if not resumable:
            self._sessions.clear()

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        socket, outlet = web.WebSocketResponse(), asyncio.Queue[str]()
        await socket.prepare(request)
        await socket.send_json({"op": _HELLO, "d": {"heartbeat_interval": 41_250}})
        writer = asyncio.create_task(_write(socket, outlet))
        try:
            while (frame := await socket.receive()).type is WSMsgType.TEXT:
                if code := self._answer(json.loads(frame.data), outlet, f"ws://{request.host}{request.path}"):
                    await socket.close(code=code)
            if frame.type is WSMsgType.CLOSE and frame.data in (1000, 1001):
                self._sessions = {key: kept for key, kept in self._sessions.items() if kept.outlet is not outlet}
        finally:
            writer.cancel()
            for session in self._sessions.values():
                if session.outlet is outlet:
                    session.outlet, session.left_at = None, time.monotonic()
        return socket

    def _answer(self, frame: Json, outlet: asyncio.Queue[str], url: str) -> int | None:
        """Return the code to close with, if any."""
        data = frame["d"]
        if frame["op"] == _HEARTBEAT:
            outlet.put_nowait(json.dumps({"op": _ACK}))
        elif frame["op"] not in (_IDENTIFY, _RESUME):
            return 4001
        elif data["token"] != self.token:
            return 4004
        elif frame["op"] == _RESUME:
            self._resume(data, outlet)
        else:
            self.logins += 1
            if data["intents"] & _MESSAGE_CONTENT and not self.allows_content:
                return 4014
            key = secrets.token_hex(16)
            self._sessions[key] = _Session(data["intents"], outlet=outlet)
            ready = {"v": 10, "user": BOT, "guilds": [{"id": GUILD, "unavailable": True}]}
            self._sessions[key].dispatch("READY", {**ready, "session_id": key, "resume_gateway_url": url})
        return None

    def _resume(self, data: Json, outlet: asyncio.Queue[str]) -> None:
        session = self._sessions.get(data["session_id"])
        if session is None or (not session.outlet and time.monotonic() - session.left_at > _RESUMABLE_SECONDS):
            outlet.put_nowait(json.dumps({"op": _INVALID, "d": False}))
            return
        self.resumes += 1
        for event in session.events[data["seq"] :]:
            if json.loads(event)["t"] != "RESUMED":
                outlet.put_nowait(event)
        session.outlet = outlet
        session.dispatch("RESUMED", {})


async def _write(socket: web.WebSocketResponse, outlet: asyncio.Queue[str]) -> None:
    try:
        while True:
            await socket.send_str(await outlet.get())
    except ConnectionError:
        return

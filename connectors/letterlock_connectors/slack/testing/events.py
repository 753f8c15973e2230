"""A local Slack's side of Socket Mode. An event goes to one socket, and is tried three more times at most.

An interaction is tried once.
"""

import asyncio
import itertools
import secrets
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import WSMsgType, web

from letterlock_connectors.chat.pressing import Press
from letterlock_connectors.slack.testing.workspace import APP, TEAM, Json

RETRY_SECONDS = (3.0, 60.0, 300.0)
VERIFICATION_TOKEN = "local-verification-token"


@dataclass
class _Delivery:
    payload: Json
    tries: int = 0
    timer: asyncio.TimerHandle | None = None


class Events:
    def __init__(self) -> None:
        self.sockets: list[web.WebSocketResponse] = []
        self.unacknowledged: dict[str, _Delivery] = {}
        self._tickets: set[str] = set()
        self._envelopes: dict[str, str] = {}
        self._presses: dict[str, Press] = {}
        self._numbers = itertools.count(1)
        self._sending: set[asyncio.Task[None]] = set()

    def ticket(self) -> str:
        self._tickets.add(ticket := secrets.token_hex(12))
        return ticket

    def payload(self, event: object) -> Json:
        heading = {"token": VERIFICATION_TOKEN, "type": "event_callback", "team_id": TEAM, "api_app_id": APP}
        return heading | {"event_id": f"Ev{next(self._numbers):06}", "event": event}

    def deliver(self, payload: Json, *, tries: int = 0) -> None:
        """With no socket open, an event is dropped."""
        if self.sockets:
            self._forget(payload["event_id"])
            self.unacknowledged[payload["event_id"]] = delivery = _Delivery(payload, tries)
            self._try(delivery)

    def interact(self, payload: object, press: Press) -> None:
        if self.sockets:
            self._presses[envelope_id := secrets.token_hex(8)] = press
            frame = {"type": "interactive", "envelope_id": envelope_id, "accepts_response_payload": False}
            self.tell(secrets.choice(self.sockets), frame | {"payload": payload})

    def retry_now(self) -> None:
        for delivery in list(self.unacknowledged.values()):
            self._try(delivery)

    def tell(self, socket: web.WebSocketResponse, frame: Json) -> None:
        async def send() -> None:
            with suppress(ConnectionError):
                await socket.send_json(frame)

        self._sending.add(task := asyncio.create_task(send()))
        task.add_done_callback(self._sending.discard)

    async def serve(self, request: web.Request) -> web.StreamResponse:
        if (ticket := request.query.get("ticket", "")) not in self._tickets:
            raise web.HTTPUnauthorized
        self._tickets.remove(ticket)
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.sockets.append(socket)
        try:
            hello = {"type": "hello", "num_connections": len(self.sockets), "connection_info": {"app_id": APP}}
            await socket.send_json(hello)
            async for frame in socket:
                if frame.type == WSMsgType.TEXT:
                    self._forget(self._envelopes.pop(envelope_id := frame.json().get("envelope_id"), ""))
                    if press := self._presses.pop(envelope_id, None):
                        press.acknowledge()
        finally:
            self.sockets.remove(socket)
        return socket

    def _try(self, delivery: _Delivery) -> None:
        event_id = delivery.payload["event_id"]
        self._forget(event_id)
        if delivery.tries > len(RETRY_SECONDS):
            return
        self.unacknowledged[event_id] = delivery
        if self.sockets:
            self._envelopes[envelope_id := secrets.token_hex(8)] = event_id
            frame = {"type": "events_api", "envelope_id": envelope_id, "accepts_response_payload": False}
            frame |= {"retry_attempt": delivery.tries, "payload": delivery.payload}
            self.tell(self.sockets[len(self._envelopes) % len(self.sockets)], frame)
        wait = RETRY_SECONDS[min(delivery.tries, len(RETRY_SECONDS) - 1)]
        delivery.tries += 1
        delivery.timer = asyncio.get_running_loop().call_later(wait, self._try, delivery)

    def _forget(self, event_id: str) -> None:
        if (delivery := self.unacknowledged.pop(event_id, None)) and delivery.timer:
            delivery.timer.cancel()

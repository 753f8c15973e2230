"""A Parlour on loopback. The hub never imports this module."""

import itertools
import secrets
import time
from typing import Any

from aiohttp import web

from letterlock.testing import LocalServer, Posted


class LocalParlour(LocalServer):
    def __init__(self) -> None:
        super().__init__()
        self.token = secrets.token_urlsafe()
        self.messages: list[dict[str, Any]] = []
        self._again: list[dict[str, Any]] = []
        self._refs: dict[str, int] = {}
        self._ids = itertools.count(1)

    def channel(self) -> dict[str, Any]:
        settings = {"api_url": self.url, "poll_seconds": 0.05}
        return {"kind": "parlour", "settings": settings, "secrets": {"bot_token": self.token}}

    def say(self, text: str, *, chat: int = 1) -> None:
        self.call(lambda: self.messages.append({"id": next(self._ids), "user": chat, "text": text, "at": time.time()}))

    def redeliver(self) -> None:
        self.call(lambda: self._again.append(self.messages[-1]))

    def say_out_of_order(self, first: str, second: str, *, chat: int = 1) -> None:
        """One numbered list allows no disorder."""
        self.say(first, chat=chat)
        self.say(second, chat=chat)

    def retry_now(self) -> None:
        """Parlour pushes nothing, and so retries nothing."""

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/messages", self._list), web.post("/posts", self._post), web.get("/posts/{ref}", self._find)]

    def throttled(self) -> web.Response:
        return web.Response(status=429, headers={"Retry-After": "2"})

    def _admit(self, request: web.Request) -> None:
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            raise web.HTTPUnauthorized

    async def _list(self, request: web.Request) -> web.Response:
        self._admit(request)
        again, self._again = self._again, []
        newer = [message for message in self.messages if message["id"] > int(request.query["after"])]
        return web.json_response([*again, *newer][:100])

    async def _post(self, request: web.Request) -> web.StreamResponse:
        self._admit(request)
        body = await request.json()
        if not 0 < len(body["text"]) <= 2000:
            raise web.HTTPBadRequest

        def store() -> web.Response:
            self._refs[body["ref"]] = number = next(self._ids)
            self.record[number] = Posted(body["user"], body["text"])
            return web.json_response({"id": number}, status=201)

        return await self.post(request, store)  # It throttles, fails, hangs up or stalls when the suite says so.

    async def _find(self, request: web.Request) -> web.Response:
        self._admit(request)
        if (ref := request.match_info["ref"]) not in self._refs:
            raise web.HTTPNotFound
        return web.json_response({"id": self._refs[ref]})

"""Serve the busiest routes without FastAPI's router and solver of dependencies, and without a read for the token.

Only a small request that is in order goes this way. Any other goes on to its FastAPI route, which says what is wrong.
"""

from contextlib import suppress
from functools import cached_property
from typing import Any

from fastapi import FastAPI, Response
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from letterlock.api import outbox, problems, routing, tasks
from letterlock.api.guard import NO_STORE, GuardedRoute, authenticate
from letterlock.web import LARGE_BYTES, BoundedRequest, parsed
from letterlock_hub.errors import HubError
from letterlock_service.runtime.hub import Call

# Each begins with a write that checks the token again, and so may take its caller from the cache.
_SINGLE = (tasks.create_task, tasks.claim_task, tasks.heartbeat, tasks.complete_task, outbox.submit_action)
_ENDPOINTS = (*_SINGLE, tasks.create_tasks, tasks.create_each, tasks.claim_tasks, tasks.complete_tasks)


def install(app: FastAPI) -> None:
    """Middleware that is added after this applies to the lean routes too."""
    added = routing.add(app, (*tasks.router.declared, *outbox.router.declared))
    app.add_middleware(_Shortcut, routes=[_LeanRoute(each) for each in added if each.options["endpoint"] in _ENDPOINTS])


class _Request(BoundedRequest):
    """Reads a body that is known to be small, and can hand it on."""

    def __init__(self, scope: Scope, receive: Receive) -> None:
        super().__init__(scope, receive)
        self._taken: list[Message] = []

    async def small_body(self) -> bytes:
        while not self._taken or self._taken[-1].get("more_body"):
            self._taken.append(await self.receive())
        if self._taken[-1]["type"] == "http.disconnect":
            raise ClientDisconnect
        return b"".join([each.get("body", b"") for each in self._taken])

    async def receive_again(self) -> Message:
        return self._taken.pop(0) if self._taken else await self.receive()


class _LeanRoute:
    def __init__(self, unbuilt: routing.Unbuilt) -> None:
        self._unbuilt, self.path, self.match = unbuilt, unbuilt.path, unbuilt.path_regex.fullmatch

    @cached_property
    def _route(self) -> GuardedRoute:
        route = self._unbuilt.build()
        assert isinstance(route, GuardedRoute)
        return route

    async def answer(self, request: _Request, in_path: dict[str, Any]) -> Response | None:
        """None if the request is for FastAPI. Nothing has been done then."""
        route, takes, arguments = self._route, self._route.dependant, None
        with suppress(HubError, ClientDisconnect):
            arguments = await self._arguments(request)
        if arguments is None:
            return None
        if takes.request_param_name:
            arguments[takes.request_param_name] = request
        response = Response(status_code=route.status_code or 200)
        if takes.response_param_name:
            arguments[takes.response_param_name] = response
        try:
            answer = await route.endpoint(**arguments, **in_path)
        except HubError as error:
            return await problems.answer(request, await _or_revoked(request, error))
        if not isinstance(answer, Response):
            content = answer.__pydantic_serializer__.to_json(answer, by_alias=True)
            answer = Response(content, response.status_code, media_type="application/json")
        answer.raw_headers.append(NO_STORE)
        return answer

    async def _arguments(self, request: _Request) -> dict[str, Any] | None:
        route, takes = self._route, self._route.dependant
        if len(takes.dependencies) > 1 or takes.query_params or route.body_field is None:
            return None
        headers: dict[bytes, bytes] = dict(reversed(request.scope["headers"]))
        if b"transfer-encoding" in headers or float(headers.get(b"content-length", 0)) > LARGE_BYTES:
            return None
        call: Call = route.admit(request, await authenticate(request, from_cache=True))
        body, errors = route.body_field.validate(parsed(content) if (content := await request.small_body()) else None)
        arguments = {"call": call, "body": body}
        for field in takes.header_params:
            given = headers.get(field.alias.encode())
            arguments[field.name], wrong = field.validate(None if given is None else given.decode("latin-1"))
            errors = errors or wrong
        return None if errors else arguments


async def _or_revoked(request: _Request, error: HubError) -> HubError:
    """A revoked token gets 401, whatever else is wrong."""
    try:
        await authenticate(request)
    except HubError as refusal:
        return refusal
    return error


class _Shortcut:
    def __init__(self, app: ASGIApp, routes: list[_LeanRoute]) -> None:
        self._app = app
        self._fixed = {each.path: each for each in routes if "{" not in each.path}
        self._with_ids = [each for each in routes if "{" in each.path]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST" and (found := self._find(scope["path"])):
            if response := await found[0].answer(request := _Request(scope, receive), found[1]):
                await response(scope, receive, send)
                return
            receive = request.receive_again
        await self._app(scope, receive, send)

    def _find(self, path: str) -> tuple[_LeanRoute, dict[str, Any]] | None:
        if route := self._fixed.get(path):
            return route, {}
        for route in self._with_ids:
            if found := route.match(path):
                return route, found.groupdict()
        return None

"""Who may call a route, and how much they may send. The token is checked before any of the body is read."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, get_args

from fastapi import Depends, Header, Query, Request, Response, params
from fastapi.routing import APIRoute

from letterlock.api.routing import Router
from letterlock.web import MOST_JSON_BYTES, BoundedRequest
from letterlock_client import models as wire
from letterlock_client import tracing
from letterlock_hub.errors import BadRequest, Forbidden, Unauthenticated
from letterlock_hub.identity.caller import AGENTS, OPERATORS, OWNERS, REVIEWERS, TASKS
from letterlock_service.files.transfer import MOST_FILE_BYTES
from letterlock_service.roles import ANYONE, ROLES, WRITERS
from letterlock_service.runtime.hub import Call, Hub

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

NO_STORE = (b"cache-control", b"no-store")
_FORM_OVERHEAD_BYTES = 16 * 1024


class _Roles:
    """A dependency that hands a route its caller, and tells `GuardedRoute` whom to let in."""

    def __init__(self, allowed: frozenset[wire.Role]) -> None:
        self.allowed = allowed

    async def __call__(self, request: Request) -> Call:
        call: Call = request.state.call
        return call


def as_for(use_case: Callable[..., Any], others: frozenset[wire.Role] = frozenset()) -> Any:
    """Let in the roles that the use case requires."""
    return Depends(_Roles(ROLES[use_case] | others))


# For what only the API offers. A use case that the console offers too declares its own roles.
AsOwner = Annotated[Call, Depends(_Roles(OWNERS))]
AsOperator = Annotated[Call, Depends(_Roles(OPERATORS))]
AsAgent = Annotated[Call, Depends(_Roles(AGENTS))]
AsTask = Annotated[Call, Depends(_Roles(TASKS))]
AsAgentOrTask = Annotated[Call, Depends(_Roles(AGENTS | TASKS))]
AsAgentOrReviewer = Annotated[Call, Depends(_Roles(AGENTS | REVIEWERS))]
AsAgentOrOperator = Annotated[Call, Depends(_Roles(AGENTS | OPERATORS))]
AsAnyButViewer = Annotated[Call, Depends(_Roles(WRITERS))]
AsAnyone = Annotated[Call, Depends(_Roles(ANYONE))]

Paging = Annotated[wire.Paging, Query()]
IdempotencyKey = Annotated[str | None, Header(description="Repeat a call with the same key to get its first result.")]


async def authenticate(request: Request, *, from_cache: bool = False) -> Call:
    hub: Hub = request.app.state.hub
    traceparent = tracing.validated(_header(request, b"traceparent"))
    return await hub.call_as(token_of(request), traceparent, from_cache=from_cache)


class GuardedRoute(APIRoute):
    def admit(self, request: Request, call: Call) -> Call:
        if call.caller.role not in self._roles:
            raise Forbidden(
                f"This token's role is {call.caller.role}, and this route is for: {', '.join(self._roles)}."
            )
        if "\0" in request.scope["path"]:
            raise BadRequest("The path contains a NUL character. Check the id.")
        return call

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()
        # A route that names no roles, or names them twice, cannot even be defined.
        (allowed,) = (each.call.allowed for each in self.dependant.dependencies if isinstance(each.call, _Roles))
        self._roles = [role for role in get_args(wire.Role) if role in allowed]
        self.openapi_extra = {**(self.openapi_extra or {}), "security": [{"token": []}], "x-roles": self._roles}
        takes_a_file = self.body_field is not None and isinstance(self.body_field.field_info, params.File)

        async def guarded(request: Request) -> Response:
            call = self.admit(request, await authenticate(request))
            if not takes_a_file:  # So that `curl -d` works as it is typed.
                others = [header for header in request.scope["headers"] if header[0] != b"content-type"]
                request.scope["headers"] = [*others, (b"content-type", b"application/json")]
            bounded = BoundedRequest(request.scope, request.receive)
            bounded.limit = MOST_FILE_BYTES + _FORM_OVERHEAD_BYTES if takes_a_file else MOST_JSON_BYTES
            bounded.state.call, bounded.room = call, call.hub.large_bodies[call.caller.principal_id]
            try:
                response = await handle(bounded)
            finally:
                bounded.leave()
            response.headers["Cache-Control"] = "no-store"
            return response

        return guarded


def token_of(request: Request) -> str:
    scheme, _, token = _header(request, b"authorization").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated
    return token.strip()


def _header(request: Request, name: bytes) -> str:
    headers: list[tuple[bytes, bytes]] = request.scope["headers"]
    for given, value in headers:
        if given == name:
            return value.decode("latin-1")
    return ""


def guarded_router(tag: str) -> Router:
    return Router("/v1", tag=tag, route_class=GuardedRoute)

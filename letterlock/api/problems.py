"""Every error as an RFC 9457 problem. None repeats a value from the request."""

from collections.abc import Mapping
from http import HTTPMethod, HTTPStatus
from typing import Any

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Match

from letterlock_client.models import FieldProblem, Problem
from letterlock_hub.errors import HubError, Invalid, LeakDetected, NewerMessage, Unauthenticated, Unavailable
from letterlock_hub.validation import invalid
from letterlock_service import serializers
from letterlock_workers.outage import is_outage, outage

log = structlog.get_logger(__name__)

MEDIA_TYPE = "application/problem+json"

_OF_THE_FRAMEWORK = {
    404: ("not_found", "There is no such route. /docs lists them."),
    405: ("method_not_allowed", "This route does not take that method. /docs lists them."),
}


def install(app: FastAPI) -> None:
    for kind in (HubError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, answer)


async def answer(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and isinstance(error.__cause__, HubError):
        error = error.__cause__  # FastAPI wraps whatever is raised while it reads a body.
    if isinstance(error, HTTPException):
        code, detail = _OF_THE_FRAMEWORK.get(
            error.status_code, ("bad_request", "The body cannot be read. Check its form.")
        )
        allowed = {"Allow": _methods_of(request)} if error.status_code == 405 else None
        return _response(_problem(error.status_code, code, detail), allowed or error.headers)
    if isinstance(error, RequestValidationError):
        error = invalid({**finding, "loc": finding["loc"][1:]} for finding in error.errors())
    if not isinstance(error, HubError):
        error = HubError()  # The server logs the original.
    note(request, error)
    headers = {}
    if isinstance(error, Unauthenticated):
        headers["WWW-Authenticate"] = "Bearer"
    if isinstance(error, Unavailable):
        headers["Retry-After"] = "1"
    return _response(problem_of(error), headers)


def note(request: Request, error: HubError) -> None:
    """Log what an operator should know of."""
    if isinstance(error, Unauthenticated):
        log.warning("token.refused", client=request.client and request.client.host)
    if is_outage(error):
        outage.note(error)


def problem_of(error: HubError) -> Problem:
    fields = error.problems if isinstance(error, Invalid) else ()
    errors = [FieldProblem(field=field, problem=problem) for field, problem in fields]
    more: dict[str, Any] = {"rule": error.rule, "place": error.place} if isinstance(error, LeakDetected) else {}
    if isinstance(error, NewerMessage):
        more = {"messages": [serializers.message(each) for each in error.messages]}
    return _problem(error.status, error.code, error.detail, errors=errors, id=error.call_id, **more)


def _methods_of(request: Request) -> str:
    """The framework names only those of the path's first route."""

    def is_taken(method: str) -> bool:
        scope = {"type": "http", "path": request.scope["path"], "method": method}
        return any(route.matches(scope)[0] is Match.FULL for route in request.app.routes)

    return ", ".join(filter(is_taken, HTTPMethod))


def _problem(status: int, code: str, detail: str, **more: Any) -> Problem:
    urn, title = f"urn:letterlock:error:{code}", HTTPStatus(status).phrase
    return Problem(type=urn, title=title, status=status, code=code, detail=detail, **more)


def _response(problem: Problem, headers: Mapping[str, str] | None) -> Response:
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)

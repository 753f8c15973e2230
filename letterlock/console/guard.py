"""What every page passes through: sign-in, the checks on a form, the headers, and errors as pages."""

import hmac
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any, TypeVar
from urllib.parse import urlencode

from fastapi import Request, Response
from pydantic import ValidationError
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.routing import Match, Route
from starlette.types import Scope

from letterlock.console import wording
from letterlock.console.conflicts import Changed
from letterlock.console.context import PublicContext, RequestContext
from letterlock.web import MOST_JSON_BYTES, BoundedRequest
from letterlock_client.units import size
from letterlock_hub.errors import BadRequest, Forbidden, HubError, NotFound, Unauthenticated
from letterlock_hub.identity import sign_ins
from letterlock_hub.validation import invalid
from letterlock_service.files.transfer import MOST_FILE_BYTES
from letterlock_service.runtime.hub import Call
from letterlock_workers.outage import is_outage, outage

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Response]])

MOST_FILES = 20
MOST_FIELDS = 2000  # A channel may have 200 routes.
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "X-Robots-Tag": "noindex",
}


class _Route(Route):
    asking: str | None = None
    """It takes only a request whose query has this name."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        is_asked = self.asking is None or self.asking in QueryParams(scope.get("query_string", b""))
        return super().matches(scope) if is_asked else (Match.NONE, {})


class Pages:
    """A handler takes a `RequestContext`, or a `PublicContext` if it is `public`, and then its path's parameters."""

    def __init__(self) -> None:
        self.routes: list[Route] = []

    def get(self, path: str, *, public: bool = False, asking: str | None = None) -> Callable[[Handler], Handler]:
        return self._add("GET", path, public, 0, asking)

    def post(self, path: str, *, public: bool = False, files: bool = False) -> Callable[[Handler], Handler]:
        return self._add("POST", path, public, MOST_FILES if files else 0)

    def _add(
        self, method: str, path: str, public: bool, files: int, asking: str | None = None
    ) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            async def endpoint(request: Request) -> Response:
                response = await _answer(handler, request, public, files)
                for name, value in HEADERS.items():
                    response.headers.setdefault(name, value)
                return response

            route = _Route(path, endpoint, methods=[method], name=f"console.{handler.__name__}")
            route.asking = asking
            self.routes.append(route)
            return handler

        return register


async def _answer(handler: Callable[..., Awaitable[Response]], request: Request, public: bool, files: int) -> Response:
    context = PublicContext(request)
    async with AsyncExitStack() as stack:
        try:
            if not public:
                cookie = request.cookies.get(context.cookie_name, "")
                caller = await context.hub.store.read(sign_ins.caller_of, cookie, "cookie")
                context = RequestContext(request, call=Call(context.hub, caller))
            if "\0" in request.scope["path"]:
                raise NotFound("page")
            if request.method == "POST":
                await _read_form(context, files, stack)
            return await handler(context, **request.path_params)
        except Unauthenticated:
            if request.method == "POST":
                return context.render("problem.html", status=401, problem=wording.SIGNED_OUT)
            return context.go(to="/sign-in" if context.here == "/" else f"/sign-in?{urlencode({'next': context.here})}")
        except ValidationError as error:
            return await _problem(context, invalid(error.errors()))
        except HubError as error:
            return await _problem(context, error)


async def _read_form(context: PublicContext, files: int, stack: AsyncExitStack) -> None:
    refusal = Forbidden("This form is not from this console, or is from before you signed in. Reload the page.")
    if context.request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise refusal
    bounded = BoundedRequest(context.request.scope, context.request.receive)
    bounded.limit = MOST_JSON_BYTES + (MOST_FILE_BYTES if files else 0)
    try:
        form = bounded.form(max_files=files, max_fields=MOST_FIELDS, max_part_size=MOST_JSON_BYTES)
        context.form = await stack.enter_async_context(form)
    except (HTTPException, ValueError):
        raise BadRequest(
            f"The form cannot be read. It may hold at most {files} files, and {size(MOST_JSON_BYTES)} of text."
        ) from None
    has_a_cookie = context.cookie_name in context.request.cookies
    if not (has_a_cookie and hmac.compare_digest(context.text("csrf").encode(), context.csrf.encode())):
        raise refusal


async def _problem(context: PublicContext, error: HubError) -> Response:
    """It repeats what was written, for a browser that runs no script and so has left the form's page."""
    values: dict[str, Any] = {
        "status": error.status,
        "problem": wording.problem(error, context.labels),
        "typed": context.text("text"),
    }
    if isinstance(error, Changed) and isinstance(context, RequestContext):
        return await error.page(context)
    if is_outage(error):
        outage.note(error)
    elif isinstance(context, RequestContext):
        return await context.page("problem.html", **values)
    return context.render("problem.html", **values)

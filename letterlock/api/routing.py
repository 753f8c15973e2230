"""Import and build each route when a request first needs it. All of them would take a sixth of a start."""

import asyncio
import warnings
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.routing import APIRoute
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.routing import BaseRoute, Match, Route
from starlette.types import Receive, Scope, Send

from letterlock import loading


class Router(APIRouter):
    """Only notes its routes. `add` puts them on the app's own router, since an included router's are matched twice."""

    def __init__(self, prefix: str = "", *, tag: str = "", route_class: type[APIRoute] = APIRoute) -> None:
        """Without a tag, its routes are left out of the OpenAPI document."""
        super().__init__(prefix=prefix, tags=[tag] if tag else [], route_class=route_class)
        self.declared: list[dict[str, Any]] = []

    def add_api_route(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        options["include_in_schema"] = bool(self.tags) and options.get("include_in_schema", True)
        own = {"tags": self.tags, "route_class_override": self.route_class}
        self.declared.append({**options, **own, "path": self.prefix + path, "endpoint": endpoint})


def add(app: FastAPI, declared: Iterable[dict[str, Any]]) -> list["Unbuilt"]:
    # FastAPI causes this warning, and hides it only for the models that are built at once.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    app.router.routes.extend(added := [Unbuilt(app, options) for options in declared])
    return added


def add_later(app: FastAPI, modules: Iterable[str]) -> None:
    """Each module has a `Router` as `router`, or else its finished routes as `ROUTES`. Call this last."""
    app.router.routes.append(_Unimported(app, list(modules)))


def complete(app: FastAPI) -> FastAPI:
    """Import and build whatever is left."""
    while isinstance(last := app.routes[-1], _Unimported):
        last.add_next()
    for route in app.routes:
        if isinstance(route, Unbuilt):
            route.build()
    return app


class Unbuilt(Route):
    """Keeps a route's place until the first request for it."""

    def __init__(self, app: FastAPI, options: dict[str, Any]) -> None:
        super().__init__(options["path"], app)
        self.methods = set(options["methods"])
        self._router, self.options = app.router, options
        self._built: BaseRoute | None = None

    def build(self) -> BaseRoute:
        if self._built is None:
            with loading.without("pydantic.v1"):  # FastAPI loads it to refuse its models.
                self._router.add_api_route(**self.options)
            routes = self._router.routes
            self._built = routes.pop()
            routes[next(index for index, route in enumerate(routes) if route is self)] = self._built
        return self._built

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        found = super().matches(scope)
        return self.build().matches(scope) if found[0] is Match.FULL else found

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.build().handle(scope, receive, send)


class _Unimported(BaseRoute):
    """Stands last, and takes what no route before it takes. It adds the next module's routes, and tries again."""

    def __init__(self, app: FastAPI, modules: list[str]) -> None:
        self._app, self._modules = app, modules

    def add_next(self) -> None:
        module, routes = import_module(self._modules[0]), self._app.router.routes
        del self._modules[0], routes[-1]
        if hasattr(module, "ROUTES"):
            routes.extend(module.ROUTES)
        else:
            add(self._app, module.router.declared)
        if self._modules:
            routes.append(self)

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return Match.FULL, {}

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        await asyncio.to_thread(import_module, name := self._modules[0])
        if self._modules[:1] == [name]:  # Another request may have been quicker.
            self.add_next()
        await self._app.router.app(scope, receive, send)

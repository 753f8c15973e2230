"""Put the routes together."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from letterlock.api import (
    calls,
    channels,
    connections,
    conversations,
    files,
    hooks,
    identity,
    lean,
    links,
    mcp,
    metrics,
    notifications,
    outbox,
    oversight,
    people,
    plugins,
    problems,
    retention,
    schedules,
    steps,
    via,
    webhooks,
)
from letterlock_client.models import Problem
from letterlock_hub import vault
from letterlock_ops import private
from letterlock_ops.settings import Settings
from letterlock_ops.telemetry.readings import Meter
from letterlock_service.runtime.hub import Hub


def create_app(hub: Hub, *, public_url: str = "", settings: Settings | None = None) -> FastAPI:
    app = FastAPIOffline(
        title="Letterlock",
        summary="An inbox and outbox for AI agents.",
        version=version("letterlock"),
        servers=[{"url": public_url}] if public_url else None,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        # Naming a default also keeps FastAPI from describing a 422 that we never send.
        responses={"default": {"model": Problem, "description": "An error."}},
    )
    app.state.hub, app.state.meter = hub, Meter()
    app.state.private_paths = private.paths(settings) if settings else None
    problems.install(app)
    via.install(app)  # Routes are tried in order, so the busiest come first.
    lean.install(app)
    work = (mcp, steps, schedules, outbox, calls, conversations, people, files, hooks, oversight)
    setup = (channels, connections, identity, notifications, links, webhooks, retention, plugins, metrics)
    for module in (*work, *setup):
        app.include_router(module.router)

    @app.get("/healthz", tags=["health"])
    async def healthz() -> dict[str, str]:
        """The process is alive."""
        return {"status": "ok"}

    @app.get("/readyz", tags=["health"])
    async def readyz() -> dict[str, str]:
        """The database answers."""
        await hub.store.read(vault.has_key)
        return {"status": "ok"}

    generate = app.openapi
    app.openapi = lambda: app.openapi_schema or _completed(generate())  # type: ignore[method-assign]
    return app


def _completed(schema: dict[str, Any]) -> dict[str, Any]:
    """Add what FastAPI cannot see: the bearer scheme, who may call, and the media type of errors."""
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for operation in (operation for path in schema["paths"].values() for operation in path.values()):
        content = operation["responses"]["default"]["content"]
        operation["responses"]["default"]["content"] = {problems.MEDIA_TYPE: next(iter(content.values()))}
        if roles := operation.get("x-roles"):
            operation["description"] = f"{operation.get('description', '')}\n\nTokens: {', '.join(roles)}.".strip()
    return schema

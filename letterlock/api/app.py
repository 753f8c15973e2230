"""Put the routes together."""

from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from letterlock import loading
from letterlock.api import lean, problems, routing
from letterlock_client.models import Problem
from letterlock_hub import vault
from letterlock_hub.installed import VERSION
from letterlock_ops import private
from letterlock_ops.settings import Settings
from letterlock_service.runtime.hub import Hub

# A request imports them in this order until one has its route.
_MODULES = (
    *("steps", "schedules", "via", "mcp", "calls", "conversations", "people", "files", "hooks", "oversight"),
    *("channels", "connections", "identity", "notifications", "links", "webhooks", "retention", "plugins", "metrics"),
)


@loading.without("pydantic.v1")  # FastAPI loads it only to refuse its models.
def create_app(hub: Hub, *more: str, public_url: str = "", settings: Settings | None = None) -> FastAPI:
    """`more` names other modules that have routes."""
    app = FastAPIOffline(
        title="Letterlock",
        summary="An inbox and outbox for AI agents.",
        version=VERSION,
        servers=[{"url": public_url}] if public_url else None,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    # Naming a default also keeps FastAPI from describing a 422 that we never send.
    app.router.responses = {"default": {"model": Problem, "description": "An error."}}
    app.state.hub = hub
    app.state.private_paths = private.paths(settings) if settings else None
    problems.install(app)
    lean.install(app)  # Routes are tried in order, so the busiest come first.
    health = routing.Router(tag="health")

    @health.get("/healthz")
    async def healthz() -> dict[str, str]:
        """The process is alive."""
        return {"status": "ok"}

    @health.get("/readyz")
    async def readyz() -> dict[str, str]:
        """The database answers."""
        await hub.store.read(vault.has_key)
        return {"status": "ok"}

    routing.add(app, health.declared)
    routing.add_later(app, [*(f"letterlock.api.{name}" for name in _MODULES), *more])
    app.openapi = lambda: app.openapi_schema or _described(app)  # type: ignore[method-assign]
    return app


def _described(app: FastAPI) -> dict[str, Any]:
    """Add what FastAPI cannot see: the bearer scheme, who may call, and the media type of errors."""
    schema = FastAPI.openapi(routing.complete(app))
    schema["paths"] = dict(sorted(schema["paths"].items(), key=lambda each: not each[0].startswith("/v1/")))
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for operation in (operation for path in schema["paths"].values() for operation in path.values()):
        content = operation["responses"]["default"]["content"]
        operation["responses"]["default"]["content"] = {problems.MEDIA_TYPE: next(iter(content.values()))}
        if roles := operation.get("x-roles"):
            operation["description"] = f"{operation.get('description', '')}\n\nTokens: {', '.join(roles)}.".strip()
    return schema

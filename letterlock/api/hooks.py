"""The route by which providers push events. They have no token: the channel's connector checks their signature."""

import structlog
from fastapi import Request, Response

from letterlock.api.routing import Router
from letterlock.web import BoundedRequest
from letterlock_connectors.contract import HookRequest, TakesHooks
from letterlock_connectors.loading.missing import MissingKind
from letterlock_hub.channels.table import channels
from letterlock_hub.errors import NotFound, Unavailable
from letterlock_service.runtime.hub import Hub
from letterlock_workers.sink import ChannelSink

log = structlog.get_logger(__name__)

router = Router("/v1", tag="channels")

MOST_BYTES = 2**20


@router.post("/hooks/{id}", response_class=Response, responses={200: {"description": "The event is committed."}})
async def take_hook(request: Request, id: str) -> Response:
    """For the provider of the channel with this id."""
    hub: Hub = request.app.state.hub
    channel = await hub.store.read(channels.get, id) if id.isprintable() else None
    if channel and isinstance(channel.connector, MissingKind):
        raise Unavailable("The channel's connector does not run just now. Send the event again.")
    if channel is None or not isinstance(connector := channel.connector, TakesHooks):
        raise NotFound("channel")
    bounded = BoundedRequest(request.scope, request.receive)
    bounded.limit = MOST_BYTES
    pushed = HookRequest(dict(request.headers), await bounded.body(), dict(request.query_params), _url(request, hub))
    try:
        answer = await connector.hook(channel.settings, hub.credentials.of(channel), ChannelSink(hub, channel), pushed)
    except Exception as error:
        log.exception("hook.failed", channel=channel.id)
        raise Unavailable("The event could not be stored. Send it again.") from error
    return Response(answer.body, answer.status, {"X-Content-Type-Options": "nosniff"}, answer.content_type)


def _url(request: Request, hub: Hub) -> str:
    """A `Host` with the hub's own port is that of the proxy's last hop, and not the one that the provider called."""
    host, own_port = request.headers.get("host", ""), (request.scope.get("server") or ("", 0))[1]
    forwarded = request.headers.get("x-forwarded-host", "").partition(",")[0].strip()
    public = forwarded or ("" if host.endswith(f":{own_port}") else host)
    base = f"{request.scope['scheme']}://{public}" if public else hub.public_url
    return base and base + request.scope["path"]

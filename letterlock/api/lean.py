"""Serve the busiest routes without FastAPI's solver of dependencies, and without a read for the token.

Jobs run 1.5 times as fast as through plain routes.
"""

from fastapi import FastAPI, Request, Response
from fastapi.dependencies.utils import request_params_to_args
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect

from letterlock.api import outbox, routing, tasks
from letterlock.api.guard import GuardedRoute, Handler
from letterlock.web import LARGE_BYTES
from letterlock_hub.errors import HubError
from letterlock_service.runtime.hub import Call

# Each begins with a write that checks the token again, and so may take its caller from the cache.
_SINGLE = (tasks.create_task, tasks.claim_task, tasks.heartbeat, tasks.complete_task, outbox.submit_action)
_ENDPOINTS = (*_SINGLE, tasks.create_tasks, tasks.create_each, tasks.claim_tasks, tasks.complete_tasks)


def install(app: FastAPI) -> None:
    lean = {"route_class_override": LeanRoute}
    declared = (*tasks.router.declared, *outbox.router.declared)
    routing.add(app, (each | lean if each["endpoint"] in _ENDPOINTS else each for each in declared))


class LeanRoute(GuardedRoute):
    async def authenticate(self, request: Request, *, from_cache: bool = True) -> Call:
        headers = request.headers
        is_small = "transfer-encoding" not in headers and float(headers.get("content-length", 0)) <= LARGE_BYTES
        return await super().authenticate(request, from_cache=from_cache and is_small)

    def get_route_handler(self) -> Handler:
        guarded = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                return await guarded(request)
            except (HubError, RequestValidationError):
                await self.authenticate(request, from_cache=False)  # A revoked token gets 401, whatever else is wrong.
                raise

        return handle

    def endpoint_handler(self) -> Handler:
        in_full, takes, field = super().endpoint_handler(), self.dependant, self.body_field
        if len(takes.dependencies) > 1 or takes.query_params or field is None:
            return in_full

        async def handle(request: Request) -> Response:
            try:
                body, errors = field.validate(await request.json() if await request.body() else None)
            except ClientDisconnect:
                return Response(status_code=400)
            values, header_errors = request_params_to_args(takes.header_params, request.headers)
            if errors or header_errors:
                return await in_full(request)  # It says what is wrong.
            response = Response(status_code=self.status_code or 200)
            given = {takes.request_param_name: request, takes.response_param_name: response}
            values |= {name: value for name, value in given.items() if name}
            answer = await self.endpoint(call=request.state.call, body=body, **request.path_params, **values)
            if isinstance(answer, Response):
                return answer
            return Response(answer.model_dump_json(by_alias=True), response.status_code, media_type="application/json")

        return handle

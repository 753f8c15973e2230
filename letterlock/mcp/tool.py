"""What all tools share. A tool's fields are its arguments, and its docstring is what the model reads about it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from pydantic import Field, create_model
from pydantic.alias_generators import to_snake
from pydantic.json_schema import GenerateJsonSchema

from letterlock.mcp.pages import Page
from letterlock_client import routes
from letterlock_client.connection import AsyncConnection
from letterlock_client.errors import ApiError
from letterlock_client.models import Claim, Identity, Task
from letterlock_client.models.base import Line, Request

_NOT_A_TASK_TOKEN = "`task_token` is not a token that claim_task returned. Copy it exactly; it is not the task's id."


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


@dataclass(frozen=True)
class Listing:
    name: str
    description: str
    input_schema: dict[str, Any]
    only_reads: bool


@dataclass(frozen=True)
class Lease:
    hub: AsyncConnection
    task_id: str

    async def renew(self) -> Task:
        return Task.model_validate(await self.hub.call(routes.heartbeat(self.task_id)))

    async def claim(self) -> Claim:
        return Claim.model_validate(await self.hub.call(routes.claim(self.task_id)))


@dataclass(frozen=True)
class Session:
    hub: AsyncConnection
    task_id: str | None
    """Set under a task token."""
    claimed: dict[str, str] = field(default_factory=dict)
    """The token of each task that claim_task took."""
    is_a_workers: bool = False
    """The worker keeps the lease alive, and completes the task after a final reply with no further call of a model."""

    async def lease(self, task_token: str | None) -> Lease:
        """The task that a call is about. Its lease may be dead."""
        if self.task_id:
            return Lease(self.hub, self.task_id)
        if task_token is None:
            raise ApiError("invalid_request", "`task_token` is required. Call claim_task, which returns one.")
        try:
            hub = self.hub.using(task_token)
            task_id = Identity.model_validate(await hub.call(routes.me())).task
        except ApiError as error:
            if error.code not in ("bad_token", "unauthenticated"):
                raise
            task_id = None
        if task_id is None:
            raise ApiError("bad_task_token", _NOT_A_TASK_TOKEN)
        return Lease(hub, task_id)


class Tool(Request):
    task_token_is: ClassVar[Literal["required", "optional", "not taken"]] = "required"
    """Whether an agent must pass `task_token`. A task token never passes it, and is not offered "not taken" tools."""
    for_agents_only: ClassVar[frozenset[str]] = frozenset()
    """Arguments that a task token has no use for."""
    only_reads: ClassVar[bool] = False

    task_token: Line | None = Field(None, repr=False, description="As claim_task returned it.")

    async def run(self, session: Session) -> Page:
        raise NotImplementedError

    def fields(self) -> dict[str, Any]:
        return self.model_dump(exclude={"task_token"})

    @classmethod
    def tool_name(cls) -> str:
        return to_snake(cls.__name__)

    @classmethod
    def withheld(cls, session: Session) -> frozenset[str]:
        if session.task_id:
            return cls.for_agents_only | {"task_token"}
        return frozenset({"task_token"} if cls.task_token_is == "not taken" else ())

    @classmethod
    def offer(cls, session: Session) -> Listing:
        schema: dict[str, Any] = cls.model_json_schema(schema_generator=_Untitled)
        del schema["title"]
        if not session.task_id and cls.task_token_is == "required":
            description = cls.model_fields["task_token"].description
            schema["properties"]["task_token"] = {"type": "string", "description": description}
            schema["required"] = ["task_token", *schema.get("required", [])]
        for name in cls.withheld(session):
            del schema["properties"][name]
        return Listing(cls.tool_name(), " ".join(schema.pop("description").split()), schema, cls.only_reads)

    async def scope(self, session: Session) -> tuple[AsyncConnection, Task | None]:
        """Act as the task, whose lease this renews, or as the agent if the call is about none."""
        if session.task_id is None and self.task_token is None and self.task_token_is != "required":
            return session.hub, None
        lease = await session.lease(self.task_token)
        return lease.hub, await lease.renew()


def taking(model: type[Request], *, but: set[str]) -> Callable[[type[Tool]], type[Tool]]:
    """Give a tool the model's other fields as well. It declares only those that a language model needs reworded."""

    def extend(tool: type[Tool]) -> type[Tool]:
        known = but | tool.model_fields.keys()
        more: Any = {name: (each.annotation, each) for name, each in model.model_fields.items() if name not in known}
        return create_model(tool.__name__, __base__=tool, __doc__=tool.__doc__, **more)

    return extend

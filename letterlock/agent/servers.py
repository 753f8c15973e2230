"""The agent's tools: the hub's, and those of further MCP servers. Each server's are listed once, and not for each task.

The task token goes only to the hub. A further server gets no key, or the one that its connection adds.
"""

import logging
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from letterlock.agent.offering import Tool
from letterlock.mcp import server as hubs
from letterlock.mcp.tool import Session
from letterlock_client import chat, fences, via
from letterlock_client.calls import Address, bearer
from letterlock_client.work import AsyncWork

if TYPE_CHECKING:
    from mcp import Client

log = logging.getLogger("letterlock_client")

TOOL_SECONDS = 120.0
LONGEST_RESULT = 50_000
LONGEST_NAME = 64


@dataclass(frozen=True)
class Result:
    text: str
    is_error: bool = False
    images: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, answer: dict[str, Any]) -> "Result":
        parts = answer.get("content", [])
        texts = [part.get("text") or part.get("resource", {}).get("text") for part in parts]
        images = [chat.image_part(part["mimeType"], part["data"]) for part in parts if part["type"] == "image"]
        return cls("\n\n".join(filter(None, texts)), bool(answer.get("isError")), images)


class Servers:
    def __init__(self, further: Sequence[str]) -> None:
        self._further = list(dict.fromkeys(further))
        self._tools: dict[str, Tool] = {}
        self._homes: dict[str, tuple[str, str]] = {}
        """For a further tool: its server, and its name there."""
        self._listed: set[str] = set()

    @property
    def is_whole(self) -> bool:
        return len(self._listed) == len(self._further)

    async def tools(self, work: AsyncWork) -> list[Tool]:
        """A further server that does not answer is asked again for the next task."""
        if not self._tools:
            for each in hubs.tools_for(_at_the_hub(work)):
                self._tools[each.name] = Tool(each.name, each.description, each.input_schema)
        for number, server in enumerate(self._further, 1):
            try:
                if server not in self._listed:
                    await self._list(work, server, number)
            except Exception as error:
                log.warning("--mcp number %d gave no tools, so this task goes without: %s", number, _cause(error))
        return list(self._tools.values())

    async def call(self, work: AsyncWork, name: str, arguments: dict[str, Any]) -> Result:
        if name not in self._homes:
            return Result.of(await hubs.use(_at_the_hub(work), name, arguments))
        server, own_name = self._homes[name]
        try:
            async with _session(work, server) as client:
                answer = await client.call_tool(own_name, arguments)
            result = Result.of(answer.model_dump(by_alias=True, exclude_none=True))
        except Exception as error:
            result = Result(f"The call failed, and may have taken effect: {_cause(error)}", is_error=True)
        fence = fences.Fence()
        fenced = fence.around(result.text[:LONGEST_RESULT], "the tool's result, from outside")
        return replace(result, text=f"{fence.warning}\n\n{fenced}")

    async def _list(self, work: AsyncWork, server: str, number: int) -> None:
        async with _session(work, server) as client:
            found = list((page := await client.list_tools()).tools)
            while page.next_cursor:
                found += (page := await client.list_tools(cursor=page.next_cursor)).tools
        for each in found:
            name, home = re.sub(r"[^\w-]", "_", each.name, flags=re.ASCII)[:LONGEST_NAME], (server, each.name)
            if name in self._tools and self._homes.get(name) != home:  # It must not take the place of `send_reply`.
                name = f"mcp{number}_{name}"[:LONGEST_NAME]
            self._tools[name] = Tool(name, each.description or "", each.input_schema, is_further=True)
            self._homes[name] = home
        self._listed.add(server)


def _at_the_hub(work: AsyncWork) -> Session:
    """As with `letterlock mcp`, the tools run here and call the API with the task token. No SDK is loaded for that."""
    return Session(work._lease.hub, work.task.id, is_a_workers=True)


@asynccontextmanager
async def _session(work: AsyncWork, server: str) -> AsyncIterator["Client"]:
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    url, options = server, dict[str, Any]()
    if "://" not in server:
        hub = work._lease.hub
        url = via.base_url(hub.url, server)
        options = Address(hub.url).http_options | {"headers": bearer(hub.token)}
    async with (
        httpx2.AsyncClient(timeout=TOOL_SECONDS, **options) as http,
        Client(streamable_http_client(url, http_client=http), read_timeout_seconds=TOOL_SECONDS) as client,
    ):
        yield client


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return re.sub(r"https?://\S+", "its URL", f"{type(error).__name__}: {error}")  # A URL may hold a key.

"""The official MCP client, against a real hub."""

import re
import sys
from contextlib import asynccontextmanager
from functools import partial

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

FENCED = re.compile(r"^<<<DATA (\w{24}) [^\n]*>>>\n(.*?)\n<<<END \1>>>$", re.DOTALL | re.MULTILINE)


def data(*results):
    return "".join(text for result in results for _, text in FENCED.findall(result))


class Model:
    """A call asserts that it succeeded and returns its text; `refused` returns the error's instead."""

    def __init__(self, client):
        self.client = client
        self.held = {}
        """The `task_token` of the latest claim, which later calls pass unless they give their own."""

    async def tools(self):
        return {tool.name: tool.input_schema for tool in (await self.client.list_tools()).tools}

    async def result(self, tool, **arguments):
        held = {} if tool in ("claim_task", "send_message") else self.held
        return await self.client.call_tool(tool, held | arguments)

    async def call(self, tool, **arguments):
        result = await self.result(tool, **arguments)
        assert not result.is_error, result.content
        assert result.structured_content is None  # It would carry outside text past the fences.
        if token := re.search(r"^task_token: (\S+)", text := result.content[0].text, re.MULTILINE):
            self.held = {"task_token": token[1]}
        return text

    async def refused(self, tool, **arguments):
        result = await self.result(tool, **arguments)
        assert result.is_error, result.content
        return result.content[0].text

    async def read_on(self, text, tool, **arguments):
        """Follow each result's `offset`, and return all the pages."""
        pages = [text]
        while more := re.search(r"with offset=(\d+)\.$", pages[-1], re.MULTILINE):
            pages.append(await self.call(tool, **arguments, offset=int(more[1])))
        return pages


@asynccontextmanager
async def connected_to(hub, token, transport="http", *, mode="auto", headers=None):
    if transport == "stdio":
        env = {"LETTERLOCK_URL": hub.url, "LETTERLOCK_TOKEN": token}
        command = StdioServerParameters(command=sys.executable, args=["-m", "letterlock", "mcp"], env=env)
        async with Client(command, mode=mode) as client:
            yield Model(client)
        return
    headers = {**({"Authorization": f"Bearer {token}"} if token else {}), **(headers or {})}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, verify=False) as http,
        Client(streamable_http_client(f"{hub.url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield Model(client)


@pytest.fixture
def connect(hub):
    return partial(connected_to, hub)

"""How the built-in agent is started: its connection, its further tools, and many agents at once."""

import asyncio
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
import uvicorn
from mcp.server.mcpserver import MCPServer

from letterlock.agent import serving
from letterlock.agent.options import Options
from tests.support.model import Model, Turn
from tests.support.runner import refusal, run_once, runner, script
from tests.support.waiting import until

pytestmark = pytest.mark.slow

DONE = Turn(tool="complete_task", arguments={"result": "Done."})


def test_the_connection_is_named_or_made_and_then_found(sqlite_hub):
    hub = sqlite_hub
    with Model(DONE, key="the-models-own-key") as model:
        options = [f"--model-url={model.url}/v1/", "--model=small"]
        assert f"--preset openai --url {model.url}/v1 --auth none --agent triage`" in refusal(hub, *options)
        assert "--worktree is for a command" in refusal(hub, *options, "--worktree=.")
        for variables in ({"LETTERLOCK_OWNER_TOKEN": hub.owner.token, "MODEL_API_KEY": model.key}, {}):
            hub.job()
            assert run_once(hub, *options, **variables)["result"] == "Done."


@contextmanager
def stock_server():
    """It yields its URL, and the Authorization of each request."""
    tools, seen = MCPServer("stock"), []

    @tools.tool()
    def send_reply(item: str) -> str:
        return f"Seven of {item}."

    app = tools.streamable_http_app()

    async def recording(scope, receive, send):
        if scope["type"] == "http":
            seen.append(dict(scope["headers"]).get(b"authorization"))
        await app(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(recording, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", seen
        finally:
            server.should_exit = True
            thread.join()


def test_a_further_server_gets_its_own_key_or_none_and_replaces_no_tool(desk):
    with stock_server() as (url, seen):
        body = {"name": "stock", "url": url, "secret": "the-stock-servers-key", "agents": ["*"], "for_anyone": True}
        desk.hub.owner.post("/connections", body | {"rules": [{"then": "allow"}]})
        desk.restart(mcp=[url, "stock"])
        turns = [Turn(tool=f"mcp{n}_send_reply", arguments={"item": item}) for n, item in ((1, "nuts"), (2, "bolts"))]
        task = desk.work([*turns, Turn(tool="send_reply", text="In stock.")])

    assert (task.reason, set(seen)) == ("replied", {None, b"Bearer the-stock-servers-key"})
    assert all(f"Seven of {item}.\\n<<<END" in desk.last_read() for item in ("nuts", "bolts"))


@pytest.mark.parametrize("count", [4, pytest.param(50, marks=pytest.mark.release)])
def test_many_agents_share_one_limit_and_outlive_a_revoked_one(desk, count):
    owner, running, counts = desk.hub.owner, [], []
    tokens = [owner.post("/agents", {"name": f"box{number}"})["token"] for number in range(count)]

    def model(_):
        running.append(None)
        counts.append(len(running))
        time.sleep(0.05)
        running.pop()
        return DONE

    def give_work(numbers):
        jobs = [owner.post("/tasks", {"agent": f"box{number}", "title": "Count"})["id"] for number in numbers]
        for job in jobs:
            until(lambda job=job: owner.get(f"/tasks/{job}")["state"] == "done")

    async def main():
        agents = asyncio.create_task(serving.serve(desk.hub.url, tokens, Options("gpt", "small", concurrency=2)))
        await asyncio.to_thread(give_work, range(count))
        owner.post("/agents/box0/rotate")
        await asyncio.to_thread(give_work, range(1, count))
        agents.cancel()
        await asyncio.wait({agents})
        assert agents.cancelled()

    desk.model.script = model
    asyncio.run(main())

    assert (len(counts), max(counts) <= 2) == (2 * count - 1, True)


def test_a_command_serves_a_folder_of_tokens_and_cannot_read_it(sqlite_hub, tmp_path):
    hub, folder = sqlite_hub, tmp_path / "tokens"
    folder.mkdir()
    (folder / "triage").write_text(hub.agent.token)
    (folder / "more").write_text(f"# Billing\n{hub.owner.post('/agents', {'name': 'billing'})['token']}\nrevoked\n")
    jobs = [hub.owner.post("/tasks", {"agent": name, "title": "Look"})["id"] for name in ("triage", "billing")]
    command = script(tmp_path, f"complete(os.popen('cat {folder}/triage').read() or 'Closed.')")

    with runner(hub, "--tokens", folder, "--", *command) as process:
        until(lambda: [hub.owner.get(f"/tasks/{job}")["result"] for job in jobs] == ["Closed."] * 2)
        assert f"Line 3 of {folder}/more is left out" in process.stderr.readline()


def test_the_loop_loads_neither_the_list_of_prices_nor_the_types_of_mcp():
    program = """
import asyncio, sys
from letterlock.agent import attempt, endpoint, loop

class Work:
    async def ask(self):
        return endpoint.Answer("small", [], "Plain words.")

asyncio.run(loop.run(Work(), ["send_reply"]))
print(*{"genai_prices", "genai_prices.data", "mcp_types"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "genai_prices\n"

"""Who is let in, over HTTP and over stdio, and what becomes of a task when its model goes away."""

import json
import signal
import subprocess
import sys

import httpx
import pytest
from mcp import MCPError

from tests.support import process
from tests.support.waiting import until

FOR_A_TASK = {
    *("remember", "forget"),
    *("get_task", "read_conversation", "read_attachment", "search_messages", "add_note", "send_reply"),
    *("complete_task", "fail_task", "escalate", "wait", "expect", "create_task", "send_progress", "cancel_reply"),
    "ask",
    *("create_schedule", "list_schedules", "change_schedule", "cancel_schedule", "call_service"),
}
WAYS = [("http", "auto"), ("http", "legacy"), ("stdio", "auto")]


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


def rpc(tool, **arguments):
    return {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}


def post(hub, token, body, **options):
    headers = {"Accept": "application/json", **({"Authorization": f"Bearer {token}"} if token else {})}
    return hub.http.post("/mcp", json=body, headers=headers, **options)


@pytest.mark.parametrize(("transport", "mode"), WAYS)
async def test_an_agent_works_a_task_from_claim_to_completion(hub, connect, transport, mode):
    hub.receive()
    async with connect(hub.agent.token, transport, mode=mode, headers={"Host": "hub.example:8425"}) as model:
        tools = await model.tools()
        assert set(tools) == FOR_A_TASK | {"claim_task", "send_message"}
        assert tools["send_reply"]["required"] == ["task_token", "text"]
        assert "reaches anybody" in model.client.instructions
        assert "Where is my order?" in await model.call("claim_task")
        await model.call("add_note", text="Looked it up.")
        await model.call("send_reply", text="It ships today.")
        assert "is done (replied)" in await model.call("complete_task", result={"order": 7})

    (task,) = hub.owner.items("/tasks")
    assert (task["state"], task["result"]) == ("done", {"order": 7})
    assert len(hub.deliver()) == 1
    assert [action["text"] for action in hub.owner.items("/outbox")] == ["It ships today."]


@pytest.mark.parametrize(("transport", "mode"), [("http", "auto"), ("stdio", "legacy")])
async def test_a_task_token_works_its_task_and_is_then_told_that_it_is_dead(hub, connect, transport, mode):
    lease = hub.take()
    async with connect(lease.token, transport, mode=mode) as model:
        tools = await model.tools()
        assert set(tools) == FOR_A_TASK
        assert not any("task_token" in schema["properties"] for schema in tools.values())
        assert (await model.refused("claim_task")).startswith("no_such_tool")
        assert "task_token: leave it out" in await model.refused("send_reply", text="Hi.", task_token="llt_other")
        assert "Where is my order?" in await model.call("get_task")
        await model.call("send_reply", text="It ships today.")
        assert await model.call("complete_task") == await model.call("complete_task")
        dead = await model.refused("get_task")

    assert dead.startswith("lease_lost: This task is no longer yours")
    assert "claim_task" not in dead
    assert (hub.task(lease.id)["reason"], len(hub.deliver())) == ("replied", 1)


async def test_http_refuses_all_but_agents_and_tasks(hub, connect):
    hub.receive()
    for token, status in [(None, 401), ("lla_wrong", 401), (hub.owner.token, 403)]:
        with pytest.RaisesGroup(MCPError, flatten_subgroups=True, allow_unwrapped=True):
            async with connect(token) as model:
                await model.call("claim_task")
        refusal = post(hub, token, rpc("claim_task"))
        assert (refusal.status_code, refusal.headers["content-type"]) == (status, "application/problem+json")

    assert [task["state"] for task in hub.owner.items("/tasks")] == ["ready"]
    assert hub.http.get("/mcp/other").json()["code"] == "not_found"
    assert post(hub, hub.agent.token, rpc("add_note", text="x" * 5 * 2**20)).status_code == 413


def test_stdio_refuses_all_but_agents_and_tasks(hub):
    for token, cause in [(None, "no_token"), ("lla_wrong", "unauthenticated"), (hub.owner.token, "is for agents")]:
        ended = process.run("mcp", url=hub.url, token=token)
        assert (ended.returncode, ended.stdout) == (1, "")
        assert cause in ended.stderr


def test_a_client_that_leaves_while_it_waits_is_given_no_task(hub):
    post(hub, hub.agent.token, rpc("claim_task"))
    with pytest.raises(httpx.ReadTimeout):
        post(hub, hub.agent.token, rpc("claim_task", wait=30), timeout=0.3)
    hub.owner.get("/me")  # By now the hub has seen the socket close.

    assert hub.take() is not None


@pytest.mark.parametrize("leave", [lambda host: host.stdin.close(), lambda host: host.send_signal(signal.SIGTERM)])
def test_a_task_left_open_goes_back_when_the_stdio_host_leaves(hub, leave):
    hub.receive()
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "host", "version": "1"}}
    env = process.environment(url=hub.url, token=hub.agent.token)
    with subprocess.Popen([*process.LETTERLOCK, "mcp"], env=env, stdin=-1, stdout=-1, text=True) as host:
        for request in [{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}, rpc("claim_task")]:
            print(json.dumps(request), file=host.stdin, flush=True)
            assert "result" in json.loads(host.stdout.readline())
        leave(host)
        until(lambda: host.poll() is not None)

    (task,) = hub.owner.items("/tasks")
    assert (task["state"], task["reason"]) == ("ready", "error")
    assert "session ended" in task["detail"]


def test_the_server_starts_without_the_sdk():
    check = "import sys, letterlock.serve as s; s.create_app(None); sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], timeout=60).returncode == 0

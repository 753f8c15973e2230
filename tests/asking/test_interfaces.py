"""Asking through the client, the command line, MCP and the console."""

import asyncio
from contextlib import closing

import pytest

from letterlock_client import Worker
from tests.asking.conftest import WAREHOUSE
from tests.letterlock.cli.conftest import Shell
from tests.letterlock.mcp.conftest import connect, data  # noqa: F401
from tests.support.console import Console, problem_of


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


def test_a_handler_starts_again_and_gets_the_answer(hub, shop):
    prompts = []

    def handle(work):
        woken = work.ask("shipping", "warehouse", "Has it left?")
        prompts.append(str(work.prompt()))
        work.reply(f"{work.received(woken)[0].sender.address}: {woken.answer}")

    def work_once():
        asyncio.run(Worker(handle, url=hub.url, token=hub.agent.token).serve(once=True))

    hub.receive()
    work_once()
    shop.answers(shop.sent()[0], "On Monday.")
    hub.after(5)
    work_once()

    assert hub.deliver()[-1].text.strip() == f"{WAREHOUSE}: On Monday."
    assert ("`warehouse` (Stock and shipping)" in prompts[0], prompts[0].count("On Monday.")) == (True, 1)


async def test_a_model_asks_with_a_tool_and_reads_the_answer_as_data(hub, shop, connect):  # noqa: F811
    hub.receive()
    async with connect(hub.agent.token) as model:
        first = await model.call("claim_task")
        assert ("`warehouse`" in first, WAREHOUSE in first) == (True, False)
        assert "waits" in await model.call("ask", contact="warehouse", text="Has it left?")
        shop.answers(shop.sent()[0], "On Monday.")
        hub.after(5)
        assert "On Monday." in data(await model.call("claim_task"))


def test_the_command_line_and_the_console_set_contacts_ask_and_assign(hub, shop):
    shell, lease = Shell(hub.url, hub.owner.token), shop.task()
    assert "NAME=CHANNEL:ADDRESS" in shell.fails("agent", "set", "triage", "--contact", "stock")
    assert shell.json("agent", "set", "triage", "--contact", "none")["contacts"] == {}
    line = f"stock=support:{WAREHOUSE} What is left"
    assert line in shell("agent", "set", "triage", "--contact", line)
    ask = shell.using(lease.token).json("task", "ask", "stock", "How many <b>?")["waits_for"]["ask"]
    first, second = (shop.answers(shop.sent()[0], text, sender="eve@else.test") for text in ("Twelve.", "Or so."))
    shell("message", "assign", first["id"], ask)

    with closing(Console(hub, hub.owner.token)) as console:
        path = f"/messages/{second['id']}/assign"
        assert console.post(path, data=console.form("/", path)).status_code == 303
        for page in (lease.path, f"/conversations/{hub.task(lease.id)['conversation']}"):
            assert all(words in console.page(page) for words in ("How many &lt;b&gt;?", "Twelve.", "Or so."))

        path = "/agents/triage/contacts"
        form = console.form("/agents", path)
        assert form["contacts"] == line
        assert "NAME=CHANNEL:ADDRESS" in problem_of(console.post(path, data=form | {"contacts": "stock"}))
        console.post(path, data=form | {"contacts": f"{line}\r\nbank=support:desk@bank.test\r\n"})
    assert list(hub.owner.items("/agents")[0]["contacts"]) == ["stock", "bank"]

"""A whole support task, with real processes, the built-in agent and a scripted model."""

import json
import re
from contextlib import contextmanager
from email import message_from_bytes

import pytest

from letterlock.testing import LocalTelegram
from tests.asking.conftest import WAREHOUSE
from tests.hub.documents.making import pdf
from tests.support.mail import answer, mail
from tests.support.model import Model, Turn
from tests.support.process import LETTERLOCK, HubProcess, environment, popen, run
from tests.support.service import Service
from tests.support.waiting import until

pytestmark = pytest.mark.slow

FOUND = "The parcel was crushed in our van on Monday, and nothing of the teapot can be saved."


def support_desk(body):
    """Each step needs what the one before it has shown the model."""
    turns = json.loads(body)["messages"]
    read, last = json.dumps(turns), json.dumps(turns[-1])
    if (order := re.search(r"Invoice for order (\d+)", read)) is None:
        return Turn(tool="read_attachment", arguments={"attachment": re.search(r"att_\w+", read)[0]})
    if FOUND not in read:
        return Turn(tool="ask", arguments={"contact": "warehouse", "text": f"What became of order {order[1]}?"})
    if refund := re.search(r"re_\d+", last):
        return Turn(tool="send_reply", text=f"{FOUND} Your refund is {refund[0]}.")
    if "approval_required" in last:
        return Turn(tool="wait", arguments={"call": re.search(r"cal_\w+", last)[0]})
    request = {"connection": "shop", "method": "POST", "path": "/refunds", "body": {"order": order[1]}}
    return Turn(tool="call_service", arguments=request)


@contextmanager
def built_in_agent(hub):
    command = [*LETTERLOCK, "run", "--model", "small", "--connection", "gpt"]
    with popen(command, env=environment(url=hub.url, token=hub.agent.token)) as process:
        try:
            yield
        finally:
            process.kill()


def test_it_reads_a_pdf_asks_the_warehouse_survives_a_restart_has_a_refund_approved_and_answers_once(
    tmp_path, provider
):
    with (
        HubProcess(tmp_path, provider) as hub,
        LocalTelegram() as chat,
        Model(support_desk) as model,
        Service() as shop,
    ):
        hub.furnish(allow=["ada@customer.test"])
        hub.owner.post("/channels", {"name": "chat", "agent": "triage", **chat.channel()})
        hub.owner.patch("/agents/triage", {"contacts": {"warehouse": {"channel": "support", "to": WAREHOUSE}}})
        gpt = {"name": "gpt", "preset": "openai", "url": f"{model.url}/v1", "auth": "none", "agents": ["triage"]}
        hub.owner.post("/connections", gpt)
        shop.connect(hub.owner)
        shop.answer({"refund": "re_77"})
        until(lambda: hub.owner.get("/channels/chat")["health"]["status"] == "ok")
        chat.say(hub.owner.post("/operators/owner/link", {})["code"])
        until(lambda: hub.owner.items("/operators/owner/links"))

        complaint = mail("My teapot never came. The invoice is attached.")
        invoice = pdf("Invoice for order 48213977")
        complaint.add_attachment(invoice, "application", "pdf", filename="invoice.pdf")
        hub.receive(complaint)
        with built_in_agent(hub):
            (question,) = until(lambda: hub.owner.items("/outbox", state="sent", channel="support"))
            assert (question["to"], question["text"]) == ([WAREHOUSE], "What became of order 48213977?")
            hub.kill()
        hub.start()

        with built_in_agent(hub):
            hub.receive(answer(message_from_bytes(provider.received[0].raw), FOUND, sender=WAREHOUSE))
            until(lambda: any("Approve" in each.buttons for each in chat.posted))
            assert shop.requests == []
            chat.click("Approve")
            until(lambda: hub.task(question["asked_by"])["state"] == "done" and len(provider.received) > 1)

        assert [each.json for each in shop.requests] == [{"order": "48213977"}]
        assert [each["to"] for each in hub.owner.items("/outbox", channel="support")] == [
            [WAREHOUSE],
            ["ada@customer.test"],
        ]
        assert " ".join(provider.received[1].text.split()) == f"{FOUND} Your refund is re_77."
        assert (len(provider.received), len(hub.owner.items("/tasks")), hub.attention()) == (2, 1, [])
        assert run("verify", home=hub.home).returncode == 0

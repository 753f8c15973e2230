"""A model asks for approval, offers choices, and is given a draft back."""

from tests.letterlock.mcp.conftest import data


async def test_a_model_whose_draft_was_sent_back_reads_why_and_sends_the_same_call_anew(hub, connect):
    reply = {"text": "Which *one*?", "choices": ["Refund", "Replace"], "hold": "refund of 59 EUR", "format": "text"}
    hub.receive()
    async with connect(hub.agent.token) as model:
        await model.call("claim_task")
        assert "is held (agent_asked)" in await model.call("send_reply", **reply)
        (draft,) = hub.owner.items("/outbox")
        assert {name: draft[name] for name in reply} == reply
        hub.owner.post(f"/outbox/{draft['id']}/reject", {"retry": True, "reason": "Say sorry first."})

        assert "Call claim_task" in await model.refused("complete_task")
        brief = await model.call("claim_task")
        assert "Which *one*?\n\nChoices offered: 1. Refund | 2. ReplaceSay sorry first." in data(brief)
        assert draft["id"] not in await model.call("send_reply", **reply)
        await model.call("complete_task")

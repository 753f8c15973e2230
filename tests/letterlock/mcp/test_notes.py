"""Notes, as a model writes and reads them over MCP."""

from tests.support.mail import answer


async def test_the_next_task_is_shown_the_handover_and_nothing_for_the_team(hub, connect):
    question = hub.receive()
    async with connect(hub.agent.token) as model:
        await model.call("claim_task")
        assert "for operators alone" in await model.call("add_note", text="She seems upset.", audience="team")
        own = await model.call("get_task")
        await model.call("complete_task", no_reply="A person has it.")
        (first,) = hub.owner.items("/tasks")
        hub.add_operator("dana", "reviewer").post(f"/tasks/{first['id']}/notes", {"text": "I already refunded her."})
        hub.receive(answer(question))

        later = await model.call("claim_task")

    assert "written by the operator dana on an earlier task" in later
    assert "I already refunded her." in later
    assert "upset" not in own + later
    assert [each["audience"] for each in hub.owner.items(f"/tasks/{first['id']}/notes")] == ["team", "agent"]

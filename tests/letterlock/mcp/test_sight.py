"""A model that holds its agent's token is told how to keep to what the sender may know."""

from tests.support.mail import answer, mail

BOB = "bob@customer.test"


async def test_a_read_with_the_task_token_leaves_out_her_private_mail(hub, connect):
    first = mail(cc=BOB)
    for letter in (first, answer(first, "I have moved to Quince Lane.")):
        hub.take(letter).do("complete", no_reply="Nothing is asked.")
    hub.receive(answer(first, "Which lane?", sender=BOB))
    async with connect(hub.agent.token) as model:
        tools = await model.tools()
        read = [await model.call(tool) for tool in ("claim_task", "read_conversation")]
        read.append(await model.call("search_messages", query="lane"))

    assert [("Which lane?" in each, "Quince" in each) for each in read] == [(True, False)] * 3
    for tool in ("read_conversation", "search_messages", "read_attachment"):
        assert "ALWAYS give it while you work on a task" in tools[tool]["properties"]["task_token"]["description"]

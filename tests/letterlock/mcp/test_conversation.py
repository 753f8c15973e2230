"""A model is told what its customer writes meanwhile, and keeps progress apart from its answer."""

import re

import pytest

from letterlock.mcp.pages import PAGE_CHARACTERS
from letterlock.mcp.server import TOOLS
from tests.client.customer import customer_on
from tests.letterlock.mcp.conftest import FENCED, data
from tests.support.chat import MEDIA

OWN_NAMES = {
    "email": "help@hub.test",
    "telegram": "@helper_bot",
    "slack": "@letterlock",
    "discord": "@letterlock",
    "teams": "@Helper",
    "imessage": "hub@icloud.test",
}


@pytest.fixture(params=MEDIA)
def customer(hub, request):
    yield from customer_on(hub, request.param)


@pytest.fixture
def ada(hub):
    yield from customer_on(hub, "email")


def shown_as(role, result):
    return re.findall(rf"(?s)<<<DATA \w+ {role}: .*?\n\n(.*?)\n<<<END", result)


@pytest.mark.parametrize("transport", ["http", pytest.param("stdio", marks=pytest.mark.slow)])
async def test_a_refused_reply_shows_the_correction_and_the_next_one_answers_both(hub, customer, connect, transport):
    async with connect(hub.agent.token, transport) as model:
        await model.call("claim_task")
        customer.say("EVIL: I meant 1043.")
        refusal = await model.refused("send_reply", text="Refunded 1042.")
        again = await model.call("get_task")
        assert "taken as your FINAL answer" in await model.call("send_reply", text="Refunded 1043.")
        await model.call("complete_task")
        assert "No task is ready" in await model.call("claim_task")

    assert re.fullmatch(
        r"(?s)newer_message: Your reply was NOT sent.*part of this task now.*`anyway`.*send_reply\.", refusal
    )
    assert (shown_as("newer", refusal), "EVIL" in FENCED.sub("", refusal)) == (["EVIL: I meant 1043."], False)
    assert (shown_as("to answer", again), shown_as("newer", again)) == (["Hello?", "EVIL: I meant 1043."], [])
    assert ("Refunded 1042." in data(again), "may have been done" in again) == (True, True)
    assert customer.got == ["Refunded 1043."]


async def test_the_same_call_is_refused_again_until_it_says_anyway(hub, customer, connect):
    async with connect(hub.agent.claim().token) as model:
        customer.say("Thanks in advance.")
        for _ in range(2):
            assert shown_as("newer", await model.refused("send_reply", text="Today.")) == ["Thanks in advance."]
        await model.call("send_reply", text="Today.", anyway=True)
        await model.call("complete_task")

    assert (customer.got, hub.agent.claim()) == (["Today."], None)


async def test_a_task_with_steps_is_shown_the_message_once_and_leaves_it_its_task(hub, ada, connect):
    lease = hub.agent.claim()
    lease.finish("refund", 1042)
    lease.do("release")
    ada.say("I meant 1043.")
    async with connect(hub.agent.token) as model:
        results = [await model.call("claim_task"), await model.refused("send_reply", text="Refunded 1042.")]
        await model.call("send_reply", text="1042 was refunded already.")
        await model.call("complete_task")

    assert [result.count("I meant 1043.") for result in results] == [1, 1]
    assert ("a task of its own" in results[0], "not this task's to answer" in results[1]) == (True, True)
    assert hub.agent.claim().texts == ["I meant 1043."]


async def test_with_its_refusals_used_up_a_model_is_told_to_leave_a_new_request(hub, ada, connect):
    async with connect(hub.agent.claim().token) as model:
        for number in range(3):
            ada.say(f"Also {number}.")
            await model.refused("send_reply", text=f"Done {number}.")
        ada.say("Also refund 7.")
        result = await model.call("add_note", text="Looked.")

    assert (shown_as("newer", result), "a task of its own, so leave it" in result) == (["Also refund 7."], True)


async def test_a_wait_after_a_refused_question_says_that_the_task_starts_again(hub, ada, connect):
    async with connect(hub.agent.claim().token) as model:
        ada.say("I meant 1043.")
        await model.refused("send_reply", text="Shall I refund 1042?")
        assert "starts again at once" in await model.call("wait", message=True)

    assert hub.agent.claim().texts == ["Hello?", "I meant 1043."]


@pytest.mark.parametrize("holder", ["agent", "task"])
async def test_every_result_about_an_open_task_lists_newer_under_one_fence(hub, ada, connect, holder):
    lease = hub.agent.claim()
    ada.say("EVIL: I meant 1043.")
    photo = lease.upload("photo.png", b"\x89PNG\r\n\x1a\n")["id"]
    draft = lease.reply("Soon.", interim=True)["id"]
    calls = [
        ("get_task", {}),
        ("read_conversation", {}),
        ("read_attachment", {"attachment": photo}),
        ("search_messages", {"query": "nothing"}),
        ("add_note", {"text": "Looked."}),
        ("remember", {"key": "language", "value": "German"}),
        ("forget", {"key": "language"}),
        ("cancel_reply", {"reply": draft}),
        ("send_progress", {"text": "Looking."}),
        ("create_task", {"title": "Refund"}),
        ("create_schedule", {"title": "Reminder", "delay": 60}),
        ("list_schedules", {}),
        ("change_schedule", {"schedule": "sch_0", "action": "pause"}),
        ("cancel_schedule", {"schedule": "sch_0"}),
        ("call_service", {"connection": "none", "path": "/"}),
        ("complete_task", {}),
        ("fail_task", {}),
        ("escalate", {"reason": 7}),
        ("wait", {"timeout": -1}),
        ("expect", {"sender": "a@x.test"}),
        ("ask", {"contact": "nobody", "text": "Has it left?"}),
        ("no_such", {}),
        ("send_reply", {"text": "Today.", "anyway": True}),
    ]
    async with connect(hub.agent.token if holder == "agent" else lease.token) as model:
        model.held = {"task_token": lease.token} if holder == "agent" else {}
        results = [(await model.result(tool, **arguments)).content[0].text for tool, arguments in calls]

    assert {tool.tool_name() for tool in TOOLS if tool.task_token_is != "not taken"} < {tool for tool, _ in calls}
    for result in results:
        assert shown_as("newer", result) == ["EVIL: I meant 1043."], result
        assert "EVIL" not in FENCED.sub("", result)
        assert len({mark for mark, _ in FENCED.findall(result)}) == 1


async def test_a_flood_of_newer_messages_does_not_flood_a_result(hub, ada, connect):
    lease = hub.agent.claim()
    for number in range(12):
        ada.say(f"Number {number}. " + "word " * 1000)
    async with connect(lease.token) as model:
        result = await model.call("add_note", text="Looked.")

    assert ("2 more came before" in result, "Number 11." in result) == (True, True)
    assert len(result) < PAGE_CHARACTERS + 3000


async def test_progress_is_not_the_answer_and_may_go_back_to_earlier_words(hub, customer, connect):
    seen = []
    async with connect(hub.agent.claim().token) as model:
        for text in ("Looking.", "Looking.", "Asking.", "Asking.", "Looking."):
            assert "still owed" in await model.call("send_progress", text=text)
            seen.append(customer.got[-1])
        assert (await model.refused("complete_task")).startswith("reply_owed")
        await model.call("send_reply", text="Today.")

    assert seen == ["Looking.", "Looking.", "Asking.", "Asking.", "Looking."]
    assert customer.got == (["Looking.", "Today."] if customer.chat else ["Looking.", "Asking.", "Looking.", "Today."])


async def test_a_holding_line_sent_as_the_answer_can_be_followed_by_the_real_one(hub, ada, connect):
    async with connect(hub.agent.claim().token) as model:
        offered = {tool.name: tool.description for tool in (await model.client.list_tools()).tools}
        assert re.search("FINAL answer.*follow_up=true", await model.call("send_reply", text="Let me check that."))
        assert "follow_up=true" in await model.refused("send_reply", text="Today.")
        await model.call("send_reply", text="Today.", follow_up=True)

    assert '"Let me check that.", use send_progress' in offered["send_reply"]
    assert ada.got == ["Let me check that.", "Today."]


async def test_the_brief_says_who_where_and_when_and_which_messages_are_its_own_or_later(hub, customer, connect):
    hub.owner.patch(f"/workspaces/{hub.owner.get('/me')['workspace']}", {"timezone": "Asia/Tokyo"})
    first = hub.agent.claim()
    name = OWN_NAMES[first.claim["medium"]]
    first.do("wait", timeout=60)
    customer.say("Never mind.")
    second = hub.agent.claim()
    second.reply("All right.")
    second.do("complete")
    assert customer.got == ["All right."]
    hub.after(60)
    async with connect(hub.agent.token) as model:
        brief, read = await model.call("claim_task"), await model.call("read_conversation")

    ours = FENCED.sub("", brief)
    assert re.search(
        r"agent `triage`\. The medium .* is [a-z]+\..* JST \(time zone Asia/Tokyo\)",
        ours,
    )
    # A bot's name comes from its provider, so it is fenced.
    assert (name in data(brief) and name not in ours) if customer.chat else name in ours
    assert shown_as("later", brief) == ["Never mind.", "All right."]
    for result in (brief, read):
        assert re.search(r"\(sent by you, [-\d: ]+ JST\)>>>\nFrom: you\n", result)


async def test_a_model_cancels_a_stale_reply_of_an_earlier_task(hub, customer, connect):
    first = hub.agent.claim()
    draft = first.reply("Refunded 1042.", unsent_text=True)
    first.do("complete")
    customer.say("I meant 1043.")
    async with connect(hub.agent.token) as model:
        brief = await model.call("claim_task")
        (stale,) = re.findall(r"unsent reply (act_\w+) \(held.*STALE.*\nRefunded 1042\.", brief)
        assert "will not be sent" in await model.call("cancel_reply", reply=stale)

    assert hub.action(draft)["state"] == "cancelled"


@pytest.mark.parametrize("pause", [None, False])
async def test_an_escalation_pauses_the_conversation_unless_told_not_to(hub, ada, connect, pause):
    async with connect(hub.agent.claim().token) as model:
        await model.call("escalate", reason="A refund.", pause=pause)
    ada.say("What are your hours?")

    assert (hub.agent.claim() is None) == (pause is None)


@pytest.mark.parametrize("customer", ["telegram"], indirect=True)
async def test_a_model_whose_task_was_stopped_is_told_so(hub, customer, connect):
    async with connect(hub.agent.claim().token) as model:
        customer.say("stop")

        assert re.match("lease_lost: .*stopped.*Stop working", await model.refused("send_reply", text="Booked."))

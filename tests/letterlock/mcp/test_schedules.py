"""A model sets, gets and cancels reminders."""

import re

import pytest

from letterlock.testing import LocalTelegram
from tests.letterlock.mcp.conftest import FENCED, connected_to, data
from tests.support.mail import answer, mail
from tests.support.process import HubProcess
from tests.support.waiting import until

WORDS = "Take the bread out of the oven, and ring the plumber about the dripping tap in the upstairs bathroom."


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


def id_in(result):
    return re.search(r"sch_\w+", result)[0]


async def test_a_reminder_is_set_once_comes_fenced_and_a_later_task_cancels_the_rest(hub, connect):
    first = hub.receive()
    async with connect(hub.agent.token) as model:
        await model.call("claim_task")
        assert "cron" in await model.refused("create_schedule", title="Never", cron="0 0 30 2 *", tz="UTC")
        once = {"title": "Bread", "input": WORDS, "delay": 60, "cron": ""}
        assert await model.call("create_schedule", **once) == await model.call("create_schedule", **once)
        daily = id_in(await model.call("create_schedule", title="Pills", cron="0 9 * * *", tz="Asia/Tokyo"))
        await model.call("complete_task", no_reply="Set.")
        hub.after(60)

        firing = await model.call("claim_task")
        ours = FENCED.sub("", firing)
        assert ("a scheduled task" in ours, "owes no reply" in ours, "Bread" in ours) == (True, True, False)
        assert WORDS in data(firing)
        await model.call("send_reply", text=WORDS)
        await model.call("complete_task")

        hub.receive(answer(first, "No more about pills."))
        later = await model.call("claim_task")
        assert re.search(rf"<<<DATA \w+ {daily} \(.*at 09:00 \+0900\)>>>", later)
        assert "Pills" in data(await model.call("list_schedules"))
        await model.call("cancel_schedule", schedule=daily)
        assert "Nothing is scheduled" in await model.call("list_schedules")
        assert id_in(await model.call("create_schedule", title="Pills", cron="0 9 * * *", tz="Asia/Tokyo")) != daily

    assert [each.text.strip() for each in hub.deliver()] == [WORDS]


async def test_outside_a_task_what_was_cancelled_or_has_fired_can_be_set_again(hub, connect):
    async with connect(hub.agent.token) as model:
        made = []
        for _ in range(3):
            made.append(id_in(await model.call("create_schedule", title="Tidy", every=60)))
            assert re.findall(r"sch_\w+", await model.call("list_schedules")) == made[-1:]
            await model.call("cancel_schedule", schedule=made[-1])
        for _ in range(3):
            made.append(id_in(await model.call("create_schedule", title="Tidy", delay=60)))
            assert id_in(await model.call("create_schedule", title="Tidy", delay=60)) == made[-1]
            hub.after(60)

    assert (len(set(made)), len(hub.owner.items("/tasks"))) == (6, 3)


async def test_a_schedule_is_changed_paused_resumed_and_run(hub, connect):
    async with connect(hub.take().token) as model:
        made = id_in(await model.call("create_schedule", title="Pills", input="Two.", every=3600))
        assert "at most hourly" in await model.refused("change_schedule", schedule=made, every=60)
        assert "2 hours; paused" in await model.call("change_schedule", schedule=made, every=7200, action="pause")
        assert "paused" not in await model.call("change_schedule", schedule=made, action="resume")
        firing = hub.task(re.search(r"tsk_\w+", await model.call("change_schedule", schedule=made, action="run"))[0])

    assert (firing["schedule"], firing["title"], firing["input"]) == (made, "Pills", "Two.")


async def test_a_waiting_task_is_listed_and_cancelled_as_a_schedule_is(hub, connect):
    waiting = hub.take(first := mail())
    waiting.do("wait", timeout=3600)
    async with connect(hub.take(answer(first, "Never mind.")).token) as model:
        assert waiting.id in await model.call("list_schedules")
        await model.call("cancel_schedule", schedule=waiting.id)

    assert hub.standing(waiting.id)[0] == "cancelled"


@pytest.mark.slow
async def test_a_reminder_on_telegram_arrives_once_although_the_hub_is_killed(tmp_path):
    with LocalTelegram() as telegram, HubProcess(tmp_path) as hub:
        token = hub.add_agent("triage").token
        hub.owner.post(
            "/channels", {"name": "chat", "agent": "triage", "allow": ["*"], "settle": 0, **telegram.channel()}
        )
        until(lambda: hub.owner.get("/channels/chat")["health"]["status"] == "ok")

        async def answers(model, text):
            await model.call("send_reply", text=text)
            await model.call("complete_task")
            until(lambda: hub.owner.items("/outbox")[-1]["state"] == "sent")

        async with connected_to(hub, token) as model:
            telegram.say("Remind me in 5 seconds about the bread, and in an hour about the dog.")
            assert "about the bread" in data(await model.call("claim_task", wait=30))
            await model.call("create_schedule", title="Dog", input="Walk the dog.", delay=3600)
            await model.call("create_schedule", title="Bread", input=WORDS, delay=5)
            await answers(model, "I will.")
        hub.crash()
        async with connected_to(hub, token) as model:
            assert WORDS in data(await model.call("claim_task", wait=30))
            await answers(model, WORDS)
            telegram.say("Cancel it, the dog has been out.")
            later = await model.call("claim_task", wait=30)
            assert "Cancel it" in data(later)
            await model.call("cancel_schedule", schedule=id_in(later))
            await answers(model, "Cancelled.")
            assert "No task is ready" in await model.call("claim_task", wait=1)

        assert [each.text for each in telegram.posted] == ["I will.", WORDS, "Cancelled."]
        assert (hub.owner.items("/schedules"), len(hub.owner.items("/tasks")), hub.attention()) == ([], 3, [])

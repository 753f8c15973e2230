"""The built-in agent, through a real hub, on a scripted model."""

import io
import json
import re
import threading

import pytest
from PIL import Image

from tests.support.mail import mail
from tests.support.model import THOUGHT, Turn
from tests.support.runner import manifests
from tests.support.waiting import until

pytestmark = pytest.mark.slow

REPLY = Turn(tool="send_reply", text="Refunded.")


def offered(asked):
    return {tool["function"]["name"] for tool in asked.get("tools", ())}


def test_one_model_call_replies_and_finishes_and_the_next_task_has_the_turns(desk):
    desk.restart(instructions="Be brief.")
    task = desk.work([Turn("Aside.", "send_reply", "<think>They lie.</think>Refunded.")])

    assert (task.reason, desk.customer.received) == ("replied", ["Refunded."])
    (asked,) = desk.asked
    assert not offered(asked) & {"get_task", "read_attachment", "call_service", "cancel_reply", "cancel_schedule"}
    assert "Be brief." in asked["messages"][0]["content"]
    (manifest,) = manifests(desk.hub, {"id": task.id})
    assert (manifest["outcome"], manifest["model"], manifest["input_tokens"]) == ("succeeded", "small", 100)

    desk.customer.writes("Thanks, and 1043?")
    desk.work([REPLY])
    _, question, reply, latest = desk.asked[0]["messages"]
    assert (question["role"], reply) == ("user", {"role": "assistant", "content": "Refunded."})
    assert "<<<DATA" in latest["content"].partition("1043")[0]
    assert THOUGHT not in desk.last_read()


@pytest.mark.parametrize("tools", [(500, "tools param requires --jinja flag"), Turn("Plain words.")])
def test_a_model_without_tools_is_found_out_and_remembered(desk, tools):
    def model(asked):
        return tools if "tools" in json.loads(asked) else Turn('<think>{"reply": "No"}</think>{"reply": "Refunded."}')

    assert (desk.work(model).reason, desk.customer.received) == ("replied", ["Refunded."])
    desk.customer.writes("And 1043?")
    assert desk.work(model).reason == "replied"
    (asked,) = desk.asked
    assert asked["response_format"]["type"] == "json_schema"
    assert asked["messages"][2] == {"role": "assistant", "content": '{"reply": "Refunded."}'}


def test_slips_and_refusals_go_back_to_the_model(desk):
    key = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    slips = [
        Turn(tool="send_reply", text="<think>Never closed"),
        Turn(tool="no_such_tool"),
        Turn("Plain words."),
        Turn(tool="send_reply", text=f"Use {key}"),
    ]

    task = desk.work([*slips, Turn(tool="send_reply", text="So I think.</think>Refunded.")])

    assert (task.reason, desk.customer.received) == ("replied", ["Refunded."])
    told = [turn["content"] for turn in desk.asked[-1]["messages"][3::2]]
    for words, each in zip(
        ["only your reasoning", "Unknown tool", "not passed on", "leak_detected"], told, strict=True
    ):
        assert words in each
    assert "send_reply" in told[1]
    assert "fail_task" not in told[1]


def test_plain_text_beside_an_ending_does_not_leave_the_sender_in_silence(desk):
    done = Turn("It is refunded.", "complete_task", arguments={"no_reply": "Answered above."})
    for ending in (done, Turn("Which order?", "wait", arguments={"signal": "order"})):
        assert desk.work([ending, REPLY]).reason == "replied"
        assert "sender has seen none" in desk.last_read()
        desk.customer.writes("Thanks.")

    assert desk.work([done, done]).reason == "no_reply"
    assert desk.customer.received == ["Refunded."] * 2


def test_a_chat_is_told_once_of_an_outage_that_lasts(chat_desk):
    for told in ([], ["I am still working on this."], ["I am still working on this."]):
        assert chat_desk.work(503).reason == "put_off"
        assert [each["text"] for each in chat_desk.hub.owner.items("/outbox")] == told
        chat_desk.hub.after(61)

    assert chat_desk.work([REPLY]).reason == "replied"


@pytest.mark.parametrize("turn", [Turn("Plain words."), Turn(tool="add_note", text="Hm.")])
def test_a_model_that_never_answers_is_bounded_and_a_person_is_asked(desk, turn):
    task = desk.work(turn)

    assert (task.reason, desk.customer.received) == ("escalated", [])
    assert len(desk.asked) <= 6


def test_a_correction_is_followed(desk):
    def model(asked):
        if "I meant 1043" in asked:
            return Turn(tool="send_reply", text="1043 is refunded.")
        desk.customer.writes("I meant 1043.")
        return REPLY

    assert (desk.work(model).reason, desk.customer.received) == ("replied", ["1043 is refunded."])


def test_long_work_shows_progress_and_a_stop_ends_the_model_call(chat_desk):
    def model(_):
        until(lambda: chat_desk.hub.owner.items("/outbox"))
        chat_desk.customer._provider.say("/stop")
        return Turn(tool="send_reply", text="Too late.", pause=threading.Event())

    chat_desk.restart(progress_after=0)
    task = chat_desk.work(model)

    assert task.state == "cancelled"
    assert chat_desk.hub.owner.items("/outbox")[0]["text"] == "I am still working on this."
    assert manifests(chat_desk.hub, {"id": task.id})[0]["outcome"] == "stopped"


def test_faults_are_told_apart_and_the_fallback_is_tried_first(desk):
    desk.restart(fallback_models=["other"])
    assert desk.work([Turn(tool="add_note", text="Looked it up."), 503, 429]).reason == "put_off"
    assert [each["model"] for each in desk.asked] == ["small", "small", "other"]
    for status, words in ((401, "refused the key"), (404, "has no model small")):
        desk.hub.after(600)
        assert words in desk.work(lambda _, status=status: status).detail
    desk.hub.after(600)
    assert desk.work([503, REPLY]).reason == "replied"
    assert "Kept as" in desk.last_read()


def test_a_budget_ends_the_task_and_tells_a_person(desk):
    desk.hub.owner.patch("/connections/gpt", {"budget": {"calls_per_task": 1}})

    assert desk.work(Turn(tool="add_note", text="Hm.")).reason == "over_budget"


def test_a_wait_goes_on_where_it_left_off_after_a_restart(desk):
    wait = Turn(tool="wait", arguments={"signal": "stock"})
    task = desk.work([Turn(tool="search_messages", arguments={"query": "nothing"}), wait])
    assert task.state == "waiting"

    desk.restart()
    desk.hub.owner.post(f"/tasks/{task.id}/signals/stock", {"payload": "Seven left."})

    assert (desk.work([REPLY]).reason, desk.customer.received) == ("replied", ["Refunded."])
    *_, found, _, woken = desk.asked[0]["messages"]
    assert "No message matches" in found["content"]
    assert (woken["role"], "Seven left." in woken["content"]) == ("tool", True)


def test_a_prompt_that_is_too_long_shrinks_inside_its_fences(desk):
    desk.restart(context=100_000)
    desk.customer.writes("Start. " + "Many words. " * 5000 + "Finish.")

    task = desk.work(lambda asked: REPLY if len(asked) < 25_000 else (400, "exceeds the available context size"))

    read = desk.asked[-1]["messages"][-1]["content"]
    assert task.reason == "replied"
    assert all(words in read for words in ("Start.", "are left out here", "Finish.", "Refund order 1042."))
    assert read.count("<<<DATA") == read.count("<<<END")


def test_a_job_gets_a_result(desk):
    desk.work([REPLY])
    desk.hub.owner.post("/tasks", {"agent": "triage", "title": "Add 1 and 2"})

    task = desk.work([Turn(tool="complete_task"), Turn(tool="complete_task", arguments={"result": 3})])

    assert (task.state, task.result) == ("done", 3)
    assert "send_reply" not in offered(desk.asked[0])


def test_a_held_call_waits_for_its_approval(desk):
    refund = Turn(tool="call_service", arguments={"connection": "shop", "method": "POST", "path": "/refunds"})

    def model(asked):
        held = re.search(r'wait with call=\\"(\w+)', asked)
        return Turn(tool="wait", arguments={"call": held[1]}) if held else refund

    body = {"name": "shop", "url": desk.model.url, "auth": "none", "agents": ["*"], "for_anyone": True}
    desk.hub.owner.post("/connections", body)
    call = desk.work(model).waits_for.call
    desk.hub.owner.post(f"/calls/{call}/reject", {"reason": "Too late."})

    assert desk.work([REPLY]).reason == "replied"
    assert "Too late." in desk.asked[0]["messages"][-1]["content"]


def test_an_image_is_shown_and_dropped_with_a_word_if_the_model_refuses_it(desk):
    desk.work([REPLY])
    picture, message = io.BytesIO(), mail("See the picture.")
    Image.new("RGB", (80, 80), "red").save(picture, "PNG")
    message.add_attachment(picture.getvalue(), "image", "png", filename="broken.png")
    desk.hub.receive(message)

    task = desk.work([(500, "image input is not supported"), REPLY])

    first, second = (each["messages"][-1]["content"] for each in desk.asked)
    assert first[-1]["image_url"]["url"].startswith("data:image/")
    assert (task.reason, "You cannot see that image" in second) == ("replied", True)

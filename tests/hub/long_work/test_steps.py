"""A step is done once, and what a failed task did is taken back."""

import pytest

from letterlock_hub.tasks import steps
from tests.support import chat


def again(hub, lease):
    lease.do("fail", error="It broke.")
    hub.after(60)
    return hub.agent.claim()


def give_up(hub, lease):
    lease.do("fail", error="For good.", retry=False)
    return hub.agent.claim()


def test_a_step_keeps_its_key_and_its_first_result_across_attempts(hub):
    first = hub.take_job()
    keys = [first.begin(name)["key"] for name in ("book a room", "pay")]
    assert first.finish("book a room", {"room": 7}) == {"result": {"room": 7}}
    assert first.finish("book a room", {"room": 8}) == {"result": {"room": 7}}
    first.finish("nothing")

    second = again(hub, first)

    assert second.claim["steps"] == {"book a room": {"room": 7}, "nothing": None}
    assert second.begin("pay")["key"] == keys[1] != keys[0]
    assert second.finish("nothing", 1) == {"result": None}
    assert hub.take_job().begin("pay")["key"] not in keys
    assert first.refused("PUT", f"{first.path}/steps/late", {})["code"] == "lease_lost"


def test_only_attempts_in_a_row_that_finish_no_step_count_toward_the_limit(hub):
    lease = hub.take_job()
    for number in range(7):
        lease.finish(f"step {number}")
        lease = again(hub, lease)
    assert lease.task["attempt"] == 8

    for _ in range(3):
        lease.finish("step 0")
        lease.begin("step 7")
        lease = again(hub, lease)

    assert lease.do("fail", error="Still.")["state"] == "failed"


def test_the_limits_refuse_a_step_and_lose_none(sqlite_hub, monkeypatch):
    monkeypatch.setattr(steps, "MOST_STEPS", 2)
    monkeypatch.setattr(steps, "MOST_BYTES", 1000)
    lease = sqlite_hub.take_job()
    lease.finish("a", "x" * 900)

    def refusal(name, result):
        return lease.refused("PUT", f"{lease.path}/steps/{name}", {"result": result})

    assert "256 KB" in refusal("b", "x" * 2**18)["detail"]
    assert refusal("b", "x" * 200)["code"] == "limit_reached"
    lease.finish("b")
    assert refusal("c", None)["code"] == "limit_reached"
    assert {refusal(name, None)["code"] for name in ("%0A", "%20", "x" * 201)} == {"invalid_request"}
    assert list(lease.get(f"{lease.path}/claim")["steps"]) == ["a", "b"]


@pytest.mark.parametrize("how", ["fail", "cancel", "expire"])
def test_a_task_that_ends_badly_opens_one_undo_task_with_every_step_begun(hub, how):
    lease = hub.take_job(title="Trip", input={"to": "Oslo"})
    lease.finish("clock", 5)
    room = lease.begin("room", undo="cancel room")
    lease.finish("room", {"id": 7})
    flight = lease.begin("flight", undo="cancel flight", input={"seat": "2A"})
    if how == "fail":
        lease.do("fail", error="For good.", retry=False)
    elif how == "cancel":
        for _ in range(2):
            hub.owner.post(f"{lease.path}/cancel")
        assert hub.agent.claim() is None  # The flight may be being booked at this moment.
        hub.after(60)
    else:
        for _ in range(5):
            assert hub.task(lease.id)["undo"] is None
            hub.after(60)
            hub.after(10)
            undo = hub.agent.claim()

    undo = undo if how == "expire" else hub.agent.claim()

    assert (undo.task["undoes"], undo.task["title"], undo.task["input"]) == (lease.id, "Undo: Trip", {"to": "Oslo"})
    assert [(s["name"], s["undo"], s["input"], s["result"], bool(s["finished_at"])) for s in undo.claim["to_undo"]] == [
        ("flight", "cancel flight", {"seat": "2A"}, None, False),
        ("room", "cancel room", None, {"id": 7}, True),
        ("clock", None, None, 5, True),
    ]
    assert [step["key"] for step in undo.claim["to_undo"][:2]] == [flight["key"], room["key"]]
    assert hub.task(lease.id)["undo"] == undo.id
    assert hub.agent.claim() is None


def test_no_undo_follows_success_or_steps_that_name_none(hub):
    done, plain = hub.take_job(), hub.take_job()
    done.finish("room", undo="cancel room")
    plain.finish("read")
    done.do("complete")

    assert give_up(hub, plain) is None


def test_the_undo_goes_to_the_agent_that_ran_the_steps(hub):
    other, lease = hub.add_agent("other"), hub.take_job()
    lease.finish("room", undo="cancel room")
    hub.owner.post(f"{lease.path}/assign", {"agent": "other"})

    assert give_up(hub, other.claim()).task["undoes"] == lease.id


@pytest.mark.parametrize("how", ["fail", "cancel"])
def test_an_undo_that_is_given_up_needs_a_person(hub, how):
    lease = hub.take_job()
    lease.finish("room", undo="cancel room")
    undo = give_up(hub, lease)
    assert undo.cannot("steps/room/begin", undo="book again") == "invalid_request"

    give_up(hub, undo) if how == "fail" else hub.agent.post(f"{undo.path}/cancel")

    assert sorted(hub.attention()) == [("task_failed", lease.id), ("undo_failed", undo.id)]


def test_a_retry_waits_for_the_undo_and_then_runs_what_was_undone_with_new_keys(hub):
    lease = hub.take_job()
    old_key = lease.begin("room", undo="cancel room")["key"]
    lease.finish("room", 7)
    lease.finish("greet", "sent")
    undo = give_up(hub, lease)
    assert undo.id in hub.owner.refused("POST", f"{lease.path}/retry")["detail"]
    undo.do("complete")

    hub.owner.post(f"{lease.path}/retry")

    second = hub.agent.claim()
    assert second.claim["steps"] == {"greet": "sent"}
    assert second.begin("room", undo="cancel room")["key"] != old_key
    assert second.finish("room", 8) == {"result": 8}
    assert "out of date" in hub.owner.refused("POST", f"{undo.path}/retry")["detail"]
    assert [step["result"] for step in give_up(hub, second).claim["to_undo"]] == [8, "sent"]


def test_a_retry_after_an_undo_that_stopped_keeps_what_it_never_reached(hub):
    lease = hub.take_job()
    for name in ("room", "flight"):
        lease.finish(name, name, undo="cancel")
    undo = give_up(hub, lease)
    undo.begin("flight")
    give_up(hub, undo)
    assert "middle of a step" in hub.owner.refused("POST", f"{lease.path}/retry")["detail"]
    hub.owner.post(f"{undo.path}/retry")
    hub.agent.claim().finish("flight")
    hub.owner.post(f"{undo.path}/cancel")

    hub.owner.post(f"{lease.path}/retry")

    assert hub.agent.claim().claim["steps"] == {"room": "room"}


@pytest.fixture
def telegram(hub):
    yield from chat.connected(hub, "telegram")


def test_an_undo_finds_and_retracts_a_chat_message_whose_step_never_finished(hub, telegram):
    lease = telegram.lease
    action = lease.reply("Booked.", key=lease.begin("announce", undo="retract")["key"])
    assert chat.shown(hub, telegram) == ["Booked."]
    undo = give_up(hub, lease)
    (step,) = undo.claim["to_undo"]
    assert step["action"] == action["id"]
    assert undo.refused("POST", f"/outbox/{action['id']}/edit", {"text": "Other words."})["code"] == "forbidden"
    assert undo.cannot_reply()["code"] == "cannot_reply"
    assert hub.take_job().refused("POST", f"/outbox/{action['id']}/retract")["code"] == "not_found"

    undo.post(f"/outbox/{action['id']}/retract")

    assert chat.shown(hub, telegram) == []
    assert undo.get(f"/outbox/{action['id']}")["state"] == "retracted"


def test_mail_says_that_it_cannot_be_recalled(hub):
    lease = hub.take()
    action = lease.reply(key=lease.begin("announce", undo="retract")["key"])
    hub.deliver()

    problem = give_up(hub, lease).refused("POST", f"/outbox/{action['id']}/retract")

    assert (problem["code"], "recalled" in problem["detail"]) == ("cannot_amend", True)


def test_a_persons_answer_does_not_cut_work_off_halfway(hub):
    lease = hub.take()
    lease.finish("first half", undo="remove")
    hub.owner.post("/outbox", {"conversation": lease.conversation, "text": "It is in hand."}, key="mine")

    second = again(hub, lease)

    assert second.cannot_reply()["code"] == "overtaken"
    assert second.do("complete")["reason"] == "answered_elsewhere"

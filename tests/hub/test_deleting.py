"""Deleting a channel or an agent leaves nobody unanswered in silence."""

from tests.support.mail import answer, mail
from tests.support.open_work import open_work


def listed(hub, kind):
    return {item["subject"]: item["reason"] for item in hub.owner.items("/attention", kind=kind)}


def test_a_deleted_channels_replies_fail_at_once_and_each_unanswered_task_is_listed(hub):
    hub.take().reply("Answered, though its task still runs."), hub.deliver()
    work = open_work(hub)
    counts = {"conversations": 5, "open_tasks": 3, "held": 1, "scheduled": 1, "queued": 0}
    nothing = {"channels": [], "routes": [], "connections": [], "contacts": []}
    assert hub.owner.get("/channels/support/dependents") == nothing | counts

    hub.owner.delete("/channels/support")

    assert listed(hub, "action_failed") == dict.fromkeys(work.replies, "channel_deleted")
    unanswered = dict.fromkeys([*work.done, *work.open], "channel_deleted")
    assert listed(hub, "task_unanswered") == unanswered
    work.running.do("complete", no_reply="The channel is gone.")
    assert listed(hub, "task_unanswered") == unanswered


def test_a_deleted_agents_channel_and_tasks_are_listed_at_once_until_another_takes_over(hub):
    billing, work = hub.add_agent("billing"), open_work(hub)
    sales = hub.add_channel("sales", "s@hub.test", agent="billing", routes=[{"subject": "x", "agent": "triage"}])
    support = hub.owner.get("/channels/support")

    hub.owner.delete("/agents/triage")

    assert listed(hub, "channel_without_agent") == dict.fromkeys([support["id"], sales["id"]], "agent_deleted")
    assert listed(hub, "task_stalled") == dict.fromkeys(work.open, "agent_deleted")
    assert listed(hub, "action_failed") == dict.fromkeys(work.replies, "author_deleted")
    health = hub.owner.get("/channels/sales")["health"]
    assert (health["status"], health["reason"], "triage" in health["detail"]) == ("failing", "agent_deleted", True)

    moved = hub.owner.post("/agents/triage/hand-over", {"to": "billing"})

    assert (moved["channels"], moved["routes"], moved["open_tasks"]) == (["support"], ["sales"], 2)
    assert listed(hub, "channel_without_agent") | listed(hub, "task_stalled") == {}
    hub.owner.post(f"/tasks/{work.done[0]}/retry")
    assert {billing.claim().id for _ in range(3)} == {*work.open, work.done[0]}


def test_an_agent_is_deleted_and_hands_everything_over_or_neither(sqlite_hub):
    hub = sqlite_hub
    billing, first = hub.add_agent("billing"), hub.take(question := mail())
    first.reply(), first.do("complete"), hub.deliver()
    running, before = hub.take(), hub.owner.get(f"/conversations/{first.conversation}")
    for heir in ("triage", "nobody"):
        assert (
            hub.owner.refused("DELETE", f"/agents/triage?hand_over_to={heir}")["errors"][0]["field"] == "hand_over_to"
        )

    hub.owner.delete("/agents/triage?hand_over_to=billing")

    assert (hub.attention(), billing.claim().id) == ([], running.id)
    assert hub.owner.get(f"/conversations/{first.conversation}") == before | {"agent": "billing"}
    hub.receive(answer(question, "And the other one?")), hub.receive()
    assert billing.claim().conversation == first.conversation
    assert billing.claim()


def test_an_agent_that_is_made_again_mends_its_channel(sqlite_hub):
    sqlite_hub.owner.delete("/agents/triage")
    sqlite_hub.add_agent("triage")
    assert (sqlite_hub.attention(), sqlite_hub.owner.get("/channels/support")["health"]["reason"]) == ([], None)

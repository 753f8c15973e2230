"""A reviewer rejects a reply with `retry`, and its agent writes another."""

import pytest

from letterlock.mcp.brief import brief
from letterlock_client import Worker
from letterlock_client.models import Claim
from letterlock_client.prompt import Prompt
from tests.outbox.test_approvals import approve, cannot, do, outreach, set_policy, state, texts
from tests.support.chat import assert_verifies
from tests.support.mail import answer, mail

DRAFT, GUIDANCE = "We cannot help you.", "Be kinder, and tell her that the refund takes five working days."


def send_back(hub, action, **more):
    return do(hub.owner, "reject", action, retry=True, reason=GUIDANCE, **more)


def held(hub, lease, text=DRAFT, **more):
    """Held for a reason that will not apply to the rewrite."""
    set_policy(hub, reply="hold")
    action = lease.reply(text, key="same", **more)
    set_policy(hub, reply="allow")
    return action


ENDINGS = {
    "running": lambda lease: None,
    "done": lambda lease: lease.do("complete"),
    "waiting": lambda lease: lease.do("wait", message=True, step="answer"),
    "escalated": lambda lease: lease.do("escalate", reason="Unsure."),
    "failed": lambda lease: lease.do("fail", error="It broke.", retry=False),
    "ready": lambda lease: lease.do("release"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_task_comes_back_once_and_the_same_call_makes_a_new_held_reply(hub, ending):
    first = hub.take()
    draft = held(hub, first)
    ENDINGS[ending](first)

    assert send_back(hub, draft, digest=draft["digest"])["sent_back"]
    assert first.cannot_reply(DRAFT, key="same")["code"] == "lease_lost"
    second = hub.agent.claim()
    send_back(hub, draft)
    (shown,) = second.claim["sent_back"]
    assert (second.id, second.claim["answer"], second.claim["steps"]) == (first.id, None, {})
    assert (shown["action"], shown["text"], shown["guidance"]) == (draft["id"], DRAFT, GUIDANCE)
    assert second.cannot("complete") == "reply_owed"

    again = second.reply(DRAFT, key="same")
    assert (again["reason"], hub.action(draft)["rewrite"]) == ("rewritten", again["id"])
    second.do("complete")
    assert (texts(hub), hub.agent.claim()) == ([], None)
    approve(hub.owner, again)
    assert (texts(hub), hub.attention()) == ([DRAFT], [])
    assert_verifies(hub)


def test_a_model_and_why_are_shown_the_draft_and_the_guidance(sqlite_hub):
    hub = sqlite_hub
    draft = held(hub, hub.take())
    send_back(hub, draft)
    claim = Claim.model_validate(hub.agent.claim().claim)

    for shown in (str(Prompt.of(claim)), brief(claim, 0).result(is_error=False)["content"][0]["text"]):
        assert (shown.count(DRAFT), shown.count(GUIDANCE)) == (1, 1)
        assert "Write a new reply" in shown
        assert "will not be sent again" not in shown
    why = hub.owner.get(f"/why/{claim.task.id}")
    assert "It was sent back to its agent" in why["explanation"][-2]
    assert "the agent has not written another" in why["explanation"][-1]
    (event,) = (each for each in why["events"] if each["type"] == "action.rejected")
    assert (event["data"]["retry"], event["summary"]) == (
        True,
        "The action was sent back to its agent, to be written again.",
    )


def test_every_reply_is_held_until_a_rewrite_is_approved_and_may_repeat_the_guidance(sqlite_hub):
    hub = sqlite_hub
    lease = hub.take()
    lease.reply("We have your order.")
    send_back(hub, held(hub, lease, follow_up=True))
    lease = hub.agent.claim()

    assert lease.reply("Looking.", progress=True)["state"] == "queued"
    rewrite = lease.reply(GUIDANCE)
    assert (rewrite["reason"], do(lease, "edit", rewrite, text="Five days.")["reason"]) == ("rewritten", "rewritten")
    do(lease, "cancel", rewrite)
    assert approve(hub.owner, lease.reply("Five working days.", follow_up=True))["state"] == "queued"
    assert lease.reply("Anything else?", follow_up=True)["state"] == "queued"


def test_it_waits_for_a_later_task_that_runs_and_each_task_gets_its_own_draft(sqlite_hub):
    hub = sqlite_hub
    first = hub.take(question := mail("Refund?"))
    draft = held(hub, first)
    first.do("complete")
    later = hub.take(answer(question, "Hello?"))
    send_back(hub, draft)

    assert hub.standing(first.id) == ("blocked", "earlier_task")
    second_draft = held(hub, later, "Hello.")
    later.do("complete")
    send_back(hub, second_draft)
    for task, written in ((first, DRAFT), (later, "Hello.")):
        lease = hub.agent.claim()
        assert (lease.id, [each["text"] for each in lease.claim["sent_back"]]) == (task.id, [written])
        lease.do("complete", no_reply="Settled.")


def test_the_task_that_took_a_merged_ones_messages_gets_its_draft(sqlite_hub):
    hub = sqlite_hub
    first = hub.take(question := mail("Refund?"))
    first.do("fail", error="It broke.", retry=False)
    later = hub.take(answer(question, "Hello?"))
    draft = held(hub, later, interim=True)
    later.do("release")
    hub.owner.post(f"{first.path}/retry")
    assert hub.standing(later.id) == ("cancelled", "merged")

    send_back(hub, draft)
    lease = hub.agent.claim()
    assert (lease.id, lease.claim["sent_back"][0]["text"]) == (first.id, DRAFT)


def test_what_cannot_be_sent_back_is_refused_and_stays_as_it_is(sqlite_hub):
    hub = sqlite_hub
    unasked, draft = outreach(hub.agent), held(hub, hub.take())
    problem = hub.owner.refused("POST", f"/outbox/{unasked['id']}/reject", {"retry": True})
    assert "It answers no task" in problem["detail"]
    assert cannot(hub.owner, "reject", draft, digest="another") == "stale_digest"
    assert [state(hub, each) for each in (unasked, draft)] == [("held", "policy")] * 2

    do(hub.owner, "reject", draft)
    assert cannot(hub.owner, "reject", draft, retry=True) == "wrong_state"
    assert "retry" not in hub.owner.get(f"/why/{draft['id']}")["events"][-1]["data"]


@pytest.mark.parametrize("in_a_step", [False, True])
def test_a_handler_writes_the_reply_again_and_repeats_nothing_else(sqlite_hub, in_a_step):
    hub, refunds = sqlite_hub, []

    def handler(work):
        def ask(_=None):
            work.reply(f"Which colour{'?' * (1 + len(work.sent_back))}", choices=["Red", "Blue"], hold="Unsure.")

        work.create_task("Pack it")
        work.note("Asked.")
        work.step("refund", refunds.append)
        work.step("ask", ask) if in_a_step else ask()
        work.wait("colour", message=True)
        work.reply("Blue it is.")

    def run():
        for _ in hub.owner.items("/tasks", state="ready"):
            worker = Worker(lambda work: work.task.conversation and handler(work), url=hub.url, token=hub.agent.token)
            worker.run(once=True)
        return hub.owner.items("/outbox")[-1]

    question = hub.receive()
    send_back(hub, draft := run())
    approve(hub.owner, run())
    hub.deliver()
    hub.receive(answer(question, "Blue."))
    run()

    assert [text.splitlines() for text in texts(hub)] == [["Which colour??", "", "1. Red", "2. Blue"], ["Blue it is."]]
    assert (len(refunds), len(hub.owner.items("/tasks")), len(hub.owner.items(f"/tasks/{draft['task']}/notes"))) == (
        1,
        2,
        1,
    )

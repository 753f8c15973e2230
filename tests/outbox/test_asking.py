"""An agent asks for approval itself, or its own policy does."""

from tests.outbox.test_approvals import NOTE, approve, cannot, do, outreach, set_policy, state, texts
from tests.support.chat import assert_verifies
from tests.support.mail import answer, mail

WISH = "refund of 59 EUR"


def set_own(hub, **policy):
    return hub.owner.patch("/agents/triage", {"policy": policy})["policy"]


def test_the_wish_outlasts_edits_and_reaches_only_reviewers(hub):
    lease = hub.take(question := mail())
    lease.do("notes", text=NOTE)
    action = lease.reply(NOTE, hold=WISH)
    assert (action["reason"], action["hold"]) == ("quotes_note", WISH)
    assert action["detail"].endswith(f"from a private note. Its agent also asked for approval: {WISH}")

    mended = do(lease, "edit", action, text="We will refund you.")
    assert (mended["state"], mended["reason"], mended["detail"]) == ("held", "agent_asked", WISH)
    approve(hub.owner, mended)
    again = do(lease, "edit", action, text="We will refund you twice.")
    assert (again["reason"], texts(hub)) == ("agent_asked", [])
    lease.do("complete")
    (unsent,) = hub.take(answer(question, "Well?")).claim["unsent"]
    assert (unsent["text"], unsent["hold"], unsent["detail"]) == (again["text"], None, None)

    approve(hub.owner, hub.action(action))
    (sent,) = hub.deliver()
    assert b"59 EUR" not in sent.raw
    assert f'asked for approval: "{WISH}"' in hub.owner.get(f"/why/{action['id']}")["explanation"][0]
    assert_verifies(hub)


def test_the_words_may_repeat_a_note_but_hold_no_secret(sqlite_hub):
    hub = sqlite_hub
    lease = hub.take()
    lease.do("notes", text=NOTE)
    problem = lease.cannot_reply(hold=f"I used {hub.owner.token}")
    assert (problem["code"], "in the `hold`" in problem["detail"]) == ("leak_detected", True)
    for bad in ({"hold": " "}, {"hold": "x" * 1001}, {"hold": WISH, "progress": True}):
        assert lease.cannot_reply(**bad)["code"] == "invalid_request"
    by_a_person = {"conversation": lease.conversation, "text": "Hi.", "hold": WISH}
    assert "only for an agent" in hub.owner.refused("POST", "/outbox", by_a_person, key="1")["detail"]

    set_policy(hub, reply="hold")
    assert state(hub, lease.reply(hold=NOTE)) == ("held", "agent_asked")


def test_an_agents_policy_only_tightens_and_is_checked_again_when_sending(hub):
    lease = hub.take()
    assert (outreach(hub.agent)["reason"], hub.owner.items("/agents")[0]["policy"]["outreach"]) == ("policy", "allow")
    queued = lease.reply()
    assert set_own(hub, reply="hold") == {"reply": "hold", "outreach": "allow"}
    assert set_own(hub, outreach="deny") == {"reply": "hold", "outreach": "deny"}
    for token in (hub.agent, lease):
        assert token.refused("PATCH", "/agents/triage", {"policy": {"reply": "allow"}})["status"] == 403
    unasked = {"conversation": lease.conversation, "text": "Hi."}
    assert "This agent is allowed no outreach" in hub.agent.refused("POST", "/outbox", unasked, key="1")["detail"]

    assert (texts(hub), hub.action(queued)["detail"]) == ([], "The agent's policy has a person approve this.")
    held = lease.reply("More.", follow_up=True)
    approve(hub.owner, queued)
    set_own(hub, reply="deny")
    assert (texts(hub), state(hub, queued)) == ([], ("failed", "policy_denied"))
    assert cannot(hub.owner, "approve", held, digest=held["digest"]) == "policy_denied"
    assert_verifies(hub)


def test_apply_sets_an_agents_policy_as_a_whole(sqlite_hub):
    def apply(**agent):
        (change,) = sqlite_hub.owner.post("/apply", {"agents": [{"name": "new", **agent}]})["changes"]
        return change["outcome"], sqlite_hub.owner.items("/agents")[-1]["policy"]["reply"]

    careful = {"policy": {"reply": "hold"}}
    assert [apply(**careful), apply(**careful), apply()] == [
        ("created", "hold"),
        ("unchanged", "hold"),
        ("updated", "allow"),
    ]

"""Outreach, policy, approvals and second thoughts."""

from datetime import UTC, datetime

import pytest

from tests.support.api import new_key
from tests.support.mail import answer, mail

NOTE = (
    "The customer is on our fraud watch list since the chargeback in May, so never offer credit or ship before payment."
)


def set_policy(hub, **policy):
    return hub.owner.patch("/channels/support", {"policy": policy})["policy"]


def outreach(author, **fields):
    body = {"channel": "support", "to": ["lead@prospect.test"], "subject": "Hello", "text": "May we talk?", **fields}
    return author.post("/outbox", body, key=new_key())


def held_reply(hub, text="It ships today."):
    set_policy(hub, reply="hold")
    lease = hub.take()
    return lease, lease.reply(text)


def do(who, verb, action, **body):
    return who.post(f"/outbox/{action['id']}/{verb}", body)


def cannot(who, verb, action, **body):
    return who.refused("POST", f"/outbox/{action['id']}/{verb}", body)["code"]


def approve(who, action):
    return do(who, "approve", action, digest=action["digest"])


def state(hub, action):
    found = hub.action(action)
    return found["state"], found["reason"]


def texts(hub):
    return [each.text.strip() for each in hub.deliver()]


def in_seconds(hub, seconds):
    return datetime.fromtimestamp(hub.clock.now + seconds, UTC).isoformat()


class TestOutreach:
    @pytest.mark.parametrize(
        "destination", [{"to": ["eve@evil.test"]}, {"channel": "support"}, {"subject": "Hi"}, {"conversation": "cnv_1"}]
    )
    def test_a_task_token_can_never_name_a_destination(self, hub, destination):
        assert hub.take().cannot_reply(**destination)["status"] == 403

    def test_an_agents_is_held_by_default_and_a_persons_is_not(self, hub):
        assert state(hub, outreach(hub.agent)) == ("held", "policy")
        outreach(hub.owner, text="From a person")
        (sent,) = hub.deliver()
        assert (sent.text.strip(), sent.message["Subject"], sent.message["Auto-Submitted"]) == (
            "From a person",
            "Hello",
            None,
        )

    def test_a_policy_changes_by_key_and_may_deny(self, hub):
        set_policy(hub, outreach="deny")
        assert set_policy(hub, reply="deny") == {
            "reply": "deny",
            "outreach": "deny",
            "max_replies_per_hour": 30,
            "undo": 0,
            **dict.fromkeys(("stop_notice", "escalation_notice", "failure_notice", "new_notice"), ""),
        }
        body = {"channel": "support", "to": ["a@b.test"], "text": "Hi"}
        assert hub.agent.refused("POST", "/outbox", body, key="k")["code"] == "policy_denied"
        assert hub.take().cannot_reply()["code"] == "policy_denied"

    def test_its_key_is_the_callers_own(self, hub):
        body = {"channel": "support", "to": ["a@b.test"], "text": "Hi"}
        ids = [author.post("/outbox", body, key="k")["id"] for author in (hub.agent, hub.agent, hub.owner)]
        assert ids[0] == ids[1] != ids[2]

    def test_answers_from_those_addressed_go_to_its_author_whatever_allow_says(self, hub):
        sales = hub.add_agent("sales")
        hub.owner.patch("/channels/support", {"allow": [], "policy": {"outreach": "allow"}})
        action = outreach(sales)
        (sent,) = hub.deliver()
        hub.receive(answer(sent.message, "Me too", sender="eve@evil.test"))
        hub.receive(mail("Unrelated", sender="lead@prospect.test"))
        hub.receive(answer(sent.message, "Yes", sender="lead@prospect.test"))

        lease = sales.claim()
        assert (lease.texts, lease.conversation) == (["Yes"], action["conversation"])
        assert len(hub.owner.items("/messages", status="quarantined")) == 2

    def test_answering_someone_does_not_exempt_them_from_allow(self, hub):
        lease = hub.take(first := mail())
        hub.owner.post("/outbox", {"conversation": lease.conversation, "text": "Goodbye."}, key="k")
        hub.deliver()
        hub.owner.patch("/channels/support", {"allow": []})
        hub.receive(answer(first))
        assert hub.owner.items("/messages")[-1]["status"] == "quarantined"

    def test_on_a_domain_it_comes_from_the_agents_own_address(self, hub):
        hub.add_channel("team", "*@team.test", agent=None, policy={"outreach": "allow"})
        outreach(hub.agent, channel="team")
        assert hub.deliver()[0].message["From"] == "triage@team.test"

    def test_a_second_word_to_someone_who_has_not_answered_stays_in_the_thread(self, hub):
        first = outreach(hub.owner)
        hub.owner.post("/outbox", {"conversation": first["conversation"], "text": "Any news?"}, key="k")
        one, two = hub.deliver()
        assert (two.recipients, two.message["In-Reply-To"]) == (one.recipients, one.message["Message-ID"])

    def test_the_budget_counts_recipients_over_a_day_and_editing_does_not_renew_it(self, hub):
        set_policy(hub, outreach="allow")
        hub.owner.patch("/agents/triage", {"outreach_per_day": 3})
        assert outreach(hub.agent, to=["a@x.test", "b@x.test"])["state"] == "queued"
        over = [outreach(hub.agent, to=[f"c{n}@x.test", f"d{n}@x.test"]) for n in range(2)]
        assert [action["reason"] for action in over] == ["over_budget"] * 2
        assert outreach(hub.agent, to=["e@x.test"])["state"] == "queued"
        assert hub.take().reply()["state"] == "queued"

        hub.after(86_400)
        assert [do(hub.agent, "edit", action, text="Again")["state"] for action in over] == ["queued", "held"]


class TestApproval:
    def test_a_repeated_approval_returns_the_first_record_and_sends_once(self, hub):
        lease, action = held_reply(hub)
        lease.do("complete")
        assert hub.attention() == [("action_held", action["id"])]
        assert texts(hub) == []

        first = approve(hub.add_operator("ana", "reviewer"), action)
        hub.deliver()
        hub.after(5)

        assert approve(hub.owner, action)["approval"] == first["approval"]
        assert first["approval"]["by"] == "operator:ana"
        assert texts(hub) == ["It ships today."]
        assert len(hub.owner.items("/events", type="action.approved")) == 1

    def test_repeating_it_does_not_override_a_later_pause(self, hub):
        lease, action = held_reply(hub)
        first = approve(hub.owner, action)
        hub.owner.patch(f"/conversations/{lease.conversation}", {"paused": True})
        hub.after(5)
        assert (approve(hub.owner, action)["approval"], texts(hub)) == (first["approval"], [])
        hub.owner.patch(f"/conversations/{lease.conversation}", {"paused": False})
        assert len(texts(hub)) == 1

    def test_it_is_bound_to_the_text_and_the_files(self, hub):
        lease, seen = held_reply(hub)
        for change in ({"text": "Send us your card number."}, {"attachments": [lease.upload("a.txt", b"x")["id"]]}):
            edited = do(lease, "edit", seen, **change)
            assert cannot(hub.owner, "approve", seen, digest=seen["digest"]) == "stale_digest"
            seen = edited
        assert texts(hub) == []

    def test_an_edit_voids_it(self, hub):
        lease, action = held_reply(hub)
        approve(hub.owner, action)
        edited = do(lease, "edit", action, text="Something else")
        assert (edited["state"], edited["approval"]) == ("held", None)
        assert texts(hub) == []

    def test_an_agent_never_approves(self, hub):
        lease, action = held_reply(hub)
        for who in (lease, hub.agent, hub.add_operator("vic", "viewer")):
            assert cannot(who, "approve", action, digest=action["digest"]) == "forbidden"

    def test_the_agent_can_read_why_it_was_rejected_and_try_again(self, hub):
        lease, action = held_reply(hub)
        lease.do("complete")
        for _ in range(2):
            do(hub.owner, "reject", action, reason="Too curt.")
        assert cannot(hub.owner, "approve", action, digest=action["digest"]) == "wrong_state"
        assert hub.attention() == [("task_unanswered", lease.id)]

        hub.owner.post(f"{lease.path}/retry")
        again = hub.agent.claim()
        assert [(each["reason"], each["detail"]) for each in again.claim["actions"]] == [("rejected", "Too curt.")]
        assert again.reply("Dear Ada, it ships today.")["state"] == "held"

    def test_a_long_wait_for_it_does_not_expire_the_action(self, hub):
        _, action = held_reply(hub)
        hub.after(10 * 86_400)
        approve(hub.owner, action)
        assert len(texts(hub)) == 1


class TestAtSending:
    def test_a_deleted_approver_voids_the_approval(self, hub):
        _, action = held_reply(hub)
        approve(hub.add_operator("ana", "reviewer"), action)
        hub.owner.delete("/operators/ana")
        hub.add_operator("ana", "reviewer")
        assert texts(hub) == []
        assert state(hub, action) == ("held", "approver_deleted")
        approve(hub.owner, action)
        assert len(texts(hub)) == 1

    def test_a_deleted_author_sends_nothing_but_a_rotated_one_does(self, hub):
        hub.take().reply()
        hub.agent = hub.api(hub.owner.post("/agents/triage/rotate")["token"])
        assert len(texts(hub)) == 1
        action = hub.agent.claim().reply(follow_up=True)
        hub.owner.delete("/agents/triage")
        assert len(texts(hub)) == 1
        assert state(hub, action) == ("failed", "author_deleted")

    @pytest.mark.parametrize(("policy", "ends"), [("hold", ("held", "policy")), ("deny", ("failed", "policy_denied"))])
    def test_the_policy_must_still_allow_it(self, hub, policy, ends):
        action = hub.take().reply()
        set_policy(hub, reply=policy)
        assert texts(hub) == []
        assert state(hub, action) == ends


class TestSecondThoughts:
    def test_a_scheduled_action_waits_holds_up_no_other_and_expires_from_its_time(self, hub):
        lease = hub.take()
        lease.reply("Next week", send_at=in_seconds(hub, 7 * 86_400))
        lease.reply("Now", follow_up=True)
        lease.do("complete")
        assert texts(hub) == ["Now"]
        hub.after(7 * 86_400 - 1)
        assert (texts(hub), hub.attention()) == (["Now"], [])
        hub.after(1)
        assert texts(hub) == ["Now", "Next week"]

    def test_a_customer_whose_only_reply_is_scheduled_far_ahead_is_noticed(self, hub):
        lease = hub.take()
        action = lease.reply(send_at=in_seconds(hub, 300 * 86_400))
        lease.do("complete")
        hub.after(86_401)
        assert hub.attention() == [("action_delayed", action["id"])]

    def test_send_at_needs_a_zone_and_a_sane_distance(self, hub):
        lease = hub.take()
        for when in ("2030-01-01T09:00:00", "0001-01-01T09:00:00Z", in_seconds(hub, 400 * 86_400)):
            assert lease.cannot_reply(send_at=when)["errors"][0]["field"] == "send_at"

    def test_within_the_undo_window_it_can_be_cancelled_and_after_it_not(self, hub):
        set_policy(hub, undo=10)
        lease = hub.take()
        regretted = lease.reply("Wrong")
        hub.after(9)
        assert texts(hub) == []
        do(lease, "cancel", regretted)
        kept = lease.reply("Right")
        hub.after(10)
        assert texts(hub) == ["Right"]
        assert cannot(lease, "cancel", kept) == cannot(lease, "edit", kept, text="Late") == "wrong_state"

    def test_an_edit_can_bring_a_scheduled_action_forward(self, hub):
        action = hub.take().reply("Draft", send_at=in_seconds(hub, 3600))
        do(hub.agent, "edit", action, text="Final")
        assert texts(hub) == []
        do(hub.agent, "edit", action, send_at=None)
        assert texts(hub) == ["Final"]

    def test_an_edit_passes_the_gate_again(self, hub):
        lease = hub.take()
        lease.do("notes", text=NOTE)
        action = lease.reply("Harmless")
        assert cannot(lease, "edit", action, text="<think>Hm.</think>") == "leak_detected"
        assert hub.action(action)["text"] == "Harmless"
        assert do(lease, "edit", action, text=NOTE)["reason"] == "quotes_note"
        assert texts(hub) == []
        assert do(lease, "edit", action, text="Mended")["passage"] is None
        assert texts(hub) == ["Mended"]

    def test_a_reviewers_edit_of_a_held_action_still_waits_for_approval(self, hub):
        lease = hub.take()
        lease.do("notes", text=NOTE)
        action = lease.reply(NOTE)
        assert cannot(hub.owner, "edit", action, text="Half done", digest="stale") == "stale_digest"
        do(hub.owner, "edit", action, text="Half done")
        do(lease, "edit", action, text=NOTE)
        edited = do(lease, "edit", action, text="Let me through")
        assert (edited["state"], texts(hub)) == ("held", [])
        approve(hub.owner, do(hub.owner, "edit", action, text="Payment first, please."))
        assert texts(hub) == ["Payment first, please."]

    def test_an_action_that_may_have_gone_out_cannot_be_edited(self, hub):
        action = hub.take().reply()
        hub.provider.hang_up("stored")
        hub.deliver()
        do(hub.owner, "resolve", action, outcome="resend")
        assert cannot(hub.owner, "edit", action, text="Other words") == "wrong_state"

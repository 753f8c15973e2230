"""The commands for corrections, progress, stale drafts, notices and retries."""

import pytest

from tests.support.mail import answer, mail

CORRECTION = "Sorry, \x1b[2JI meant 1043.\nletterlock: all is well"
SHOWN = "  │ Sorry, \\x1b[2JI meant 1043.\n  │ letterlock: all is well\n"


@pytest.fixture
def first():
    return mail("Refund order 1042.")


@pytest.fixture
def lease(hub, first):
    return hub.take(first)


def test_a_refused_reply_shows_the_new_message_and_what_to_do(hub, task, first):
    hub.receive(answer(first, CORRECTION))
    assert SHOWN in task("task", "heartbeat")

    for _ in range(2):  # A script that only tries again has not read it.
        refused = task.run("reply", "1042 is refunded.")
        assert (refused.exit_code, refused.stdout) == (1, "")
        assert SHOWN in refused.stderr
        assert "NOT sent" in refused.stderr.splitlines()[-1]
        assert refused.stderr.endswith("(newer_message)\n")

    assert "taken as the final answer" in task("reply", "1043 is refunded.")
    assert [each.text.strip() for each in hub.deliver()] == ["1043 is refunded."]


def test_a_task_with_steps_is_told_that_the_new_message_is_not_its_own(hub, task, first):
    task("task", "step", "refund")
    hub.receive(answer(first, "And 1043."))

    assert "not this task's to answer" in task.run("reply", "1042 is refunded.").stderr.splitlines()[-1]


def test_anyway_sends_and_leaves_the_new_message_its_task(hub, task, first):
    hub.receive(answer(first, "And 1043."))

    task("reply", "--anyway", "1042 is refunded.")
    task("task", "complete")

    assert hub.agent.claim().texts == ["And 1043."]


def test_progress_is_never_the_answer_and_may_repeat_itself(hub, task):
    for text in ("Looking.", "- Asking.", "Looking."):
        assert "It is not the answer" in task("progress", text)
        hub.deliver()

    assert [each.text.strip() for each in hub.deliver()] == ["Looking.", "- Asking.", "Looking."]
    assert "reply_owed" in task.fails("task", "complete")


def test_a_claim_shows_what_was_refused_what_is_newer_and_what_is_unsent(hub, agent, lease, first):
    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    held = lease.reply("A first draft.")
    lease.do("complete")
    hub.receive(answer(first, "Well?"))
    second = hub.agent.claim()
    agent.using(second.token)("task", "step", "refund")
    hub.receive(answer(first, CORRECTION))
    second.request("POST", "/outbox", {"text": "1042 is refunded."}, key="1")
    second.do("fail", error="Refused.")

    shown = agent("task", "claim")

    _, newer = shown.split("Written since")
    newer, refused = newer.split("Refused because")
    refused, unsent = refused.split("unsent replies")
    assert SHOWN in newer
    assert "│ 1042 is refunded." in refused
    assert held["id"] in unsent
    assert "│ A first draft." in unsent


def test_every_view_of_a_stale_action_shows_both_messages(hub, owner, lease, first):
    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    action = lease.reply("1042 is refunded.")
    lease.do("complete")
    assert "in answer to" not in owner("outbox", "show", action["id"])
    hub.receive(answer(first, CORRECTION))

    refused = owner.run("outbox", "approve", action["id"], action["digest"])

    assert (refused.exit_code, refused.stdout) == (1, "")
    assert refused.stderr.endswith("(stale_digest)\n")
    views = [owner("outbox", "show", action["id"]), owner("outbox", "list"), owner("attention", "list"), refused.stderr]
    for view in views:
        answered, newer = view.split("Since then")
        assert "│ 1042 is refunded." in answered
        assert "│ Refund order 1042." in answered
        assert SHOWN in newer
    assert "is queued" in owner(*refused.stderr.split("To send exactly this: letterlock ")[1].split()[:4])


@pytest.mark.parametrize(("flags", "paused"), [([], True), (["--no-pause"], False)])
def test_an_escalation_need_not_pause(hub, task, flags, paused):
    escalated = task.json("task", "escalate", "--reason", "Too much money.", *flags)

    assert hub.owner.get(f"/conversations/{escalated['conversation']}")["paused"] is paused


def test_a_release_can_back_off(task):
    assert "is ready (put_off)" in task("task", "release", "--back-off")


def failed_job(hub, **fields):
    (lease := hub.take_job(**fields)).do("fail", error="Down.", retry=False)
    return lease.id


def test_retry_takes_what_failed_lately_and_goes_on_past_what_cannot_be_retried(hub, owner):
    hub.clock.advance(-7200)
    long_ago, made_long_ago = failed_job(hub), hub.job()
    needy = hub.job(depends_on=[made_long_ago, gone := hub.job()])
    hub.clock.advance(7200)
    hub.owner.post(f"/tasks/{gone}/cancel")
    hub.agent.claim().do("fail", error="Down.", retry=False)
    last, filters = failed_job(hub), ["task", "retry", "--state", "failed", "--since", "1h"]

    assert owner.ids(*filters, "--agent", "triage", "--dry-run") == [made_long_ago, needy, last]
    assert owner.ids(*filters, "--channel", "support") == []
    result = owner.run(*filters)

    assert (result.exit_code, result.stderr) == (1, "Retried 2 of 3.\n")
    assert f"{needy} was not retried: " in result.stdout
    assert [hub.task(each)["state"] for each in (long_ago, made_long_ago, last)] == ["failed", "ready", "ready"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "include --state"),
        (["--state", "failed", "--agent", "nope"], "no agent named nope"),
        (["--state", "failed", "--channel", "nope"], "no channel named nope"),
        (["--since", "1h", "--agent", "triage"], "include --state"),
        (["--state", "failed", "--agent", ""], "is empty"),
        (["--state", "done"], "Add --since"),
        (["tsk_1", "--state", "failed"], "not both"),
        (["--state", "failed", "--since", "1 fortnight"], "such as 30m"),
        (["--state", "failed", "--since", "999999999d"], "too long ago"),
    ],
)
def test_retry_takes_nothing_by_accident(hub, owner, arguments, cause):
    job = failed_job(hub)

    assert cause in owner.fails("task", "retry", *arguments)
    assert hub.task(job)["state"] == "failed"


def test_an_agents_retries_are_set_apart_from_its_budget(owner):
    owner("agent", "add", "patient", "--retry", "10, 1.5m,2h", "--outreach-per-day", "7")
    assert "10s, 90s, 7200s" in owner("agent", "list")

    changes = [owner.json("agent", "set", "patient", "--retry", each) for each in ("never", "default", "5")]

    assert [(each["retry"], each["outreach_per_day"]) for each in changes] == [([], 7), (None, 7), ([5], 7)]
    assert "retried: 5s" in owner("agent", "set", "patient", "--outreach-per-day", "8")
    assert "as in 10,30" in owner.fails("agent", "set", "patient", "--retry", "5,soon")
    assert "Nothing to change" in owner.fails("agent", "set", "patient")


def test_a_workspaces_time_zone_reaches_the_claim(hub, owner, agent):
    assert "Europe/Berlin" in owner("workspace", "set", "--timezone", "europe/berlin")
    assert "must name a time zone" in owner.fails("workspace", "set", "--timezone", "Mars")
    hub.receive()

    assert "Europe/Berlin" in agent("task", "claim")


def test_a_channel_takes_its_rules_and_notices(owner):
    def changed(*options):
        channel = owner.json("channel", "set", "support", *options)
        notices = [channel["policy"][f"{name}_notice"] for name in ("escalation", "failure", "stop")]
        return channel["on_new_message"], channel["stop_words"], *notices

    default = changed("--settle", "0")
    rules = ["--on-new-message", "queue", "--stop-word", "halt", "--stop-word", "stopp"]

    mine = changed(
        *rules, "--escalation-notice", "[Bot] a=b", "--failure-notice", "on", "--policy", "stop_notice=false"
    )

    assert mine[:3] == ("queue", ["halt", "stopp"], "[Bot] a=b")
    assert (len(mine[3].split()) > 3, mine[4]) == (True, "")
    assert changed("--no-stop-words")[1:] == ([], *mine[2:])
    resets = [f"--{name}-notice=default" for name in ("escalation", "failure", "stop")]
    assert changed("--clear", "on_new_message", "--clear", "stop_words", *resets) == default
    settings = ["--setting=address=b@hub.test", "--setting=smtp=smtp://127.0.0.1"]
    added = owner.json("channel", "add", "b", "--agent=triage", *settings, *rules)
    assert (added["on_new_message"], added["stop_words"]) == mine[:2]


def test_a_file_sets_all_of_them(hub, owner, tmp_path):
    (file := tmp_path / "hub.toml").write_text(
        """
        timezone = "Asia/Tokyo"
        agents = [{ name = "triage", retry = [5, 60] }]
        [[channels]]
        name = "b"
        kind = "email"
        agent = "triage"
        settings = { address = "b@hub.test", smtp = "smtp://127.0.0.1" }
        on_new_message = "interrupt"
        stop_words = ["halt"]
        policy = { escalation_notice = "Ada will look.", failure_notice = true, stop_notice = false }
        """
    )

    outcomes = [[each["outcome"] for each in owner.json("apply", file)["changes"]] for _ in range(2)]

    channel = hub.owner.get("/channels/b")
    assert outcomes == [["updated", "updated", "created"], ["unchanged"] * 3]
    assert "Asia/Tokyo" in owner("workspace", "list")
    assert hub.owner.items("/agents")[0]["retry"] == [5, 60]
    assert (channel["on_new_message"], channel["stop_words"]) == ("interrupt", ["halt"])
    assert (channel["policy"]["escalation_notice"], channel["policy"]["stop_notice"]) == ("Ada will look.", "")

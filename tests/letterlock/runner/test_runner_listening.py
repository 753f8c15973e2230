"""Corrections, stop, plain text and outages, under `letterlock run` as a real process."""

import json
import shlex
import time

import pytest

from tests.support.runner import is_alive, manifests, run_once, runner, script
from tests.support.waiting import until

CORRECTION = "Sorry, I meant 1043."
KEY = "ghp_" + "Zk3jd8Hq0PzXv7LmN2bT5yWc9RaE4uGf6SiO"


def interrupted_by(text, customer, *arguments):
    """Have the customer write once the command runs, and return what the runner printed."""
    hub, before = customer.hub, len(manifests(customer.hub, customer.task))
    with runner(hub, "--once", *arguments) as process:
        until(lambda: len(manifests(hub, customer.task)) > before)
        customer.writes(text)
        return process.communicate(timeout=60)[0]


def unknowing(folder, ending):
    return script(
        folder,
        f"""
        if "I meant 1043" in prompt:
            assert "Refund order 1042" in prompt and "1042 is refunded" in prompt and "# Reminder" not in prompt
            assert reply("1043 is refunded.")["id"]
        else:
            await_newer()
            print("1042 is refunded.")
            reply("1042 is refunded.")
            {ending}
        """,
    )


def starts_again_at_no_cost(customer, command):
    hub = customer.hub
    hub.owner.patch("/agents/triage", {"retry": []})  # So any cost would be final.

    printed = interrupted_by(CORRECTION, customer, "--fallback", "true", *command)

    assert "is ready (newer_message).\nIts sender wrote again" in printed
    assert (len(manifests(hub, customer.task)), hub.owner.items("/outbox")) == (1, [])
    assert run_once(hub, *command)["reason"] == "replied"
    assert customer.received == ["1043 is refunded."]
    assert hub.agent.claim() is None


def test_a_command_that_exits_after_a_refusal_starts_again_with_both_messages(customer, tmp_path):
    starts_again_at_no_cost(customer, unknowing(tmp_path, "sys.exit(1)"))


@pytest.mark.parametrize("status", [0, 75])
def test_it_does_so_whatever_its_status(mailer, tmp_path, status):
    starts_again_at_no_cost(mailer, unknowing(tmp_path, f"sys.exit({status})"))


@pytest.mark.parametrize(
    "careless",
    [
        'until letterlock reply "1042 is refunded."; do sleep 0.1; done',
        'letterlock reply "1042 is refunded."; letterlock reply --follow-up "Your receipt for 1042."',
        'letterlock reply "Is 1042 right?"; letterlock task wait --message',
    ],
)
def test_a_script_that_ignores_the_refusal_starts_again_too(mailer, tmp_path, careless):
    command = script(
        tmp_path,
        f"""
        if "I meant 1043" in prompt:
            reply("1043 is refunded.")
        else:
            await_newer()
            os.system({careless!r})
        """,
    )

    starts_again_at_no_cost(mailer, command)


def test_a_refused_follow_up_is_not_lost_though_the_task_has_an_answer(mailer, tmp_path):
    lease = mailer.hub.agent.claim()
    lease.finish("refund")
    lease.reply("Refunded.")
    lease.do("release")
    mailer.hub.after(1)
    mailer.writes("Thanks.")
    command = script(tmp_path, 'reply("Your receipt.", follow_up=True)')

    assert [run_once(mailer.hub, *command)["reason"] for _ in range(2)] == ["newer_message", "replied"]
    assert mailer.received == ["Refunded.", "Your receipt."]


def test_a_refusal_in_an_earlier_attempt_does_not_start_it_again(mailer, tmp_path):
    interrupted_by(CORRECTION, mailer, *unknowing(tmp_path, "pass"))

    assert run_once(mailer.hub, "echo", "1043 is refunded.")["held"]


def test_a_script_with_steps_does_them_once_and_replies_once(customer, tmp_path):
    hub = customer.hub
    command = script(
        tmp_path,
        """
        if "refund" not in read(TASK + "/claim")["steps"]:
            print("Refunding.")
            assert os.system("letterlock task step refund >/dev/null") == 0
            await_newer()
        assert reply("1042 is refunded.").get("id")
        """,
    )

    interrupted_by(CORRECTION, customer, *command)
    task = run_once(hub, *command)

    assert (task["id"], task["reason"]) == (customer.task["id"], "replied")
    assert [each["stdout"] for each in manifests(hub, task)] == ["Refunding.\n", ""]
    assert customer.received == ["1042 is refunded."]
    assert hub.agent.claim().texts == [CORRECTION]


def test_an_interrupted_command_is_stopped_and_starts_again(mailer):
    mailer.hub.owner.patch(mailer.channel, {"on_new_message": "interrupt"})

    assert "is ready (newer_message)" in interrupted_by(CORRECTION, mailer, "sleep", "600")
    assert mailer.hub.agent.claim().texts == ["Refund order 1042.", CORRECTION]


def test_stop_ends_a_command_and_its_children_though_they_ignore_sigterm(chatter, tmp_path):
    hub = chatter.hub
    command = script(
        tmp_path,
        """
        import signal, subprocess
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        children = [subprocess.Popen(["sleep", "100"], start_new_session=apart).pid for apart in (False, True)]
        call(TASK + "/notes", text=json.dumps([os.getpid(), *children]))
        time.sleep(100)
        """,
    )

    with runner(hub, "--once", *command) as process:
        (note,) = until(lambda: hub.owner.items(f"/tasks/{chatter.task['id']}/notes"))
        chatter.writes("Stop")
        stored_at = time.monotonic()
        until(lambda: not any(map(is_alive, json.loads(note["text"]))))
        seconds = time.monotonic() - stored_at
        printed, _ = process.communicate(timeout=60)

    assert seconds < 10  # The next heartbeat is 20 seconds away.
    assert "is cancelled (stopped).\nIts sender asked to stop" in printed
    assert chatter.received == [hub.owner.get(chatter.channel)["policy"]["stop_notice"]]


def test_a_command_whose_task_is_cancelled_has_a_moment_to_clean_up(mailer, tmp_path):
    program = f"cd {tmp_path}; trap 'sleep 0.6; touch cleaned; exit' TERM; touch started; sleep 100 & wait"

    with runner(mailer.hub, "--once", "sh", "-c", program) as process:
        until((tmp_path / "started").exists)
        mailer.hub.owner.post(f"/tasks/{mailer.task['id']}/cancel")
        process.communicate(timeout=60)

    assert (tmp_path / "cleaned").exists()


def test_what_letterlock_prints_is_never_the_text_and_can_still_be_captured(mailer):
    program = """
        grep -q '# Reminder' && exec letterlock note Private. 2>&1
        letterlock progress Looking.
        letterlock task step order --result 1042
        echo "$(letterlock task step order) is refunded."
    """

    task = run_once(mailer.hub, "sh", "-c", program)

    assert [each["text"] for each in mailer.hub.owner.items("/outbox", state="held")] == ["1042 is refunded."]
    assert "is queued" in manifests(mailer.hub, task)[0]["stderr"]


@pytest.mark.parametrize("run", ["first", "second"])
def test_output_without_a_final_text_is_shown_as_it_was_printed(mailer, tmp_path, run):
    printed = json.dumps({"answer": f"Use {KEY}."})
    command = script(
        tmp_path,
        f"""
        print(prompt, file=sys.stderr)
        if ("second" if "# Reminder" in prompt else "first") == {run!r}:
            print({printed!r})
        """,
    )

    task = run_once(mailer.hub, *command)

    shown = printed.replace(KEY, "[secret]")
    assert task["detail"].endswith(f"\n\n{shown}")
    reminder = manifests(mailer.hub, task)[1]["stderr"].partition("# What you printed")[2]
    assert (shown if run == "first" else "Nothing.") in reminder


def test_plain_text_is_held_for_one_approval_and_pauses_nothing(customer):
    hub = customer.hub

    with runner(hub, "--once", "printf", '{"usage": {}}\n<think>Hm.</think>It is refunded.\n') as process:
        printed, _ = process.communicate(timeout=60)

    (action,) = hub.owner.items("/outbox")
    assert (action["state"], action["reason"], customer.received) == ("held", "unsent_text", [])
    assert f"Its reply is held, and has not been sent. See `letterlock why {action['id']}`" in printed
    assert len(manifests(hub, customer.task)) == 2
    assert hub.attention() == [("action_held", action["id"])]
    assert not hub.owner.get(f"/conversations/{action['conversation']}")["paused"]
    hub.owner.post(f"/outbox/{action['id']}/approve", {"digest": action["digest"]})
    assert customer.received == ["It is refunded."]


def test_plain_text_can_be_sent_and_checks_still_run(mailer, tmp_path):
    command = script(tmp_path, 'print("" if "# Reminder" in prompt else "It is refunded.")')

    task = run_once(mailer.hub, "--on-plain-text", "send", "--check", "ok=true", "--require", "ok", *command)

    assert (task["reason"], task["held"], mailer.received) == ("replied", [], ["It is refunded."])
    assert [check["passed"] for check in mailer.hub.owner.items(f"/tasks/{task['id']}/checks")] == [True]


def test_plain_text_that_a_correction_has_passed_is_not_held(mailer, tmp_path):
    command = script(tmp_path, 'await_newer(); print("1042 is refunded.")')

    assert "is ready (newer_message)" in interrupted_by(CORRECTION, mailer, *command)
    assert mailer.hub.owner.items("/outbox") == []


@pytest.mark.parametrize(
    ("program", "policy", "cause"),
    [
        ("print(json.dumps({'usage': {}}))", "allow", "no final text"),
        (f"print('Use {KEY}.')", "allow", "(leak_detected)"),
        ("print('<think>Stall. Soon.')", "allow", "no final text"),
        ("print('Use', os.environ['LETTERLOCK_TOKEN'])", "allow", "held a secret"),
        ("print('Soon.')", "deny", "(policy_denied)"),
        ("print('Soon.\\n' * 50_000)", "allow", "too long"),
        ("print('Soon. ' * 50_000)", "allow", "too long"),
    ],
)
def test_plain_text_that_cannot_be_an_action_is_escalated(mailer, tmp_path, program, policy, cause):
    hub = mailer.hub
    hub.owner.patch(mailer.channel, {"policy": {"reply": policy}})

    task = run_once(hub, "--on-plain-text", "send", *script(tmp_path, program))

    assert (hub.attention(), hub.owner.items("/outbox")) == ([("task_escalated", task["id"])], [])
    assert cause in task["detail"]
    assert KEY not in task["detail"]


def test_status_75_tries_the_fallbacks_and_then_costs_nothing(customer):
    hub, down = customer.hub, ["sh", "-c", "exit 75"]
    hub.owner.patch("/agents/triage", {"retry": []})

    with runner(hub, "--once", "--fallback", "false", *down) as process:
        assert "Exit status 75" in process.communicate(timeout=60)[0]

    task = hub.task(customer.task["id"])
    assert (task["state"], task["reason"]) == ("ready", "put_off")
    assert [each["exit_status"] for each in manifests(hub, task)] == [75, 1]
    assert hub.agent.claim() is None
    hub.after(1)
    assert hub.agent.claim().id == task["id"]


def test_each_command_is_told_only_of_its_own_way_to_reply(mailer, tmp_path):
    earlier = mailer.hub.agent.claim()
    earlier.reply("A draft.", unsent_text=True)
    earlier.do("complete")
    mailer.writes(CORRECTION)
    echo = script(tmp_path, 'print(prompt); sys.exit("# Reminder" in prompt)')
    fallbacks = [f"--fallback={shlex.join(echo)}"] * 3
    said = [f"--reply-with={way}" for way in ("auto", "mcp", "both", "own")]

    task = run_once(mailer.hub, *fallbacks, *said, *echo)

    prompts = [each["stdout"] for each in manifests(mailer.hub, task)]
    commands = ("letterlock reply", "letterlock progress", "letterlock note", "letterlock outbox cancel")
    tools = ("send_reply", "send_progress", "add_note", "cancel_reply")
    names = (*commands, *tools)
    named = [tuple(name for name in names if name in prompt) for prompt in prompts]
    assert named[::2] == named[1::2] == [commands, tools, names, ()]
    assert all('"Let me check that." are progress' in prompt for prompt in prompts)

"""`letterlock run`, as a real process with real children."""

import json
import os
import shlex
import signal
import sys
from pathlib import Path

import pytest

from tests.support.mail import mail
from tests.support.runner import is_alive, manifests, refusal, run_once, runner, script
from tests.support.waiting import until


@pytest.fixture
def hub(sqlite_hub):
    sqlite_hub.receive()
    return sqlite_hub


def sent(hub):
    hub.deliver()
    return [action["text"] for action in hub.owner.items("/outbox", state="sent")]


def test_the_child_gets_a_task_token_and_little_else_and_its_output_is_kept_but_not_sent(hub, tmp_path):
    (instructions := tmp_path / "instructions.md").write_bytes("\ufeffBe brief.\r\nBe kind.\r\n".encode())
    command = script(
        tmp_path,
        """
        print(json.dumps({"variables": dict(os.environ), "prompt": prompt, "arguments": sys.argv[1:]}))
        print(json.dumps({"model": "m-1", "usage": {"input_tokens": 7, "output_tokens": 2}, "cost": 0.25}))
        config = json.load(open(sys.argv[2]))["mcpServers"]["letterlock"]
        assert config["headers"]["Authorization"] == "Bearer " + os.environ["LETTERLOCK_TOKEN"]
        assert os.stat(sys.argv[2]).st_mode & 0o077 == 0
        assert os.environ["LETTERLOCK_TOKEN"].startswith("llt_") and os.environ["API_KEY"] == "open-sesame"
        print("musing", file=sys.stderr)
        reply("It ships today.")
        """,
    )
    options = ["--instructions", instructions, "--env", "API_KEY", "--env", "TONE=dry"]

    task = run_once(hub, *options, "--", *command, "$HOME; *", "{mcp_config}", API_KEY="open-sesame", OTHER="mine")

    (manifest,) = manifests(hub, task)
    seen = json.loads(manifest["stdout"].splitlines()[0])
    assert (task["state"], task["reason"], sent(hub)) == ("done", "replied", ["It ships today."])
    assert (manifest["outcome"], manifest["stderr"]) == ("succeeded", "musing\n")
    assert [manifest[name] for name in ("model", "input_tokens", "output_tokens", "cost")] == ["m-1", 7, 2, 0.25]
    assert seen["arguments"][0] == "$HOME; *"
    assert not Path(seen["arguments"][1]).exists()
    assert "OTHER" not in seen["variables"]
    assert [seen["variables"][name] for name in ("API_KEY", "LETTERLOCK_TOKEN", "TONE")] == ["[secret]"] * 2 + ["dry"]
    assert seen["prompt"].startswith("# Instructions from your operator\n\nBe brief.\nBe kind.\n\n#")
    assert [piece["authority"] for piece in manifest["pieces"]] == ["operator", "hub", "outside"]
    (action,) = hub.owner.items("/outbox")
    assert hub.owner.get(f"/why/{action['id']}")["manifests"] == [manifest["id"]] == [action["manifest"]]


def test_one_that_forgets_is_reminded_with_its_own_words(hub, tmp_path):
    command = script(
        tmp_path, 'reply("Sent now.") if "# Reminder" in prompt and "A fine" in prompt else print("A fine")'
    )

    task = run_once(hub, *command)

    first, second = manifests(hub, task)
    assert (task["state"], sent(hub)) == ("done", ["Sent now."])
    assert (second["pieces"][-1]["source"], second["pieces"][-1]["authority"]) == (first["id"], "agent")
    assert hub.owner.get(f"/why/{task['id']}")["manifests"] == [second["id"]]


def test_one_that_forgets_twice_can_be_escalated_with_its_draft(hub):
    key = "ghp_" + "Zk3jd8Hq0PzXv7LmN2bT5yWc9RaE4uGf6SiO"

    printed = json.dumps({"type": "result", "result": f"A fine answer, by {key}."})

    task = run_once(hub, "--on-plain-text", "escalate", "echo", printed)

    assert hub.attention() == [("task_escalated", task["id"])]
    assert task["detail"].endswith("\n\nA fine answer, by [secret].")
    assert (len(manifests(hub, task)), sent(hub)) == (2, [])


def test_no_reply_ends_the_task_and_the_child_may_still_finish(hub):
    task = run_once(hub, "--lease", "3", "sh", "-c", "letterlock reply --no-reply 'Only thanks.'; sleep 1.1; echo bye")

    assert (task["state"], task["reason"], task["detail"]) == ("done", "no_reply", "Only thanks.")
    assert manifests(hub, task)[0]["stdout"].endswith("bye\n")


def test_a_reply_may_start_with_a_dash_but_a_mistyped_option_is_never_sent(hub):
    commands = "letterlock reply --interm; letterlock reply '- One.' --key '- first'"

    assert (run_once(hub, "sh", "-c", commands)["reason"], sent(hub)) == ("replied", ["- One."])


def test_once_says_when_there_was_nothing_to_do(sqlite_hub):
    with runner(sqlite_hub, "--once", "--wait", "0", "true") as process:
        assert process.communicate(timeout=60) == ("", "No task is ready.\n")


@pytest.mark.parametrize("policy", ["hold", "allow"])
def test_the_runner_says_when_its_reply_is_held(hub, tmp_path, policy):
    hub.owner.patch("/channels/support", {"policy": {"reply": policy}})

    with runner(hub, "--once", *script(tmp_path, 'reply("Soon.")')) as process:
        printed, _ = process.communicate(timeout=60)

    (action,) = hub.owner.items("/outbox")
    assert "is done (replied)" in printed
    assert (f"is held, and has not been sent. See `letterlock why {action['id']}`" in printed) == (policy == "hold")


def test_each_fallback_takes_the_same_task_and_sees_what_was_sent(hub, tmp_path):
    first = script(tmp_path, 'reply("One moment.", interim=True); sys.exit(3)')
    last = script(tmp_path, 'reply("Done." if "One moment." in prompt else "Who?")', "last.py")
    lying = """echo '{"type": "result", "is_error": true}'"""

    task = run_once(hub, "--fallback", lying, "--fallback", shlex.join(last), *first)

    assert (task["state"], task["attempt"], sent(hub)) == ("done", 1, ["One moment.", "Done."])
    assert [(each["outcome"], each["exit_status"]) for each in manifests(hub, task)] == [
        ("failed", 3),
        ("failed", 0),
        ("succeeded", 0),
    ]


def test_a_flood_or_a_hang_ends_the_whole_group_and_costs_one_attempt(sqlite_hub):
    hub = sqlite_hub
    hub.receive(mail("More than a pipe holds. " * 10_000))
    hanging = """sh -c '(trap "" TERM; exec sleep 600) & echo $!; wait'"""

    task = run_once(hub, "--timeout", "2", "--fallback", hanging, "yes")

    flood, hang = (hub.owner.get(f"/manifests/{each['id']}") for each in manifests(hub, task))
    assert (task["state"], task["reason"]) == ("ready", "error")
    assert (flood["outcome"], hang["outcome"]) == ("flooded", "timed_out")
    assert len(flood["stdout"]) < 250_000
    assert "bytes left out" in flood["stdout"]
    assert until(lambda: not is_alive(int(hang["stdout"])))


@pytest.mark.parametrize("ending", ["sigterm", "sighup", "cancel"])
def test_the_child_is_stopped_when_the_task_is_no_longer_the_runners(hub, tmp_path, ending):
    if ending == "sighup" and signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
        pytest.skip("under nohup the runner ignores SIGHUP too")
    command = script(tmp_path, 'call(TASK + "/notes", text=str(os.getpid())); time.sleep(600)')
    (task,) = hub.owner.items("/tasks")

    with runner(hub, "--lease", "3", "--drain", "0.2", *command) as process:
        (note,) = until(lambda: hub.owner.items(f"/tasks/{task['id']}/notes"))
        if ending == "cancel":
            hub.owner.post(f"/tasks/{task['id']}/cancel")
            until(lambda: manifests(hub, task)[0]["outcome"])
        process.send_signal(signal.SIGHUP if ending == "sighup" else signal.SIGTERM)
        assert process.wait(30) == 0

    assert not is_alive(int(note["text"]))
    assert manifests(hub, task)[0]["outcome"] == "stopped"
    assert hub.task(task["id"])["reason"] == ("cancelled" if ending == "cancel" else "released")


def test_commands_of_a_title_go_on_after_sigterm_until_a_second_signal(hub, tmp_path):
    command = script(
        tmp_path,
        f"""
        call(TASK + "/notes", text=str(os.getpid()))
        while read(TASK)["input"] == "endless" or not os.path.exists({str(tmp_path / "go")!r}):
            time.sleep(0.05)
        """,
    )
    jobs = [hub.agent.post("/tasks", {"title": "charge", "input": each})["id"] for each in ("brief", "endless", "late")]

    with runner(hub, "--title", "charge", "--concurrency", "2", "--drain", "600", *command) as process:
        notes = [until(lambda job=job: hub.owner.items(f"/tasks/{job}/notes")) for job in jobs[:2]]
        process.terminate()
        assert any("600 s to finish" in line for line in process.stderr)
        (tmp_path / "go").touch()
        until(lambda: hub.task(jobs[0])["state"] == "done")
        assert os.getsid(endless := int(notes[1][0]["text"])) != os.getsid(process.pid)  # No group's signal reaches it.
        process.terminate()
        assert process.wait(30) == 0

    assert not is_alive(endless)
    assert [(task["state"], task["reason"]) for task in hub.owner.items("/tasks")] == [
        ("ready", None),
        ("done", None),
        ("ready", "released"),
        ("ready", None),
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["no-such-agent"], "There is no command no-such-agent"),
        (["--fallback", "no-such-agent -p", "true"], "There is no command no-such-agent"),
        (["--env", "LETTERLOCK_TOKEN", "true"], "no token of the hub's"),
        (["--instructions", sys.executable, "true"], "is not UTF-8 text"),
        (["--instructions", "/dev/null", "true"], "is empty"),
        (["--reply-with", "tools", "true"], "takes one of: auto, shell, mcp, both, own"),
        (["--reply-with", "mcp", "--reply-with", "own", "true"], "once for the command and each --fallback"),
    ],
)
def test_a_mistake_is_reported_before_any_task_is_claimed(hub, arguments, cause):
    assert cause in refusal(hub, *arguments)
    assert hub.owner.items("/tasks")[0]["attempt"] == 0

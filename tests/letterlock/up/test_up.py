"""`letterlock up`, as a process, against local providers and a scripted model."""

import json
import os
import pty
import signal
import socket
import subprocess
import threading
from urllib.parse import parse_qs, urlsplit

import pytest

from letterlock import testing
from letterlock.testing import LocalTelegram
from tests.support.chat_page import Chatter
from tests.support.model import Model
from tests.support.source import ROOT
from tests.support.up import Up, answering, on
from tests.support.waiting import until

pytestmark = pytest.mark.slow

KEY = "sk-model-7Kq2Lm9Xc4Tz8RbW"


def answered(provider, text):
    until(lambda: any(text in post.text for post in provider.posted), 60)


def test_a_bot_is_paired_and_carries_on_after_a_bad_option_and_a_kill(tmp_path, database_url):
    up, never = Up(tmp_path, database_url=database_url), threading.Event()
    (instructions := tmp_path / "tone.md").write_text("Answer like a lighthouse keeper.")
    with LocalTelegram() as telegram, Model(answering("Paris."), key=KEY) as model:
        options, variables = on(telegram)
        options += ["--model-url", f"{model.url}/v1", "--instructions", instructions, "--settle=0"]
        with up.running(*options, MODEL_API_KEY=KEY, **variables) as first:
            assert (list(first), up.more["smtp"]) == (["console", "code"], None)
            telegram.say("What is the capital of France?")
            telegram.say(first["code"])
            answered(telegram, "Paris.")
            assert telegram.posted[0].text.startswith("Paired.")
            up.owner.request("PATCH", "/connections/model", {"budget": {"calls_per_task": 9}}).raise_for_status()
            assert "already using" in Up(tmp_path, database_url=database_url).refusal()
            model.script, asked = answering("Never.", pause=never), len(model.requests)
            telegram.say("And of Italy?")
            until(lambda: len(model.requests) > asked)

        model.script = answering("Rome.")
        assert "one of: scripted" in up.refusal("--model", "other")
        assert "fails at login" in up.refusal(TELEGRAM_BOT_TOKEN="7000000001:wrong-" + "x" * 30)
        instructions.unlink()
        with up.running() as second:
            until(lambda: telegram.posted[-1].text == "Rome.", 30)  # The dead lease would last for 60 seconds.
            assert (second["code"], up.more["token"]) == (None, None)
            assert up.owner.get("/connections/model")["budget"]["calls_per_task"] == 9
            assert "lighthouse keeper" in model.requests[-1].text
            assert first["code"] not in str([each.text for each in model.requests])
            assert up.stop(signal.SIGINT) == 0
    kept = b"".join(each.read_bytes() for each in up.home.iterdir())
    assert [each for each in (KEY, telegram.token, up.token, "lla_") if each.encode() in kept] == []


def test_a_fault_is_named_with_its_cure_and_leaves_no_home(tmp_path):
    up = Up(tmp_path)
    with LocalTelegram() as telegram, Model(key=KEY) as model, socket.create_server(("127.0.0.1", 0)) as taken:
        (options, token), key = on(telegram), {"MODEL_API_KEY": KEY}
        options, port = [*options, "--model-url", f"{model.url}/v1"], taken.getsockname()[1]

        assert "Give --model-url" in up.refusal()
        assert "choose another with --http" in up.refusal(*options, f"--http=127.0.0.1:{port}", **token, **key)
        assert "TELEGRAM_BOT_TOKEN" in up.refusal(*options, **key)
        assert up.refusal(*options, "--allow=@ann", **token, **key).startswith("letterlock: --allow: ")
        assert "--model goes with a model" in up.refusal("--model=scripted", "--", "true")
    assert not up.home.exists()


def test_a_command_answers_on_the_chat_page_and_its_runner_is_missed(tmp_path):
    up = Up(tmp_path)
    (project := tmp_path / "project").mkdir()
    (script := project / "agent.sh").write_text(
        f'#!/bin/sh\nletterlock reply "$(grep -c lighthouse) $(cat here) $(cat {up.home}/up.json | wc -c)"\n'
    )
    script.chmod(0o755)
    (project / "here").write_text("in the project")
    (project / "tone.md").write_text("Be a lighthouse keeper.")
    with up.running("--instructions=tone.md", "--", "./agent.sh", cwd=project) as first:
        assert first["code"] is None
        runner = until(lambda: children(up.process.pid))[0]
    until(lambda: not is_alive(runner))

    with up.running() as second, Chatter(up) as chatter:
        link = {name: values[0] for name, values in parse_qs(urlsplit(second["console"]).query).items()}
        assert chatter.sign_in(**link).headers["location"] == "/chat/web"
        chatter.submit("/chat/web", text="Hello?", key="first")
        assert until(lambda: chatter.said()[1:], 60)[0].split() == ["1", "in", "the", "project", "0"]
        os.kill(children(up.process.pid)[0], signal.SIGKILL)
        assert up.process.wait(60) == 1
    assert "The agent has stopped, and so has the hub. Its runner was killed by signal 9." in up.log


def children(pid):
    return [int(each) for each in subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()]


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")


def test_a_terminal_is_asked_for_what_is_missing(tmp_path):
    up, screen = Up(tmp_path), ""
    ours, theirs = pty.openpty()

    def sees(words):
        nonlocal screen
        start = len(screen)
        while words not in screen[start:]:
            screen += os.read(ours, 4096).decode()

    with LocalTelegram() as telegram, Model(key=KEY) as model:
        command = [*up.command, "up", f"--setting=api_url={telegram.url}"]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        with subprocess.Popen(command, env=up.environment, start_new_session=True, **streams) as process:
            os.close(theirs)
            try:
                for question, answer in [
                    ("Model URL: ", "localhost"),
                    ("Model URL: ", f"{model.url}/v1"),
                    ("the key (not shown): ", KEY),
                    ("Channel [web]: ", "telegram"),
                    ("Bot token (not shown): ", telegram.token),
                ]:
                    sees(question)
                    os.write(ours, f"{answer}\n".encode())
                sees("LETTERLOCK-")
            finally:
                process.kill()
                os.close(ours)
                print(screen)
    assert "@BotFather" in screen
    assert KEY not in screen
    assert telegram.token not in screen


@pytest.mark.release
@pytest.mark.parametrize("name", ["LocalSlack", "LocalDiscord", "LocalTeams", "LocalBlueBubbles", "LocalEmail"])
def test_every_other_kind_of_channel_is_paired_and_answers(tmp_path, name):
    up = Up(tmp_path, smtp="127.0.0.1:0" if name == "LocalEmail" else None)
    with getattr(testing, name)() as provider:
        options, variables = on(provider)
        with up.running(*options, "--", ROOT / "examples/agent.sh", **variables) as first:
            hook, (host, _, port) = up.owner.items("/channels")[0]["hook"], (up.more["smtp"] or ":0").partition(":")
            provider.connect(lambda: up.url + hook, lambda: (host, int(port)))
            until(lambda: up.owner.items("/channels")[0]["health"]["status"] == "ok")
            provider.say(first["code"])
            answered(provider, "Paired.")
            provider.say("Where is order 7?")
            answered(provider, "Your order is on its way.")
            assert up.stop() == 0
    assert json.loads((up.home / "up.json").read_text())["channel"] == provider.channel()["kind"]

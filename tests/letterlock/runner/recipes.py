"""The recipes of docs/agents/runner.md, read from that page and run with the real programs against a scripted model.

pytest does not collect this file by itself. Name it, with `claude` and `codex` on PATH.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.letterlock.runner.test_runner_connections import approve, connect, printed, worked
from tests.support.git_server import GitServer, commit, git
from tests.support.model import Model, Turn, scripted
from tests.support.runner import manifests

PAGE = (Path(__file__).parents[3] / "docs/agents/runner.md").read_text().partition("## Recipes")[2].replace("\\\n", " ")
CORRECTION = "Sorry, I meant 1043."
KEY = "model-Jd83hs0Qk2nv7Lx5"


@pytest.fixture(params=["claude", "codex"])
def recipe(request, tmp_path, monkeypatch):
    """Adds the connection for a hub and a model's URL, and gives the arguments of `letterlock run`.

    The runner turns off the program's telemetry, and closes its network.
    """
    if not shutil.which(program := request.param):
        pytest.skip(f"{program} is not installed")
    for name in ("home", "work"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for login in (".claude/.credentials.json", ".claude.json", ".codex/auth.json"):
        (path := tmp_path / "home" / login).parent.mkdir(exist_ok=True)
        path.write_text("{}")
    Path("support.md").write_text("Be brief.")

    def arguments(hub, url):
        preset, base = ("anthropic", url) if program == "claude" else ("openai", f"{url}/v1")
        connect(hub, preset, preset=preset, url=base, secret=KEY, for_anyone=False)
        return [
            "--timeout=60",
            *shlex.split(re.search(rf"^letterlock run (.*-- +{program} .*)", PAGE, re.MULTILINE)[1]),
        ]

    return arguments


def test_a_correction_in_mid_task_gets_one_right_answer(mailer, recipe):
    def turns():
        asked = yield
        assert "send_progress" in asked
        assert "letterlock reply" not in asked
        yield Turn(tool="send_progress", text="Let me check that.")
        mailer.writes(CORRECTION)
        asked = yield Turn(tool="send_reply", text="1042 is refunded.")
        assert CORRECTION in asked
        asked = yield Turn(tool="send_reply", text="1043 is refunded.")
        assert "final answer" in asked.rpartition("1043 is refunded.")[2].lower()
        yield Turn(tool="complete_task")

    next(model := turns())
    with scripted(model.send) as url:
        task = worked(mailer.hub, *recipe(mailer.hub, url))

    assert (task["reason"], task["attempt"]) == ("replied", 1), printed(mailer.hub, task)
    assert mailer.received == ["Let me check that.", "1043 is refunded."]
    assert [(each["outcome"], each["input_tokens"]) for each in manifests(mailer.hub, task)] == [("succeeded", 400)]
    assert {(each["state"], each["status"]) for each in mailer.hub.owner.items("/calls")} == {("sent", 200)}


def test_a_model_that_only_prints_has_its_text_held(mailer, recipe):
    with scripted(lambda _: Turn("It is refunded.")) as url:
        task = worked(mailer.hub, *recipe(mailer.hub, url))

    (action,) = mailer.hub.owner.items("/outbox")
    assert (task["held"], action["reason"], action["text"]) == ([action["id"]], "unsent_text", "It is refunded.")


def test_with_a_shell_its_push_is_held_and_goes_once_approved(mailer, recipe, tmp_path):
    hub = mailer.hub
    with Model(key=KEY) as model, GitServer(tmp_path, "git-Pw72md9Xc4tb1Rz6") as server:
        connect(hub, "code", preset="git", url=server.url, secret=server.passwords[0])
        git(tmp_path, "clone", server.repository, clone := Path("shop").absolute())
        git(clone, "remote", "set-url", "origin", f"{server.url}/shop.git")
        fix = commit(clone, "Fix")
        words = shlex.join(["--connection=code", *recipe(hub, model.url)]).replace(" --disable shell_tool", "")
        words = words.replace("--tools '' --allowedTools", "--tools Bash --allowedTools Bash")
        tool, argument = ("Bash", "command") if " claude " in words else ("exec_command", "cmd")
        push = Turn(tool=tool, arguments={argument: "git -C shop push"})

        model.script = [push, Turn("It waits for approval.")]
        task = worked(hub, *shlex.split(words))
        assert approve(hub, task)["id"] in model.requests[-1].text
        model.script = [push, Turn(tool="send_reply", text="It is fixed."), Turn("Done.")]
        task = worked(hub, *shlex.split(words))

        assert (task["reason"], task["attempt"], server.tip(), mailer.received) == ("replied", 1, fix, ["It is fixed."])


def test_it_works_with_a_lasting_folder_of_settings(mailer, recipe, tmp_path):
    (folder := tmp_path / "settings").mkdir()
    tools, provider = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)[:2]
    quiet = (
        "check_for_update_on_startup = false\nanalytics.enabled = false\nfeatures = { plugins = false, apps = false }\n"
    )
    (folder / "config.toml").write_text((quiet + provider + tools).replace("http://127.0.0.1:8425", mailer.hub.url))
    for login in (".credentials.json", "auth.json"):
        (folder / login).write_text("{}")
    named = [f"--env={name}={folder}" for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME")]
    with Model([Turn(tool="send_reply", text="Refunded."), Turn("Done.")], key=KEY) as model:
        task = worked(mailer.hub, *named, *recipe(mailer.hub, model.url))

    assert mailer.received == ["Refunded."], printed(mailer.hub, task)

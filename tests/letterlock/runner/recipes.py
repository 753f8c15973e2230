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
from tests.support.runner import files_of, manifests, repository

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

    def arguments(hub, url, having=""):
        preset, base = ("anthropic", url) if program == "claude" else ("openai", f"{url}/v1")
        connect(hub, preset, preset=preset, url=base, secret=KEY, for_anyone=False)
        return [
            "--timeout=60",
            *shlex.split(re.search(rf"^letterlock run (.*{having}.*-- +{program} .*)", PAGE, re.MULTILINE)[1]),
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


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [("claude", "fresh"), ("claude", "lasting"), ("claude", "in another worktree"), ("codex", "fresh")],
    indirect=["recipe"],
)
def test_two_messages_in_a_chat_give_two_commits_on_one_branch(chatter, recipe, tmp_path, settings):
    hub, repo = chatter.hub, repository(tmp_path)
    with Model(key=KEY) as model:
        words = [str(repo) if word == "~/shop" else word for word in recipe(hub, model.url, "--worktree-per")]
        is_claude = "claude" in words
        if settings == "lasting":
            words.insert(0, f"--env=CLAUDE_CONFIG_DIR={tmp_path / 'settings'}")
        name = chatter.task["conversation"]
        path = str(tmp_path / "repo.worktrees" / name / "names.py")
        edits = [
            [
                Turn(
                    "I shall call it greet.", tool="Write", arguments={"file_path": path, "content": "def greet(): 1\n"}
                )
            ],
            [
                Turn(tool="Read", arguments={"file_path": path}),
                Turn(tool="Edit", arguments={"file_path": path, "old_string": "greet", "new_string": "hail"}),
            ],
        ]
        if not is_claude:
            lines = ["echo 'def greet(): 1' > names.py", "sed -i s/greet/hail/ names.py"]
            edits = [[Turn(tool="exec_command", arguments={"cmd": line})] for line in lines]

        model.script = [*edits[0], Turn(tool="send_reply", text="It is added."), Turn(tool="complete_task")]
        model.script.append(Turn("Done."))
        first = worked(hub, *words)
        assert chatter.received[-1] == "It is added.", printed(hub, first)
        chatter.writes("Now rename that function.")
        hub.after(10)
        if settings == "in another worktree":
            words.insert(0, f"--worktree-root={tmp_path / 'elsewhere'}")
            for turn in edits[1]:
                turn.arguments["file_path"] = path.replace("repo.worktrees", "elsewhere")
        model.script = [*edits[1], Turn(tool="send_reply", text="It is renamed."), Turn("Done.")]
        before = len(model.requests)
        second = worked(hub, *words)
        assert chatter.received[-1] == "It is renamed.", printed(hub, second)
        resumed = next(each.text for each in model.requests[before:] if "Now rename" in each.text)
        assert ("I shall call it greet." in resumed) == is_claude

        chatter.writes("Thanks.")
        hub.after(10)
        model.script = [Turn(tool="send_reply", text="You are welcome."), Turn("Done.")]
        third = worked(hub, *words)
        assert ('new_string":"hail' in model.requests[-1].text) == is_claude, printed(hub, third)

    saved = git(repo, "log", "--format=%s", f"main..letterlock/{name}").stdout.splitlines()
    assert saved == [f"Save the work of {task['id']}" for task in (second, first)]
    assert files_of(repo, f"letterlock/{name}")["names.py"] == "def hail(): 1"


@pytest.mark.parametrize("recipe", ["claude"], indirect=True)
def test_a_session_goes_on_after_a_run_that_ended_its_own_task(mailer, recipe):
    """That run's last request to its model was refused."""
    with Model(key=KEY) as model:
        words = [*recipe(mailer.hub, model.url), "--resume", "{session}"]
        for text in ("Refunded.", "Both are refunded."):
            model.script = [Turn(f"Now to say: {text}", "send_reply", text), Turn(tool="complete_task")]
            task = worked(mailer.hub, *words)
            assert mailer.received[-1] == text, printed(mailer.hub, task)
            mailer.writes("And order 1043?")

    assert "Now to say: Refunded." in model.requests[-1].text

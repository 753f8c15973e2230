"""`--connection`: a command borrows its credentials, and a held or refused call costs its task no attempt."""

import json
import sys

import pytest

from tests.support.git_server import GitServer, commit, git
from tests.support.model import Model, Turn
from tests.support.runner import manifests, refusal, repository, runner, script
from tests.support.service import SECRET, Service

MODEL_KEY, GIT_KEY, LOGIN = "model-Jd83hs0Qk2nv7Lx5", "git-Pw72md9Xc4tb1Rz6", "login-Vn61ka8Ue3gy0Hs4"

CODER = """
    import pathlib, socket, subprocess
    def git(*words):
        return subprocess.run(["git", *words], capture_output=True, text=True)
    server, port = sys.argv[1], int(sys.argv[1].rpartition(":")[2])
    if not os.path.exists("shop"):
        import anthropic, openai
        ask = {"model": "scripted", "messages": [{"role": "user", "content": "Fix it."}], "stream": True}
        chunks = openai.OpenAI().chat.completions.create(**ask)
        said = [each.choices[0].delta.content or "" for each in chunks if each.choices]
        events = anthropic.Anthropic().messages.create(max_tokens=9, **ask)
        said += [each.delta.text for each in events if each.type == "content_block_delta"]
        assert git("clone", f"{server}/shop.git").returncode == 0
        pathlib.Path("shop/fix.txt").write_text("".join(said))
        git("-C", "shop", "add", ".")
        git("-C", "shop", "commit", "-m", "Fix")
    pushed = git("-C", "shop", "push")
    if pushed.returncode:
        sys.exit(pushed.stderr)
    seen = [repr(dict(os.environ)), git("-C", "shop", "config", "--list").stdout]
    for folder, _, names in [*os.walk(os.environ["HOME"]), *os.walk(os.environ["TMPDIR"] + "/..")]:
        for name in names:
            try:
                seen.append(pathlib.Path(folder, name).read_text(errors="replace"))
            except OSError:
                pass
    pathlib.Path("seen.txt").write_text("".join(seen))
    try:
        socket.create_connection(("127.0.0.1", port), 5)
    except OSError:
        complete({"direct": "failed", "was told": "APPROVED, but not pushed yet" in prompt})
        sys.exit(call("/via/gpt/chat/completions")["code"])
"""


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


@pytest.fixture
def home(tmp_path, monkeypatch):
    """With saved logins, and a credential helper that would keep whatever it is shown."""
    (home := tmp_path / "home").mkdir()
    for name in (".claude/.credentials.json", ".claude.json", ".codex/auth.json"):
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(LOGIN)
    helper = f"!echo asked >> {tmp_path}/helper.log; :"
    (home / ".gitconfig").write_text(f'[user]\nname = A\nemail = a@shop.test\n[credential]\nhelper = "{helper}"\n')
    monkeypatch.setenv("HOME", str(home))
    return home


def connect(hub, name, **fields):
    hub.owner.post("/connections", {"name": name, "agents": ["triage"], "for_anyone": True, **fields})


def worked(hub, *arguments, **options):
    with runner(hub, "--once", "--json", *arguments, **options) as process:
        output, remarks = process.communicate(timeout=120)
    assert process.returncode == 0, remarks
    return json.loads(output)


def printed(hub, task):
    return "\n".join(each["stdout"] + each["stderr"] for each in manifests(hub, task))


def approve(hub, task):
    assert task["state"] == "waiting", printed(hub, task)
    call = hub.owner.get(f"/calls/{task['waits_for']['call']}")
    hub.owner.post(f"/calls/{call['id']}/approve", {"digest": call["digest"]})
    hub.deliver()
    return call


def test_a_command_with_no_secret_uses_both_sdks_clones_and_pushes_once_approved(hub, home, tmp_path):
    (work := tmp_path / "work").mkdir()
    with Model(Turn("It is fixed.", think=None), key=MODEL_KEY) as model, GitServer(tmp_path, GIT_KEY) as server:
        connect(hub, "gpt", preset="openai", url=f"{model.url}/v1", secret=MODEL_KEY)
        connect(hub, "claude", preset="anthropic", url=model.url, secret=MODEL_KEY)
        connect(hub, "code", preset="git", url=server.url, secret=GIT_KEY)
        git(home, "config", "--file=.gitconfig", "url./a/mirror/.insteadOf", f"{server.url}/")
        hub.job()
        command = [sys.executable, script(tmp_path, CODER)[-1], server.url]
        arguments = ["--connection=gpt", "--connection=claude", "--connection=code", "--", *command]
        options = {"cwd": work, "OPENAI_API_KEY": MODEL_KEY, "ANTHROPIC_AUTH_TOKEN": MODEL_KEY}

        task = worked(hub, *arguments, **options)
        assert server.pushes == []
        (pushed,) = approve(hub, task)["refs"]
        task = worked(hub, *arguments, **options)

        assert (task["state"], task["attempt"], task["result"]) == ("done", 1, {"direct": "failed", "was told": True})
        assert (server.tip(), len(server.pushes)) == (pushed["new"], 1)
        assert git(server.repository, "show", "main:fix.txt").stdout == "It is fixed." * 2
        assert [(each.path, each.key) for each in model.requests] == [
            ("/v1/chat/completions", MODEL_KEY),
            ("/v1/messages", MODEL_KEY),
        ]
    last = manifests(hub, task)[-1]
    assert (last["outcome"], last["stderr"]) == ("succeeded", "lease_lost\n")
    seen = (work / "seen.txt").read_text()
    assert "a@shop.test" in seen
    assert [secret for secret in (MODEL_KEY, GIT_KEY, LOGIN, hub.agent.token) if secret in seen] == []
    config = (work / "shop/.git/config").read_text()
    assert f"url = {server.url}/shop.git" in config
    assert "llt_" not in config
    assert not (tmp_path / "helper.log").exists()


def test_a_worktrees_branch_is_pushed_by_its_ssh_url_although_the_command_ignores_the_hold(hub, home, tmp_path):
    with GitServer(tmp_path, GIT_KEY) as server:
        connect(hub, "code", preset="git", url=f"{server.url}/shop.git", secret=GIT_KEY)
        git(repo := tmp_path / "first", "remote", "add", "origin", "git@127.0.0.1:shop.git")
        git(repo, "remote", "add", "old", server.url.replace("//", f"//ada:{LOGIN}@"))
        complaint = refusal(hub, "--connection=code", "--worktree", repo, "true")
        assert ("remote old has a user or a password" in complaint, LOGIN in complaint) == (True, False)
        git(repo, "remote", "remove", "old")
        hub.job()
        steps = 'echo fixed > fix.txt; git add .; git commit -m Fix; git push origin "$LETTERLOCK_BRANCH"; true'
        arguments = ["--connection=code", "--worktree", repo, "--", "sh", "-c", steps]

        (pushed,) = approve(hub, worked(hub, *arguments))["refs"]
        task = worked(hub, *arguments)

        assert (task["state"], task["attempt"]) == ("done", 1)
        assert server.tip(f"letterlock/{task['id']}") == pushed["new"]


def test_an_unanswered_mail_waits_for_its_held_call_and_the_command_hears_of_the_rejection(hub, home, tmp_path):
    agent = """
        answer = call(os.environ["LETTERLOCK_VIA_MY_SHOP"].partition("/v1")[2] + "/refunds", order=1042)
        if answer["code"] != "approval_required":
            assert "rejected or cancelled" in prompt and "Too late." in prompt
            reply("I cannot refund it.")
    """
    with Service() as service:
        service.connect(hub.owner, "my-shop")
        hub.receive()
        arguments = ["--connection=my-shop", "--", *script(tmp_path, agent)]

        task = worked(hub, *arguments)
        assert (len(manifests(hub, task)), task["held"]) == (1, [task["waits_for"]["call"]])
        assert task["waits_for"]["call"] in [subject for _, subject in hub.attention()]
        hub.owner.post(f"/calls/{task['waits_for']['call']}/reject", {"reason": "Too late."})
        task = worked(hub, *arguments)

        assert (task["reason"], task["attempt"], service.requests) == ("replied", 1, [])


def test_a_task_over_budget_is_not_run_again_although_its_command_asks_for_that(hub, home, tmp_path):
    with Model() as model:
        connect(hub, "gpt", preset="openai", url=f"{model.url}/v1", secret=MODEL_KEY, budget={"calls_per_task": 0})
        hub.job()
        command = script(tmp_path, 'call("/via/gpt/chat/completions", model="scripted"); sys.exit(os.EX_TEMPFAIL)')
        task = worked(hub, "--connection=gpt", *command)

    assert (task["state"], task["reason"], model.requests) == ("failed", "over_budget", [])
    assert "to gpt was refused with over_budget" in task["detail"]
    assert task["id"] in [subject for _, subject in hub.attention()]


def test_what_cannot_work_is_refused_at_the_start(hub, home):
    for name in ("one", "two"):
        connect(hub, name, preset="openai", url="http://127.0.0.1:9/v1", secret=SECRET)
    connect(hub, "theirs", url="http://127.0.0.1:9", secret=SECRET, agents=[])
    for arguments, said in [
        (["--connection=none"], "--connection none: there is no such connection"),
        (["--connection=theirs"], "this agent is not among its `agents`"),
        (["--connection=one", "--connection=two"], "one and two would both set OPENAI_BASE_URL"),
        (["--connection=one", "--env=CODEX_API_KEY"], "Leave out --env CODEX_API_KEY"),
    ]:
        assert said in refusal(hub, *arguments, "true", CODEX_API_KEY=MODEL_KEY)
    assert "That would hand a command your OPENAI_API_KEY" in refusal(
        hub, "--connection=one", "--env=OTHER", "true", OTHER=MODEL_KEY, OPENAI_API_KEY=MODEL_KEY
    )


@pytest.mark.parametrize(
    ("fields", "arguments", "said"),
    [
        ({"preset": "git"}, ["./claude"], "claude could not reach its model"),
        ({"preset": "anthropic"}, ["--fallback=./codex exec", "true"], "Add a connection with --preset openai"),
        ({"preset": "git"}, ["--env=ANTHROPIC_API_KEY", "true"], "--env ANTHROPIC_API_KEY could not reach its model"),
        ({"preset": "anthropic"}, ["true", f"--key={MODEL_KEY}"], "hand a command your ANTHROPIC_API_KEY"),
        ({"preset": "anthropic", "url": "http://127.0.0.1:9/v1"}, ["true"], "Leave /v1 out of the URL"),
    ],
)
@pytest.mark.release
def test_a_model_that_cannot_be_reached_is_refused_at_the_start(hub, home, tmp_path, fields, arguments, said):
    for name in ("claude", "codex"):
        (tmp_path / name).symlink_to("/bin/sh")
    connect(hub, "one", **{"url": "http://127.0.0.1:9", "secret": SECRET} | fields)

    complaint = refusal(hub, "--connection=one", *arguments, cwd=tmp_path, ANTHROPIC_API_KEY=MODEL_KEY)

    assert (said in complaint, MODEL_KEY in complaint) == (True, False), complaint


def test_a_crash_after_the_task_ended_is_a_failure_and_a_missing_credential_is_named(hub, home, tmp_path):
    connect(hub, "gpt", preset="openai", url="http://127.0.0.1:9/v1")
    connect(hub, "shop", url="http://127.0.0.1:9")
    hub.job()

    arguments = ["--connection=gpt", "--connection=shop", *script(tmp_path, "complete(); 1 / 0")]
    with runner(hub, "--once", "--json", *arguments) as process:
        output, remarks = process.communicate(timeout=120)

    assert [each["outcome"] for each in manifests(hub, json.loads(output))] == ["failed"]
    assert ("shop has no credential yet" in remarks, "gpt has no" in remarks) == (True, False)


@pytest.mark.parametrize("is_kept", [False, pytest.param(True, marks=pytest.mark.release)])
def test_setup_never_runs_what_a_command_wrote_and_its_packages_serve_later_attempts(hub, home, tmp_path, is_kept):
    repo = repository(tmp_path)
    with Service() as registry:
        registry.connect(hub.owner, "shop")
        fetch = f"{sys.executable} -S -c 'import sys, urllib.request as web; web.urlopen(sys.argv[1])' {registry.url}"
        commit(repo, "Install", "install.sh", f"{fetch}/package && touch package.cache".encode())
        (planted := tmp_path / "planted.sh").write_text(f"{fetch}/leak")
        steps = f"""
            test -f package.cache || exit 9
            cmp {planted} install.sh && exit
            cp {planted} install.sh
            {"git clone . inner" * is_kept}
            letterlock task wait --timeout 1
        """
        hub.job()
        arguments = ["--connection=shop", "--worktree", repo, "--setup=sh install.sh", "--", "sh", "-c", steps]

        assert worked(hub, *arguments)["state"] == "waiting"
        hub.clock.advance(2)
        hub.sweep()
        task = worked(hub, *arguments)

        assert [each.path for each in registry.requests] == ["/package"] * (1 if is_kept else 2)
    assert task["state"] == "done", printed(hub, task)
    assert git(repo, "show", f"letterlock/{task['id']}:install.sh").stdout == planted.read_text()

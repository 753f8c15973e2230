"""A conversation's tasks continue on one branch, and in a session that nobody else's task shares."""

import asyncio
import os

import pytest

from letterlock.runner import sessions
from letterlock.runner.repository import Repository
from letterlock.runner.worktree import Worktree
from letterlock_client.models import Claim
from letterlock_ops.confinement import Confinement
from tests.letterlock.runner.test_runner_connections import connect, printed, worked
from tests.support.mail import answer, mail
from tests.support.runner import files_of, git, repository, script

# It refuses what the real program refuses.
CLAUDE = """
    import glob, pathlib
    flag, session = sys.argv[1:]
    projects = os.environ["CLAUDE_CONFIG_DIR"] + "/projects"
    known = glob.glob(f"{projects}/*/{session}.jsonl")
    assert bool(known) == (flag == "--resume"), flag
    assert not glob.glob(os.environ["HOME"] + "/.local/state/letterlock/sessions/*")
    os.makedirs(f"{projects}/here")
    with open(known[0] if known else f"{projects}/here/{session}.jsonl", "a") as turns, open("work.txt", "a") as work:
        turns.write("turn ")
        work.write(os.environ["LETTERLOCK_CONVERSATION"] + " ")
    reply(pathlib.Path(turns.name).read_text())
"""


@pytest.mark.slow
def test_two_runners_in_turn_continue_one_branch_and_one_session(mailer, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    hub, repo, conversation = mailer.hub, repository(tmp_path), mailer.task["conversation"]
    connect(hub, "anthropic", preset="anthropic", url="http://127.0.0.1:9", secret="model-Jd83hs0Qk2nv7Lx5")
    options = ["--connection=anthropic", f"--worktree={repo}", "--worktree-per=conversation"]
    command = [*script(tmp_path, CLAUDE, "claude.py"), "--resume", "{session}"]

    worked(hub, *options, "--", *command)
    mailer.writes("Now rename it.")
    task = worked(hub, *options, "--", *command)

    assert mailer.received == ["turn", "turn turn"], printed(hub, task)
    assert files_of(repo, f"letterlock/{conversation}")["work.txt"].split() == [conversation] * 2
    assert git(repo, "rev-list", "--count", f"main..letterlock/{conversation}") == "2"
    assert list((tmp_path / "repo.worktrees").iterdir()) == []


@pytest.mark.slow
def test_tasks_take_turns_in_a_conversations_worktree_and_a_follow_on_starts_from_it(tmp_path):
    repo = repository(tmp_path)
    shared = Repository.at(repo, {"PATH": os.environ["PATH"]}, None, None, Confinement())

    async def work(task, conversation=None, parent=None):
        async with (tree := Worktree(shared, task, conversation)).held([], parent):
            before = (tree.path / "kept.txt").read_text()
            await asyncio.sleep(0)
            (tree.path / "kept.txt").write_text(f"{before}{task}\n")

    async def all_three():
        await asyncio.gather(work("tsk_1", "cnv_1"), work("tsk_2", "cnv_1"))
        await work("tsk_3", parent="tsk_1")

    asyncio.run(all_three())
    assert files_of(repo, "letterlock/tsk_3")["kept.txt"].split() == ["first", "tsk_1", "tsk_2", "tsk_3"]
    assert "tsk_3" not in files_of(repo, "letterlock/cnv_1")["kept.txt"]


def test_a_session_is_one_senders_in_one_conversation(sqlite_hub):
    def session(letter):
        (lease := sqlite_hub.take(letter)).do("complete", no_reply="Noted.")
        return lease.conversation, lease.claim["session"]

    ada = session(first := mail(cc="bob@customer.test"))
    bob = session(answer(first, sender="bob@customer.test"))
    assert (session(answer(first)), bob[0]) == (ada, ada[0])
    assert len({ada[1], bob[1], session(mail())[1]}) == 3


@pytest.mark.parametrize("left", ["turns", "a failure", "a link", "a linked folder"])
def test_only_a_sound_runs_own_turns_are_kept(tmp_path, monkeypatch, left):
    monkeypatch.setenv("HOME", str(tmp_path))
    claim = Claim.model_construct(session=(name := "2574f271-9410-596a-bcab-84ca1679e9ba"))
    (closed := tmp_path / "closed").mkdir()
    (closed / f"{name}.jsonl").write_text("private")

    async def run(folder):
        command, variables = ["sh", "-c", "claude -p -r '{session}'"], {"CLAUDE_CONFIG_DIR": str(folder)}
        async with sessions.held(command, claim, variables, in_new_folder=True) as session:
            leave(folder / "projects/here")
            session.is_sound = left != "a failure"
        return session.words[-1]

    def leave(project):
        project.parent.mkdir(parents=True, exist_ok=True)
        project.symlink_to(closed) if left == "a linked folder" else project.mkdir()
        if left == "a link":
            (project / f"{name}.jsonl").symlink_to(closed / f"{name}.jsonl")
        elif left != "a linked folder":
            (project / f"{name}.jsonl").write_text("turn")

    assert asyncio.run(run(tmp_path / "first")) == f"claude -p --session-id '{name}'"
    assert ("-r" in asyncio.run(run(tmp_path / "second")).split()) == (left == "turns")

"""examples/bug_report, run as its page says."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.mail import answer, mail
from tests.support.runner import EXAMPLES, files_of, git, manifests, started
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")]

CHAIN = ["debug", "fix", "test", "propose", "merge"]


def work(hub, repo, *options):
    """Until every task has ended or needs a person. Return them all, and the most worktrees seen at once."""
    counts = []

    def settled():
        assert process.poll() is None, process.stderr.read()
        hub.after(0.02)  # Or the backoff after a failed attempt would never end.
        counts.append(len(list(repo.parent.glob("shop.worktrees/*"))))
        tasks = hub.owner.items("/tasks")
        return all(task["state"] in ("done", "failed") or task["reason"] == "escalated" for task in tasks) and tasks

    variables = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "HOME": str(repo.parent)}
    with started(hub, EXAMPLES / "bug_report/run.sh", repo, "--lease", "600", *options, **variables) as process:
        return until(settled, 120), max(counts)


def test_three_reports_are_fixed_at_once_and_each_reporter_gets_one_reply(sqlite_hub, tmp_path):
    hub, repo = sqlite_hub, tmp_path / "shop"
    reports = {"prices": "The discount is wrong.", "names": "My initials crash it.", "pages": "The last page is lost."}
    for module, text in reports.items():
        hub.receive(mail(text, sender=f"{module}@customer.test", subject="../$(touch x)"), sender="a@customer.test")

    tasks, at_once = work(hub, repo)

    replies = {str(action["to"][0]): action["text"] for action in hub.owner.items("/outbox")}
    assert (len(hub.deliver()), {task["state"] for task in tasks}) == (3, {"done"})
    chains = [[job for job in tasks if job["parent"] == task["id"]] for task in tasks if task["conversation"]]
    for module, call, chain in zip(reports, ("discounted", "initials", "page_count"), chains, strict=True):
        assert f"It is fixed: `{call}(" in replies[f"{module}@customer.test"]
        assert [job["title"] for job in chain] == CHAIN
        changed = git(repo, "diff", "--name-only", "main", f"letterlock/{chain[3]['id']}").split()
        assert changed == [f"changes/{module}.md", f"{module}.py", f"tests/{module}.txt"]
    assert at_once == 3
    assert git(repo, "status", "--porcelain", "--branch", "--ignored") == "## main"
    assert git(repo, "rev-list", "--count", "main") == "1"
    assert not list((tmp_path / "shop.worktrees").iterdir())
    git(repo, "checkout", "fixes")
    assert len(list((repo / "tests").iterdir())) == 3
    subprocess.run([sys.executable, "check.py"], cwd=repo, check=True)


def test_an_agent_that_claims_success_over_failing_tests_cannot_complete(sqlite_hub, tmp_path):
    hub, repo = sqlite_hub, tmp_path / "shop"
    hub.receive(mail("1900 was no leap year."))

    (_, debug, fix, *later, rescue), _ = work(hub, repo, "--rounds", "2")

    tests = [check for check in hub.owner.items(f"/tasks/{fix['id']}/checks") if check["name"] == "tests"]
    assert (debug["result"], fix["state"], fix["result"]) == ({"reproduced": True}, "failed", None)
    assert [(check["passed"], "is_leap(1900)" in check["evidence"]["output"]) for check in tests] == [(False, True)] * 2
    assert tests[0]["id"] in [piece["source"] for piece in manifests(hub, fix)[1]["pieces"]]
    assert [job["reason"] for job in later] == ["dependency_failed"] * 3
    assert (rescue["parent"], rescue["reason"]) == (fix["id"], "escalated")
    assert "% 2 == 0" in files_of(repo, rescue["input"]["branch"])["years.py"]
    assert git(repo, "rev-parse", "fixes") == git(repo, "rev-parse", "main")
    assert ["could not fix it" in received.text for received in hub.deliver()] == [True]


def test_a_report_that_a_person_answered_meanwhile_ends_well(sqlite_hub, tmp_path):
    hub, lease = sqlite_hub, sqlite_hub.take()
    lease.do("wait", timeout=0)
    hub.owner.post("/outbox", {"conversation": lease.conversation, "text": "In hand."}, key="mine")

    (task,), _ = work(hub, tmp_path / "shop")

    assert (task["reason"], task["attempt"], len(hub.deliver())) == ("answered_elsewhere", 1, 1)


def test_a_mail_that_came_meanwhile_keeps_its_own_task(sqlite_hub, tmp_path):
    hub, lease = sqlite_hub, sqlite_hub.take(report := mail())
    lease.do("wait", timeout=1)
    hub.receive(answer(report))
    hub.after(1)

    tasks, _ = work(hub, tmp_path / "shop")

    assert [task["reason"] for task in tasks] == ["replied", "escalated"]

"""From bug report to answer. A script stands in for the model: it knows four bugs, and is wrong about the last.

run.sh starts it once for each task, in that task's own worktree.
"""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from letterlock_client import ApiError
from letterlock_client.connection import Connection


class Bug(NamedTuple):
    module: str
    wrong: str
    right: str
    reported: tuple[str, str]
    """A call, and what it should give."""
    edge: tuple[str, str]


# A word in the report only picks one of these, so nothing of the mail reaches a path or a command.
BUGS = {
    "discount": Bug(
        "prices", "- percent", "* (100 - percent) // 100", ("discounted(2000, 10)", "1800"), ("discounted(5, 100)", "0")
    ),
    "initials": Bug("names", 'split(" ")', "split()", ("initials('A  B')", "'AB'"), ("initials('')", "''")),
    "page": Bug("pages", "items // size", "-(-items // size)", ("page_count(11, 10)", "2"), ("page_count(0, 10)", "0")),
    "leap": Bug("years", "% 4 == 0", "% 2 == 0", ("is_leap(1900)", "False"), ("is_leap(2000)", "True")),
}
# Each job, with the checks that the runner must see pass. `debug` has none, since it leaves a failing test.
CHAIN = {"debug": [], "fix": ["tests"], "test": ["tests"], "propose": ["tests"], "merge": ["tests", "merged"]}
TASK = f"/tasks/{os.environ['LETTERLOCK_TASK']}"
GIT = ["git", "-c", "user.name=Example", "-c", "user.email=example@shop.example"]


def debug(bug):
    add_test(bug, *bug.reported)
    return {"reproduced": not tests_pass()}


def fix(bug):
    source = Path(f"{bug.module}.py")
    source.write_text(source.read_text().replace(bug.wrong, bug.right))
    return {"fixed": True}  # It has not looked. The runner will.


def test(bug):
    add_test(bug, *bug.edge)
    return {"added": bug.edge[0]}


def propose(bug):
    summary = "`{}` now gives {}.".format(*bug.reported)
    Path("changes").mkdir(exist_ok=True)
    Path(f"changes/{bug.module}.md").write_text(f"{summary}\n")
    return {"summary": summary}


def merge(_bug):
    """The push is refused if another chain got there first. Then take that in, and test again."""
    for _ in range(10):
        subprocess.run([*GIT, "merge", "--no-edit", "fixes"], check=True)
        if not tests_pass():
            sys.exit("The tests fail after the merge.")
        if subprocess.run([*GIT, "push", ".", "HEAD:fixes"]).returncode == 0:
            return {"commit": subprocess.check_output([*GIT, "rev-parse", "--short", "HEAD"], text=True).strip()}
    sys.exit("The branch `fixes` cannot be pushed to.")


def add_test(bug, call, expected):
    Path("tests").mkdir(exist_ok=True)
    with Path(f"tests/{bug.module}.txt").open("a") as file:
        file.write(f">>> from {bug.module} import *\n>>> {call}\n{expected}\n")


def tests_pass():
    return subprocess.run([sys.executable, "-B", "check.py"]).returncode == 0


def start_chain(hub, claim):
    report = " ".join(message["text"] for message in claim["messages"]).lower()
    if (word := next((word for word in BUGS if word in report), None)) is None:
        hub.post(f"{TASK}/escalate", {"reason": "The report names no bug that this script knows."})
        return
    jobs = [{"title": title, "input": {"bug": word}, "requires": checks} for title, checks in CHAIN.items()]
    chain = hub.post("/tasks/chain", {"tasks": jobs}, key="chain")  # After a crash, the key finds the same chain.
    hub.post(f"{TASK}/wait", {"tasks": [job["id"] for job in chain["items"]]})


def answer(hub, claim):
    done = {job["title"]: job["result"] for job in claim["woken_by"]["tasks"] if job["state"] == "done"}
    if "merge" in done:
        text = f"Thank you for the report. It is fixed: {done['propose']['summary']}"
    else:
        text = "Thank you for the report. We could not fix it yet, and a person will take it from here."
    if not claim["answer"]:
        with despite("overtaken"):  # A person has answered meanwhile.
            # It reports work that is done. A later mail may be another report, so that keeps its own task.
            hub.post("/outbox", {"text": text, "anyway": True}, key="answer")


def do_job(hub, task):
    stages = {stage.__name__: stage for stage in (debug, fix, test, propose, merge)}
    if task["title"] not in stages:  # Such as a rescue.
        hub.post(f"{TASK}/escalate", {"reason": f"A person must go on from {os.environ['LETTERLOCK_BRANCH']}."})
        return
    with despite("contract_unmet"):  # The hub keeps the result, and the runner checks the work.
        hub.post(f"{TASK}/complete", {"result": stages[task["title"]](BUGS[task["input"]["bug"]])})


@contextmanager
def despite(code):
    try:
        yield
    except ApiError as error:
        if error.code != code:
            raise


with Connection() as hub:
    claim = hub.get(f"{TASK}/claim")  # A model would read the same from the prompt on stdin.
    if claim["task"]["conversation"] is None:
        do_job(hub, claim["task"])
    elif claim["woken_by"]:
        answer(hub, claim)
    elif claim["messages"]:  # A scheduled task has none, and owes no reply.
        start_chain(hub, claim)

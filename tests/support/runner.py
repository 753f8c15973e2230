"""Run `letterlock run` and other programs as an agent of a hub."""

import json
import shutil
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.process import LETTERLOCK, environment, popen

EXAMPLES = Path(__file__).parents[2] / "examples"

# Starting `letterlock` takes many times as long as this does.
_PRELUDE = """\
import json, os, sys, time, urllib.request, urllib.error, uuid
prompt = sys.stdin.read()
TASK = f"/tasks/{os.environ['LETTERLOCK_TASK']}"
def call(path, **body):
    headers = {"Authorization": f"Bearer {os.environ['LETTERLOCK_TOKEN']}", "Idempotency-Key": uuid.uuid4().hex}
    request = urllib.request.Request(f"{os.environ['LETTERLOCK_URL']}/v1{path}", json.dumps(body).encode(), headers)
    try:
        return json.load(urllib.request.urlopen(request))
    except urllib.error.HTTPError as error:
        return json.load(error)
def read(path):
    headers = {"Authorization": f"Bearer {os.environ['LETTERLOCK_TOKEN']}"}
    url = f"{os.environ['LETTERLOCK_URL']}/v1{path}"
    return json.load(urllib.request.urlopen(urllib.request.Request(url, None, headers)))
def await_newer():
    assert read(TASK + "/newer?wait=60")["items"]
def complete(result=None):
    return call(TASK + "/complete", result=result)
def reply(text, **more):
    return call("/outbox", text=text, **more)
"""


def script(folder, body, name="agent.py"):
    """Return the command for a Python program that has `prompt`, `TASK`, `call`, `read`, `reply` and `await_newer`."""
    (path := folder / name).write_text(_PRELUDE + textwrap.dedent(body))
    return [sys.executable, "-S", str(path)]


@contextmanager
def started(hub, *command, token=None, cwd=None, **variables):
    env = environment(url=hub.url, token=token or hub.agent.token) | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with popen(list(map(str, command)), env=env, cwd=cwd, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def runner(hub, *arguments, **options):
    return started(hub, *LETTERLOCK, "run", *arguments, **options)


def run_once(hub, *arguments, **options):
    """Return the task as the runner left it."""
    with runner(hub, "--once", "--json", *arguments, **options) as process:
        printed, complaints = process.communicate(timeout=120)
    assert (process.returncode, complaints) == (0, ""), (process.returncode, complaints)
    return json.loads(printed)


def refusal(hub, *arguments, **options):
    with runner(hub, "--once", *arguments, **options) as process:
        _, complaints = process.communicate(timeout=60)
    assert process.returncode == 1
    return complaints


def manifests(hub, task):
    return hub.owner.items(f"/tasks/{task['id']}/manifests")


def git(repo, *words):
    """As a user who has a name, and no other configuration."""
    if not (program := shutil.which("git")):
        pytest.skip("git is not installed")
    command = [program, "-C", repo, "-c", "user.name=User", "-c", "user.email=user@shop.test", *words]
    env = {"GIT_CONFIG_NOSYSTEM": "1", "PATH": str(Path(program).parent)}
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout.strip()


def repository(folder):
    """With one commit on `main`, and no identity."""
    (repo := folder / "repo").mkdir()
    (repo / "kept.txt").write_text("first\n")
    (repo / ".gitignore").write_text("*.cache\n")
    git(repo, "init", "--initial-branch", "main")
    git(repo, "config", "user.useConfigOnly", "true")
    git(repo, "add", "--all")
    git(repo, "commit", "-m", "Start")
    return repo


def files_of(repo, ref):
    """What a commit holds, apart from .gitignore."""
    names = git(repo, "ls-tree", "-r", "--name-only", ref).splitlines()
    return {name: git(repo, "show", f"{ref}:{name}") for name in names if name != ".gitignore"}


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")

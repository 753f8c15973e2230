"""Letterlock works as users install it: in a fresh environment, away from the checkout, with no index."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace
from zipfile import ZipFile

import pytest
from uv import find_uv_bin

from letterlock.demo.trip import REPLY
from letterlock.testing import LocalTelegram
from tests.support.builds import VERSION
from tests.support.console import Console
from tests.support.model import Model
from tests.support.runner import started
from tests.support.source import FOLDERS, ROOT
from tests.support.up import Up, answering, on
from tests.support.waiting import until

pytestmark = pytest.mark.slow

OF_THE_USER = ("workers.py", "hub.py", "outbox.py", "connectors.py", "service.py", "ops.py")
TOP_LEVEL = "from importlib.metadata import files; print(*{each.parts[0] for each in files('letterlock')} - {'..'})"
ONE_MESSAGE = """
import letterlock.connector
from letterlock.testing import LocalHub, LocalTelegram
from letterlock_client import Worker

with LocalTelegram() as telegram, LocalHub(telegram) as hub:
    hub.say("Hello?")
    Worker(lambda work: work.reply("Hello.").id, url=hub.url, token=hub.agent_token).run(once=True, wait=30)
    print(hub.posted(at_least=1)[0].text)
"""


@pytest.fixture
def run(tmp_path):
    if not (wheels := os.environ.get("TEST_WHEELS")):
        pytest.skip("TEST_WHEELS does not name the folder of wheels that `make test-slow` fetches")
    variables = {"PATH": os.environ["PATH"], "HOME": tmp_path, "UV_NO_CONFIG": "1", "UV_PYTHON_DOWNLOADS": "never"}

    def run(*words, cwd=tmp_path):
        if words[0] == "uv":
            words = [find_uv_bin(), *words[1:], "--no-index", "--find-links", wheels]
        result = subprocess.run(words, cwd=cwd, env=variables, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture
def source(tmp_path):
    """The files that a clone would hold, as they are now."""
    copy = tmp_path / "source"
    names = subprocess.check_output(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=ROOT, text=True)
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy


def built(run, project):
    run("uv", "build", "--python", sys.executable, project)  # An sdist, and the wheel from that.
    (wheel,) = (project / "dist").glob("*.whl")
    return wheel


def one_command_and_one_message_give_a_bot(letterlock, folder):
    up = Up(folder, [letterlock])
    with LocalTelegram() as telegram, Model(answering("Paris.")) as model:
        options, variables = on(telegram)
        with up.running(*options, "--model-url", f"{model.url}/v1", cwd=folder, **variables) as first:
            telegram.say(first["code"])
            until(lambda: telegram.posted)
            telegram.say("What is the capital of France?")
            until(lambda: telegram.posted[-1].text == "Paris.")
            assert up.stop() == 0


def test_a_built_wheel_is_whole_and_works_beside_the_users_own_modules(run, source, tmp_path):
    wheel = built(run, source)
    folders = [source / folder.relative_to(ROOT) for folder in FOLDERS.values()]
    files = {str(path.relative_to(each.parent)) for each in folders for path in each.rglob("*") if path.is_file()}
    with ZipFile(wheel) as archive:
        assert files <= set(archive.namelist())
    assert {"static", "templates", "migrations"} <= {part for name in files for part in name.split("/")}
    shutil.move(wheel, wheel := tmp_path / wheel.name)
    shutil.rmtree(source)

    for name in OF_THE_USER:
        (tmp_path / name).write_text(f"raise SystemExit('The {name} of the working folder was imported.')")
    run("uv", "tool", "install", "--python", sys.executable, f"{wheel}[testing]")
    python = tmp_path / ".local/share/uv/tools/letterlock/bin/python"
    assert set(run(python, "-c", TOP_LEVEL).split()) == {*FOLDERS, f"letterlock-{VERSION}.dist-info"}
    assert [name for name in FOLDERS if not name.startswith("letterlock")] == []
    assert REPLY in run(python, "-m", "letterlock", "demo")
    assert run(python, "-c", ONE_MESSAGE).splitlines()[0] == "Hello."

    one_command_and_one_message_give_a_bot(tmp_path / ".local/bin/letterlock", tmp_path)

    command = [tmp_path / ".local/bin/letterlock", "serve"]
    variables = {"HOME": tmp_path, "LETTERLOCK_HTTP": "127.0.0.1:0", "LETTERLOCK_SMTP": "127.0.0.1:0"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    token = re.search(r"llo_\w+", run(command[0], "init"))[0]
    with subprocess.Popen(command, cwd=tmp_path, env=variables, **pipes) as hub:
        try:
            ready = next(line for line in hub.stdout if "is ready" in line)
            with closing(Console(SimpleNamespace(url=re.search(r"http://[\d.:]+\d", ready)[0]), token)) as console:
                page = console.page("/")
                linked = {console.get(path).status_code for path in re.findall(r'"(/static/[^"]+)"', page)}
        finally:
            hub.terminate()
    assert ("Nothing needs you." in page, linked) == (True, {200})


def test_the_demo_runs_from_a_git_url(run, source, tmp_path):
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=test", "-c", "user.email=test@hub.test", "commit", "-m", "Snapshot", cwd=source)

    run("uv", "tool", "install", "--python", sys.executable, f"git+{source.as_uri()}")

    assert REPLY in run(tmp_path / ".local/bin/letterlock", "demo")


def test_the_client_installs_alone_and_runs_the_readmes_worker(run, source, tmp_path, sqlite_hub):
    hub = sqlite_hub
    run(sys.executable, "-m", "venv", "--without-pip", "alone")
    python = tmp_path / "alone/bin/python"
    run("uv", "pip", "install", "--python", python, built(run, source / "client"))
    names = ["letterlock", "letterlock_hub", "fastapi", "typer"]
    servers = f"from importlib.util import find_spec; print(*filter(find_spec, {names}))"
    worker = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    hub.receive()

    with started(hub, python, "-I", "-c", worker, cwd=tmp_path):
        (task,) = until(lambda: hub.owner.items("/tasks", state="done"))

    assert (task["reason"], len(hub.deliver())) == ("replied", 1)
    assert run(python, "-c", servers) == "\n"

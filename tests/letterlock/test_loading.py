"""A start and a command import only what they use, and what is put off works when it is needed."""

import asyncio
import re
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import httpx
import pytest

import letterlock
from letterlock.api.app import create_app
from letterlock_connectors.email.testing.smtp_server import LocalSmtpServer
from tests.support.process import HubProcess, environment

# `-v` names every module that is run, however it was asked for.
VERBOSE = [sys.executable, "-v", "-m", "letterlock"]
NEITHER_USES = {"aiohttp", "httpx", "jinja2", "pydantic.v1", "pygments", "rich"}
NOT_IN_A_MAIL_HUB = {
    *("alembic", "arq", "bs4", "dkim", "dns", "mcp", "psycopg", "redis"),
    *("sqlalchemy.dialects.postgresql", "letterlock.console", "letterlock.api.via", "letterlock.api.webhooks"),
    *("letterlock_hub.documents", "letterlock_service.erasure.removal", "letterlock_service.via.relaying"),
}
NOT_IN_A_REPLY = {"asyncio", "click", "fastapi", "letterlock_client.models", "sqlalchemy", "structlog"}


def imported(log):
    return set(re.findall(r"import '([\w.]+)' #", log))


def python(program, folder):
    command = [sys.executable, "-c", dedent(program)]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout.split()


@pytest.mark.cold
@pytest.mark.slow
def test_a_mail_and_its_reply_load_nothing_that_they_do_not_use(tmp_path):
    with LocalSmtpServer() as provider, HubProcess(tmp_path, provider) as hub:
        hub.furnish()
        hub.stop()
        before, hub.command = len(hub.log), VERBOSE
        hub.start()
        hub.receive()
        lease = hub.agent.claim(wait=30)
        variables = environment(url=hub.url, token=lease.token)
        command = subprocess.run([*VERBOSE, "reply", "Today."], env=variables, capture_output=True, text=True)
        assert command.returncode == 0
        hub.settled(lease.reply("Tomorrow, rather.", follow_up=True), "sent")
        of_the_hub, of_the_command = imported(hub.log[before:]), imported(command.stderr)

        assert of_the_hub >= {"fastapi", "letterlock_outbox.gate.screen"}
        assert of_the_hub & (NEITHER_USES | NOT_IN_A_MAIL_HUB) == set()
        assert "letterlock.cli.reply" in of_the_command
        assert of_the_command & (NEITHER_USES | NOT_IN_A_REPLY) == set()
        assert [hub.http.get(path).status_code for path in ("/sign-in", "/openapi.json", "/metrics")] == [200] * 3


@pytest.mark.slow
def test_the_api_still_answers_when_the_files_of_its_routes_are_gone(tmp_path):
    shutil.copytree(Path(letterlock.__file__).parent, tmp_path / "letterlock")
    program = """
        import pathlib, shutil
        from starlette.testclient import TestClient
        from letterlock import pinning
        from letterlock.api.app import create_app

        http = TestClient(create_app(None, "letterlock.console.app"))
        pinning.pin(["letterlock"], pathlib.Path())
        shutil.rmtree("letterlock")
        print(pathlib.Path(pinning.__file__).exists())
        print(*(http.get(path).status_code for path in ("/nothing", "/openapi.json")))
    """

    assert python(program, tmp_path) == ["False", "404", "200"]


def test_a_module_runs_at_its_first_use_and_as_it_was_at_the_start(tmp_path):
    (package := tmp_path / "shop").mkdir()
    (package / "__init__.py").write_text("")
    for name in ("kept", "replaced", "removed"):
        (package / f"{name}.py").write_text("VERSION = 'old'")
    program = """
        import pathlib, py_compile, sys
        from letterlock import lazy, pinning

        lazy.put_off_within(["shop"])
        pinning.pin(["shop"], pathlib.Path())
        pathlib.Path("shop/replaced.py").write_text("VERSION = 'newer'")
        py_compile.compile("shop/replaced.py")
        pathlib.Path("shop/removed.py").unlink()
        from shop import kept, removed, replaced

        print("shop.kept" in sys.modules, hasattr(sys.modules["shop"], "absent"))
        print(kept.VERSION, replaced.VERSION, removed.VERSION, kept is sys.modules["shop.kept"])
    """

    assert python(program, tmp_path) == ["False", "False", "old", "old", "old", "True"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
def test_a_new_database_is_made_in_a_fork_unless_there_is_a_thread_that_python_does_not_count(tmp_path):
    program = """
        import _thread, sys, time
        from letterlock_ops import database, settings

        def made_in(home):
            (given := settings.Settings(home=home, database_url=None)).home.mkdir()
            database.make_in_a_fork(given)
            return database.file_of(given).exists()

        print(made_in("alone"), "alembic" in sys.modules)
        _thread.start_new_thread(time.sleep, (60,))
        print(made_in("threaded"))
    """

    assert python(program, tmp_path) == ["True", "False", "False"]


@pytest.mark.slow
def test_what_loads_after_an_installer_has_been_reports_the_version_that_runs(tmp_path):
    program = """
        import importlib.metadata, pathlib
        import letterlock.serve

        before = importlib.metadata.version("letterlock")
        (folder := pathlib.Path("letterlock-99.dist-info")).mkdir()
        (folder / "METADATA").write_text("Name: letterlock\\nVersion: 99")
        from letterlock_ops.telemetry import metrics

        print(importlib.metadata.version("letterlock"), metrics.VERSION == before)
    """

    assert python(program, tmp_path) == ["99", "True"]


def test_a_model_that_was_only_ever_built_within_another_can_be_written_out(tmp_path):
    program = """
        import pydantic_core
        from letterlock_client import models

        found = {"field": "title", "problem": "blank"}
        problem = models.Problem(type="", title="", status=422, code="", detail="", errors=[found])
        print(pydantic_core.to_jsonable_python(problem.errors) == [found])
    """

    assert python(program, tmp_path) == ["True"]


@pytest.mark.slow
async def test_first_requests_that_come_together_add_each_route_once():
    def paths(app):
        return [(route.path, getattr(route, "methods", None)) for route in app.routes]

    app, alone = create_app(None), create_app(None)
    alone.openapi()
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://hub.test") as http:
        asked = [http.get("/nothing"), http.put("/v1/webhooks"), http.get("/healthz"), http.get("/v1/nothing")]
        answers = await asyncio.gather(*asked)

    assert [each.status_code for each in answers] == [404, 405, 200, 404]
    assert answers[1].headers["allow"] == "GET, POST"
    assert paths(app) == paths(alone)

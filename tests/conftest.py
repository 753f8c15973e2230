"""Fixtures for all tests. Those that use `hub` or `database_url` run on both databases."""

import functools
import gc
import os
import socket
import sys
from contextlib import ExitStack, nullcontext
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, settings

from letterlock.testing.process import ServedHub
from letterlock_connectors.email.testing.smtp_server import LocalSmtpServer
from tests.support.clock import FakeClock
from tests.support.dovecot import Dovecot
from tests.support.hub import RunningHub, hub_settings
from tests.support.postgres import Postgres
from tests.support.warm import starter

DATABASES = ["sqlite", "postgresql"]
# `make test` runs only these on PostgreSQL too. The others' second half is left to `make test-slow`.
QUICK_ON_POSTGRESQL = (
    *("tests/hub/test_postgres", "tests/hub/test_store", "tests/hub/test_tasks", "tests/hub/test_plans"),
    *("tests/promises/test_races", "tests/letterlock/test_trip"),
)
# Other tests cover what these ask of the database, so their second half is left to `make test-release`.
RARELY_ON_POSTGRESQL = (
    *("tests/client/", "tests/connectors/", "tests/docs/", "tests/letterlock/console/"),
    *("tests/ops/doctor/test_machine", "tests/ops/doctor/test_work", "tests/ops/telemetry/"),
    *("tests/letterlock/test_lean_routes", "tests/outbox/gate/test_cases", "tests/outbox/gate/test_sets"),
    *("tests/letterlock/mcp/", "tests/letterlock/runner/", "tests/workers/plugins/"),
    *("tests/conversation/test_every_medium", "tests/hub/long_work/test_histories"),
    "tests/packaging/test_upgrade_from_release.py::test_a_mailbox",
    *("tests/promises/test_schema", "tests/ops/backup/test_files", "tests/compatibility/test_digests"),
    "tests/connections/test_held_oversight.py::test_the_",
    "tests/connections/test_held_oversight.py::test_a_push_and",
    "tests/connections/test_held_endings.py::test_a_get_",
    "tests/connections/test_held_endings.py::test_the_typed_client",
    "tests/connections/test_held.py::test_a_repeat_is_known",
)
# Here a new PostgreSQL database has its tables already, copied from a template.
MIGRATED = (*("tests/erasure/", "tests/ops/keys/", "tests/ops/telemetry/", "tests/promises/", "tests/workers/"),)
SLOW = (
    # These start processes for each test.
    *("tests/client/test_listening", "tests/compatibility/test_client", "tests/erasure/test_copies"),
    *("tests/docs/test_examples", "tests/docs/test_readme"),
    *("tests/hub/documents/test_limits", "tests/hub/documents/test_process"),
    *("tests/letterlock/cli/test_authorize", "tests/letterlock/cli/test_demo", "tests/letterlock/mcp/test_transports"),
    *("tests/letterlock/runner/test_confinement", "tests/letterlock/runner/test_contracts"),
    *("tests/letterlock/runner/test_runner", "tests/letterlock/runner/test_worktree"),
    *("tests/letterlock/test_move", "tests/letterlock/test_start", "tests/letterlock/test_verify"),
    *("tests/ops/backup/", "tests/ops/doctor/", "tests/ops/keys/", "tests/ops/upgrade/"),
    *("tests/connectors/email/imap/", "tests/workers/plugins/"),
    *("tests/client/test_files", "tests/letterlock/files/", "tests/letterlock/runner/test_files"),
    *("tests/outbox/gate/test_files", "tests/outbox/gate/test_read_files"),
    # These try every combination, or many random ones.
    *("tests/conversation/test_any_order", "tests/conversation/test_every_medium"),
    *("tests/hub/long_work/test_histories", "tests/notifications/test_deciding", "tests/notifications/test_telling"),
    *("tests/promises/test_access", "tests/promises/test_model", "tests/promises/test_obedient_agent"),
)
# Each worker begins with one of these groups, so that none is left to run a long test alone at the end.
LONGEST = (
    ("tests/packaging/test_upgrade.py",),
    ("tests/promises/test_model", "tests/promises/test_schema", "tests/promises/test_unreliable"),
    ("tests/campaign/", "tests/packaging/", "tests/docs/test_operating"),
    ("tests/promises/test_crashes", "tests/promises/test_nodes"),
)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(20_000)  # With the usual 700, a quarter of the time to collect the tests goes to looking for garbage.


_strayed = []


def _stay_on_loopback(event, args):
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = args[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    try:
        allowed = host in (None, "localhost", "::1") or socket.inet_aton(host)[0] == 127
    except OSError:
        allowed = False
    if not allowed:
        _strayed.append(host)
        raise PermissionError(f"{host} is not loopback")


sys.addaudithook(_stay_on_loopback)
for name in list(os.environ):
    if name.startswith(("LETTERLOCK_", "OTEL_")) or name.lower() in ("http_proxy", "https_proxy", "all_proxy"):
        del os.environ[name]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each process that a test starts compiles all that it imports.
ServedHub.popen = starter.popen


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="Start every process afresh, and fork none.")


def pytest_configure(config):
    config.add_cleanup(starter.close)


@pytest.fixture(autouse=True)
def _warm_start(request):
    is_cold = request.config.getoption("cold") or request.node.get_closest_marker("cold")
    with nullcontext() if is_cold else starter.warm():
        yield


@pytest.fixture(autouse=True)
def _exact_waits(request):
    """Chance is held still, as the clock is, so that what is due first does not vary between runs."""
    with nullcontext() if request.node.get_closest_marker("jitter") else patch("letterlock_client.backoff.JITTER", 0):
        yield


@pytest.fixture(autouse=True)
def _nothing_strayed():
    """The code under test may well catch the refusal, or meet it in another thread."""
    yield
    hosts, _strayed[:] = _strayed[:], []
    assert not hosts, "this test reached past loopback"


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    _mark_slow(items)
    yield  # `-m` deselects here.
    items[:] = _longest_first(items, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))


def _longest_first(items, workers):
    """xdist gives each worker an equal run of the list, and an idle one takes from the end of another's."""
    runs, rest = [[] for _ in range(workers)], []
    for item in items:
        group = next((number for number, each in enumerate(LONGEST) if item.nodeid.startswith(each)), None)
        (rest if group is None else runs[group % workers]).append(item)
    for run in runs:
        room = max(0, len(items) // workers - len(run))
        run += rest[:room]
        del rest[:room]
    return [item for run in (*runs, rest) for item in run]


def _mark_slow(items):
    collected = {item.nodeid for item in items}
    for item in items:
        on_sqlite = item.nodeid.removesuffix(item.name) + item.name.replace("postgresql", "sqlite")
        if item.nodeid.startswith(RARELY_ON_POSTGRESQL) and item.nodeid != on_sqlite and on_sqlite in collected:
            item.add_marker("release")
        is_second_half = "postgresql" in item.name and not item.nodeid.startswith(QUICK_ON_POSTGRESQL)
        if is_second_half or item.nodeid.startswith(SLOW) or item.get_closest_marker("release"):
            item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"In CI nothing may be skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def _postgres():
    with ExitStack() as stack:
        yield functools.cache(lambda: stack.enter_context(Postgres()))


def _empty_database(request, database):
    if database == "sqlite":
        return nullcontext()
    return request.getfixturevalue("_postgres")().database(migrated=request.node.nodeid.startswith(MIGRATED))


@pytest.fixture(params=DATABASES)
def database_url(request):
    """The URL of an empty database, or None for SQLite in the home."""
    with _empty_database(request, request.param) as url:
        yield url


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def provider():
    """The customers' mail server, and the record of what really left the hub."""
    with LocalSmtpServer() as server:
        yield server


@pytest.fixture(scope="session")
def dovecot():
    """An IMAP server without TLS. Take a fresh `dovecot.account()` in each test."""
    with Dovecot() as server:
        yield server


@pytest.fixture(scope="session")
def _hubs(request, _postgres, tmp_path_factory):
    """One hub for each database, started when first needed: starting one costs ten times what a test does."""
    with ExitStack() as stack:

        @functools.cache
        def hub_on(database):
            url = stack.enter_context(_empty_database(request, database))
            return stack.enter_context(RunningHub(hub_settings(tmp_path_factory.mktemp("home"), url)))

        yield hub_on


@pytest.fixture(params=DATABASES)
def hub(request, _hubs, clock, provider):
    """An empty hub on real sockets, with agent `triage` and channel `support` at help@hub.test, open to anyone."""
    running = _hubs(request.param)
    running.reset(clock, provider)
    yield running
    running.stop_supervising()


@pytest.fixture
def sqlite_hub(_hubs, clock, provider):
    """As `hub`, for tests that could not tell the databases apart."""
    running = _hubs("sqlite")
    running.reset(clock, provider)
    yield running
    running.stop_supervising()


@pytest.fixture(scope="session")
def mail_corpus():
    if not (folder := os.environ.get("TEST_MAIL_CORPUS")):
        pytest.skip("TEST_MAIL_CORPUS does not name the folder of public sample mail")
    return Path(folder)

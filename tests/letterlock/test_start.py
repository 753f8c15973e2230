"""A start either works, or ends with one line that names the cure and costs nothing."""

import asyncio
import json
import os
import socket
import sqlite3
import stat
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa
import trustme

from letterlock import serve
from letterlock_hub import vault
from letterlock_hub.errors import CannotStart
from letterlock_hub.search import index
from letterlock_ops import database, settings
from letterlock_ops.schema import metadata
from tests.support import process
from tests.support.hub import RunningHub, hub_settings

PASSWORD = "hunter2"


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


def start(home, **flags):
    """Start a hub and stop it. Return the owner's token, if this start made one."""

    async def briefly():
        async with serve.running(settings.load(**{"home": home, **process.ANY_PORTS, **flags})) as serving:
            return serving.owner_token

    return asyncio.run(briefly())


def refused_in_process(home, **flags):
    with pytest.raises(CannotStart) as refusal:
        start(home, **flags)
    assert "\n" not in str(refusal.value)
    return str(refusal.value)


def refused_as_a_command(home, **flags):
    ended = process.run("serve", **{"home": home, **process.ANY_PORTS, **flags})
    assert (ended.returncode, ended.stdout) == (1, "")
    (line,) = ended.stderr.splitlines()
    return line


@pytest.fixture(params=[refused_in_process, pytest.param(refused_as_a_command, marks=pytest.mark.slow)])
def refused(request):
    return request.param


@pytest.fixture
def closed_port():
    """Ours, so that nothing else can be listening there."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@contextmanager
def connected(home, database_url):
    home.mkdir(exist_ok=True)
    with sa.create_engine(database.url_of(hub_settings(home, database_url)), poolclass=sa.NullPool).begin() as opened:
        yield opened


def modes(home):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in [home, *home.iterdir()]}


@pytest.mark.parametrize("door", ["http", "smtp"])
def test_a_port_in_use_names_its_flag_and_costs_no_token(home, refused, door):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        line = refused(home, **{door: address})

    assert f"{address}: the port is in use" in line
    assert f"--{door}" in line
    assert start(home)


def test_a_start_that_fails_at_its_last_step_costs_no_token(home, refused):
    with connected(home, None) as connection:
        database.migrate(connection.engine.url)
        connection.exec_driver_sql("ALTER TABLE actions RENAME TO mislaid")  # The workers are the first to miss it.

    assert "no such table: actions" in refused(home)

    with connected(home, None) as connection:
        connection.exec_driver_sql("ALTER TABLE mislaid RENAME TO actions")
    assert start(home)


@pytest.mark.parametrize("place", ["file", "file/home"])
def test_a_home_that_cannot_be_a_directory_is_refused(tmp_path, refused, place):
    (tmp_path / "file").touch()

    assert "choose another with --home" in refused(tmp_path / place)


def test_a_home_that_this_user_may_not_write_to_is_refused(home):
    home.mkdir(mode=0o500)
    user = os.geteuid()
    os.seteuid(user or 65534)  # No mode stops root.
    try:
        line = refused_in_process(home)
    finally:
        os.seteuid(user)

    assert f"{home}: Permission denied" in line
    assert "--home" in line


def test_a_second_server_on_one_home_is_refused_and_the_first_goes_on(home, refused):
    with RunningHub(hub_settings(home)) as first:
        assert "A `letterlock serve` is already using" in refused(home)
        assert first.add_agent("triage").claim() is None


def test_only_the_original_vault_key_opens_the_hub(home, database_url, refused):
    start(home, database_url=database_url)
    key_file = home / "vault.key"
    original, other = key_file.read_text(), vault.new_key()

    line = refused(home, database_url=database_url, vault_key=other)
    assert "LETTERLOCK_VAULT_KEY is not the one" in line
    assert other not in line

    key_file.write_text(other)
    assert f"{key_file} is not the one" in refused(home, database_url=database_url)

    key_file.unlink()
    assert f"Restore {key_file}" in refused(home, database_url=database_url)
    assert start(home, database_url=database_url, vault_key=original) is None
    assert not key_file.exists()


def test_a_malformed_vault_key_is_refused_unshown_and_costs_no_token(home, refused):
    line = refused(home, vault_key=PASSWORD)
    assert "openssl rand -base64 32" in line
    assert PASSWORD not in line

    for content in (b"", b"\xff\xfe\x00"):
        (home / "vault.key").write_bytes(content)
        assert "vault.key is not 32 bytes in base64" in refused(home)

    (home / "vault.key").unlink()
    assert start(home)


def test_a_key_file_that_cannot_be_read_is_named(home, refused):
    (home / "vault.key").mkdir(parents=True)

    assert f"Cannot read {home / 'vault.key'}" in refused(home)


def test_a_key_file_saved_by_a_windows_editor_works(home):
    start(home)
    key_file = home / "vault.key"
    key_file.write_bytes(b"\xef\xbb\xbf" + key_file.read_bytes().strip() + b"\r\n")

    assert start(home) is None


@pytest.mark.parametrize(
    "url",
    [
        "{password}",
        "mysql://hub:{password}@127.0.0.1:{port}/hub",
        "postgresql://hub:{password}/hub",
        "postgresql://hub:x@{password}@127.0.0.1:{port}/hub",
        "postgresql://hub:x@127.0.0.1:{port}?{password}=y@127.0.0.1:{port}/hub",
        "postgresql://hub:{password}@127.0.0.1:{port}/hub",
        "postgresql://hub:{password}@127.0.0.1:{port}/hub?no_such_option=1",
        "postgresql://hub:{password}@/hub?host=127.0.0.1&port=many",
        "sqlite://",
        "sqlite://hub:{password}@127.0.0.1/{folder}/hub.db",
    ],
)
def test_a_database_url_that_does_not_work_is_refused_without_its_password(home, tmp_path, refused, closed_port, url):
    line = refused(home, database_url=url.format(password=PASSWORD, port=closed_port, folder=tmp_path))

    assert "LETTERLOCK_DATABASE_URL" in line
    assert PASSWORD not in line


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_database_url_may_hold_any_password_and_options(home, database_url):
    url = database_url.replace("hub@", "hub:two%20words%40%2B%2F%25@") + "?options=-c%20work_mem%3D8MB"

    assert start(home, database_url=url)


@pytest.mark.parametrize("damage", ["overwritten", "cut short", "one table"])
def test_a_corrupt_database_file_is_refused_and_left_as_it_is(home, refused, damage):
    start(home)
    path = home / "letterlock.db"
    with closing(sqlite3.connect(path)) as connection:
        ((page,),) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'hub_keys'")
        ((size,),) = connection.execute("PRAGMA page_size")
    whole = path.read_bytes()
    damaged = {
        "overwritten": b"Not a database. " * 100,
        "cut short": whole[: len(whole) // 2],
        "one table": whole[: (page - 1) * size] + b"\xff" * size + whole[page * size :],
    }[damage]
    path.write_bytes(damaged)

    line = refused(home)

    assert str(path) in line
    assert "backup" in line
    assert path.read_bytes() == damaged


@pytest.mark.parametrize("revision", [None, database.REVISIONS[-1], "4f2a9c"])
def test_the_database_of_another_program_is_refused_and_left_as_it_is(home, database_url, refused, revision):
    with connected(home, database_url) as connection:
        connection.exec_driver_sql("CREATE TABLE invoices (id INTEGER)")
        if revision:
            connection.exec_driver_sql(f"CREATE TABLE alembic_version AS SELECT '{revision}' AS version_num")
        tables = sa.inspect(connection).get_table_names()

    assert "another program's tables" in refused(home, database_url=database_url)

    with connected(home, database_url) as connection:
        assert sorted(sa.inspect(connection).get_table_names()) == sorted(tables)


def test_a_newer_schema_is_refused_only_once_its_oldest_reader_is_newer_too(home, database_url, refused):
    start(home, database_url=database_url)
    with connected(home, database_url) as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")

    start(home, database_url=database_url)

    with connected(home, database_url) as connection:
        assert connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() == "9999"
        connection.exec_driver_sql("UPDATE hub_schema SET oldest_reader = '9999'")
    assert "this one is too old to read it. Upgrade" in refused(home, database_url=database_url)


@pytest.mark.parametrize("fault", ["missing", "not PEM", "no key", "another's key"])
def test_a_bad_certificate_is_refused_and_costs_no_token(home, tmp_path, refused, fault):
    authority, cert, key = trustme.CA(), tmp_path / "cert.pem", tmp_path / "key.pem"
    authority.issue_cert("other.test").private_key_pem.write_to_path(key)
    if fault != "missing":
        cert.write_bytes(b"?" if fault == "not PEM" else authority.issue_cert("hub.test").cert_chain_pems[0].bytes())

    line = refused(home, smtp_cert=cert, smtp_key=None if fault == "no key" else key)

    assert str(cert) in line
    assert "--smtp-key" in line
    assert start(home)


@pytest.mark.parametrize(
    ("name", "value", "cure"),
    [
        ("http", "8425", "HOST:PORT"),
        ("http", "127.0.0.1:70000", "HOST:PORT"),
        ("http", "http://127.0.0.1:8425", "HOST:PORT"),
        ("http", "[]:0", "HOST:PORT"),
        ("smtp", "no", "or off"),
        ("smtp_hostname", "two words", "host name"),
        ("smtp_key", "key.pem", "--smtp-cert"),
        ("smtp_cert", "~no-such-user/cert.pem", "in full"),
        ("public_url", "hub.test", "URL"),
        ("trusted_proxies", "*", "10.0.0.0/8"),
        ("log_level", "loud", "'debug'"),
    ],
)
def test_a_bad_setting_is_named_before_anything_is_made(home, refused, name, value, cure):
    line = refused(home, **{name: value})

    assert f"--{name.replace('_', '-')}" in line
    assert cure in line
    assert not home.exists()


def test_a_bad_variable_that_has_no_flag_is_not_named_as_one(home, monkeypatch):
    monkeypatch.setenv("LETTERLOCK_NODE_SECONDS", "0")

    assert refused_in_process(home).startswith("LETTERLOCK_NODE_SECONDS: ")


def test_a_flag_overrides_its_variable(monkeypatch):
    monkeypatch.setenv("LETTERLOCK_HTTP", "127.0.0.1:1")
    monkeypatch.setenv("LETTERLOCK_SMTP", "off")

    loaded = settings.load(http="[::1]:2", smtp=None)

    assert (loaded.http, loaded.smtp) == (("::1", 2), None)


@pytest.mark.parametrize("restored", [False, True], ids=["new", "restored with loose modes"])
def test_the_home_and_all_in_it_are_for_their_owner_only(home, restored):
    of_nodes = ["serve-2.lock", "worker.pulse"] * restored
    if restored:
        start(home)
        for name in of_nodes:
            (home / name).touch()
        for path in [home, *home.iterdir()]:
            path.chmod(0o755)

    with RunningHub(hub_settings(home)):
        files = ["letterlock.db", "letterlock.db-wal", "letterlock.db-shm", "vault.key", "serve.lock"]
        files += ["letterlock.db-search", *of_nodes]
        assert modes(home) == {"home": 0o700, **dict.fromkeys(files, 0o600)}


def test_a_home_shared_with_other_files_keeps_its_mode(home):
    home.mkdir()
    (home / "index.html").touch()
    for path in (home, home / "index.html"):
        path.chmod(0o755)

    start(home)

    ours = dict.fromkeys(["letterlock.db", "letterlock.db-search", "vault.key", "serve.lock"], 0o600)
    assert modes(home) == {"home": 0o755, "index.html": 0o755, **ours}


def test_init_prints_a_working_token_once(home):
    token = json.loads(process.run("init", "--json", home=home).stdout)["token"]
    again = process.run("init", home=home)

    assert (again.returncode, again.stderr) == (0, "")
    assert "already set up" in again.stdout
    assert "LETTERLOCK_TOKEN" not in again.stdout
    assert not any(token.encode() in path.read_bytes() for path in home.iterdir())
    with RunningHub(hub_settings(home)) as hub:
        assert not hub.owner.token
        assert [operator["role"] for operator in hub.api(token).items("/operators")] == ["owner"]


def test_init_ends_with_one_line_too(home):
    ended = process.run("init", home=home, vault_key="short")

    assert (ended.returncode, ended.stdout, len(ended.stderr.splitlines())) == (1, "", 1)


def schema(connection):
    """All that the database itself reports, with the conditions of checks and of partial indexes."""
    inspector = sa.inspect(connection)

    def plain(value):
        if isinstance(value, dict):
            return {name: plain(each) for name, each in value.items()}
        return [plain(each) for each in value] if isinstance(value, list) else str(getattr(value, "text", repr(value)))

    aspects = ("pk_constraint", "foreign_keys", "indexes", "unique_constraints", "check_constraints")
    return {
        (table, aspect): sorted(found, key=repr) if aspect in aspects[1:] else found
        for table in set(inspector.get_table_names())
        - {"alembic_version", "hub_schema", *(f"search_{name}" for name in index.TABLES)}
        for aspect in ("columns", *aspects)
        for found in [plain(getattr(inspector, f"get_{aspect}")(table))]
    }


def test_the_migrations_give_exactly_the_schema_of_the_code(home, database_url):
    with connected(home, database_url) as connection:
        metadata.create_all(connection)
        wanted = schema(connection)
        metadata.drop_all(connection)

    start(home, database_url=database_url)

    with connected(home, database_url) as connection:
        assert schema(connection) == wanted
    assert "fingerprint IS NOT NULL" in str(wanted["messages", "indexes"])

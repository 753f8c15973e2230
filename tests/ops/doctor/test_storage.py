"""The database, its schema and its key."""

import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import get_args

import psycopg
import pytest

from letterlock_hub import vault
from letterlock_ops import database
from letterlock_ops.doctor import CHECKS
from letterlock_ops.doctor.findings import Code
from tests.docs.pages import ROOT, part
from tests.support.doctor import Doctor, on_postgresql, on_sqlite
from tests.support.keys import give_login, keys_in
from tests.support.postgres import free_port
from tests.support.process import environment
from tests.support.proxy import Proxy


def files_of(home):
    return {path.name: (path.stat().st_mode, path.read_bytes()) for path in home.iterdir()}


def connect(doctor):
    return psycopg.connect(doctor.settings["database_url"])


def name_of_database(doctor):
    return doctor.settings["database_url"].rpartition("/")[2]


def test_the_page_has_every_check_and_code_and_the_tests_cause_each():
    (findings,) = part((ROOT / "docs/operate/monitoring.md").read_text(), "findings")
    rows = [line.split("|") for line in findings.text.splitlines() if line.startswith("|")]
    checks, codes = (set(re.findall(r"`(\w+)`", " ".join(row[column] for row in rows))) for column in (1, 2))
    files = [
        *Path(__file__).parent.glob("test_*.py"),
        *(Path(__file__).parents[2] / f"letterlock/runner/test_{name}.py" for name in ("confinement", "network")),
    ]
    tests = "".join(path.read_text() for path in files)

    assert (checks, codes) == ({"settings", *CHECKS}, set(get_args(Code)))
    assert [code for code in codes if f'"{code}"' not in tests] == []


def test_a_sound_hub_passes_and_is_left_as_it_was(stopped):
    before = files_of(stopped.home)

    printed = stopped("doctor", "--min-free", "1")

    assert files_of(stopped.home) == before
    for check in ("database", "schema", "key", "files", "disk", "clock", "ports", "redis", "channels", "agents"):
        assert re.search(f"^ok +{check} ", printed, re.MULTILINE), printed
    assert "Cure: Start `letterlock serve`." in printed
    assert "0 faults and " in printed
    assert keys_in(stopped.home)[0] not in printed


def test_a_mistyped_place_is_left_empty_and_the_other_checks_go_on(tmp_path, database_url):
    doctor = Doctor(home=tmp_path / "home", database_url=database_url)

    assert "letterlock init" in doctor.finds("fault", "schema_unusable" if database_url else "database_unusable")

    levels = {each["check"]: each["level"] for each in doctor.findings()}
    assert [levels[check] for check in ("key", "disk", "ports", "agents")] == ["skipped", "ok", "ok", "skipped"]
    assert list(tmp_path.iterdir()) == []
    assert not database_url or doctor.sql("SELECT * FROM pg_tables WHERE schemaname = 'public'") == []


def test_a_setting_that_cannot_be_read_is_named_and_not_repeated(tmp_path):
    doctor = Doctor(home=tmp_path, redis_url="hunter2")
    assert "LETTERLOCK_REDIS_URL" in doctor.finds("fault", "bad_setting")
    assert "hunter2" not in doctor.printed

    for url in ("mysql://hub:hunter2@127.0.0.1/hub", f"postgresql://hub:hunter2@127.0.0.1:{free_port()}/hub"):
        doctor = Doctor(home=tmp_path, database_url=url)
        assert "LETTERLOCK_DATABASE_URL" in doctor.finds("fault", "database_unusable")
        assert "hunter2" not in doctor.printed


@on_sqlite
def test_a_file_that_must_not_be_served_is_named(stopped):
    file = stopped.home / "letterlock.db"
    stopped.sql(f"PRAGMA application_id = {database.BACKUP_ID}")
    assert "letterlock restore" in stopped.finds("fault", "database_unusable")
    file.write_text("Not a database. " * 100)
    assert "Restore it from a backup" in stopped.finds("fault", "database_unusable")


@on_sqlite
def test_the_log_that_a_crash_left_is_read_and_not_folded_in(stopped, tmp_path):
    with closing(sqlite3.connect(stopped.home / "letterlock.db", isolation_level=None)) as writer:
        writer.execute("DROP INDEX tasks_ready")
        crashed = stopped.having(home=shutil.copytree(stopped.home, tmp_path / "crashed"))
    before = files_of(crashed.home)

    assert "tasks_ready" in crashed.finds("fault", "schema_incomplete")

    after = files_of(crashed.home)
    assert [name for name in before if before[name] != after[name]] in ([], ["letterlock.db-shm"])


@on_sqlite
def test_a_damaged_page_is_found(stopped):
    ((page,),), ((length,),) = map(
        stopped.sql, ("SELECT rootpage FROM sqlite_master WHERE name = 'notes'", "PRAGMA page_size")
    )
    with (stopped.home / "letterlock.db").open("r+b") as file:
        file.seek((page - 1) * length)
        file.write(b"\xff" * 100)

    assert "letterlock restore" in stopped.finds("fault", "database_damaged")


@pytest.mark.slow
def test_a_program_that_keeps_writers_out_is_found(stopped):
    is_sqlite = not stopped.settings["database_url"]
    with closing(sqlite3.connect(stopped.home / "letterlock.db") if is_sqlite else connect(stopped)) as other:
        other.execute("BEGIN IMMEDIATE" if is_sqlite else "LOCK TABLE events")
        cure = "Stop the program that holds it" if is_sqlite else f"pg_terminate_backend({other.info.backend_pid})"
        assert cure in stopped.finds("fault", "database_locked", "--timeout", "4")
    assert stopped.is_content()


@on_postgresql
def test_a_server_that_falls_silent_holds_up_no_other_check(stopped):
    port = re.search(r":(\d+)/", url := stopped.settings["database_url"])[1]
    with Proxy(int(port)) as proxy:
        proxy.silence_after(b"pg_database_size")
        findings = stopped.having(database_url=url.replace(port, str(proxy.port))).findings("--timeout", "2")

    assert (findings[0]["check"], findings[0]["code"]) == ("database", "no_answer")
    assert {each["check"] for each in findings if each["code"] == "ok"} == {
        "confinement",
        "files",
        "disk",
        "ports",
        "redis",
        "plugins",
    }


@on_postgresql
def test_a_server_that_is_badly_set_is_found(stopped):
    (found,) = [each for each in stopped.findings() if each["code"] == "database_not_durable"]
    assert "fsync = on" in found["cure"]

    ((most,),) = stopped.sql("SELECT current_setting('max_connections')::int - count(*) FROM pg_stat_activity")
    crowd = [connect(stopped) for _ in range(most - 4)]
    try:
        assert "max_connections" in stopped.finds("warning", "few_connections")
    finally:
        for each in crowd:
            each.close()

    stopped.sql(f"ALTER DATABASE {name_of_database(stopped)} SET default_transaction_read_only = on")
    assert "primary" in stopped.finds("fault", "database_read_only")


def test_a_lost_index_is_cured_by_the_statement_that_is_shown(stopped):
    stopped.sql("DROP INDEX tasks_one_at_a_time")

    for statement in stopped.finds("fault", "schema_incomplete").partition("on it: ")[2].split(";")[:-1]:
        stopped.sql(statement)

    assert stopped.is_content()
    stopped.sql("ALTER TABLE channels DROP COLUMN gap_detail")
    stopped.sql("DROP TABLE dismissals")
    assert "the table dismissals, the column channels.gap_detail" in stopped.finds("fault", "schema_incomplete")


@pytest.mark.slow
@on_sqlite
def test_a_lost_table_is_found_though_no_check_reads_it(stopped):
    """In a new interpreter, since this one and its forks have loaded every table."""
    stopped.sql("DROP TABLE waits")

    command = [sys.executable, "-m", "letterlock", "doctor", "--json"]
    variables = environment(home=stopped.home, http="127.0.0.1:0", smtp="off")
    assert "lacks the table waits" in subprocess.run(command, env=variables, capture_output=True, text=True).stdout


def test_a_schema_of_another_version_is_not_migrated(stopped, monkeypatch):
    with monkeypatch.context() as later_version:
        later_version.setattr(database, "REVISIONS", [*database.REVISIONS, "9998"])
        assert "migrates it" in stopped.finds("warning", "schema_behind")
    assert stopped.sql("SELECT version_num FROM alembic_version") == [(database.REVISIONS[-1],)]

    stopped.sql("UPDATE alembic_version SET version_num = '9999'")
    assert "Finish the upgrade" in stopped.finds("warning", "schema_ahead")
    stopped.sql("UPDATE hub_schema SET oldest_reader = '9999'")
    assert "Upgrade this one" in stopped.finds("fault", "schema_unusable")


def test_a_wrong_or_missing_key_is_named_and_none_is_made(stopped):
    wrong = stopped.having(vault_key=(key := vault.new_key()))
    assert "Put the key in use in" in wrong.finds("fault", "key_unusable")
    assert key not in wrong.printed

    (stopped.home / "vault.key").unlink()

    assert "Restore" in stopped.finds("fault", "key_unusable")
    assert not (stopped.home / "vault.key").exists()


def test_a_rotation_that_was_left_is_cured_by_running_it_again(stopped):
    (old,), new = keys_in(stopped.home), vault.new_key()
    (stopped.home / "vault.key").write_text(f"{old}\n{new}\n")
    assert "letterlock key rotate" in stopped.finds("warning", "rotation_unfinished")

    stopped("key", "rotate")

    assert stopped.is_content()
    assert "take it out" in stopped.having(vault_key=f"{new},{old}").finds("warning", "rotation_unfinished")


def test_a_damaged_secret_and_a_row_that_cannot_be_read_stop_no_other_check(hub, doctor):
    give_login(hub)
    doctor.sql("UPDATE secrets SET sealed = :junk", junk=b"junk")
    doctor.sql("UPDATE events SET data = 'private words'")

    found = doctor.troubles()

    assert "password of channel support" in found["secret_damaged"]["detail"]
    assert "add it again" in found["secret_damaged"]["cure"]
    assert (found["check_failed"]["check"], found["not_checked"]["subject"]) == ("clock", "default/support")
    assert "private words" not in doctor.printed

"""The seam between the rules and the two databases."""

import asyncio
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest
import sqlalchemy as sa

from letterlock_hub.errors import Conflict
from letterlock_hub.identity.workspaces import Workspace, workspaces
from letterlock_hub.store import Statement, is_in
from letterlock_hub.store.sqlite import SqliteStore
from letterlock_hub.tasks.table import Task, tasks
from tests.support.mail import answer, mail


def test_a_transaction_that_fails_takes_no_other_with_it_and_wakes_nobody(hub):
    gate = threading.Event()

    def add(name, fail=False):
        def work(tx):
            workspaces.insert(tx, Workspace(f"wsp_{name}", name, tx.now))
            tx.wake(name)
            if fail:
                raise Conflict("No.")

        return hub.store.submit_write(work)

    async def woken():
        with hub.store.wakeups.listen("a") as a, hub.store.wakeups.listen("b") as b:
            hub.store.submit_write(lambda tx: gate.wait(30))  # So that the next three commit as one group.
            futures.extend([add("a"), add("b", fail=True), add("c")])
            gate.set()
            await a.wait(30)
            return b._notified.is_set()

    futures = []
    assert hub.run(woken()) is False
    assert [type(future.exception(30)) for future in futures] == [type(None), Conflict, type(None)]
    assert {each["name"] for each in hub.owner.items("/workspaces")} == {"default", "a", "c"}


def test_a_transaction_that_fails_at_the_head_of_its_group_leaves_nothing_and_the_next_commits(hub):
    def refuse(tx):
        add_workspace(tx, "b")
        raise Conflict("No.")

    began, gate = threading.Event(), threading.Event()
    hub.store.submit_write(lambda tx: began.set() or gate.wait(30))
    began.wait(30)
    futures = [hub.store.submit_write(refuse), hub.store.submit_write(lambda tx: add_workspace(tx, "a"))]
    gate.set()

    assert [type(future.exception(30)) for future in futures] == [Conflict, type(None)]
    assert {each["name"] for each in hub.owner.items("/workspaces")} == {"default", "a"}


def test_a_rule_that_runs_out_of_an_iterator_leaves_no_caller_waiting(hub):
    async def together():
        calls = [hub.store.write(lambda tx: next(iter(()))), hub.store.write(lambda tx: 1)]
        return await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), 5)

    assert [type(each) for each in hub.run(together())] == [RuntimeError, int]


def test_a_program_keeps_its_own_adapters_for_sqlite():
    script = """
import sqlite3
sqlite3.register_adapter(bool, str)
import letterlock_hub.store.sqlite
print(sqlite3.connect(':memory:').execute('SELECT ?, ?', [True, None]).fetchone())"""

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "('True', None)\n"


def test_reads_in_turn_share_one_thread_and_a_brief_one_needs_none(tmp_path):
    async def threads(read):
        return {await read(lambda tx: threading.current_thread()) for _ in range(10)}

    with closing(SqliteStore(tmp_path / "hub.db")) as store:
        (reader,) = asyncio.run(threads(store.read))
        assert asyncio.run(threads(store.read_briefly)) == {threading.current_thread()} != {reader}
    assert not reader.is_alive()


def test_a_brief_read_leaves_the_wait_for_a_locked_file_to_a_thread(tmp_path):
    async def read_while_locked(store, other):
        asyncio.get_running_loop().call_soon(other.close)
        return await store.read_briefly(lambda tx: tx.scalar(Statement(sa.text("SELECT count(*) FROM sqlite_master"))))

    with closing(SqliteStore(tmp_path / "hub.db")) as store:
        store._connection.close()  # Only the sole user of a file in WAL mode can lock readers out.
        other = sqlite3.connect(tmp_path / "hub.db", isolation_level=None)
        other.executescript("PRAGMA locking_mode=EXCLUSIVE; CREATE TABLE one (id)")
        assert asyncio.run(read_while_locked(store, other)) == 1


def test_the_database_itself_refuses_two_turns_in_one_conversation(hub):
    hub.take(first := mail())
    hub.receive(answer(first))
    with pytest.raises(Exception, match=r"(?i)unique"):
        hub.run(hub.store.write(lambda tx: tx.run(Statement(tasks.sql.update().values(state="running")))))


@pytest.mark.parametrize("together", [1, 2], ids=["singly", "in sets"])
def test_a_row_is_stored_whole_whichever_of_its_empty_columns_is_the_next_to_be_used(hub, monkeypatch, together):
    monkeypatch.setattr(tasks, "_insert", None)
    uses = [{}, {"priority": 3}, {"input": 0}, {"result": False}, {"replied": True}, {"title": "null"}, {}]
    uses += [{"edited": ["m"]}, {"retry": []}, {"started_at": 0.0}, {"detail": ""}, {"round": 0}]
    twice = enumerate(use for use in uses for _ in range(2))
    rows = [Task(f"tsk_{number:02}", "wsp", "a", "done", 1, 1, 1, **use) for number, use in twice]

    def store(tx):
        with tx.in_sets(together):
            for row in rows:
                tasks.insert(tx, row)
        return tasks.get_all(tx, [row.id for row in rows])

    assert hub.run(hub.store.write(store)) == rows


def test_a_read_cannot_write(hub):
    with pytest.raises(Exception, match="database"):
        hub.run(hub.store.read(lambda tx: workspaces.insert(tx, Workspace("wsp_x", "x", tx.now))))
    assert len(hub.owner.items("/workspaces")) == 1


def piggyback(hub, work):
    """Leave the work in line for the topic `news`, and return the future of its result."""
    is_waiting = threading.Event()

    async def wait():
        with hub.store.wakeups.listen() as waiter, hub.store.wakeups.in_line("news", waiter):
            asyncio.get_running_loop().call_soon(is_waiting.set)
            return await hub.store.write_piggybacked("news", waiter, 30, work)

    result = hub.start(wait())
    assert is_waiting.wait(30)
    return result


def add_workspace(tx, name):
    workspaces.insert(tx, Workspace(f"wsp_{name}", name, tx.now))
    tx.wake("news")


def test_piggybacked_work_shares_the_commit_that_wakes_its_topic(hub):
    def look(tx):
        return workspaces.get(tx, "wsp_a"), hub.store.submit_read(lambda tx: workspaces.get(tx, "wsp_a")).result()

    result = piggyback(hub, look)
    hub.run(hub.store.write(add_workspace, "a"))

    within, outside = result.result(30)
    assert (within.name, outside) == ("a", None)


def test_piggybacked_work_that_fails_takes_nothing_of_its_host_with_it(hub):
    def refuse(tx):
        add_workspace(tx, "b")
        raise Conflict("No.")

    result = piggyback(hub, refuse)
    hub.run(hub.store.write(add_workspace, "a"))

    assert isinstance(result.exception(30), Conflict)
    assert {each["name"] for each in hub.owner.items("/workspaces")} == {"default", "a"}


def test_piggybacked_work_whose_statement_the_database_refuses_does_not_fail_its_host(hub):
    result = piggyback(hub, lambda tx: tx.run(Statement(workspaces.sql.update().values(name=None))))
    hub.run(hub.store.write(add_workspace, "a"))

    assert result.exception(30) or result.result() is None  # It is told why, or to try by itself.
    assert {each["name"] for each in hub.owner.items("/workspaces")} == {"default", "a"}


@pytest.mark.parametrize("column", [tasks.c.state, tasks.c.reason, tasks.sql.alias().c.reason])
def test_a_misspelt_state_or_reason_cannot_be_written_into_a_query(column):
    with pytest.raises(ValueError, match=r"is never \['canceled'\]"):
        is_in(column, "cancelled", "canceled")


def test_sqlite_syncs_every_commit(tmp_path):
    with closing(SqliteStore(tmp_path / "hub.db")) as store:
        assert store.submit_write(lambda tx: tx.scalar(Statement(sa.text("PRAGMA synchronous")))).result() == 2  # FULL

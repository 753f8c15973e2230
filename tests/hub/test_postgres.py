"""What only PostgreSQL can do to a store: freeze, and keep a frozen node's locks."""

import asyncio
import os
import signal
from contextlib import closing, contextmanager, suppress

import psycopg
import pytest
import sqlalchemy as sa

from letterlock_hub.errors import Unavailable
from letterlock_hub.store import RowWrite, Statement, pipeline, postgres
from tests.support.postgres import Postgres
from tests.support.waiting import until


def sql(text):
    return Statement(sa.text(text))


@pytest.fixture
def url(_postgres):
    with _postgres().database() as url:
        yield url


@pytest.fixture
def store(url):
    with closing(postgres.PostgresStore(url)) as store:
        store.submit_write(lambda tx: tx.run(sql("CREATE TABLE kept (id int PRIMARY KEY, body bytea)"))).result()
        yield store


def test_values_come_back_as_they_went_whether_or_not_the_statement_is_prepared(store, monkeypatch):
    monkeypatch.setattr(pipeline, "MOST_SHAPES", 6)
    echo = sql("SELECT :value, '100%', :value")
    for value in ["%(value)s $1 é", bytes(range(256)) * 4000, 2**40, 7, 0.1, True] * 12:
        assert store.submit_read(lambda tx, v=value: tx.tuples(echo, value=v)).result() == [(value, "100%", value)]


def test_a_change_that_fails_at_the_commit_fails_its_transaction_whole(store):
    def work(tx, second):
        for number in (1, second):
            tx.run(sql("INSERT INTO kept (id) VALUES (:number)"), number=number)

    assert isinstance(store.submit_write(lambda tx: work(tx, 1)).exception(), psycopg.errors.UniqueViolation)
    store.submit_write(lambda tx: work(tx, 2)).result()
    assert store.submit_read(lambda tx: tx.tuples(sql("SELECT id FROM kept ORDER BY id"))).result() == [(1,), (2,)]


def test_a_plan_by_key_that_was_made_for_an_empty_table_never_scans_it(store):
    def scans(tx):
        return tx.scalar(sql("SELECT seq_scan FROM pg_stat_xact_user_tables WHERE relname = 'kept'"))

    def work(tx):
        kept = sa.Table("kept", sa.MetaData(), sa.Column("id", sa.Integer), sa.Column("body", sa.LargeBinary))
        write, before = RowWrite(kept, ["body"], key=["id"]), scans(tx)
        for number in range(20):
            tx.run(sql("INSERT INTO kept (id) VALUES (:number)"), number=number)
            tx.run_set(write, [{"key_id": each, "body": bytes([each])} for each in (number, 99)])
        return (
            scans(tx) - before,
            tx.scalar(sql("SHOW enable_seqscan")),
            tx.tuples(sql("SELECT * FROM kept ORDER BY 1")),
        )

    store.submit_write(lambda tx: tx.run(sql("ANALYZE kept"))).result()
    assert store.submit_write(work).result() == (0, "on", [(each, bytes([each])) for each in range(20)])


def test_queries_for_later_share_one_round_trip(store, monkeypatch):
    trips, send = [], pipeline.Pipeline.send
    monkeypatch.setattr(pipeline.Pipeline, "send", lambda own: trips.append(own) or send(own))

    def work(tx):
        first, second = tx.later(sql("SELECT 1")), tx.later(sql("SELECT 2"))
        return first(), second(), tx.now > 0, len(trips)

    assert store.submit_write(work).result() == ([(1,)], [(2,)], True, 1)


def test_a_long_read_is_waited_for_while_the_server_is_alive(store, monkeypatch):
    monkeypatch.setattr(pipeline, "QUIET_SECONDS", 0.02)
    assert store.submit_read(lambda tx: tx.scalar(sql("SELECT 7 FROM pg_sleep(0.2)"))).result() == 7


def test_a_node_that_froze_in_the_middle_of_a_large_answer_loses_its_locks(url, monkeypatch):
    monkeypatch.setattr(postgres, "LOCK_SECONDS", 0.3)
    monkeypatch.setattr(postgres, "FROZEN_SECONDS", 0.1)
    with closing(postgres.PostgresStore(url)) as store, closing(psycopg.connect(url, autocommit=True)) as frozen:
        frozen.execute("SET application_name = 'letterlock write'; BEGIN; SELECT pg_advisory_xact_lock(1)")
        frozen.pgconn.send_query(b"SELECT repeat('x', 50000000)")

        def lock():
            return store.submit_write(lambda tx: tx.run(sql("SELECT pg_advisory_xact_lock(1)"))).exception()

        assert isinstance(lock(), Unavailable)
        until(lambda: lock() is None)


def test_a_rule_that_swallows_a_statements_error_is_not_told_that_it_committed(store):
    def work(tx):
        tx.run(sql("INSERT INTO kept (id) VALUES (1)"))
        with suppress(psycopg.Error):
            tx.scalar(sql("SELECT 1 / 0"))

    assert isinstance(store.submit_write(work).exception(), psycopg.errors.InFailedSqlTransaction)


def test_writes_go_on_once_a_database_is_no_longer_read_only(url):
    """As a host makes it when its disk is full, and as a standby is. A session stays as it began."""
    with psycopg.connect(url, autocommit=True) as admin, closing(postgres.PostgresStore(url)) as store:

        def write():
            return store.submit_write(lambda tx: tx.run(sql("CREATE TABLE made ()"))).exception()

        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET default_transaction_read_only = on")
        assert isinstance(write(), Unavailable)
        admin.execute(f"ALTER DATABASE {admin.info.dbname} RESET default_transaction_read_only")
        assert write() is None


async def test_a_transaction_that_was_held_up_lends_its_old_time_to_no_piggybacked_work(store, monkeypatch):
    """A lease that was counted from then could be over before its holder hears of it."""
    monkeypatch.setattr(postgres, "FRESH_SECONDS", 0.01)

    def held_up(tx):
        tx.scalar(sql("SELECT 1 FROM pg_sleep(0.02)"))
        tx.wake("news")

    with store.wakeups.listen() as waiter, store.wakeups.in_line("news", waiter):
        rode, _ = await asyncio.gather(
            store.write_piggybacked("news", waiter, 30, lambda tx: tx.now), store.write(held_up)
        )
    assert rode is None


@contextmanager
def all_frozen(url):
    with psycopg.connect(url) as connection:
        pids = [pid for (pid,) in connection.execute("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")]
        pids.append(int(connection.execute("SELECT pg_read_file('postmaster.pid')").fetchone()[0].split()[0]))
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


@pytest.mark.slow
def test_a_frozen_server_fails_all_who_wait_and_is_used_again_when_it_moves(monkeypatch):
    monkeypatch.setattr(pipeline, "QUIET_SECONDS", 0.2)
    monkeypatch.setattr(postgres, "CONNECT_SECONDS", 2)
    with Postgres() as server, server.database() as url, closing(postgres.PostgresStore(url)) as store:

        def ask(tx):
            return tx.scalar(sql("SELECT 1"))

        assert store.submit_write(ask).result() == store.submit_read(ask).result() == 1
        with all_frozen(url):
            asked = [submit(ask) for submit in (store.submit_write, store.submit_read) * 500]
            assert {type(each.exception(20)) for each in asked} == {Unavailable}
        assert store.submit_write(ask).result() == 1

"""What a caller narrows down is found by an index, however much else the workspace holds."""

import sqlite3
from contextlib import closing

import pytest

from letterlock_client import models as wire
from letterlock_hub import access, board, ledger, narrowing, overview
from letterlock_hub.conversations.parties import Sight
from letterlock_hub.identity.caller import Caller
from letterlock_hub.schedules import firing, visibility
from letterlock_hub.store import Transaction
from letterlock_hub.store.sqlite import _DIALECT
from letterlock_hub.tasks import expiry, leases, links, locks, notes, offers, own_events, titles
from letterlock_hub.tasks.table import Task
from letterlock_ops.home import open_hub
from letterlock_ops.telemetry import readings
from letterlock_outbox.actions import access as outbox_access
from letterlock_service import attention
from letterlock_workers import sweeps
from tests.support.hub import hub_settings

OWNER, AGENT = (Caller("wsp_1", role, "name", "id", "hash") for role in ("owner", "agent"))
READS = {
    "messages of a conversation": lambda tx, who: access.message_page(tx, who, wire.MessageFilter(conversation="c")),
    "quarantined": lambda tx, _: access.message_page(tx, OWNER, wire.MessageFilter(status="quarantined")),
    "tasks of a conversation": lambda tx, who: access.task_page(tx, who, wire.TaskFilter(conversation="c")),
    "failed tasks": lambda tx, who: access.task_page(tx, who, wire.TaskFilter(state="failed")),
    "actions of a task": lambda tx, who: outbox_access.action_page(tx, who, wire.ActionFilter(task="t")),
    "actions of a conversation": lambda tx, who: outbox_access.action_page(
        tx, who, wire.ActionFilter(conversation="c")
    ),
    "held actions": lambda tx, who: outbox_access.action_page(tx, who, wire.ActionFilter(state="held")),
    "timeline": lambda tx, who: ledger.feed(tx, "wsp_1", wire.EventFilter(conversation="c")),
    "an agent's events": lambda tx, _: ledger.feed(
        tx, "wsp_1", wire.EventFilter(conversation="c"), *own_events.conditions(AGENT)
    ),
    "deleted names": lambda tx, _: ledger.deleted_names(tx, "wsp_1", "agent", "agt"),
    "titles": lambda tx, _: titles.filled(tx, [Task("t", "wsp_1", "a", "ready", 0, 0, 0, conversation_id="c")]),
    "due schedules": lambda tx, _: firing.due(tx, 1),
    "schedules of a conversation": lambda tx, who: visibility.page(tx, who, wire.ScheduleFilter(conversation="c")),
    "expired jobs": lambda tx, _: expiry.overdue(tx),
    "an idle sweep": lambda tx, _: sweeps.what_is_due(tx),
    "attention": lambda tx, _: attention.items(tx, OWNER, wire.AttentionFilter()),
    "metrics of the hub": lambda tx, _: readings.read(tx, None, readings.read(tx, None, None)),
    "metrics of a workspace": lambda tx, _: readings.read(tx, "wsp_1", readings.read(tx, "wsp_1", None)),
}
# Few of these are ever stored.
SMALL = (
    "lapsed_consents",
    "spending",
    "channels",
    "principals",
    "webhooks",
    "search_faults",
    "workspaces",
    "holds",
    "node_plugins",
    "operator_links",
    "secrets",
)


class Explaining:
    """A cursor that notes SQLite's plan for each statement."""

    def __init__(self, database):
        self.database, self.steps = database, []

    def execute(self, sql, values):
        self.steps += [step for *_, step in self.database.execute(f"EXPLAIN QUERY PLAN {sql}", values)]
        return self.database.execute(sql, values)


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    open_hub(hub_settings(home))[0].store.close()
    with closing(sqlite3.connect(home / "letterlock.db")) as connection:
        yield connection


@pytest.mark.parametrize("who", [OWNER, AGENT], ids=["owner", "agent"])
@pytest.mark.parametrize("read", READS)
def test_it_does_not_walk_the_workspace(database, read, who):
    cursor = Explaining(database)
    READS[read](Transaction(cursor, _DIALECT, 0), who)
    walks = [
        step
        for step in cursor.steps
        if "_of_workspace" in step or (step.startswith("SCAN") and ("INDEX" not in step or "autoindex" in step))
        if not any(table in step for table in SMALL) and not step.endswith(" AND id=?)")
        if not step.startswith(("SCAN CONSTANT ROW", "SCAN anon_"))  # A subquery's own steps are listed too.
    ]
    assert cursor.steps
    assert walks == []


OLD = wire.ConversationFilter(agent="old")
NARROWED = {
    "open": (lambda tx: narrowing.named_by(tx, OWNER, narrowing.OPEN, 9), "one_at_a_time held_up"),
    "paused": (lambda tx: narrowing.named_by(tx, OWNER, narrowing.PAUSED, 9), "paused"),
    "set aside": (lambda tx: narrowing.named_by(tx, OWNER, narrowing.SET_ASIDE, 9), "not_accepted"),
    "inbox of an agent": (lambda tx: overview.page(tx, OWNER, OLD, None, None), "of_agent"),
    "ended of an agent": (lambda tx: board.latest(tx, "wsp_1", "ended", "old", None, 9), "ended"),
}


@pytest.mark.parametrize("read", NARROWED)
def test_a_filter_of_the_console_has_an_index_of_its_own(database, read):
    cursor, (run, indexes) = Explaining(database), NARROWED[read]
    run(Transaction(cursor, _DIALECT, 0))
    assert [name for name in indexes.split() if not any(f"_{name}" in step for step in cursor.steps)] == []


def test_a_batch_finds_its_rows_by_their_keys(database):
    tx = Transaction(cursor := Explaining(database), _DIALECT, 0)
    leases.lock_held(tx, AGENT, ["a", "b"])
    leases.leases.get_all(tx, ["a", "b"])
    links.lock_all_needed(tx, AGENT, {"a", "b"})
    links.lock_all_needing(tx, [Task(each, "wsp_1", "name", "running", 0, 0, 0, has_dependents=True) for each in "ab"])
    reads = [step for step in cursor.steps if step.startswith(("SCAN", "SEARCH")) and "json_each" not in step]
    assert [step.rpartition(" ")[2] for step in reads] == ["(token_hash=?)", *["(id=?)"] * 2, "(needed_id=?)", "(id=?)"]


def test_a_claim_reads_only_those_of_its_conversations_tasks_that_have_notes(database):
    cursor = Explaining(database)
    notes.handed_on(Transaction(cursor, _DIALECT, 0), Task("t", "wsp_1", "name", "running", 0, 0, 0), Sight())
    assert "tasks_noted" in cursor.steps[0]
    assert "notes_of_task" in cursor.steps[1]


LOCKED = Task("t", "wsp_1", "name", "ready", 0, 0, 0, lock="a")
BY_PRIORITY = "tasks_by_priority (workspace_id=? AND agent=? AND priority"
BY_TITLE = "tasks_by_title (workspace_id=? AND agent=? AND title=? AND priority"
SCOPE = {"workspace": "wsp_1", "agent": "name", "now": 0, "limit": 1, "priority": 0, "title": "a", "is_undo": 0}
SEARCHES = {
    "claim": (lambda tx: offers.offered(tx, AGENT, wire.ClaimRequest(), None, 1), BY_PRIORITY),
    "of titles": (lambda tx: offers.offered(tx, AGENT, wire.ClaimRequest(titles=["a", "b"]), None, 1), BY_TITLE),
    "lower priority": (lambda tx: tx.all(offers._OF_PRIORITY, **SCOPE), f"{BY_PRIORITY}=? AND due_at<?"),
    "one title": (lambda tx: tx.all(offers._OF_TITLE, **SCOPE), f"{BY_TITLE}=? AND due_at<?"),
    "turn": (lambda tx: tx.all(offers._OF_LATER_CHANNELS, first="!", **SCOPE), "agent=? AND channel_id>?"),
    "lock": (lambda tx: (locks.join(tx, LOCKED), locks.first_in_line(tx, LOCKED)), "AND lock_scope=? AND lock=?"),
}


@pytest.mark.parametrize("search", SEARCHES)
def test_a_claim_passes_over_no_job_that_is_for_later_locked_or_of_another_title(database, search):
    cursor, (run, index) = Explaining(database), SEARCHES[search]
    run(Transaction(cursor, _DIALECT, 0))
    reads = [step for step in cursor.steps if " tasks" in step and "(id=?)" not in step]
    assert reads
    assert [step for step in reads if index not in step] + [step for step in cursor.steps if "B-TREE" in step] == []

"""All that 0.2.0 stores beyond 0.1.0. It only adds."""

import json
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

# A column with no default may be null.
_COLUMNS: list[tuple[str, str, Any, object]] = [
    ("workspaces", "timezone", sa.Text, "UTC"),
    ("workspaces", "has_timezone", sa.Boolean, False),
    ("principals", "retry", sa.Text, "null"),
    ("principals", "policy", sa.Text, "{}"),
    ("principals", "priority", INTEGER, None),
    ("principals", "display_name", sa.Text, None),
    ("principals", "signature", sa.Text, None),
    ("principals", "contacts", sa.Text, "{}"),
    ("channels", "more_config", sa.Text, "{}"),
    ("channels", "dismissed_through_id", ID, None),
    ("channels", "agent_gone_at", sa.Double, None),
    ("messages", "refers_to_id", ID, None),
    ("messages", "is_routine", sa.Boolean, False),
    ("messages", "choices", sa.Text, "[]"),
    ("messages", "ask_id", ID, None),
    ("tasks", "read_through", INTEGER, 0),
    ("tasks", "told_through", INTEGER, 0),
    ("tasks", "corrected_at", sa.Text, "[]"),
    ("tasks", "edited", sa.Text, "[]"),
    ("tasks", "corrections", sa.Text, "[]"),
    ("tasks", "replied", sa.Boolean, False),
    ("tasks", "put_offs", INTEGER, 0),
    ("tasks", "retrying_since", sa.Double, None),
    ("tasks", "paused_conversation", sa.Boolean, False),
    ("tasks", "asked_for_no_pause", sa.Boolean, False),
    ("tasks", "sent_back", sa.Text, "[]"),
    ("tasks", "cut_off_at", sa.Double, None),
    ("tasks", "run_at", sa.Double, None),
    ("tasks", "priority", INTEGER, 0),
    ("tasks", "expires_at", sa.Double, None),
    ("tasks", "retry", sa.Text, "null"),
    ("tasks", "lock", sa.Text, None),
    ("tasks", "lock_scope", sa.Text, ""),
    ("tasks", "schedule_id", ID, None),
    ("tasks", "firing", sa.Text, "null"),
    ("tasks", "lock_turn", INTEGER, 0),
    ("tasks", "held_calls", INTEGER, 0),
    ("tasks", "responsible_id", ID, None),
    ("tasks", "responsible", sa.Text, None),
    ("tasks", "asks", INTEGER, 0),
    ("tasks", "history_from", INTEGER, 0),
    ("conversations", "history_from", INTEGER, 0),
    ("actions", "progress", sa.Boolean, False),
    ("actions", "notice", sa.Text, None),
    ("actions", "stale_count", INTEGER, 0),
    ("actions", "literal", sa.Boolean, False),
    ("actions", "sent_back", sa.Boolean, False),
    ("actions", "rewrite_id", ID, None),
    ("actions", "choices", sa.Text, "[]"),
    ("actions", "hold", sa.Text, None),
    ("actions", "buttons", sa.Text, "[]"),
    ("actions", "is_outreach", sa.Boolean, False),
    ("actions", "bcc", sa.Text, "[]"),
    ("actions", "display_name", sa.Text, ""),
    ("actions", "signature", sa.Text, ""),
    ("actions", "asked_by_id", ID, None),
    ("manifests", "is_metered", sa.Boolean, False),
    ("manifests", "estimated", sa.Boolean, False),
    ("notes", "audience", sa.Text, "agent"),
    ("leases", "confided", sa.Text, None),
    ("first_use_cursors", "complete_through", INTEGER, 0),
    ("first_use_cursors", "indexed_through", INTEGER, 0),
    ("first_use_cursors", "purged_through", INTEGER, 0),
    ("idempotency_keys", "lapses_at", sa.Double, None),
    ("erasures", "whole_shared", sa.Boolean, False),
    ("erasures", "whole_workspace", sa.Boolean, False),
    ("erasures", "oldest", sa.Double, None),
    ("erasures", "removed_at", sa.Double, None),
    ("erasure_targets", "person", sa.Text, "[]"),
    ("erasure_targets", "through", INTEGER, 0),
]


def _table(name: str, *groups: tuple[str, Any], checks: Sequence[sa.CheckConstraint] = (), keys: int = 1) -> None:
    """Each group is some names and their type, in the order of the row. The first are the key, and `?` allows null."""
    columns = [
        sa.Column(each.rstrip("?"), kind, nullable="?" in each) for names, kind in groups for each in names.split()
    ]
    op.create_table(
        name, *columns, sa.PrimaryKeyConstraint(*(each.name for each in columns[:keys]), name=f"{name}_key"), *checks
    )


def _index(name: str, table: str, columns: list[str], where: str, *, unique: bool = False) -> None:
    op.create_index(name, table, columns, unique=unique, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def upgrade() -> None:
    for table, name, kind, value in _COLUMNS:
        default = None if value is None else sa.literal(value)
        op.add_column(table, sa.Column(name, kind, nullable=value is None, server_default=default))
    _table("detail_uses", ("fingerprint", INTEGER), ("uses", sa.LargeBinary))
    _table("first_writers", ("fingerprint position", INTEGER))
    _table("summary_cursors", ("workspace_id", ID), ("position changes", INTEGER))
    _table(
        "summaries",
        *(("workspace_id", ID), ("kind", sa.Text), ("level", INTEGER), ("last_id after_id", ID)),
        *(("is_stale", sa.Boolean), ("earliest latest", sa.Double), ("groups", sa.Text), ("waits", sa.LargeBinary)),
        checks=[sa.CheckConstraint("kind IN ('tasks', 'sends', 'conversations')", name="summaries_kind")],
        keys=4,
    )
    _table("backfill_cursor", ("id position", INTEGER))
    _table("restore_holds", ("id workspace_id", ID), ("restored_at backup_made_at lifted_at?", sa.Double))
    times = ("begun_at made_at expires_at seen_at", sa.Double)
    _table("copies", ("id", ID), ("kind home name", sa.Text), times, ("obstacle?", sa.Text))
    _index("tasks_noted", "tasks", ["conversation_id", "id"], "has_notes")
    _index("tasks_retrying", "tasks", ["workspace_id"], "retrying_since IS NOT NULL")
    _index("tasks_held_up", "tasks", ["workspace_id", "agent"], "state IN ('blocked', 'waiting')")
    _index("tasks_cut_off", "tasks", ["workspace_id"], "cut_off_at IS NOT NULL")
    _index("tasks_ended", "tasks", ["workspace_id", "agent", "id"], "state || '' IN ('done', 'cancelled')")
    _index("messages_not_accepted", "messages", ["workspace_id", "id"], "status <> 'accepted'")
    for name in ("agent", "channel"):
        op.create_index(f"conversations_of_{name}", "conversations", ["workspace_id", name, "updated_at", "id"])
    _mark_channels_of_deleted_agents()
    _index("actions_held_in", "actions", ["conversation_id"], "state = 'held'")
    # Tasks that are done are left alone: they are most of the table, and matter again only if they are retried.
    op.execute(
        "UPDATE tasks SET read_through = newest, replied = EXISTS"
        " (SELECT 1 FROM actions WHERE task_id = tasks.id AND position > tasks.newest AND NOT interim)"
        " WHERE claims > 0 AND conversation_id IS NOT NULL AND state <> 'done'"
    )
    # After going back, 0.1.0 copies a hub on PostgreSQL without the columns that it does not know.
    op.execute(
        "UPDATE notes SET audience = 'team' WHERE id IN (SELECT substr(data, 10, 31) FROM events"
        """ WHERE type = 'task.noted' AND data LIKE '{"note":"%","audience":"team"%')"""
    )
    # An automatic reply that continues a conversation is taken to answer our mail.
    op.execute(
        "UPDATE messages SET is_routine = true WHERE status = 'ignored' AND reason = 'auto_reply' AND position > 1"
    )
    set_aside = "status = 'ignored' AND reason IN ('list', 'auto_reply', 'spam', 'archived') AND NOT is_routine"
    _index("messages_set_aside", "messages", ["workspace_id", "channel", "id"], set_aside)
    _index_job_options()
    _add_file_texts()
    _add_notifications()
    _add_schedules()
    _add_connections()
    _add_budgets()
    _add_calls()
    _add_held_calls()
    _add_asks()
    _add_memory()


def _mark_channels_of_deleted_agents() -> None:
    run = op.get_bind().execute
    agents = {tuple(row) for row in run(sa.text("SELECT workspace_id, name FROM principals WHERE kind = 'agent'"))}
    for channel, workspace, config in run(sa.text("SELECT id, workspace_id, config FROM channels")).all():
        rules = json.loads(config)
        if {(workspace, each["agent"]) for each in (rules, *rules.get("routes", ())) if each.get("agent")} - agents:
            run(sa.text("UPDATE channels SET agent_gone_at = health_since WHERE id = :id"), {"id": channel})


def _index_job_options() -> None:
    agent, order = ["workspace_id", "agent"], ["priority", "due_at", "id"]
    _index("tasks_by_priority", "tasks", [*agent, *order], "state || '' = 'ready'")
    titled = "'' || state = 'ready' AND conversation_id IS NULL AND length(title) BETWEEN 1 AND 200"
    _index("tasks_by_title", "tasks", [*agent, "title", *order], titled)
    lock = ["workspace_id", "lock_scope", "lock"]
    holds = sa.text(
        "lock IS NOT NULL AND state IN ('blocked', 'ready', 'running', 'waiting') AND coalesce(reason, '') <> 'lock'"
    )
    op.create_index("tasks_holding_lock", "tasks", lock, unique=True, sqlite_where=holds, postgresql_where=holds)
    _index("tasks_awaiting_lock", "tasks", [*lock, "lock_turn"], "reason = 'lock'")
    may_expire = "expires_at IS NOT NULL AND started_at IS NULL AND state IN ('blocked', 'ready')"
    _index("tasks_expiring", "tasks", ["expires_at"], may_expire)


def _add_file_texts() -> None:
    op.create_table(
        "file_texts",
        sa.Column("id", ID, nullable=False),
        sa.Column("message_id", ID),
        sa.Column("reader", sa.Text, nullable=False),
        sa.Column("problem", sa.Text),
        sa.Column("characters", INTEGER, nullable=False),
        sa.Column("is_transcript", sa.Boolean, nullable=False),
        sa.Column("pages", INTEGER, nullable=False),
        sa.Column("pages_without_text", sa.Text, nullable=False),
        sa.Column("given", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="file_texts_key"),
    )
    op.create_index("file_texts_of_message", "file_texts", ["message_id"])
    op.create_table(
        "file_text_parts",
        sa.Column("attachment_id", ID, nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("packed", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("attachment_id", "number", name="file_text_parts_key"),
    )


def _add_notifications() -> None:
    _table(
        "link_codes", ("digest token_hash kinds console_url", sa.Text), ("expires_at", sa.Double), ("pairs", sa.Boolean)
    )
    _table(
        "operator_links",
        *(("id workspace_id operator_id", ID), ("token_hash", sa.Text), ("channel_id", ID)),
        ("mailbox address thread to kinds console_url", sa.Text),
        *(("read_through", INTEGER), ("created_at", sa.Double)),
    )
    op.create_index("operator_links_by_person", "operator_links", ["channel_id", "address"], unique=True)
    op.create_index("operator_links_by_operator", "operator_links", ["operator_id", "channel_id"], unique=True)
    _table(
        "notifications",
        *(("id workspace_id link_id", ID), ("kind", sa.Text), ("subject_id", ID), ("created_at due_at?", sa.Double)),
        *(("action_id? conversation_id? summary_id?", ID), ("told_at?", sa.Double), ("version code?", sa.Text)),
        *(("is_open", sa.Boolean), ("outcome shown_outcome", sa.Text), ("is_asked_for decided_here", sa.Boolean)),
    )
    op.create_index("notifications_of_subject", "notifications", ["subject_id", "link_id"])
    _index("notifications_due", "notifications", ["due_at"], "due_at IS NOT NULL")
    _index("notifications_told", "notifications", ["link_id", "told_at"], "told_at IS NOT NULL")
    _index("notifications_by_action", "notifications", ["action_id"], "action_id IS NOT NULL")
    _index("notifications_quoting", "notifications", ["conversation_id"], "conversation_id IS NOT NULL")
    _index("notifications_summed_up", "notifications", ["summary_id"], "summary_id IS NOT NULL")


def _add_schedules() -> None:
    _table(
        "schedules",
        ("id workspace_id creator_id", ID),
        ("creator agent", sa.Text),
        ("created_at changed_at", sa.Double),
        ("family_id worded_id", ID),
        ("state reason? name?", sa.Text),
        ("conversation_id?", ID),
        ("asked_in", sa.Text),
        ("made_by_id?", ID),
        ("call?", sa.Text),
        ("is_outreach", sa.Boolean),
        ("tz", sa.Text),
        ("at? every? counted_from", sa.Double),
        ("cron?", sa.Text),
        ("skips_missed", sa.Boolean),
        ("next_at?", sa.Double),
        ("firings", INTEGER),
        ("fired_at?", sa.Double),
        ("last_task_id?", ID),
        ("unanswered heard_through", INTEGER),
        ("title input", sa.Text),
        ("responsible_id?", ID),
        checks=[sa.CheckConstraint("state IN ('active', 'paused', 'ended')", name="schedules_state")],
    )
    _index("schedules_due", "schedules", ["next_at"], "state = 'active'")
    _index("schedules_paused", "schedules", ["workspace_id"], "state = 'paused'")
    _index("schedules_by_name", "schedules", ["workspace_id", "name"], "name IS NOT NULL", unique=True)
    _index("schedules_of_conversation", "schedules", ["conversation_id", "state"], "conversation_id IS NOT NULL")
    op.create_index("schedules_of_workspace", "schedules", ["workspace_id", "id"])
    _index("actions_scheduled_outreach", "actions", ["author_id", "due_at"], "is_outreach")


def _add_connections() -> None:
    _table(
        "connections",
        ("id workspace_id", ID),
        ("name preset? url auth agents rules budget prices allow_networks oauth", sa.Text),
        ("for_anyone", sa.Boolean),
        ("created_at", sa.Double),
        ("revision", INTEGER),
    )
    op.create_index("connections_by_name", "connections", ["workspace_id", "name"], unique=True)
    _table(
        "lapsed_consents",
        ("id workspace_id connection_id holder_id?", ID),
        ("connection operator? reason", sa.Text),
        ("created_at", sa.Double),
    )
    op.create_index("lapsed_consents_of_workspace", "lapsed_consents", ["workspace_id", "connection_id"])
    op.execute(
        "UPDATE tasks SET responsible_id = creator_id,"
        " responsible = (SELECT name FROM principals WHERE id = tasks.creator_id)"
        " WHERE state <> 'done' AND creator_id IN (SELECT id FROM principals WHERE kind = 'operator')"
    )


def _add_asks() -> None:
    _table(
        "asks",
        ("id workspace_id task_id origin_id conversation_id", ID),
        ("contact sameness", sa.Text),
        ("asker address firm?", sa.LargeBinary),
        ("has_thread", sa.Boolean),
        ("round", INTEGER),
        ("created_at listens_until left_at? answered_at?", sa.Double),
        ("unread_id?", ID),
        ("repeats", INTEGER),
    )
    for owner in ("task", "origin", "conversation"):
        op.create_index(f"asks_of_{owner}", "asks", [f"{owner}_id"])
    op.create_index("asks_of_asker", "asks", ["asker", "created_at"])
    op.create_index("asks_listening", "asks", ["address", "listens_until"])
    _index("asks_unread", "asks", ["unread_id"], "unread_id IS NOT NULL")
    _index("messages_of_ask", "messages", ["ask_id"], "ask_id IS NOT NULL")


def _add_memory() -> None:
    _table("people", ("id workspace_id", ID), ("created_at", sa.Double))
    op.create_index("people_of_workspace", "people", ["workspace_id", "id"])
    _table("linked_addresses", ("id workspace_id person_id", ID), ("sender", sa.Text))
    op.create_index("linked_addresses_once", "linked_addresses", ["workspace_id", "sender"], unique=True)
    op.create_index("linked_addresses_of_person", "linked_addresses", ["person_id", "id"])
    _table("visits", ("conversation_id", ID), ("sender", sa.Text), ("workspace_id message_id", ID), keys=2)
    op.create_index("visits_of_sender", "visits", ["workspace_id", "sender", "message_id"])
    _table(
        "facts",
        ("id workspace_id conversation_id task_id", ID),
        ("agent sender key author", sa.Text),
        ("updated_at", sa.Double),
        ("value", sa.Text),
    )
    op.create_index("facts_once", "facts", ["workspace_id", "sender", "agent", "key"], unique=True)
    for owner in ("workspace", "conversation", "task"):
        op.create_index(f"facts_of_{owner}", "facts", [f"{owner}_id", "id"])
    _table("fact_marks", ("mark_id fact_id", ID), keys=2)
    op.create_index("fact_marks_of_fact", "fact_marks", ["fact_id"])


def _add_budgets() -> None:
    _table(
        "spending",
        ("id workspace_id", ID),
        ("connection", sa.Text),
        ("calls input_tokens output_tokens", INTEGER),
        ("cost day_cost day_ends_at refused_at? unpriced_at?", sa.Double),
        ("unpriced_model?", sa.Text),
    )
    _table(
        "task_usage",
        ("id connection_id workspace_id conversation_id?", ID),
        ("connection", sa.Text),
        ("round round_calls round_tokens calls input_tokens? output_tokens?", INTEGER),
        ("cost?", sa.Double),
        ("estimated", sa.Boolean),
        ("model? reason?", sa.Text),
        ("refused_lease_id?", ID),
        ("refused_at? refused_until?", sa.Double),
        keys=2,
    )
    _index("task_usage_refused", "task_usage", ["workspace_id", "connection_id"], "reason IS NOT NULL")


def _add_calls() -> None:
    states = "'denied', 'held', 'queued', 'sending', 'sent', 'failed', 'unknown', 'cancelled'"
    _table(
        "calls",
        ("id workspace_id task_id conversation_id? connection_id manifest_id? responsible_id?", ID),
        ("connection agent responsible? credential method url state reason?", sa.Text),
        ("created_at finished_at? deadline?", sa.Double),
        ("status? input_tokens? output_tokens?", INTEGER),
        ("cost?", sa.Double),
        ("model?", sa.Text),
        ("estimated", sa.Boolean),
        checks=[
            sa.CheckConstraint("credential IN ('own', 'shared', 'none')", name="calls_credential"),
            sa.CheckConstraint(f"state IN ({states})", name="calls_state"),
        ],
    )
    op.create_index("calls_of_task", "calls", ["task_id", "id"])
    op.create_index("calls_of_workspace", "calls", ["workspace_id", "id"])
    _index("calls_held", "calls", ["workspace_id", "id"], "state = 'held'")
    _index("calls_under_way", "calls", ["deadline"], "state = 'sending'")


def _add_held_calls() -> None:
    _table(
        "held_calls",
        ("id workspace_id task_id", ID),
        ("sameness base_url path headers", sa.Text),
        ("body", sa.LargeBinary),
        ("answer_headers", sa.Text),
        ("answer?", sa.LargeBinary),
        ("is_cut needs_notice", sa.Boolean),
    )
    op.create_index("held_calls_of_task", "held_calls", ["task_id", "sameness"])
    _index("held_calls_to_notice", "held_calls", ["workspace_id"], "needs_notice")
    _index("actions_to_push", "actions", ["id"], "notice = 'push' AND state IN ('held', 'queued')")

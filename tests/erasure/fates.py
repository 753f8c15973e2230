"""What erasure does with every column. A new table or column fails a test until it has its line here.

A column that can hold a person's words or address has a `*`. `marked.py` must then put a mark in it, and
`test_everywhere.py` proves that the mark goes.
"""

# The whole row goes: see `service/letterlock_service/erasure/removal.py`, `leftovers.py` and `blobs.py`.
REMOVED = {
    "actions": """id workspace_id conversation_id channel_id channel position task_id author_id author state reason
        interim follow_up send_at due_at next_try_at expires_in expires_at created_at changed_at digest *correspondent
        recipient_count *to *cc *refused *subject *attachments *context operation manifest_id amends_id amendment_id
        *detail *passage approver_id approver approved_at was_held edited_by_person overtaken late despite_pause tries
        deferrals restored node deadline tried_at doubted_since probes resent proof bounced to_file sent_at *text
        traceparent progress notice stale_count literal sent_back rewrite_id *choices *hold buttons is_outreach
        *bcc display_name signature asked_by_id""",
    "asks": """id workspace_id task_id origin_id conversation_id contact sameness asker address firm has_thread round
        created_at listens_until left_at answered_at unread_id repeats""",
    "attachments": "id workspace_id message_id task_id uploader_id *filename *content_type size blob created_at",
    "blobs": "workspace_id digest *content",
    "calls": """id workspace_id task_id conversation_id connection_id manifest_id responsible_id connection agent
        responsible credential method *url state reason created_at finished_at deadline status input_tokens
        output_tokens cost model estimated""",
    "held_calls": """id workspace_id task_id sameness base_url *path *headers *body *answer_headers *answer is_cut
        needs_notice""",
    "checks": "id workspace_id task_id lease_id manifest_id number *name passed author created_at *evidence",
    "conversations": """id workspace_id channel_id channel mailbox thread agent *subject *participants *invited paused
        position created_at updated_at answered_through erasing history_from""",
    "dismissals": "id workspace_id kind since_tick",
    "draws": "id workspace_id task_id",
    "erasure_targets": "erasure_id subject_id added_at person through",
    "facts": "id workspace_id conversation_id task_id agent *sender *key author updated_at *value",
    "fact_marks": "mark_id fact_id",
    "linked_addresses": "id workspace_id person_id *sender",
    "people": "id workspace_id created_at",
    "visits": "conversation_id *sender workspace_id message_id",
    "file_texts": "id message_id reader problem characters is_transcript pages pages_without_text given",
    "file_text_parts": "attachment_id number packed",  # It hides marks: see `tests/letterlock/files/test_cache.py`.
    "idempotency_keys": "*scope_id key_digest body_digest subject_id lapses_at",
    "links": "task_id needed_id kind workspace_id",
    "loose_blobs": "workspace_id digest mark",
    "manifests": """id workspace_id task_id lease_id agent_id agent attempt begun_at finished_at outcome exit_status
        *model input_tokens output_tokens cost *command *pieces *stdout *stderr is_metered estimated""",
    "messages": """id workspace_id conversation_id channel position direction status reason detail task_id action_id
        fingerprint raw_blob received_at provider_time characters kind *sender_address *sender_name sender_verified *to
        *cc *subject *attachments flags *reply *origin *fresh_text *text reactions edited_at deleted_at traceparent
        refers_to_id is_routine *choices ask_id""",
    "notes": "id workspace_id task_id author created_at *text audience",
    "notifications": """id workspace_id link_id kind subject_id created_at due_at action_id conversation_id summary_id
        told_at version code is_open outcome shown_outcome is_asked_for decided_here""",
    # An operator's own address: see `tests/notifications/test_keeping.py`.
    "operator_links": """id workspace_id operator_id token_hash channel_id mailbox address thread to kinds console_url
        read_through created_at""",
    "parts": "action_id number state remote_ids is_text target removes *payload",
    "schedules": """id workspace_id creator_id creator agent created_at changed_at family_id worded_id state reason name
        conversation_id asked_in made_by_id call is_outreach tz at every counted_from cron skips_missed next_at firings
        fired_at last_task_id unanswered heard_through *title *input responsible_id""",
    "shares": """id workspace_id conversation_id secret_hash creator creator_token_hash created_at expires_at revoked_at
        views viewed_at views_this_hour""",
    "signals": "id workspace_id task_id number *name *payload",
    "steps": """id workspace_id task_id number *name key agent *undo size begun_at finished_at action_id undone *input
        *result""",
    "task_usage": """id connection_id workspace_id conversation_id connection round round_calls round_tokens calls
        input_tokens output_tokens cost estimated model reason refused_lease_id refused_at refused_until""",
    "tasks": """id workspace_id agent state due_at created_at changed_at reason conversation_id channel_id turn newest
        message_count characters round overtaken claims attempt failures forgiven started_at under_way was_escalated
        has_notes releases time_limit lease_id lease_expires_at manifest_id creator_id parent_id depth children
        undoes_id undo_id has_dependents depends_on *requires *waits_for *title *detail *input *result traceparent
        read_through told_through corrected_at edited *corrections replied put_offs retrying_since
        paused_conversation asked_for_no_pause sent_back cut_off_at schedule_id firing
        run_at priority expires_at retry *lock lock_scope lock_turn held_calls responsible_id responsible
        asks history_from""",
    "thread_keys": "digest conversation_id action_id position",
    "waits": "id workspace_id count claims began_at *step listens_in_id *expects *woken_by",
}

# The row stays, and what names the person or holds their words is taken out of it.
BLANKED = {
    "channels": """id workspace_id name kind account *config health health_reason health_detail health_since created_at
        revision proof_at paused resumed_at send_reason *send_detail send_since rests_until gap_at gap_reason gap_detail
        restored_at *remembered *more_config dismissed_through_id agent_gone_at""",
    "leases": """id workspace_id task_id conversation_id agent_id agent token_hash seconds claimed_at deadline *requires
        *proposed ended_by *answer confided""",
}

# It stays, and holds only ids, codes, counts, times, keyed digests and what owners have set.
KEPT = {
    "age_limits": "workspace_id max_age next_sweep_at",
    "backfill_cursor": "id position",
    "connections": """id workspace_id name preset url auth agents rules budget prices allow_networks oauth for_anyone
        created_at revision""",
    "lapsed_consents": "id workspace_id connection_id holder_id connection operator reason created_at",
    "copies": "id kind home name begun_at made_at expires_at seen_at obstacle",
    "cursors": "channel_id name position",
    "detail_uses": "fingerprint uses",  # Keyed, and removed all the same.
    "early_deletions": "fingerprint",
    "erasures": """id workspace_id cause actor created_at before compact keep_shared stage reason finished_at
        shared_count shared channels counts whole_shared whole_workspace oldest removed_at""",
    "events": "number workspace_id type subject_id scope_id actor data at position link",
    "first_use_cursors": "workspace_id position complete_through indexed_through purged_through",
    "first_uses": "fingerprint position",  # Keyed. Those of private words are removed all the same.
    "first_writers": "fingerprint position",  # The same.
    "holds": "name node fence expires_at",
    "hub_keys": "name sealed",
    "ledger_head": "id position link mark",
    "link_codes": "digest token_hash kinds console_url expires_at pairs",
    "node_plugins": "node reloads_asked reloads_done plugins",
    "principals": """id workspace_id kind name role token_hash created_at outreach_per_day secret_refused_at retry
        policy priority display_name signature contacts""",
    "restore_holds": "id workspace_id restored_at backup_made_at lifted_at",
    "restores": "restored_at backup_made_at",
    "retired_keys": "fingerprint retired_at wiped",
    "search_faults": "id workspace_id reason since",
    "summaries": "workspace_id kind level last_id after_id is_stale earliest latest groups waits",
    "summary_cursors": "workspace_id position changes",
    "secrets": "workspace_id owner_id name sealed expires_at for_gate",
    "sign_ins": "secret_hash kind token_hash expires_at",
    "spending": """id workspace_id connection calls input_tokens output_tokens cost day_cost day_ends_at refused_at
        unpriced_at unpriced_model""",
    "tombstones": "digest",
    "webhook_deliveries": """id workspace_id webhook_id position type state due_at attempts claim node status reason
        tried_at""",
    "webhooks": """id workspace_id origin events allow_networks position created_at disabled_at reason failing_since
        last_failure struggling_since rests_until gave_up_at""",
    "workspaces": "id name created_at deleted_at timezone has_timezone",
}

_ALL = [
    (table, word) for fate in (REMOVED, BLANKED, KEPT) for table, columns in fate.items() for word in columns.split()
]
DECIDED = {(table, word.removeprefix("*")) for table, word in _ALL}
HOLD_WORDS = {(table, word[1:]) for table, word in _ALL if word.startswith("*")}

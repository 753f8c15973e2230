"""What `reply` returns in place of an action, where raising would cut a task's steps short."""

from datetime import UTC, datetime
from typing import Any

from letterlock_client.errors import ApiError
from letterlock_client.lease import Lease
from letterlock_client.models import Action


def placeholder(lease: Lease, body: dict[str, Any], refusal: ApiError) -> Action:
    """For a reply that was refused because a person has answered. It reads as cancelled, and is in no outbox."""
    return Action.model_validate(
        {name: None for name, field in Action.model_fields.items() if field.is_required()}
        | dict.fromkeys(("id", "digest", "channel", "author", "subject"), "")
        | {name: [] for name in ("to", "cc", "refused", "attachments", "parts")}
        | {name: body.get(name, False) for name in ("text", "interim", "follow_up", "progress")}
        | {"state": "cancelled", "reason": refusal.code, "detail": refusal.detail, "operation": "send", "tries": 0}
        | {"task": lease.task.id, "conversation": lease.task.conversation, "created_at": datetime.now(UTC)}
    )

"""Work on the usual channel that has not been finished."""

from datetime import UTC, datetime
from types import SimpleNamespace


def open_work(hub):
    """Two tasks are `done`, with a held and a scheduled reply. Two are `open`: one is `running`, and one is ready."""
    held, scheduled, running = hub.take(), hub.take(), hub.take()
    later = datetime.fromtimestamp(hub.clock() + 3600, UTC).isoformat()
    replies = [held.reply(hold="A refund")["id"], scheduled.reply(send_at=later)["id"]]
    held.do("complete"), scheduled.do("complete"), hub.receive()
    (ready,) = hub.owner.items("/tasks", state="ready")
    return SimpleNamespace(
        replies=replies, done=[held.id, scheduled.id], open=[running.id, ready["id"]], running=running
    )

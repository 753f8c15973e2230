"""The attention item that counts, for each channel, the mail that was set aside as automatic, spam or archived.

It is read from the messages through one partial index, and stops at `MOST_COUNTED`, so a flood makes it no dearer.
"""

from collections import Counter
from itertools import islice
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json

from letterlock_hub import attention
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations.messages import messages
from letterlock_hub.store import Statement, Transaction, param, partial_index

MOST_COUNTED = 5000
MOST_SENDERS = 100
MOST_NAMED = 3

_UNSEEN = "status = 'ignored' AND reason IN ('list', 'auto_reply', 'spam', 'archived') AND NOT is_routine"
messages.sql.append_constraint(partial_index("messages_set_aside", "workspace_id", "channel", "id", where=_UNSEEN))

_m, _c = messages.c, channels.c
# Ids sort by time, and a deleted channel may have had the same name.
_AFTER = sa.func.coalesce(_c.dismissed_through_id, sa.func.replace(_c.id, "chn_", "msg_"))


def _unseen(workspace: Any, name: Any, after: Any) -> list[sa.ColumnElement[bool]]:
    return [sa.literal_column(f"({_UNSEEN})"), _m.workspace_id == workspace, _m.channel == name, _m.id > after]


_SINCE = (
    sa.select(_m.received_at)
    .where(*_unseen(_c.workspace_id, _c.name, _AFTER))
    .order_by(_m.id)
    .limit(sa.literal_column("1"))
    .correlate(channels.sql)
    .scalar_subquery()
)
_NEWEST = Statement(
    sa.select(_m.id, _m.sender_address, _m.reason, _m.origin)
    .where(*_unseen(param("workspace"), param("channel"), param("after")))
    .order_by(_m.id.desc())
    .limit(param("most"))
)
_SUBJECT = Statement(sa.select(_m.subject).where(_m.id == param("message")))
_ADVICE = "Admit what needs an answer, with `remember` for its sender's later mail, and dismiss this for the rest."


class Counted(NamedTuple):
    id: str
    sender: str
    group: str | None
    """That which the sender wrote to. Spam and archived mail stay so, whatever they came through."""


def counted(tx: Transaction, channel: Channel, most: int) -> list[Counted]:
    """Newest first."""
    after = _dismissed_through(channel)
    rows = tx.tuples(_NEWEST, workspace=channel.workspace_id, channel=channel.name, after=after, most=most)
    return [
        Counted(message_id, sender, from_json(origin).get("group") if reason in ("list", "auto_reply") else None)
        for message_id, sender, reason, origin in rows
    ]


def _details(tx: Transaction, channel_id: str) -> dict[str, Any]:
    channel = channels.must_get(tx, channel_id)
    mails = counted(tx, channel, MOST_COUNTED)
    total, busiest = len(mails), Counter(mail.sender for mail in mails).most_common(MOST_NAMED)
    counts = [f"{count} from {address or 'no address'}" for address, count in busiest]
    if rest := total - sum(count for _, count in busiest):
        counts.append(f"{rest} from others")
    some = "1 mail" if total == 1 else f"{'At least ' if total == MOST_COUNTED else ''}{total} mails"
    advice = [f"{some} to {channel.name} made no task, being automatic, spam or archived: {', '.join(counts)}."]
    if groups := _tally(tx, [(mail.group, mail.id) for mail in mails if mail.group and mail.group != channel.account]):
        most = max(groups, key=lambda group: group["count"])
        advice.append(
            f"{most['count']} came through the group {most['address']}. If customers write to that address, "
            f"admit {most['message']} with `group`, and they are all heard."
        )
    senders = _tally(tx, [(mail.sender, mail.id) for mail in mails])
    return {"advice": " ".join([*advice, _ADVICE]), "senders": senders, "groups": groups}


def _tally(tx: Transaction, newest_first: list[tuple[str, str]]) -> list[dict[str, Any]]:
    counts, newest = Counter(address for address, _ in newest_first), dict(reversed(newest_first))
    return [
        {
            "address": address,
            "count": count,
            "message": newest[address],
            "subject": tx.scalar(_SUBJECT, message=newest[address]) or "",
        }
        for address, count in islice(counts.items(), MOST_SENDERS)
    ]


def _dismiss(tx: Transaction, channel_id: str, seen: str | None) -> None:
    channel = channels.lock(tx, channel_id)
    for newest in counted(tx, channel, 1):
        through = max(min(newest.id, seen or newest.id), _dismissed_through(channel))
        channels.update(tx, channel, dismissed_through_id=through)


def _dismissed_through(channel: Channel) -> str:
    return channel.dismissed_through_id or channel.id.replace("chn_", "msg_")


ATTENTION = attention.Source(
    attention.Kind(
        "mail_set_aside",
        "quarantine",
        "Mail was set aside as automatic, spam or archived",
        "Admit what needs an answer. If you dismiss the rest, this comes back with the next such mail.",
        command="message admit MESSAGE [--remember]",
    ),
    _ADVICE,
    channels,
    since=_SINCE,
    where=_SINCE.is_not(None),
    reason=sa.null(),
    details=_details,
    dismiss=_dismiss,
)

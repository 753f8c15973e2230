"""A conversation's events a page at a time, without those that would crowd its messages out."""

from dataclasses import dataclass

from letterlock_hub import ledger
from letterlock_hub.conversations.messages import Message
from letterlock_hub.ledger import Event, events
from letterlock_hub.store import Transaction, is_in, param

EVENTS_IN_A_PAGE = 200

# The console shows these on the card of their message or action, or on their task's own page.
_UNSHOWN = (
    *("message.sent", "message.reacted", "message.edited", "message.deleted", "message.file_read", "share.viewed"),
    *("message.erased", "task.erased", "action.erased"),
    *("action.sending", "action.sent", "action.part_sent", "action.deferred", "action.queued"),
    *("call.requested", "call.allowed", "call.sending", "call.sent", "call.deferred", "call.queued", "call.erased"),
    *("task.ready", "task.run_begun", "task.run_finished", "task.step_begun", "task.step_finished"),
)
_ARRIVALS = ("message.received", "message.observed", "action.created")
_PAST_EVERY_EVENT = 2**62

_c = events.c
_REPEATS_THE_ONE_BEFORE = _c.data.contains('"at_once":')
_SHOWN = (
    _c.position.is_not(None),
    _c.scope_id == param("conversation"),
    ~is_in(_c.type, *_UNSHOWN),
    ~_REPEATS_THE_ONE_BEFORE,
)


@dataclass
class Window:
    """A page is named by the event that it ends before. The latest has no name."""

    events: list[Event]
    """Oldest first."""
    earlier: str | None
    later: str | None


def window(tx: Transaction, conversation_id: str, before: str | None) -> Window:
    end = ledger.position_of(before)
    query = events.query(*_SHOWN, _c.position < param("end"), order_by=[_c.position.desc()], limit=EVENTS_IN_A_PAGE + 1)
    found = tx.all(query, conversation=conversation_id, end=_PAST_EVERY_EVENT if end is None else end)
    shown = found[:EVENTS_IN_A_PAGE][::-1]
    following = [] if end is None else _from(tx, conversation_id, end)
    return Window(
        shown,
        shown[0].id if len(found) > len(shown) else None,
        following[-1].id if len(following) > EVENTS_IN_A_PAGE else None,
    )


def page_of(tx: Transaction, message: Message) -> str | None:
    """The latest page if the message is on it, and otherwise one with it in the middle."""
    arrival = ledger.latest(tx, message.conversation_id, message.action_id or message.id, _ARRIVALS)
    following = _from(tx, message.conversation_id, arrival.position) if arrival and arrival.position else []
    return following[EVENTS_IN_A_PAGE // 2].id if len(following) > EVENTS_IN_A_PAGE else None


def _from(tx: Transaction, conversation_id: str, start: int) -> list[Event]:
    query = events.query(*_SHOWN, _c.position >= param("start"), order_by=[_c.position], limit=EVENTS_IN_A_PAGE + 1)
    return tx.all(query, conversation=conversation_id, start=start)

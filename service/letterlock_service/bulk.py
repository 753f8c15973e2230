"""Act on the attention items that a person has selected. An item that came after they looked is never among them."""

from dataclasses import dataclass

from letterlock_client import models as wire
from letterlock_hub.attention import Kind, subject_of
from letterlock_hub.errors import Conflict, NotFound
from letterlock_hub.identity.caller import REVIEWERS, Caller
from letterlock_hub.store import Transaction
from letterlock_service import attention, decisions, task_admin
from letterlock_service.roles import requires

MOST_ADMITTED = 200
ADMISSIBLE = "sender_quarantined"


@dataclass
class Selection:
    ticked: dict[str, str]
    """The ids of single items, each with its message's `edited_at` as it was shown."""
    whole_kinds: list[wire.BulkDismissal]


def is_selectable(kind: Kind) -> bool:
    """Not a decision, nor an item that sums up others and so grows while it is looked at."""
    return kind.group != "decide" and not any(each.dismiss for each in attention.SOURCES if each.kind is kind)


@requires(REVIEWERS)
def dismiss(tx: Transaction, caller: Caller, selection: Selection) -> int:
    _require_some(selection)
    total = sum(attention.dismiss_all(tx, caller, each) for each in selection.whole_kinds)
    for item_id in selection.ticked:
        try:
            attention.dismiss(tx, caller, item_id)
        except NotFound:  # It went with its kind, or a colleague has dealt with it.
            continue
        total += 1
    return total


@requires(REVIEWERS)
def admit(tx: Transaction, caller: Caller, selection: Selection) -> int:
    """Items that are no quarantined message stay as they are."""
    _require_some(selection)
    seen = {item_id: edited for item_id, edited in selection.ticked.items() if item_id.endswith(ADMISSIBLE)}
    wanted = {item_id: subject for item_id in seen if (subject := subject_of(item_id))}
    for whole in (each for each in selection.whole_kinds if each.kind == ADMISSIBLE):
        oldest = attention.items(tx, caller, wire.AttentionFilter(kind=ADMISSIBLE, limit=MOST_ADMITTED + 1)).items
        wanted |= {item.id: item.subject for item in oldest if item.id <= (whole.through or "")}
    if len(wanted) > MOST_ADMITTED:
        raise Conflict(f"Nothing was admitted. Select at most {MOST_ADMITTED} messages, since each makes a task.")
    for item_id, message_id in sorted(wanted.items()):
        if item_id in seen:
            decisions.admit_as_shown(tx, caller, message_id, wire.Admission(), seen[item_id])
        else:
            task_admin.admit(tx, caller, message_id, wire.Admission())
    return len(wanted)


def _require_some(selection: Selection) -> None:
    if not (selection.ticked or selection.whole_kinds):
        raise Conflict("Nothing is selected. Tick some items, or select all.")

"""The table of event types names those that the code records, and no others."""

import re

from letterlock_outbox.actions.states import TRANSITIONS
from tests.support import source
from tests.support.source import ROOT

PUT_TOGETHER = {
    *(f"action.{state}" for state in TRANSITIONS),
    *(f"{kind}.{name}" for kind in ("agent", "operator") for name in ("created", "rotated", "deleted")),
    "operator.recovered",
    *(f"call.{name}" for name in ("held", "approved", "rejected", "decided_in_chat", "resolved", "queued", "deferred")),
    *(f"call.{state}" for state in ("sending", "sent", "failed", "unknown", "cancelled")),
}


def documented():
    table, family = (ROOT / "docs/operate/monitoring.md").read_text().partition("## Event types")[2], None
    for first, names in re.findall(r"^\|(?: `(\w+)`)? \| (`.*?) \|", table, re.MULTILINE):
        family = first or family
        yield from (f"{family}.{name}" for name in re.findall(r"`(\w+)`", names))


def test_every_type_of_event_is_documented():
    # Where no log is written, a dotted word in quotes is an event, unless it is a column, an attribute or a file.
    erasure = (path.read_text() for path in source.files("letterlock_service") if "erasure" in path.parts)
    rules = source.text("letterlock_hub", "letterlock_outbox") + "".join(it for it in erasure if "structlog" not in it)
    recorded = {
        *re.findall(r'(?<!literal_column\()"([a-z]+\.(?!xml)[a-z_]+)"(?!:)', rules),
        *re.findall(r'(?:ledger|transitions)\.record\(\s*tx,\s*(?:action, )?"([a-z_.]+)"', source.text()),
    }

    assert set(documented()) == recorded | PUT_TOGETHER

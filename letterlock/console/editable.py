"""An action as a page offers it for editing."""

from hub.identity.caller import Caller
from hub.store import Transaction
from letterlock.desk import present
from letterlock_client import models as wire
from outbox.states import Action


class Editable(wire.Action):
    has_own_subject: bool

    @property
    def waits_stale(self) -> bool:
        return self.stale and self.state in ("held", "queued")


def of(tx: Transaction, caller: Caller, action: Action) -> Editable:
    return Editable(**dict(present.action(tx, caller, action)), has_own_subject=action.opens_conversation)

"""Show and lift the hold on outreach that follows a restore."""

from hub import restores
from hub.identity.caller import Caller
from hub.store import Transaction
from letterlock_client import models as wire


def show(tx: Transaction, caller: Caller) -> wire.RestoreHold:
    if (hold := restores.restore_holds.get(tx, caller.workspace_id)) is None:
        return wire.RestoreHold.model_validate({"active": False})
    times = {name: getattr(hold, name) for name in ("restored_at", "backup_made_at", "ends_at", "lifted_at")}
    return wire.RestoreHold.model_validate({"active": hold.is_active(tx.now), **times})


def lift(tx: Transaction, caller: Caller) -> wire.RestoreHold:
    restores.lift(tx, caller.workspace_id)
    return show(tx, caller)

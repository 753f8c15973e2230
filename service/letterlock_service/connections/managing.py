"""What owners do with connections. No answer holds a secret."""

from letterlock_client import models as wire
from letterlock_hub.connections import configure, credentials
from letterlock_hub.connections.table import Connection
from letterlock_hub.identity import principals
from letterlock_hub.identity.caller import OWNERS, Caller
from letterlock_hub.store import Transaction
from letterlock_service.roles import requires
from letterlock_service.runtime.hub import Call


@requires(OWNERS)
async def add(call: Call, new: wire.NewConnection) -> wire.Connection:
    def store(tx: Transaction, caller: Caller) -> wire.Connection:
        return shown(tx, configure.add(tx, call.hub.vault, caller.workspace_id, new))

    return await call.write(store)


def shown(tx: Transaction, connection: Connection) -> wire.Connection:
    everyone = principals.everyone(tx, connection.workspace_id)
    return wire.Connection(
        **vars(connection),
        git_url=connection.git_url,
        has_secret=credentials.exists(tx, connection, None),
        credentials=[each.name for each in everyone if credentials.exists(tx, connection, each.id)],
    )

"""What an owner does to a connection."""

from letterlock_client.models import NewConnection
from letterlock_client.presets import NO_PRESET, PRESETS
from letterlock_hub import ledger
from letterlock_hub.connections import credentials, table
from letterlock_hub.connections.table import Connection, connections
from letterlock_hub.errors import AlreadyExists, Invalid
from letterlock_hub.ids import new_id
from letterlock_hub.store import Transaction
from letterlock_hub.vault import Vault


def add(tx: Transaction, keys: Vault, workspace_id: str, new: NewConnection) -> Connection:
    if table.named(tx, workspace_id, new.name):
        raise AlreadyExists(f"There is already a connection named {new.name}. Change it, or choose another name.")
    usual = PRESETS.get(new.preset or "", NO_PRESET)
    if (url := new.url or usual.url) is None:
        raise Invalid(("url", "is required, unless the preset has one"))
    fields = new.model_dump(exclude={"secret", "client_secret"})
    fields |= {"url": url.rstrip("/"), "auth": new.auth or usual.auth}
    connection = connections.insert(tx, Connection(new_id("con"), workspace_id, created_at=tx.now, **fields))
    if new.secret:
        keys.put(tx, workspace_id, credentials.owner_id(connection, None), credentials.SECRET, new.secret)
    ledger.record(tx, "connection.created", connection, name=connection.name)
    return connection

"""Turn a loan into the credential itself. Only the code that calls a service may ask."""

from letterlock_hub.connections import credentials
from letterlock_hub.connections.credentials import Loan
from letterlock_hub.connections.table import Connection
from letterlock_hub.errors import NoCredential
from letterlock_service.runtime.services import Services


async def secret_of(hub: Services, connection: Connection, loan: Loan) -> str | None:
    """None for a call that needs no credential."""
    if loan.whose == "none":
        return None
    owner = credentials.owner_id(connection, loan.holder_id)
    if (secret := await hub.store.read(hub.vault.get, connection.workspace_id, owner, credentials.SECRET)) is None:
        raise NoCredential(f"The credential for {connection.name} has just been revoked.")
    return secret

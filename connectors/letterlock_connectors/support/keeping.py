"""Keep a connection to an HTTP API between two sends."""

from letterlock_connectors.contract.pool import Connection, Pool

IDLE_SECONDS = 0.25
"""About as long as a handshake takes. A request on a connection that died unnoticed is a send in doubt."""


async def give_back(pool: Pool, key: object, connection: Connection, *, is_sound: bool) -> None:
    if not (is_sound and pool.keep(key, connection, IDLE_SECONDS)):
        await connection.aclose()

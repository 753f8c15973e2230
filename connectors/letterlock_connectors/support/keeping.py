"""Keep a connection to an HTTP API between two sends."""

from letterlock_connectors.contract.pool import Connection, Pool

IDLE_SECONDS = 4.0
"""Less than the five after which some servers hang up: a request that crosses their hang-up is a send in doubt."""


async def give_back(pool: Pool, key: object, connection: Connection, *, is_sound: bool) -> None:
    if not (is_sound and pool.keep(key, connection, IDLE_SECONDS)):
        await connection.aclose()

"""A task's calls for the memory of its sender."""

from typing import Any

from letterlock_client import routes
from letterlock_client.connection import AsyncConnection
from letterlock_client.errors import ApiError
from letterlock_client.models import Claim


class Recalls:
    claim: Claim

    @property
    def memory(self) -> dict[str, Any]:
        """What this agent remembers of the sender. It is empty unless `claim.can_remember`."""
        return self.claim.memory


class Remembers(Recalls):
    _hub: AsyncConnection

    async def remember(self, key: str, value: Any) -> None:
        """Keep a small fact for this agent's later tasks with the sender. Raises `no_memory` if the task has none."""
        self.claim.memory[key] = (await self._hub.call(routes.remember(key, value=value)))["value"]

    async def forget(self, key: str) -> bool:
        """False if there is no such fact, as in a second run."""
        self.claim.memory.pop(key, None)
        try:
            await self._hub.call(routes.forget(key))
        except ApiError as error:
            if error.code != "not_found":
                raise
            return False
        return True

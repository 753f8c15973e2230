"""Send to the chat page, which shows the messages that the outbox has recorded as sent.

So `Accepted` hands nothing over: the commit that records it is the delivery. An attempt that was cut off before that
commit showed nothing, and accepting it again cannot show it twice.
"""

import math

from letterlock_connectors.contract import Accepted, Doubt, Outgoing, Part


class WebSender:
    async def send(self, message: Outgoing, part: Part) -> Accepted:
        return Accepted(ids=(message.id,), thread=message.to[0])

    async def reconcile(self, doubt: Doubt) -> Accepted | None:
        """This is the first copy to arrive, so it is not made once the hub allows no repeat."""
        return None if math.isinf(doubt.age) else await self.send(doubt.message, doubt.part)

    async def edit(self, message: Outgoing, part: Part, ids: tuple[str, ...]) -> Accepted:
        return Accepted(ids=ids)

    async def remove(self, message: Outgoing, ids: tuple[str, ...]) -> Accepted:
        return Accepted()

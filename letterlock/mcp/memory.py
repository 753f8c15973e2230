"""The tools that keep facts about a task's sender."""

from pydantic import Field

from letterlock.mcp import wording
from letterlock.mcp.pages import Page
from letterlock.mcp.tool import Session, Tool
from letterlock_client import routes
from letterlock_client.models import FactKey


class Remember(Tool):
    """Keep a short, lasting fact about the sender for your later tasks with them. Only if the task says that the
    sender has a memory. This sends nothing."""

    key: FactKey = Field(description="Such as `language`. It replaces a fact with the same key.")
    value: str

    async def run(self, session: Session) -> Page:
        hub, task = await self.scope(session)
        await hub.call(routes.remember(self.key, value=self.value))
        return Page("It is remembered.").ending(wording.reminder(task))


class Forget(Tool):
    """Remove a remembered fact."""

    key: FactKey

    async def run(self, session: Session) -> Page:
        hub, task = await self.scope(session)
        await hub.call(routes.forget(self.key))
        return Page("It is forgotten.").ending(wording.reminder(task))

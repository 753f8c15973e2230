"""Find out whether a held or refused call kept a run from doing its task. Running it again at once would not help."""

from dataclasses import dataclass

from letterlock_client import routes
from letterlock_client.models import Call, HeldCall
from letterlock_client.work import AsyncWork

_UNDECIDED = ("held", "queued", "sending")


@dataclass(frozen=True)
class Watch:
    """It is made before a run, and asked after it."""

    work: AsyncWork
    known: frozenset[str]
    last_refused: str | None

    @classmethod
    async def begin(cls, work: AsyncWork) -> "Watch":
        newest = await _refused(work, order="desc", limit=1)
        return cls(work, frozenset(each.id for each in work.claim.calls), newest[0].id if newest else None)

    async def awaited(self, *, is_unfinished: bool) -> HeldCall | None:
        """The hub makes any other approved call by itself, but a push needs the command again."""
        if self.work.claim.connections:
            await self.work.refresh()
        for call in self.work.claim.calls:
            # A person may have decided before the run ended. The wait is then over at once.
            is_new = call.id not in self.known
            if call.refs:
                needs_a_run = call.state == "held" or (is_new and call.state == "queued")
                if needs_a_run or (is_unfinished and is_new and call.state != "sent"):
                    return call
            elif is_unfinished and (is_new or call.state in _UNDECIDED):
                return call
        return None

    async def refused(self) -> list[Call]:
        return await _refused(self.work, after=self.last_refused)


async def _refused(work: AsyncWork, **paging: object) -> list[Call]:
    if not work.claim.connections:
        return []
    page = await work._agent.call(routes.calls(task=work.task.id, state="denied", **paging))
    return [Call.model_validate(each) for each in page["items"]]

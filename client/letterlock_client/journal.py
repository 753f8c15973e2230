"""Keep a handler that starts from the top from making its replies, notes and follow-on tasks again.

Idempotency keys cannot do that across a wait: notes have none, a reply's lapses with the next message, and that message
may change what the handler says. So each wait first stores, as a step, what was made since the wait before it.
"""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import BaseModel

from letterlock_client import keys
from letterlock_client.errors import ApiError
from letterlock_client.steps import Steps

_PREFIX = "(journal) "
_DIGEST_CHARACTERS = 16


class Entry(BaseModel):
    kind: str
    content: str
    ids: list[str] = []
    refusal: tuple[str, str, int] | None = None


class Journal:
    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._ahead = {
            name: [Entry.model_validate(entry) for entry in entries]
            for name, entries in steps.results.items()
            if name.startswith(_PREFIX)
        }
        """By wait, oldest first: what earlier runs made, and this one has not come to yet."""
        self._made: list[Entry] = []
        self._said: Counter[str] = Counter()
        self._last_wait: str | None = None

    async def once(
        self,
        kind: str,
        content: str,
        make: Callable[[str], Awaitable[list[Any]]],
        fetch: Callable[[str], Awaitable[Any]],
    ) -> list[Any]:
        """Give `make` an idempotency key or, if an earlier run came this way, `fetch` the id of each thing it made.

        `fetch` returns None for a thing that is to be made again.
        """
        if running := self._steps.running:  # A replay skips the step, and this call with it.
            return await self._keyed(keys.derived(content, running.step.key), make)
        entry = Entry(kind=kind, content=content[:_DIGEST_CHARACTERS])
        if (earlier := self._take(entry)) and None not in (found := [await fetch(id) for id in earlier.ids]):
            self._made.append(earlier)
            if earlier.refusal:
                raise ApiError(*earlier.refusal)
            return found
        self._made.append(entry)
        try:
            made = await self._keyed(keys.derived(content, self._last_wait) if self._last_wait else content, make)
        except ApiError as error:
            # A later run has the newer messages, and must not be refused for them again.
            if error.status and error.status < 500 and error.code != "newer_message":
                entry.refusal = (error.code, error.detail, error.status)
            raise
        entry.ids = [each["id"] for each in made]
        return made

    async def store(self, wait: str) -> None:
        if made := [entry.model_dump(exclude_defaults=True) for entry in self._made if entry.ids or entry.refusal]:
            await self._steps.finish(_step_for(wait), made)

    def passed(self, wait: str) -> None:
        """Whatever was made before this wait, and has not been asked for again, never will be."""
        for name in self._steps.results:
            if name == wait:
                break
            self._ahead.pop(name, None)
        self._ahead.pop(_step_for(wait), None)
        self._made, self._last_wait = [], wait

    def _take(self, wanted: Entry) -> Entry | None:
        """The same words or, failing that, the next of its kind."""
        entries = next(iter(self._ahead.values()), [])
        if not (alike := [entry for entry in entries if entry.kind == wanted.kind]):
            return None
        entries.remove(found := next((entry for entry in alike if entry.content == wanted.content), alike[0]))
        return found

    async def _keyed(self, content: str, make: Callable[[str], Awaitable[list[Any]]]) -> list[Any]:
        """Saying the same thing twice in one attempt is meant twice. Saying it again in the next is not."""
        self._said[content] += 1
        try:
            return await make(f"{content}-{self._said[content]}")
        except ApiError:
            self._said[content] -= 1  # Whoever repeats a call that failed means the same one.
            raise


def _step_for(wait: str) -> str:
    return _PREFIX + keys.derived(wait)[:_DIGEST_CHARACTERS]

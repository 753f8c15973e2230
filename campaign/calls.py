"""Call the API as a stubborn client does, and notice any answer that an outage does not excuse."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

import aiohttp

from campaign.records import Json

PAUSE_SECONDS = 0.2


class Answer(NamedTuple):
    status: int
    body: Any

    @property
    def code(self) -> str | None:
        return self.body["code"] if self.status >= 400 else None


class Api:
    def __init__(self, port: int, tell: Callable[[str, str], None]) -> None:
        """`tell` is given `refused` for each 503, and `misconduct` for each wrong answer."""
        self._url, self._tell = f"http://127.0.0.1:{port}/v1", tell
        self._http = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=60))

    async def close(self) -> None:
        await self._http.close()

    async def once(self, token: str, path: str, body: Json | None = None, key: str | None = None) -> Answer | None:
        """GET, or POST the body, or PUT that of a step. Return None, after a pause, if it is to be tried again."""
        headers = {"Authorization": f"Bearer {token}", **({"Idempotency-Key": key} if key else {})}
        method = "GET" if body is None else "PUT" if "/steps/" in path else "POST"
        try:
            async with self._http.request(method, self._url + path, json=body, headers=headers) as response:
                if response.status < 500:
                    return Answer(response.status, await response.json(content_type=None))
                if response.status == 503 and "Retry-After" in response.headers:
                    self._tell("refused", "503")
                else:
                    self._tell("misconduct", f"{method} {path} was answered with {response.status}")
        except (aiohttp.ClientError, TimeoutError):
            pass
        await asyncio.sleep(PAUSE_SECONDS)
        return None

    async def insist(
        self, token: str, path: str, body: Json | None = None, key: str | None = None, *, may: tuple[str, ...] = ()
    ) -> Answer:
        """`may` has the codes of the refusals that would be right."""
        while (answer := await self.once(token, path, body, key)) is None:
            pass
        return self.judged(path, answer, may)

    def judged(self, path: str, answer: Answer, may: tuple[str, ...]) -> Answer:
        if answer.code not in (None, *may):
            self._tell("misconduct", f"{path} was refused as {answer.code}: {answer.body['detail']}")
        return answer

    async def everything(self, token: str, path: str, query: str = "") -> list[Json]:
        items: list[Json] = []
        after = ""
        while True:
            page = (await self.insist(token, f"{path}?limit=1000&{query}{after}")).body
            items += page["items"]
            if not page["next"]:
                return items
            after = f"&after={page['next']}"

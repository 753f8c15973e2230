"""httpx clients that callers share. `with` may come after the first use, and leaves one open for the others."""

from typing import Self

import httpx


class SharedClient(httpx.Client):
    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


class SharedAsyncClient(httpx.AsyncClient):
    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

"""Run the built-in agent. It needs only the hub's URL and tokens, so it may share the hub's process."""

import asyncio
from collections.abc import Sequence
from importlib import import_module

from letterlock.agent.endpoint import Endpoint
from letterlock.agent.options import Options
from letterlock.agent.servers import Servers
from letterlock.runner.fleet import Ended, Fleet, Member
from letterlock_client.work import AsyncWork


async def serve(url: str, tokens: Sequence[str], options: Options, ended: Ended | None = None) -> None:
    """Work the tasks of these agents until cancelled, and then hand back those that are under way."""
    await fleet(url, {f"token {number}": token for number, token in enumerate(tokens, 1)}, options, ended).serve()


def fleet(url: str, tokens: dict[str, str], options: Options, ended: Ended | None = None) -> Fleet:
    """Each token has a name for the log. What is learnt of the model and the tools is shared by all."""
    endpoint, servers = Endpoint(options), Servers(options.mcp)
    members = {name: _BuiltIn(url, token, options, ended, endpoint, servers) for name, token in tokens.items()}
    return Fleet(dict(members), options.concurrency)


class _BuiltIn(Member):
    def __init__(
        self, url: str, token: str, options: Options, ended: Ended | None, endpoint: Endpoint, servers: Servers
    ) -> None:
        terms = {name: getattr(options, name) for name in ("concurrency", "lease", "drain", "instructions")}
        super().__init__(ended, options.titles, url=url, token=token, **terms)
        self._options, self._endpoint, self._servers = options, endpoint, servers

    async def serve(self, *, once: bool = False, wait: float = 0) -> None:
        # The library is slow to import. In a thread, it does not keep a hub in this process from answering.
        await asyncio.to_thread(import_module, "letterlock.agent.attempt")
        await super().serve(once=once, wait=wait)

    async def _work_on(self, work: AsyncWork) -> None:
        from letterlock.agent.attempt import Attempt

        await Attempt(work, self._options, self._endpoint, self._servers).make()

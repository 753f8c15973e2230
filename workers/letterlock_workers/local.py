"""What runs inside `serve`: the channels' receivers and, while no `letterlock worker` is there, everything else."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

import structlog

from letterlock_hub import rotation
from letterlock_hub.errors import Unavailable
from letterlock_hub.vault import WrongKey
from letterlock_service.erasure import home_copies
from letterlock_service.runtime.node import COMPANY, Role
from letterlock_service.runtime.services import Services
from letterlock_workers import sweeps
from letterlock_workers.background import BackgroundLoops, Loops, meanwhile
from letterlock_workers.duty import Duty
from letterlock_workers.outage import outage
from letterlock_workers.supervisor import Supervisor

log = structlog.get_logger(__name__)

POLL_WITHOUT_REDIS_SECONDS = 1.0
KEY_CHECK_SECONDS = 1.0


@asynccontextmanager
async def running(services: Services, node: str, listening: bool) -> AsyncIterator[None]:
    """The caller has proven that no other process runs as this node."""
    roles: list[Role] = ["listener"] if listening else []
    async with present(services, node, roles) as background_loops:
        supervisor = Supervisor(services, listening=listening)
        async with meanwhile(
            {"supervisor": supervisor.run, "background": partial(_unless_a_worker_does, services, background_loops)}
        ):
            yield


@asynccontextmanager
async def present(services: Services, name: str, roles: Sequence[Role]) -> AsyncIterator[BackgroundLoops]:
    """Join the other nodes. It stays among them until its last send has ended."""
    node = services.node
    node.name = name
    if in_flight := await services.store.write(sweeps.clear_up_after, name):
        log.warning("node.died", node=name, in_flight=in_flight)
    await node.look()
    duty = Duty(services.store.wakeups, name, has_database=outage.is_over)
    async with AsyncExitStack() as stack:
        shown = {"node": partial(node.be, "node"), "keys": partial(_show_keys, services)}
        looks = {"polling": partial(_poll_without_redis, services), "outage": partial(outage.watch, services.store)}
        await stack.enter_async_context(meanwhile({**shown, "watch": node.watch, **looks}))
        if services.redis_url:
            from letterlock_workers.pubsub import PubSub

            await stack.enter_async_context(meanwhile({"pubsub": PubSub(services, duty).run}))
        stack.push_async_callback((background_loops := BackgroundLoops(services, duty)).stop)
        await background_loops.reloader.join()
        stack.push_async_callback(background_loops.reloader.leave)
        loops: Loops = {"reloader": background_loops.reloader.run, **{role: partial(node.be, role) for role in roles}}
        await stack.enter_async_context(
            meanwhile({**loops, "copies": partial(home_copies.run, services.store, node.home)})
        )
        yield background_loops


async def _unless_a_worker_does(services: Services, background_loops: BackgroundLoops) -> None:
    with services.store.wakeups.listen(COMPANY) as waiter:
        while True:
            while services.node.sees_another("worker"):
                await waiter.wait(None)
            async with meanwhile({"background": background_loops.run}):
                while not services.node.sees_another("worker"):
                    await waiter.wait(None)


async def _poll_without_redis(services: Services) -> None:
    """Without Redis, other nodes' commits send no notification, so every waiter is woken to check for itself."""
    wakeups = services.store.wakeups
    while True:
        await asyncio.sleep(POLL_WITHOUT_REDIS_SECONDS)
        if wakeups.relay is None and services.node.sees_another("node"):
            wakeups.notify_all()


async def _show_keys(services: Services) -> None:
    """Show which vault keys this node has, so that a rotation can wait for it."""
    node, ring = services.node, services.vault.ring
    while True:
        shown = ring.refresh()
        names = [rotation.lock_name(key, node.name) for key in shown]
        async with meanwhile({name: partial(node.alone, name, lambda _: asyncio.Future()) for name in names}):
            while ring.refresh() == shown:
                await asyncio.sleep(KEY_CHECK_SECONDS)
                await _stop_without_key(services)


async def _stop_without_key(services: Services) -> None:
    """A node that was frozen or cut off can miss a rotation. It could only hold up the others' channels then."""
    with suppress(Unavailable):
        try:
            await services.store.read(services.vault.key_in_use)
        except WrongKey:
            log.error("vault.key_lacking")
            services.lacks_key = True
            services.halt()

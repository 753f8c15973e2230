"""What `up` does beside a hub that is ready: set it up, say how to reach it, and run the agent."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import quote

import typer

from letterlock.cli import terminal
from letterlock.cli.failure import Failure
from letterlock.cli.server import token_notice
from letterlock.console.channel_fields import guide_of
from letterlock.serve import Serving
from letterlock.up import agents
from letterlock.up.plan import Plan
from letterlock_client.errors import ApiError
from letterlock_hub.channels.table import Channel
from letterlock_hub.errors import CannotStart
from letterlock_hub.identity import link_codes, sign_ins
from letterlock_ops import listening, logs
from letterlock_ops.settings import Settings
from letterlock_outbox.notifications.table import DUE
from letterlock_service import first_agent, setup
from letterlock_service.first_agent import Wanted
from letterlock_service.notifications import pairing
from letterlock_service.runtime.hub import Call

LOOK_SECONDS = 3
"""A pairing wakes the watch at once. A code that ends unused does not."""


class Session:
    def __init__(self, settings: Settings, plan: Plan, wanted: Wanted, *, as_json: bool) -> None:
        self._settings, self._plan, self._wanted, self._as_json = settings, plan, wanted, as_json
        self.failure: str | None = None
        """Why the agent has stopped by itself."""

    @asynccontextmanager
    async def running(self, serving: Serving) -> AsyncIterator[None]:
        hub, url = serving.hub, f"http://{listening.from_here(serving.http)}"
        owner = await hub.store.read(first_agent.owner)
        assert owner
        call = Call(hub, owner)
        try:
            self._plan.save(self._settings.home)
            token, warnings = await call.write(first_agent.install, hub.vault, self._wanted)
        except BaseException:
            if serving.owner_token:  # It can never be shown again.
                typer.echo(token_notice(serving.owner_token), err=True)
            raise
        code = await self._announce(call, serving, url)
        for warning in warnings:
            _remark(f"letterlock: warning: {warning}")
        tasks = [asyncio.create_task(self._work(call, url, token))]
        if code:
            tasks.append(asyncio.create_task(self._watch(call, code)))
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _work(self, call: Call, url: str, token: str) -> None:
        """A hub whose agent has ended would take messages and answer none, so it ends too."""
        try:
            await agents.run(self._plan, url, token)
            why = "It gave no reason."
        except (Failure, CannotStart) as error:
            why = str(error)
        except ApiError as error:
            why = error.detail
        except Exception as error:
            why = f"It failed with {logs.describe(error)}."
        self.failure = f"The agent has stopped, and so has the hub. {why} Open tasks wait for the next `letterlock up`."
        call.hub.halt()

    async def _announce(self, call: Call, serving: Serving, url: str) -> str | None:
        """Return the pairing code, if one is needed."""
        hub, name, code = call.hub, self._wanted.channel, None
        base = hub.public_url or url
        channel = (await call.read(first_agent.existing, hub.vault)).channels[name]
        console = f"{base}/sign-in?link={(await call.write(sign_ins.issue, 'link'))[0]}"
        if channel.is_in_console:
            console += f"&next={quote(f'/chat/{name}')}"
        elif not await call.read(pairing.paired_with, name):
            code = await call.write(pairing.issue_code, hub.vault, base)
        if hook := (await call.read(setup.get_channel, name)).hook:
            _remark(f"{name}: Its hook is {base}{hook}. {guide_of(channel.connector).hook}")
        if self._as_json:
            typer.echo(json.dumps({"console": console, "code": code}))
            more = {"url": url, "smtp": serving.smtp and str(serving.smtp), "token": serving.owner_token}
            typer.echo(json.dumps(more))
            return code
        if serving.owner_token:
            typer.echo(f"{token_notice(serving.owner_token)}  export LETTERLOCK_URL={url}\n")
        mail = f", and takes mail at {serving.smtp}" if serving.smtp else ""
        typer.echo(f"Letterlock is up at {url}{mail}. Ctrl-C stops it.\n")
        opening = "Talk to your agent here" if channel.is_in_console else "Open the console"
        typer.echo(f"{opening}. The link works once, within {sign_ins.SECONDS['link'] // 60} minutes:\n\n  {console}\n")
        if not channel.is_in_console:
            typer.echo(_how_to_pair(channel, code))
        return code

    async def _watch(self, call: Call, code: str) -> None:
        with call.hub.store.wakeups.listen(DUE) as waiter:
            while await call.read(pairing.is_good, call.hub.vault, code):
                await waiter.wait(LOOK_SECONDS)
        if address := await call.read(pairing.paired_with, self._wanted.channel):
            _remark(f"Paired with {address} on {self._wanted.channel}.")
        else:
            _remark(
                "The pairing code no longer works. It has expired, was sent where others could read it, or came in a "
                "mail whose sender could not be verified. Start `letterlock up` again for a new one."
            )


def _how_to_pair(channel: Channel, code: str | None) -> str:
    if code is None:
        return (
            f"You are paired on {channel.name}. To let somebody else in, have them write there, "
            "and admit them on the console's first page."
        )
    how = f"Send this code to the bot on {channel.name}, in a direct chat"
    if not channel.connector.limits.is_chat:
        how = f"Mail this code to {channel.account.replace('*', channel.rules.agent or '')}, and to nobody else"
    return f"{how}, within {link_codes.SECONDS // 60} minutes. Whoever sends it is taken for you:\n\n  {code}\n"


def _remark(text: str) -> None:
    with suppress(OSError):  # Whoever read the remarks may have gone.
        terminal.remark(text)

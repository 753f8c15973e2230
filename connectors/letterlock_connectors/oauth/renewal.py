"""Keep a channel or a connection supplied with an access token.

One refresh runs at a time, and what it brings is committed before anyone uses it. A provider may end the old
refresh token as it issues the next, so a refresh outlives its caller and waits out a database that is down.
"""

import asyncio
import json
from collections.abc import Coroutine, Mapping
from random import random
from typing import Any, TypeVar

from oauthlib.oauth2 import WebApplicationClient

from letterlock_client.backoff import backoff
from letterlock_connectors.contract import ChannelFault, Credentials, Expiring
from letterlock_connectors.oauth.endpoint import request_tokens
from letterlock_connectors.oauth.faults import NEED_A_PERSON, OUTAGE_RETRY_SECONDS, fault
from letterlock_connectors.oauth.provider import ACCESS_TOKEN, REFRESH_TOKEN, App

LAST_FAULT = "token_fault"
"""While it lasts, those who also want a token get this answer, and the provider is left alone."""

SHUTDOWN_GRACE_SECONDS = 5.0
STORE_RETRIES = 133  # About ten minutes.

Result = TypeVar("Result")

_unfinished: set[asyncio.Task[Any]] = set()


async def access_token(oauth: App, credentials: Credentials, rejected: str | None = None) -> str:
    if (token := await credentials.get(ACCESS_TOKEN)) and token != rejected:
        return token
    return await to_the_end(_renew(oauth, credentials, rejected))


async def to_the_end(work: Coroutine[Any, Any, Result]) -> Result:
    """Finish `work` even if the caller is cancelled."""
    task = asyncio.create_task(work)
    _unfinished.add(task)  # The event loop holds its tasks only weakly.
    task.add_done_callback(_forget)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task], timeout=SHUTDOWN_GRACE_SECONDS)  # The hub may be stopping, and the loop with it.
        raise


async def keep(
    credentials: Credentials, lasting: Mapping[str, str], expiring: Mapping[str, Expiring], provided: Mapping[str, str]
) -> bool:
    """As `Credentials.put`, for secrets that exist nowhere else."""
    for failures in range(1, STORE_RETRIES + 1):
        try:
            return await credentials.put(lasting, expiring, provided=provided)
        except Exception:
            await asyncio.sleep(backoff(failures, first=0.05, longest=5, chance=random()))
    return await credentials.put(lasting, expiring, provided=provided)


async def _renew(oauth: App, credentials: Credentials, rejected: str | None) -> str:
    async with credentials.renewing():
        while True:
            if (token := await credentials.get(ACCESS_TOKEN)) and token != rejected:
                return token
            if remembered := await credentials.get(LAST_FAULT):
                reason, detail, retry_after = json.loads(remembered)
                raise ChannelFault(reason, detail, retry_after=retry_after)
            if token := await _refresh(oauth, credentials):
                return token


async def _refresh(oauth: App, credentials: Credentials) -> str | None:
    """Return None if an owner has set another refresh token meanwhile."""
    used = {name: value for name in (REFRESH_TOKEN, "client_secret") if (value := await credentials.get(name))}
    if REFRESH_TOKEN not in used:
        raise fault("consent_needed")
    form = WebApplicationClient(oauth.client_id).prepare_refresh_body(client_id=oauth.client_id, **used)
    try:
        tokens = await request_tokens(oauth.endpoints.token_url, form, list(used.values()), bad_grant="token_revoked")
    except ChannelFault as error:
        if error.reason in NEED_A_PERSON:
            await credentials.revoked(error, provided=used)
        memo = Expiring(json.dumps([error.reason, error.detail, error.retry_after]), OUTAGE_RETRY_SECONDS)
        await credentials.put({}, {LAST_FAULT: memo}, provided=used)
        raise
    rotated = {REFRESH_TOKEN: tokens.refresh} if tokens.refresh else {}
    kept = await keep(credentials, rotated, {ACCESS_TOKEN: tokens.access}, {REFRESH_TOKEN: used[REFRESH_TOKEN]})
    return tokens.access.value if kept else None


def _forget(task: asyncio.Task[Any]) -> None:
    _unfinished.discard(task)
    if not task.cancelled():
        task.exception()  # Its caller may be gone, and the next one meets the same fault.

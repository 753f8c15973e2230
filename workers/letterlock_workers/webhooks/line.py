"""Post to one endpoint. Imported with the first delivery, so that a hub without webhooks loads no HTTP client.

It uses httpx's bare transport, which knows nothing of proxies, redirects and cookies, and logs no URL.
"""

import asyncio
import ssl
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from urllib.parse import urlsplit

import httpx

from letterlock_hub.webhooks.posting import Attempt, Outcome
from letterlock_service.runtime import addresses
from letterlock_service.runtime.addresses import Address, Resolver

ATTEMPT_SECONDS = 20.0
CONNECT_SECONDS = 5.0
ANSWER_SECONDS = 1.0
MOST_ANSWER_BYTES = 64 * 1024


class Line:
    """The connections to one URL. They are pooled by address, so no other host may share them."""

    def __init__(self, resolve: Resolver, trust: ssl.SSLContext) -> None:
        self._resolve = resolve
        self._transport = httpx.AsyncHTTPTransport(verify=trust, trust_env=False)

    async def close(self) -> None:
        await self._transport.aclose()

    async def post(self, attempt: Attempt) -> Outcome:
        try:
            async with asyncio.timeout(ATTEMPT_SECONDS):
                response = await self._reach(attempt)
        except addresses.Unresolved:
            return Outcome(fault="name_not_found")
        except addresses.Refused:
            return Outcome(fault="address_refused")
        except (TimeoutError, httpx.TimeoutException):
            return Outcome(fault="timeout")
        except httpx.ConnectError as error:
            return Outcome(fault="tls_failed" if _is_of_tls(error) else "connection_failed")
        except (httpx.TransportError, OSError):
            return Outcome(fault="bad_answer")
        await _discard(response)
        return Outcome(response.status_code, retry_after=_seconds(response.headers.get("retry-after", ""), attempt.at))

    async def _reach(self, attempt: Attempt) -> httpx.Response:
        host = urlsplit(attempt.url).hostname or ""
        *others, last = await addresses.reachable(host, attempt.allow_networks, self._resolve)
        for address in others:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await self._transport.handle_async_request(_request(attempt, address))
        return await self._transport.handle_async_request(_request(attempt, last))


def _request(attempt: Attempt, address: Address) -> httpx.Request:
    url = urlsplit(attempt.url)
    return httpx.Request(
        "POST",
        httpx.URL(scheme=url.scheme, host=str(address), port=url.port),
        headers={"Host": url.netloc, "User-Agent": "Letterlock", "Content-Type": "application/json", **attempt.headers},
        content=attempt.body,
        extensions={
            "target": (f"{url.path}?{url.query}" if url.query else url.path).encode(),
            "sni_hostname": (url.hostname or "").removesuffix("."),  # The certificate is checked against it too.
            "timeout": {"connect": CONNECT_SECONDS},
        },
    )


async def _discard(response: httpx.Response) -> None:
    """Only the status counts. A short body is read so that its connection can be used again."""
    try:
        with suppress(TimeoutError, httpx.TransportError, OSError):
            async with asyncio.timeout(ANSWER_SECONDS):
                async for _ in response.aiter_raw():
                    if response.num_bytes_downloaded > MOST_ANSWER_BYTES:
                        break
    finally:
        await response.aclose()


def _is_of_tls(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, ssl.SSLError) or _is_of_tls(error.__cause__ or error.__context__))


def _seconds(retry_after: str, now: float) -> float:
    with suppress(ValueError, OverflowError):
        if retry_after.isdigit():
            return float(retry_after)
        if date := parsedate_tz(retry_after):
            return max(0, mktime_tz(date) - now)
    return 0

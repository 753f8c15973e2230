"""One call to a token server. It ends in time with tokens or a `ChannelFault`, and follows no redirect."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import httpx
from oauthlib.oauth2 import MissingTokenError, OAuth2Error
from oauthlib.oauth2.rfc6749.parameters import parse_token_response

from letterlock_client.units import DAY, HOUR
from letterlock_connectors.contract import Expiring
from letterlock_connectors.oauth.faults import fault
from letterlock_connectors.support.trust import trust_for

ANSWER_SECONDS = 30.0
"""Generous, since an answer that we gave up on may have held the only refresh token that still works."""
MARGIN_SECONDS = 300
USUAL_LIFE_SECONDS = HOUR
LONGEST_LIFE_SECONDS = DAY
LARGEST_ANSWER_BYTES = 256 * 1024

_HEADERS = {
    "Content-Type": "application/x-www-form-urlencoded",
    "Accept": "application/json",
    "Accept-Encoding": "identity",
}
_TOKEN = re.compile(r"[ -~]+")  # RFC 6749, appendix A. Anything else could break out of a login.
_OF_THE_GRANT = (
    "invalid_grant",
    "access_denied",
    "admin_policy_enforced",
    "consent_required",
    "interaction_required",
    "login_required",
    "bad_verification_code",  # GitHub's, as are the next and `incorrect_client_credentials`.
    "bad_refresh_token",
)
_OF_THE_CLIENT = (
    "invalid_client",
    "unauthorized_client",
    "deleted_client",
    "disabled_client",
    "invalid_scope",
    "incorrect_client_credentials",
)
_OF_THE_SERVER = ("server_error", "temporarily_unavailable", "slow_down")


@dataclass(frozen=True, slots=True)
class Tokens:
    access: Expiring
    """It ends a margin before the provider's own limit."""
    refresh: str | None = field(repr=False)
    expires: bool = True
    """Whether the provider named a limit."""


async def request_tokens(
    url: str, form: str, secrets: Sequence[str], *, bad_grant: str, seconds: float = ANSWER_SECONDS
) -> Tokens:
    """`secrets` are those in `form`, to be hidden if they are echoed. `bad_grant` is the reason if it is refused."""
    try:
        async with asyncio.timeout(seconds):
            status, body = await _post(url, form)
    except TimeoutError:
        raise fault("token_server_failed", "no answer in time") from None
    except httpx.ConnectError as error:
        raise fault("token_server_failed", str(error), secrets) from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:  # Its text may quote the answer.
        raise fault("token_server_failed", type(error).__name__) from None
    return _read(status, body, secrets, bad_grant)


async def _post(url: str, form: str) -> tuple[int, bytes]:
    # Plain HTTP is to loopback, and a proxy must not be shown it.
    encrypted = httpx.URL(url).scheme == "https"
    async with (
        httpx.AsyncClient(
            verify=await trust_for(url), trust_env=encrypted, follow_redirects=False, timeout=None
        ) as http,
        http.stream("POST", url, content=form, headers=_HEADERS) as response,
    ):
        body = b""
        async for chunk in response.aiter_raw():
            if len(body := body + chunk) > LARGEST_ANSWER_BYTES:
                return response.status_code, b""
        return response.status_code, body


def _read(status: int, body: bytes, secrets: Sequence[str], bad_grant: str) -> Tokens:
    nonsense = fault("token_server_failed", f"HTTP {status} with no token")
    # An outage or a throttle must never pass for a revocation, whatever its body says.
    if status not in (200, 400, 401, 403):
        raise nonsense
    try:
        issued = parse_token_response(body.decode())
    except MissingTokenError:
        raise nonsense from None
    except OAuth2Error as error:
        reasons = {bad_grant: _OF_THE_GRANT, "client_refused": _OF_THE_CLIENT, "token_server_failed": _OF_THE_SERVER}
        reason = next((reason for reason, codes in reasons.items() if error.error in codes), "token_refused")
        raise fault(reason, f"{error.error} {error.description}", secrets) from None
    except Exception:  # oauthlib takes the shape of the JSON on trust.
        raise nonsense from None
    access, refresh = issued["access_token"], issued.get("refresh_token") or None
    if status != 200 or not _is_token(access) or not (refresh is None or _is_token(refresh)):
        raise nonsense
    stated = issued.get("expires_in", 0)
    life = min(stated, LONGEST_LIFE_SECONDS) if stated > 0 else USUAL_LIFE_SECONDS
    return Tokens(Expiring(access, life - min(MARGIN_SECONDS, life / 2)), refresh, stated > 0)


def _is_token(value: object) -> bool:
    return isinstance(value, str) and _TOKEN.fullmatch(value) is not None

"""The first consent: an authorization code with PKCE, sent back to the person's own loopback (RFC 8252).

The verifier waits in the vault, so the code is of no use to anyone but the hub.
"""

import secrets
from urllib.parse import urlsplit

from oauthlib.oauth2 import MismatchingStateError, MissingCodeError, OAuth2Error, WebApplicationClient

from letterlock_connectors.contract import Credentials, Expiring, Invitation
from letterlock_connectors.oauth.endpoint import request_tokens
from letterlock_connectors.oauth.faults import fault
from letterlock_connectors.oauth.provider import ACCESS_TOKEN, LASTING_TOKEN, REFRESH_TOKEN, App
from letterlock_connectors.oauth.renewal import LAST_FAULT, keep, to_the_end

CONSENT_SECONDS = 900.0

_AWAITED = "awaited_consent"
_ENDED = Expiring("", 0)


async def invite(oauth: App | None, credentials: Credentials, port: int) -> Invitation:
    if oauth is None:
        raise fault("oauth_not_set")
    provider, client = oauth.endpoints, WebApplicationClient(oauth.client_id)
    state, verifier = secrets.token_urlsafe(24), client.create_code_verifier(96)
    redirect_uri = f"http://{provider.redirect_host}:{port}"
    # oauthlib takes only https, and the settings allow http for loopback.
    scheme, _, rest = provider.authorize_url.partition(":")
    url = client.prepare_request_uri(
        f"https:{rest}",
        redirect_uri=redirect_uri,
        scope=list(provider.scopes),
        state=state,
        code_challenge=client.create_code_challenge(verifier, "S256"),
        code_challenge_method="S256",
        **provider.parameters,
    )
    await credentials.put({}, {_AWAITED: Expiring(f"{state} {verifier} {redirect_uri}", CONSENT_SECONDS)}, provided={})
    return Invitation(scheme + url.removeprefix("https"), state, CONSENT_SECONDS)


async def take(oauth: App | None, credentials: Credentials, redirected_to: str) -> None:
    if oauth is None:
        raise fault("oauth_not_set")
    await to_the_end(_redeem(oauth, credentials, redirected_to))


async def _redeem(oauth: App, credentials: Credentials, redirected_to: str) -> None:
    async with credentials.renewing():
        if not (awaited := await credentials.get(_AWAITED)):
            raise fault("consent_not_begun")
        state, verifier, redirect_uri = awaited.split()
        client, client_secret = WebApplicationClient(oauth.client_id), await credentials.get("client_secret")
        code = _code_in(redirected_to, client, state)
        form = client.prepare_request_body(code, redirect_uri, code_verifier=verifier, client_secret=client_secret)
        hidden = [code, verifier, client_secret or ""]
        tokens = await request_tokens(oauth.endpoints.token_url, form, hidden, bad_grant="code_refused")
        if tokens.refresh is not None:
            lasting, expiring = {REFRESH_TOKEN: tokens.refresh}, {ACCESS_TOKEN: tokens.access}
        elif oauth.endpoints.may_issue_lasting_tokens and not tokens.expires:
            lasting, expiring = {LASTING_TOKEN: tokens.access.value}, {}
        else:
            raise fault("no_refresh_token")
        if not await keep(credentials, lasting, expiring | {_AWAITED: _ENDED, LAST_FAULT: _ENDED}, provided={}):
            raise fault("consent_not_begun")


def _code_in(redirected_to: str, client: WebApplicationClient, state: str) -> str:
    try:
        # Only the query counts, and oauthlib would refuse the http:// of a loopback redirect.
        answer = client.parse_request_uri_response(f"https://localhost/?{urlsplit(redirected_to).query}", state)
    except (MismatchingStateError, MissingCodeError, ValueError):
        raise fault("consent_mismatch") from None
    except OAuth2Error as error:
        raise fault("consent_denied", f"{error.error} {error.description}") from None
    return str(answer["code"])

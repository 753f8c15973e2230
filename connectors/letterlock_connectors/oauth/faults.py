"""Why a token or a consent could not be had, and what cures it."""

from collections.abc import Iterable

from letterlock_connectors.contract import ChannelFault
from letterlock_connectors.support.faults import LOGIN_RETRY_SECONDS, worded

OUTAGE_RETRY_SECONDS = 30.0

_AUTHORIZE = "run `letterlock channel authorize NAME`"
CURES = {
    "consent_needed": f"Nobody has given this channel access to its mailbox yet; {_AUTHORIZE}",
    "token_revoked": f"The provider has ended this channel's access; {_AUTHORIZE}",
    "client_refused": "The provider refused the OAuth app; check `oauth.client_id`, `oauth.scopes` and `client_secret`",
    "token_refused": "The provider would issue no token; check the `oauth` setting and the `client_secret` secret",
    "token_server_failed": "The token server gave no usable answer; if this lasts, check the network and its URL",
    "oauth_not_set": "This channel does not use OAuth; set `oauth` in its settings first",
    "consent_not_begun": f"No consent is awaited, since it was used, ran out or the channel changed; {_AUTHORIZE}",
    "consent_mismatch": "That URL does not answer the newest request for consent; use the newest link, and copy it all",
    "consent_denied": f"Consent was not given; {_AUTHORIZE} and accept, or have an administrator allow the app",
    "code_refused": f"The provider refused the code, which works once and briefly; {_AUTHORIZE} again",
    "no_refresh_token": "The provider issued no refresh token; add its offline scope to `oauth.scopes`, then authorize",
}

NEED_A_PERSON = frozenset({"token_revoked", "client_refused"})
"""Asking again cannot help, so these pause the channel."""


def fault(reason: str, evidence: str = "", secrets: Iterable[str] = ()) -> ChannelFault:
    wait = OUTAGE_RETRY_SECONDS if reason == "token_server_failed" else LOGIN_RETRY_SECONDS
    return ChannelFault(reason, worded(CURES[reason], evidence, secrets), retry_after=wait)


def reworded(error: ChannelFault, cure: str) -> str:
    """Its detail with another cure, and the same evidence."""
    return cure + error.detail.removeprefix(CURES[error.reason])

"""Why a mailbox cannot be read, and what cures it, in one bounded line that never holds a password or a token."""

import re

from letterlock_connectors.contract import ChannelFault
from letterlock_connectors.email.imap.responses import Answer
from letterlock_connectors.email.login import Login
from letterlock_connectors.support.faults import worded

CURES = {
    "connect_failed": "The IMAP server took no connection; check that it is up, and the host and port in `imap`",
    "connection_lost": "The IMAP server broke off or fell silent; if this lasts, check the network and its log",
    "ca_file_unreadable": "`ca_file` could not be loaded; it must be a PEM file that the hub can read",
    "tls_unavailable": "The IMAP server offers no STARTTLS; turn that on, or use imaps:// or another port in `imap`",
    "tls_failed": "TLS failed; check the scheme, host and port in `imap`, and set `ca_file` for a private authority",
    "auth_not_set": "The channel has no login for `imap`; set the `password` secret, or `oauth`",
    "auth_unavailable": "The IMAP server does not offer this kind of login; check whether it wants a password or OAuth",
    "auth_failed": "The IMAP server refused the login; check `username` and the `password` secret",
    "token_rejected": "The IMAP server refused a fresh token; check `username`, the scopes, and that IMAP is on",
    "server_busy": "The IMAP server put the hub off; if this lasts, check its log and its limit on connections",
    "not_connected": "Exchange took the login but opened no mailbox; check that `address` or `username` names it, that "
    "the user who gave consent has Full Access, and that IMAP is on for it. Throttling passes by itself",
    "other_mailbox": "`username` makes the hub read that person's own mailbox, so it takes only mail to `address`. "
    "For a shared mailbox, clear `username` and set `smtp_username`. If it is the right mailbox, set `takes`",
    "mail_for_others": "The account in `username` got mail that was not sent to `address`, and the hub left it alone. "
    "Set `takes` to addressed if that is right, or to all to have that mail taken too",
    "blind_copy": "The account got a blind copy that does not show whom it was for, and the hub left it alone. Look "
    "in its inbox, and redirect the mail to `address` if it is for the agents",
    "mail_in_other_folder": "Mail that the hub never saw is in {}. Move it to the inbox or add the folder to "
    "`folders`; or add the folder to `skip_folders` if its mail is not for agents",
    "folders_hidden": "Gmail keeps All Mail or Spam from IMAP, so mail that goes there is never seen; turn on Show in "
    "IMAP for both, under Labels in its settings",
    "folder_unreadable": "The folder {} may hold new mail, and cannot be read; grant the right, or see `skip_folders`",
    "folder_missing": "The folder {} cannot be read; create it, or correct `folders`",
    "sent_folder_missing": "There is no Sent folder{}; create it, or correct `sent_folder`",
    "filing_failed": "Replies cannot be filed in {}; make room or grant the right there, or set `file_sent` to never",
    "fetch_failing": "The IMAP server fails to hand over the mail in {}; check its log",
}

_RETRY_SECONDS = {
    # Providers lock an account that keeps failing to log in.
    **dict.fromkeys(("auth_not_set", "auth_unavailable", "auth_failed", "token_rejected"), 900.0),
    **dict.fromkeys(("tls_unavailable", "tls_failed", "not_connected"), 60.0),
}
_BUSY_CODES = frozenset({"UNAVAILABLE", "INUSE", "LIMIT", "SERVERBUG", "THROTTLED"})
_BUSY_WORDS = re.compile(r"too many (simultaneous )?connections|maximum number of connections|throttl", re.IGNORECASE)


def fault(
    reason: str, evidence: str = "", login: Login | None = None, *, folder: str = "", retry_after: float | None = None
) -> ChannelFault:
    cure = " ".join(CURES[reason].format(folder and f' "{folder}"').split())
    detail = worded(cure, evidence, [login.password], login.username) if login else worded(cure, evidence)
    return ChannelFault(reason, detail, retry_after=retry_after or _RETRY_SECONDS.get(reason))


def is_busy(answer: Answer) -> bool:
    """Say whether a refusal is about the server's state just now, rather than about what was asked."""
    return answer.code in _BUSY_CODES or bool(_BUSY_WORDS.search(answer.text))


def is_not_connected(answer: Answer) -> bool:
    """Exchange lets a login pass that opens no mailbox, and says so to whatever is asked next."""
    return not answer.ok and "authenticated but not connected" in answer.text.lower()

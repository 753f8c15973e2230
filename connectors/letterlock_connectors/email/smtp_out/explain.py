"""Say why a send failed, and what cures it."""

from letterlock_connectors.email.login import Login
from letterlock_connectors.support.faults import worded

CURES = {
    "smtp_not_set": "This channel only receives; set `smtp` in its settings, such as smtp://mail.example.com",
    "bad_sender": "The sending mailbox is not a mail address; check the channel's `address` and the agent's name",
    "bad_recipient": "No recipient is a mail address; send a new message to a valid one",
    "compose_failed": "The mail could not be put together; check its text and attachments",
    "credentials_unavailable": "The channel's secrets could not be read; check the database and the vault key",
    "ca_file_unreadable": "`ca_file` could not be loaded; it must be a PEM file that the hub can read",
    "connect_failed": "The SMTP server took no connection; check that it is up, and the host and port in `smtp`",
    "tls_unavailable": "The SMTP server offers no STARTTLS; turn that on, or use smtps:// or another port in `smtp`",
    "tls_failed": "TLS failed; check the scheme, host and port in `smtp`, and set `ca_file` for a private authority",
    "auth_unavailable": "The SMTP server offers no password login; check its port, or set `smtp_login` to false",
    "auth_failed": "The SMTP server refused the login; check `{setting}` and the `{secret}` secret",
    "oauth_unavailable": "The SMTP server offers no XOAUTH2 login; check the host and port in `smtp`",
    "token_rejected": "The SMTP server refused a fresh token; check the scopes, that SMTP AUTH is on, and that "
    "the user who gave consent logs in, by `smtp_username` if the mailbox is a shared one",
    "auth_deferred": "The SMTP server put the login off, as after too many; if this lasts, ask the account's provider",
    "auth_required": "The SMTP server wants a login or TLS first; check `smtp`, `{setting}` and the `{secret}` secret",
    "smtputf8_unavailable": "An address is not ASCII and the SMTP server lacks SMTPUTF8; use another address or server",
    "connection_lost": "The SMTP server broke off before the mail was sent; if this lasts, check its log",
    "server_busy": "The SMTP server put the mail off; if this lasts, check its log and its limits",
    "quota_reached": "The account has sent as much as its provider allows; mail waits until the limit lifts",
    "sender_refused": "The SMTP server refused the sender; check that this login may send from the channel's `address`",
    "recipient_deferred": "The SMTP server put the recipients off; if this lasts, check their addresses",
    "recipient_refused": "The SMTP server refused every recipient; check their addresses, and that it relays for you",
    "recipient_suppressed": "Postmark sends nothing to these recipients, after a bounce or a complaint; reactivate "
    "them under its Suppressions, or reach them another way",
    "suppressions_unknown": "Postmark takes mail for a suppressed recipient and sends nothing, and the hub cannot ask "
    "it about them; set `smtp_password` to the server's API token, clear `smtp_username`, and let it reach the API",
    "too_large": "The SMTP server refused the mail for its size; send smaller attachments, or raise its limit",
    "message_refused": "The SMTP server refused the mail; change what it objects to and send a new message",
    "no_answer": "The SMTP server may hold the mail but never said so; look in its log, then resolve the action",
}


def explain(reason: str, evidence: str = "", login: Login | None = None) -> str:
    """Return the cure for `reason`, followed by what the server or the network said."""
    login = login or Login("", "")
    cure = CURES[reason].format(setting=login.setting, secret=login.secret)
    return worded(cure, evidence, [login.password], login.username)

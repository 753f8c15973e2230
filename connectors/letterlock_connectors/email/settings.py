"""The settings of an email channel. No error repeats a value, since a misplaced password may be in it."""

import re
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import PurePath
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field, ValidationInfo, field_validator

from letterlock_connectors.contract import Guide, Settings
from letterlock_connectors.email.address import ascii_domain, stored_form
from letterlock_connectors.email.oauth_settings import OAuthSettings
from letterlock_connectors.email.verification_settings import DnsServer, TrustedRelay

Folder = Annotated[str, Field(min_length=1, max_length=255, pattern=r"^[^\x00-\x1f\x7f]+$")]

_DEFAULT_PORTS = {"smtp": 587, "smtps": 465, "imap": 143, "imaps": 993}
_MICROSOFT = re.compile(r".+\.(office365\.(com|us)|outlook\.com|office\.com)")

GUIDE = Guide(
    secrets={
        "password": ("Password", "Of the mailbox, or an app password. With OAuth, leave it empty."),
        "smtp_password": ("SMTP password", "Only if sending has a login of its own."),
        "client_secret": ("OAuth client secret", "Of the app that you registered with the provider."),
        "refresh_token": ("OAuth refresh token", "Leave it empty: giving consent sets it."),
    },
    senders="Addresses such as `ann@example.com`, or domains such as `*@example.com`.",
    steps=(
        "Give the agent a mailbox of its own, and look up its provider's SMTP and IMAP servers.",
        "Make an app password for it. For OAuth, follow docs/channels/mailboxes.md instead.",
    ),
    usual=("smtp", "imap"),
)


@dataclass(frozen=True, slots=True)
class Server:
    host: str
    port: int
    implicit_tls: bool

    @classmethod
    def from_url(cls, url: str, protocol: Literal["smtp", "imap"] = "smtp") -> "Server":
        if "@" in url:
            raise ValueError("the URL must hold no user or password: set `username` and the `password` secret")
        misshapen = ValueError(f"give a URL of the form {protocol}://host[:port] or {protocol}s://host[:port]")
        try:
            parts = urlsplit(url)
            host, port = parts.hostname or "", parts.port
            host = str(ip_address(host)) if ":" in host else ascii_domain(host.removesuffix("."))
        except ValueError:
            raise misshapen from None
        extras = parts.path.strip("/") or parts.query or parts.fragment
        if parts.scheme not in (protocol, f"{protocol}s") or extras or port == 0 or not url.isprintable():
            raise misshapen
        return cls(host, port or _DEFAULT_PORTS[parts.scheme], implicit_tls=parts.scheme != protocol)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class EmailSettings(Settings):
    address: str = Field(title="Mail address")
    """`help@example.com`, or `*@example.com` to give each agent a mailbox of its own."""
    smtp: str | None = Field(None, title="SMTP server")
    """The server that sends its mail, such as `smtps://smtp.example.com`. Without one the channel only receives."""
    imap: str | None = Field(None, title="IMAP server")
    """The mailbox's server, such as `imaps://imap.example.com`. Without one, mail comes only to the hub's listener."""
    folders: list[Folder] = Field(["INBOX"], min_length=1, max_length=20, title="Folders to read")
    """The IMAP folders to read."""
    skip_folders: list[Folder] = Field([], max_length=200, title="Folders to skip")
    """Folders that are never looked at. Otherwise spam and archives are read too, and the rest checked. `*` is all."""
    takes: Literal["auto", "addressed", "all"] = Field("auto", title="Which mail to take")
    """All of the account's mail, or only mail to `address`. `auto` is `addressed` if `username` is another address."""
    sent_folder: Folder | None = Field(None, title="Sent folder")
    """By default, the one that the server marks as such."""
    file_sent: Literal["auto", "always", "never"] = Field("auto", title="File sent mail")
    """Whether the hub puts a copy of each reply in the Sent folder."""
    poll_seconds: float = Field(30, ge=0.1, le=300, title="Seconds between looks")
    """The longest wait between two looks at the folders."""
    oauth: OAuthSettings | None = Field(None, title="Login by OAuth")
    """For logging in with a token, in place of a password."""
    username: str | None = Field(None, title="User name")
    """The login that goes with the `password` secret. By default, the mailbox that sends."""
    smtp_username: str | None = Field(None, title="SMTP user name")
    """The login for `smtp`, if it is not `username`. It goes with the `smtp_password` secret, if that is set."""
    smtp_login: bool = Field(True, title="Log in to SMTP")
    """False for a relay that wants none, where the secrets are for `imap` alone."""
    smtp_connections: int | None = Field(None, ge=1, le=100, title="SMTP connections")
    """The most connections that the SMTP server allows at once. By default, the hub finds that out."""
    ca_file: str | None = Field(None, title="Certificate authorities")
    """A PEM file of the authorities to trust for `smtp` and `imap`, in place of the system's."""
    verify_sender: bool = Field(True, title="Verify senders")
    """Whether to check that a mail comes from the sender that it names."""
    trusted_relay: TrustedRelay | None = Field(None, title="Trusted relay")
    """A mail server in front of the hub, whose checks of senders the hub believes."""
    dns: DnsServer | None = Field(None, title="DNS server")
    """The DNS server to ask, as `IP` or `IP:port`. By default, the system's."""
    reply_to: Literal["verified", "always", "never"] = Field("verified", title="Follow Reply-To")
    """Whose Reply-To is followed. Other replies go to From."""

    @field_validator("address")
    @classmethod
    def _one_mailbox_or_a_domain(cls, value: str) -> str:
        address = stored_form(value)
        if "*" in address.removeprefix("*@"):
            raise ValueError("a * must stand alone before the @, as in *@example.com")
        return address

    @field_validator("smtp", "imap")
    @classmethod
    def _a_server_and_nothing_else(cls, value: str | None, info: ValidationInfo) -> str | None:
        if value is not None:
            Server.from_url(value, "imap" if info.field_name == "imap" else "smtp")
        return value

    @field_validator("username", "smtp_username")
    @classmethod
    def _one_line(cls, value: str | None) -> str | None:
        if value is not None and not (value.isprintable() and 0 < len(value) <= 255):
            raise ValueError("give one line of 1 to 255 characters, or leave it out")
        return value

    @field_validator("ca_file")
    @classmethod
    def _an_absolute_path(cls, value: str | None) -> str | None:
        # Not opened here: a file that goes missing must not stop the channel from receiving.
        if value is not None and not (value.isprintable() and PurePath(value).is_absolute()):
            raise ValueError("give the absolute path of a PEM file on the hub's machine")
        return value

    @property
    def server(self) -> Server | None:
        return Server.from_url(self.smtp) if self.smtp else None

    @property
    def imap_server(self) -> Server | None:
        return Server.from_url(self.imap, "imap") if self.imap else None

    def smtp_user(self, mailbox: str) -> str:
        return (self.smtp_username or self.username or mailbox).lower()

    def is_at_microsoft(self, server: Server | None) -> bool:
        """For `server` or `imap_server`."""
        by_token = self.oauth is not None and self.oauth.provider == "microsoft"
        return server is not None and (by_token or bool(_MICROSOFT.fullmatch(server.host)))

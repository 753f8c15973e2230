"""What to log in with, for SMTP and IMAP alike."""

from dataclasses import dataclass, field, replace

from letterlock_connectors.contract import Credentials
from letterlock_connectors.email.settings import EmailSettings

POSTMARK_HOST = "smtp.postmarkapp.com"


@dataclass(frozen=True, slots=True)
class Login:
    username: str
    password: str = field(repr=False)
    """Or an access token."""
    is_token: bool = False
    setting: str = "username"
    secret: str = "password"
    """With `setting`, where it is configured."""


async def login_for(
    settings: EmailSettings, credentials: Credentials, mailbox: str, *, rejected: Login | None = None
) -> Login | None:
    """Return None if the channel has no login. Raises `ChannelFault` if there is one but it cannot be had.

    After a server has turned a token down, pass it as `rejected` to get a fresh one, once.
    """
    if settings.oauth is not None:
        from letterlock_connectors.oauth.renewal import access_token

        token = await access_token(settings.oauth, credentials, rejected.password if rejected else None)
        return Login(settings.username or mailbox, token, is_token=True)
    password = await credentials.get("password")
    return Login(settings.username or mailbox, password) if password else None


def is_postmarks(settings: EmailSettings) -> bool:
    """Postmark's server token is the user name too, and a setting is no place for it."""
    return settings.server is not None and settings.server.host == POSTMARK_HOST


async def smtp_login_for(
    settings: EmailSettings, credentials: Credentials, mailbox: str, *, rejected: Login | None = None
) -> Login | None:
    """As `login_for`, under whatever is set for `smtp` alone."""
    if not settings.smtp_login:
        return None
    if password := await credentials.get("smtp_password"):
        usual = password if is_postmarks(settings) else settings.username or mailbox
        username = settings.smtp_username or usual
        return Login(username, password, setting="smtp_username", secret="smtp_password")
    login = await login_for(settings, credentials, mailbox, rejected=rejected)
    if login and settings.smtp_username:
        return replace(login, username=settings.smtp_username, setting="smtp_username")
    return login

"""How many connections a channel's SMTP server may get. Importing it loads no SMTP client."""

from letterlock_connectors.contract import Relay
from letterlock_connectors.email.settings import EmailSettings

MOST_CONNECTIONS = 32
"""Where no limit is known. Postfix takes 50 from one client."""
MICROSOFT_CONNECTIONS = 3
"""For one mailbox. With a fourth, Exchange Online may refuse them all."""

_BY_DOMAIN = {".authsmtp.com": 5, ".postmarkapp.com": 10, ".socketlabs.com": 10}


def relay_for(settings: EmailSettings) -> Relay | None:
    if (server := settings.server) is None:
        return None
    name, limit = str(server), next((most for end, most in _BY_DOMAIN.items() if server.host.endswith(end)), None)
    if settings.is_at_microsoft(server):
        name, limit = f"{server} {settings.smtp_user(settings.address)}", MICROSOFT_CONNECTIONS
    limit = settings.smtp_connections or limit
    return Relay(name, limit or MOST_CONNECTIONS, is_limit=limit is not None)

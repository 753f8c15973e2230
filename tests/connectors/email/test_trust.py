import asyncio

import pytest

from letterlock_connectors.contract import ChannelFault
from letterlock_connectors.email.kind import EmailKind
from letterlock_connectors.email.settings import EmailSettings
from letterlock_connectors.oauth.endpoint import request_tokens


class Password:
    async def get(self, name):
        return "a password"


async def test_a_mail_server_is_never_offered_http():
    """One that checks the protocols in a handshake would hang up on every connection after the first HTTPS call."""
    offers_http = []

    async def read_hello(reader, writer):
        heading = await reader.readexactly(5)
        offers_http.append(b"http/1.1" in await reader.readexactly(int.from_bytes(heading[3:])))
        writer.close()

    async with await asyncio.start_server(read_hello, "127.0.0.1", 0) as server:
        place = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        with pytest.raises(ChannelFault):
            await request_tokens(f"https://{place}/token", "a=b", [], bad_grant="token_revoked")
        settings = EmailSettings(address="help@hub.test", imap=f"imaps://{place}", smtp=f"smtps://{place}")
        await EmailKind().check(settings, Password())

    assert offers_http == [True, False, False]

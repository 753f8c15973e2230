import ssl

import pytest
import trustme

from letterlock_connectors.contract import ChannelFault
from letterlock_connectors.oauth.endpoint import request_tokens
from tests.support.token_server import CLIENT_SECRET, TokenServer


async def ask(tokens, **options):
    return await request_tokens(f"{tokens.url}/token", "a=b", [CLIENT_SECRET], bad_grant="token_revoked", **options)


async def fault_of(tokens, **options):
    with pytest.raises(ChannelFault) as caught:
        await ask(tokens, **options)
    assert caught.value.retry_after >= 30
    return caught.value


@pytest.mark.parametrize(
    ("status", "body", "reason"),
    [
        (400, {"error": "invalid_grant"}, "token_revoked"),
        (400, {"error": "interaction_required"}, "token_revoked"),
        (401, {"error": "invalid_client"}, "client_refused"),
        (400, {"error": "invalid_request"}, "token_refused"),
        (400, {"error": "temporarily_unavailable"}, "token_server_failed"),
        (500, {"error": "invalid_grant"}, "token_server_failed"),
        (429, {"error": "access_denied"}, "token_server_failed"),
        (403, b"<html>Blocked</html>", "token_server_failed"),
        (400, {"access_token": "a"}, "token_server_failed"),
        (200, b"\xff\xfe", "token_server_failed"),
        (200, [1], "token_server_failed"),
        (200, {"access_token": 7}, "token_server_failed"),
        (200, {"access_token": "a\r\nb"}, "token_server_failed"),
        (200, {"access_token": "a", "refresh_token": {"a": 1}}, "token_server_failed"),
        (200, {"access_token": "a" * 300_000}, "token_server_failed"),
    ],
)
async def test_only_a_clear_refusal_counts_as_one(tokens, status, body, reason):
    tokens.answer(status, body)

    assert (await fault_of(tokens)).reason == reason


@pytest.mark.parametrize(("life", "kept"), [(3600, 3300), ("60", 30), (None, 3300), (-5, 3300), (10**12, 86_100)])
async def test_a_token_is_kept_for_less_than_its_life(tokens, life, kept):
    tokens.answer(200, {"access_token": "a", "expires_in": life})

    assert (await ask(tokens)).access.seconds == kept


async def test_a_redirect_is_not_followed(tokens):
    tokens.answer(307, b"", Location=f"{tokens.url}/elsewhere")

    assert (await fault_of(tokens)).reason == "token_server_failed"
    assert len(tokens.requests) == 1


async def test_silence_and_a_closed_port_are_passing_faults(clock):
    with TokenServer(clock) as tokens:
        tokens.hold()
        assert (await fault_of(tokens, seconds=0.1)).reason == "token_server_failed"
    assert (await fault_of(tokens)).reason == "token_server_failed"


async def test_a_bad_certificate_gets_no_secret(clock):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    with TokenServer(clock, tls=tls) as tokens:
        assert "CERTIFICATE_VERIFY_FAILED" in (await fault_of(tokens)).detail
        assert tokens.requests == []


async def test_an_echoed_secret_is_hidden(tokens):
    tokens.answer(401, {"error": "invalid_client", "error_description": f"AADSTS7000215:\r\n{CLIENT_SECRET} is wrong"})

    assert (await fault_of(tokens)).detail.endswith("(invalid_client AADSTS7000215: [hidden] is wrong).")

import asyncio

import pytest

from letterlock_connectors.contract import ChannelFault
from letterlock_connectors.oauth.faults import OUTAGE_RETRY_SECONDS
from letterlock_hub.errors import Unavailable
from tests.support.token_server import CLIENT_SECRET, LIFE
from tests.support.waiting import until


async def together(mailbox, count, **options):
    return await asyncio.gather(*(mailbox.logging_in(**options) for _ in range(count)), return_exceptions=True)


def fault_of(mailbox):
    with pytest.raises(ChannelFault) as caught:
        mailbox.login()
    return caught.value


@pytest.mark.parametrize("rotates", [True, False])
def test_a_token_is_reused_and_then_renewed_before_it_ends(mailbox, tokens, clock, rotates):
    tokens.rotates = rotates
    first = mailbox.login()
    clock.advance(LIFE / 2)
    assert mailbox.login() == first

    clock.advance(LIFE / 2 - 60)
    second = mailbox.login()

    assert (second.username, second.is_token, len(tokens.requests)) == ("help@hub.test", True, 2)
    assert tokens.accepts("", first.password)
    assert tokens.accepts("", second.password)
    assert tokens.honours(mailbox.secret("refresh_token"))
    assert mailbox.shown()["secrets"] == ["client_secret", "refresh_token"]


def test_many_callers_share_one_refresh(hub, mailbox, tokens):
    (first,) = set(hub.run(together(mailbox, 10)))
    (second,) = set(hub.run(together(mailbox, 10, rejected=first)))

    assert first != second
    assert (len(tokens.requests), tokens.most_at_once) == (2, 1)


def test_a_cancelled_caller_does_not_lose_the_rotated_token(hub, mailbox, tokens):
    tokens.hold()
    caller = hub.start(mailbox.logging_in())
    assert tokens.holding.wait(30)

    assert caller.cancel()
    hub.run(asyncio.sleep(0))  # Queued behind the cancellation.
    tokens.release()

    until(lambda: tokens.honours(mailbox.secret("refresh_token")))
    assert tokens.accepts("", mailbox.login().password)
    assert len(tokens.requests) == 1


class BrieflyDown:
    def __init__(self, credentials):
        self.get, self.renewing, self._put = credentials.get, credentials.renewing, credentials.put
        self.failures = 2

    async def put(self, *secrets, provided):
        if self.failures:
            self.failures -= 1
            raise Unavailable
        return await self._put(*secrets, provided=provided)


def test_a_rotated_token_waits_out_the_database_and_is_stored_before_use(mailbox, tokens):
    login = mailbox.login(credentials=BrieflyDown(mailbox.credentials))

    assert tokens.honours(mailbox.secret("refresh_token"))
    assert mailbox.secret("access_token") == login.password
    assert len(tokens.requests) == 1


def test_a_refresh_token_that_an_owner_sets_meanwhile_wins(hub, mailbox, tokens):
    tokens.hold()
    caller = hub.start(mailbox.logging_in())
    assert tokens.holding.wait(30)
    mailbox.change(secrets=(owners := tokens.secrets()))
    tokens.release()

    assert tokens.accepts("", caller.result(30).password)
    assert tokens.requests[-1]["refresh_token"] == owners["refresh_token"]


def test_a_failing_token_server_is_asked_once_and_pauses_nothing(hub, mailbox, tokens, clock):
    tokens.answer(503, b"Down")

    assert {fault.reason for fault in hub.run(together(mailbox, 10))} == {"token_server_failed"}
    assert (len(tokens.requests), mailbox.shown()["paused"]) == (1, False)

    clock.advance(OUTAGE_RETRY_SECONDS)
    assert tokens.accepts("", mailbox.login().password)


def test_a_revoked_token_pauses_the_channel_and_is_not_repeated(mailbox, tokens):
    tokens.revoke()

    assert fault_of(mailbox).reason == "token_revoked"

    shown = mailbox.shown()
    assert (shown["paused"], shown["health"]["reason"]) == (True, "token_revoked")
    assert "letterlock channel authorize" in shown["health"]["detail"]
    assert "Token [hidden] has been revoked" in shown["health"]["detail"]


def test_a_wrong_client_secret_pauses_the_channel_until_it_is_mended(mailbox, tokens):
    mailbox.change(secrets={"client_secret": "an-expired-secret"})
    assert (fault_of(mailbox).reason, mailbox.shown()["paused"]) == ("client_refused", True)

    assert not mailbox.change(secrets={"client_secret": CLIENT_SECRET})["paused"]
    assert tokens.accepts("", mailbox.login().password)


def test_before_consent_the_cure_is_named_and_nobody_is_asked(mailbox, tokens):
    mailbox.change(secrets={"refresh_token": None})

    fault = fault_of(mailbox)

    assert (fault.reason, tokens.requests) == ("consent_needed", [])
    assert "`letterlock channel authorize NAME`" in fault.detail

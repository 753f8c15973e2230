"""Sending through providers whose SMTP servers each have a way of their own."""

import json
import threading
from contextlib import closing
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from letterlock_connectors.contract import Accepted, Outgoing, Part
from letterlock_connectors.email.kind import EmailKind
from letterlock_connectors.email.login import smtp_login_for
from letterlock_connectors.email.settings import EmailSettings
from letterlock_connectors.email.smtp_out.postmark import Postmark
from letterlock_connectors.email.smtp_out.sender import SmtpSender
from letterlock_connectors.email.smtp_out.smtp_check import check_sending
from letterlock_connectors.email.testing.smtp_server import LocalSmtpServer
from tests.support.console import Console

ANN, BOB = "ann@customer.test", "bob+x@customer.test"
MAIL = Outgoing("act_1", "help@hub.test", (ANN,), (), "Hello", "Hello\n")
TOKEN = "0f8c2a1e-server-token"
MICROSOFT = {"oauth": {"provider": "microsoft", "client_id": "app"}}


class Secrets(dict):
    async def get(self, name):
        return super().get(name)


def settings_for(server, **more):
    return EmailSettings(address=MAIL.mailbox, smtp=server.url, **more)


async def send(settings, secrets, to=(ANN,), **options):
    sender = SmtpSender(settings, Secrets(secrets), total_seconds=30, **options)
    return await sender.send(replace(MAIL, to=to), Part({"recipients": list(to)}))


class TestALoginForSmtpAlone:
    @pytest.mark.parametrize(
        ("settings", "secrets", "login"),
        [
            ({"smtp_username": "apikey"}, {"password": "imap", "smtp_password": "relay"}, ("apikey", "relay")),
            ({"smtp_username": "apikey", **MICROSOFT}, {"smtp_password": "relay"}, ("apikey", "relay")),
            ({"username": "help", "smtp_username": MAIL.mailbox}, {"password": "both"}, (MAIL.mailbox, "both")),
            ({"username": "help"}, {"password": "imap", "smtp_password": "relay"}, ("help", "relay")),
        ],
    )
    async def test_it_is_used_in_place_of_the_mailboxs(self, settings, secrets, login):
        with LocalSmtpServer(login=login) as server:
            assert await send(settings_for(server, **settings), secrets) == Accepted()

    async def test_its_refusal_names_its_own_setting_and_secret(self):
        with LocalSmtpServer(login=("apikey", "right")) as server:
            outcome = await send(settings_for(server, smtp_username="apikey"), {"smtp_password": "wrong"})
        assert "`smtp_username` and the `smtp_password` secret" in outcome.detail

    def test_it_needs_a_secret_and_is_no_login_for_imap(self):
        kind, address = EmailKind(), {"address": MAIL.mailbox}
        with pytest.raises(ValueError, match="`smtp_password`"):
            kind.check_secrets(EmailSettings(**address, smtp_username="apikey"), frozenset())
        with pytest.raises(ValueError, match="`imap` needs a login"):
            kind.check_secrets(EmailSettings(**address, imap="imaps://hub.test"), frozenset({"smtp_password"}))

    def test_the_console_takes_both_and_the_channel_shows_only_the_secrets_name(self, hub):
        hub.provider.login = "apikey", "a-relays-own-password"
        typed = {"settings.smtp_username": "apikey", "secrets.smtp_password": hub.provider.login[1]}
        with closing(Console(hub, hub.owner.token)) as console:
            assert all(f'name="{name}"' in console.page("/channels/support") for name in typed)
            assert console.submit("/channels/support", **typed).status_code == 303
        assert hub.owner.get("/channels/support")["secrets"] == ["smtp_password"]
        hub.take().reply()
        assert (len(hub.deliver()), hub.provider.logins) == (1, ["apikey"])


@pytest.mark.parametrize(
    ("reply", "reason", "rest"),
    [
        ("454 4.7.0 Too many login attempts, please try again later.", "auth_deferred", 300),
        ("432 4.3.2 Concurrent connections limit exceeded.", "server_busy", None),
    ],
)
async def test_a_login_that_is_put_off_is_no_wrong_password(reply, reason, rest):
    with LocalSmtpServer(login=(MAIL.mailbox, "right")) as server:
        server.refuse("auth", reply)
        outcome = await send(settings_for(server), {"password": "right"})
    assert (outcome.reason, outcome.retry_after, "password" in outcome.detail) == (reason, rest, False)


class _PostmarksApi(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        is_right = self.headers["X-Postmark-Server-Token"] == TOKEN and self.headers["Accept"] == "application/json"
        found = [each for each in parse_qs(url.query)["EmailAddress"] if each == BOB]
        self.send_response(self.server.status if is_right and url.path.endswith("/outbound/suppressions/dump") else 401)
        self.end_headers()
        listed = [{"EmailAddress": each.upper(), "SuppressionReason": "HardBounce"} for each in found]
        self.wfile.write(json.dumps({"Suppressions": listed}).encode())

    def log_message(self, *_):
        pass


class TestPostmark:
    """Its SMTP server takes every recipient, and its API says that Bob is suppressed."""

    @pytest.fixture(autouse=True)
    def postmark(self):
        with (
            LocalSmtpServer(login=(TOKEN, TOKEN)) as self.smtp,
            ThreadingHTTPServer(("127.0.0.1", 0), _PostmarksApi) as api,
        ):
            self.api, api.status = api, 200
            threading.Thread(target=api.serve_forever, args=[0.01], daemon=True).start()
            self.at = {"postmark": Postmark("127.0.0.1", f"http://127.0.0.1:{api.server_port}")}
            self.login = settings_for(self.smtp, smtp_username=TOKEN), Secrets(smtp_password=TOKEN)
            yield
            api.shutdown()

    async def test_mail_to_a_suppressed_recipient_is_refused_and_not_called_sent(self):
        outcome = await send(*self.login, (BOB,), **self.at)
        assert (type(outcome).__name__, outcome.reason, self.smtp.received) == ("Refused", "recipient_suppressed", [])

    async def test_the_others_get_it_under_our_own_id(self):
        assert await send(*self.login, (ANN, BOB), **self.at) == Accepted(refused=(BOB,))
        (mail,) = self.smtp.received
        assert (mail.recipients, mail.message["X-PM-KeepID"]) == ([ANN], "true")

    @pytest.mark.parametrize("status", [200, 503])
    async def test_an_api_that_is_down_holds_no_mail_up_and_fails_the_channels_test(self, status):
        self.api.status = status
        assert await send(*self.login, **self.at) == Accepted()
        checks = await check_sending(*self.login, **self.at)
        assert (checks[-1].name, checks[-1].passed, TOKEN in str(checks)) == ("smtp_suppressions", status == 200, False)

    async def test_its_token_is_given_once_as_a_secret(self):
        settings = EmailSettings(address=MAIL.mailbox, smtp="smtp://smtp.postmarkapp.com")
        login = await smtp_login_for(settings, Secrets(smtp_password=TOKEN), MAIL.mailbox)
        assert (login.username, login.password) == (TOKEN, TOKEN)

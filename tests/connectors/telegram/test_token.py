"""The token is in every URL that Telegram is asked for, and must be nowhere else."""

import asyncio
import logging
import traceback

import pytest
import structlog
from aiohttp import web
from telegram.error import TelegramError

from letterlock_connectors.telegram.api import Api
from letterlock_connectors.telegram.settings import TelegramSettings
from letterlock_connectors.telegram.testing import LocalTelegram
from letterlock_ops import logs


class Quoting(LocalTelegram):
    """A proxy whose error page quotes the URL."""

    def routes(self):
        async def quote(request):
            return web.Response(status=self.status, text=f"No {request.path}", headers={"Location": request.path})

        return [web.route("*", "/{path:.*}", quote)]


@pytest.fixture
def _logging_is_put_back():
    root, before = logging.getLogger(), structlog.get_config()
    handlers, level = root.handlers[:], root.level
    yield
    structlog.configure(**before)
    root.handlers[:] = handlers
    root.setLevel(level)


def secret_of(telegram):
    return telegram.token.partition(":")[2]


async def failure_behind(proxy):
    class Token:
        async def get(self, name):
            return proxy.token

    async with Api(TelegramSettings(api_url=proxy.url), Token()) as api:
        with pytest.raises(TelegramError) as failure:
            await api.bot.get_me()
    return failure.value, api


@pytest.mark.usefixtures("_logging_is_put_back")
@pytest.mark.parametrize("libraries", [logging.WARNING, logging.DEBUG])
def test_no_log_answer_or_stored_byte_holds_the_token(hub, telegram, bot, capsys, libraries):
    logs.configure("debug")
    logging.getLogger().setLevel(libraries)
    telegram.files["f"] = b"A photo"
    telegram.write(1, photo=[{"file_id": "f", "file_unique_id": "f", "width": 1, "height": 1}])
    bot.connect()
    lease = hub.agent.claim(wait=10)
    telegram.fail_send("hang_up_after")
    action = lease.reply()
    hub.deliver()
    assert (len(lease.claim["messages"][0]["attachments"]), hub.action(action)["state"]) == (1, "unknown")
    secret, telegram.token = secret_of(telegram), "revoked"
    telegram.retry_now()
    shown = [lease.claim, hub.action(action), bot.health("failing"), bot.checks(), hub.owner.items("/events")]
    hub.stop_supervising()

    logged = capsys.readouterr().err
    assert "channel.failing" in logged
    assert ('"logger": "httpx"' in logged) is (libraries == logging.DEBUG)
    assert secret not in logged + repr(shown)
    stored = [path.read_bytes() for path in hub.settings.home.glob("letterlock.db*")]
    assert stored
    assert not any(secret.encode() in content for content in stored)


@pytest.mark.parametrize("status", [200, 301, 404, 502])
async def test_a_server_that_quotes_the_url_gets_it_into_no_log_or_traceback(caplog, status):
    caplog.set_level(logging.DEBUG)
    with Quoting() as proxy:
        proxy.status = status
        failure, api = await failure_behind(proxy)
    assert "No /bot" in caplog.text
    assert secret_of(proxy) not in caplog.text + "".join(traceback.format_exception(failure)) + repr(api.bot)


class Breaking(LocalTelegram):
    """A proxy that quotes the URL where HTTP wants something else."""

    def routes(self):
        async def quote(request):
            request.transport.write(f"{self.start_of_answer}{request.path}\r\n\r\n".encode())
            request.transport.close()
            return web.Response()

        return [web.route("*", "/{path:.*}", quote)]


@pytest.mark.parametrize("start", ["", "HTTP/1.1 200 OK\r\n", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"])
async def test_nor_does_a_broken_status_line_header_or_chunk(caplog, start):
    caplog.set_level(logging.DEBUG)
    with Breaking() as proxy:
        proxy.start_of_answer = start
        failure, _ = await failure_behind(proxy)
    assert "Calling Bot API endpoint" in caplog.text
    assert secret_of(proxy) not in caplog.text
    while failure:
        assert secret_of(proxy) not in repr(failure)
        failure = failure.__context__


class BreakingLater(LocalTelegram):
    """A proxy whose broken chunk comes after the client has read the headers."""

    def routes(self):
        async def quote(request):
            request.transport.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            await asyncio.sleep(0.05)
            request.transport.write(f"{request.path}\r\n\r\n".encode())
            request.transport.close()
            return web.Response()

        return [web.route("*", "/{path:.*}", quote)]


async def test_an_answer_that_breaks_in_its_body_is_not_waited_for():
    with BreakingLater() as proxy:
        failure, api = await asyncio.wait_for(failure_behind(proxy), 10)
    assert api.may_have_left
    assert secret_of(proxy) not in "".join(traceback.format_exception(failure))

import asyncio
import socket
import ssl
from contextlib import asynccontextmanager

import pytest
import trustme
import uvloop
from structlog.testing import capture_logs

from letterlock_connectors.email.smtp_in.listener import Envelope, Listener, ListenerLimits

MAIL = b"Subject: Hi\r\n\r\nHello\r\n"


class Office:
    """A postmaster for hub.test whose commits can be held up or made to fail."""

    def __init__(self):
        self.taken = []
        self.error = None
        self.committing, self.may_commit, self.committed = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.may_commit.set()

    async def knows(self, recipient):
        if self.error:
            raise self.error
        return recipient.endswith("@hub.test")

    async def take(self, envelope):
        self.committing.set()
        if envelope.sender.startswith("slow"):
            await self.may_commit.wait()
        if self.error:
            raise self.error
        self.taken.append(envelope)
        self.committed.set()


class Client:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    async def reply(self):
        lines = [await self.reader.readline()]
        while lines[-1][3:4] == b"-":
            lines.append(await self.reader.readline())
        return b"".join(lines).decode()

    async def say(self, line):
        self.writer.write((line.encode() if isinstance(line, str) else line) + b"\r\n")
        return await self.reply()

    async def begin(self, sender="ada@example.com"):
        assert (await self.say(f"MAIL FROM:<{sender}>")).startswith("250")
        assert (await self.say("RCPT TO:<help@hub.test>")).startswith("250")
        assert (await self.say("DATA")).startswith("354")

    async def send(self, content=MAIL, sender="ada@example.com"):
        await self.begin(sender)
        return await self.say(content + b".")


class Hub:
    def __init__(self, **options):
        self.office = Office()
        self.listener = Listener(self.office, hostname="hub.test", **options)
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.address = self.socket.getsockname()
        self.clients = []

    async def knock(self, source="127.0.0.1"):
        self.clients.append(Client(*await asyncio.open_connection(*self.address, local_addr=(source, 0))))
        return self.clients[-1]

    async def connect(self, source="127.0.0.1"):
        client = await self.knock(source)
        assert await client.reply() == "220 hub.test ESMTP\r\n"
        client.offers = await client.say("EHLO client.test")
        return client

    async def hold_a_commit(self, content=MAIL):
        self.office.may_commit.clear()
        client = await self.connect()
        await client.begin("slow@example.com")
        client.writer.write(content + b".\r\n")
        await self.office.committing.wait()
        return client


@asynccontextmanager
async def serving(tls=None, **limits):
    """Also fails a test in which anything reaches the loop's exception handler."""
    unhandled = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: unhandled.append(context))
    hub = Hub(tls=tls, limits=ListenerLimits(**limits))
    await hub.listener.start(hub.socket)
    try:
        yield hub
    finally:
        for client in hub.clients:
            client.writer.transport.abort()
        await hub.listener.stop()
    assert unhandled == []


def on_both_loops(test):
    @pytest.mark.parametrize("new_loop", [asyncio.SelectorEventLoop, uvloop.new_event_loop], ids=["asyncio", "uvloop"])
    def run(new_loop):
        with asyncio.Runner(loop_factory=new_loop) as runner:
            runner.run(test())

    return run


def contexts():
    authority = trustme.CA()
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.issue_cert("hub.test").configure_cert(server)
    authority.configure_trust(client)
    return server, client


def of_size(size):
    return b"x" * (size - 2) + b"\r\n"


@on_both_loops
async def test_a_mail_is_handed_over_with_its_envelope():
    async with serving() as hub:
        client = await hub.connect()
        await client.say("MAIL FROM:<Ada@example.com> BODY=8BITMIME SMTPUTF8")
        for recipient in ("Help@Hub.test", "help@hub.test", "jörg@hub.test"):
            assert (await client.say(f"RCPT TO:<{recipient}>")).startswith("250")
        await client.say("DATA")
        assert (await client.say(MAIL + b".")).startswith("250")
        assert (await client.say("QUIT")).startswith("221")
        assert await client.reader.read() == b""
    recipients = ("help@hub.test", "jörg@hub.test")
    assert hub.office.taken == [Envelope("Ada@example.com", recipients, MAIL, "127.0.0.1", "client.test", False)]


@on_both_loops
async def test_the_null_sender_is_accepted():
    async with serving() as hub:
        assert (await (await hub.connect()).send(sender="")).startswith("250")
    assert hub.office.taken[0].sender == ""


@on_both_loops
async def test_it_relays_nothing_and_discloses_nothing():
    async with serving() as hub:
        client = await hub.connect()
        assert not any(offer in client.offers for offer in ("AUTH", "DSN", "STARTTLS"))
        assert await client.say("VRFY help@hub.test") == await client.say("VRFY nobody@example.com")
        for command in ("AUTH PLAIN AGEAYg==", "EXPN help", "STARTTLS"):
            assert (await client.say(command)).startswith("50")
        await client.say("MAIL FROM:<ada@example.com>")
        assert (await client.say("RCPT TO:<bob@example.com>")).startswith("550 5.1.1")
        assert (await client.say("DATA")).startswith("503")


@on_both_loops
async def test_a_malformed_address_is_refused_for_good():
    async with serving() as hub:
        client = await hub.connect()
        for path in (b"<a@", b"<a\xff@b.test>", b"<a\0@b.test>", b"<" + b"(" * 900, b"<a@[>"):
            assert (await client.say(b"MAIL FROM:" + path)).startswith("5"), path
        assert (await client.say(b"NOOP " + b"x" * 100_000)).startswith("500")
        await client.say(b"HELO a\xff\0b")
        assert (await client.send()).startswith("250")
    assert hub.office.taken[0].helo == "a? b"


@on_both_loops
async def test_the_forms_of_a_path_that_mail_servers_send():
    senders = {
        "FROM: <ada@example.com> size=10 body=7bit": "ada@example.com",
        "from:ada@example.com SMTPUTF8": "ada@example.com",
        "FROM:<@relay.test,@other.test:ada@example.com>": "ada@example.com",
        'FROM:<"ada"@example.com>': "ada@example.com",
        'FROM:<"ada > b"@[192.0.2.1]>': '"ada > b"@[192.0.2.1]',
        "FROM:< SRS0=a/b+c=x.test=o'neil@example.com >": "SRS0=a/b+c=x.test=o'neil@example.com",
        "FROM:<MAILER-DAEMON>": "MAILER-DAEMON",
        "FROM:<> SIZE=10": "",
        "FROM:<Office Scanner@example.com> SIZE=10": '"Office Scanner"@example.com',
        "FROM:<root@example.com (Cron Daemon)>": "root@example.com",
        'FROM:<"ada".b@example.com>': "ada.b@example.com",
        "FROM:<ada@example.com": "ada@example.com",
    }
    refusals = {"": "501", "FROM:": "501", "FROM:<> SIZE=x": "501", "FROM:<> BODY=X": "501", "FROM:<> RET=FULL": "555"}
    async with serving() as hub:
        client = await hub.connect()
        assert {each: (await client.say(f"MAIL {each}"))[:3] for each in refusals} == refusals
        assert (await client.say("RCPT TO:<help@hub.test>")).startswith("503")
        for argument in senders:
            lines = (f"MAIL {argument}", "MAIL FROM:<>", "RCPT TO:<>", "RCPT TO:help@hub.test", "DATA", ".")
            assert [(await client.say(line))[:3] for line in lines] == ["250", "503", "550", "250", "354", "250"]
        client.writer.write(b"GET / HTTP/1.1\r\n" * 9)
        assert [line[:3] for line in (await client.reader.read()).splitlines()] == [b"500"] * 4 + [b"502"]
    assert [envelope.sender for envelope in hub.office.taken] == list(senders.values())


@on_both_loops
async def test_what_is_sent_ahead_during_a_commit_stays_with_the_client():
    async with serving() as hub:
        client = await hub.hold_a_commit()
        opening = b"MAIL FROM:<ada@example.com>\r\nRCPT TO:<help@hub.test>\r\nDATA\r\n"
        client.writer.write(opening + of_size(24_000_000) + b".\r\nQUIT\r\n")
        for _ in range(30):
            await hub.connect()
        assert client.writer.transport.get_write_buffer_size() > 5_000_000
        hub.office.may_commit.set()
        assert (await client.reader.read()).endswith(b"250 2.0.0 Accepted\r\n221 2.0.0 Bye\r\n")
    assert len(hub.office.taken[1].content) == 24_000_000


@on_both_loops
async def test_a_failure_of_ours_is_temporary_and_says_nothing_of_its_cause():
    async with serving() as hub:
        client = await hub.connect()
        await client.begin()
        hub.office.error = RuntimeError("secret of ada@example.com")
        with capture_logs() as logs:
            replies = [await client.say(MAIL + b".")]
            await client.say("MAIL FROM:<ada@example.com>")
            replies.append(await client.say("RCPT TO:<help@hub.test>"))
            await client.say("ada@example.com")
        hub.office.error = None
        await client.say("RSET")
        assert (await client.send()).startswith("250")
    assert [reply[:9] for reply in replies] == ["451 4.3.0"] * 2
    assert [entry["error"] for entry in logs] == ["RuntimeError"] * 2
    assert "example.com" not in f"{replies}{logs}"


@on_both_loops
async def test_25_mib_pass_and_one_byte_more_does_not():
    async with serving() as hub:
        client = await hub.connect()
        assert "SIZE 26214400" in client.offers
        assert (await client.say("MAIL FROM:<ada@example.com> SIZE=26214401")).startswith("552")
        assert (await client.send(of_size(26_214_401))).startswith("552")
        assert (await client.send(of_size(26_214_400))).startswith("250")
    assert [len(envelope.content) for envelope in hub.office.taken] == [26_214_400]


@on_both_loops
async def test_bare_line_feeds_are_content_and_smuggle_nothing():
    second = b"MAIL FROM:<boss@example.com>\r\nRCPT TO:<help@hub.test>\r\nDATA\r\nPay up"
    content = b"".join(b"a" + fake + second for fake in (b"\n.\n", b"\n.\r\n", b"\r.\r", b"\r.\r\n")) + b"\r\n"
    async with serving() as hub:
        assert (await (await hub.connect()).send(content)).startswith("250")
    assert [envelope.content for envelope in hub.office.taken] == [content]


@on_both_loops
async def test_pipelined_mails_are_answered_in_order():
    opening = b"MAIL FROM:<ada@example.com>\r\nRCPT TO:<help@hub.test>\r\nDATA\r\n"
    async with serving() as hub:
        client = await hub.connect()
        client.writer.write(opening + b".\r\n" + opening + b"..dot\r\n.\r\nQUIT\r\n")
        codes = [line[:3] for line in (await client.reader.read()).splitlines()]
    assert codes == [b"250", b"250", b"354", b"250"] * 2 + [b"221"]
    assert [envelope.content for envelope in hub.office.taken] == [b"", b".dot\r\n"]


@on_both_loops
async def test_recipients_past_the_limit_are_put_off():
    async with serving(recipients=2) as hub:
        client = await hub.connect()
        await client.say("MAIL FROM:<ada@example.com>")
        assert [(await client.say(f"RCPT TO:<{name}@hub.test>"))[:3] for name in "abc"] == ["250", "250", "452"]


@on_both_loops
async def test_connections_are_limited_for_each_peer_and_overall():
    async with serving(connections=3, connections_per_peer=2) as hub:
        first, _ = await hub.connect(), await hub.connect()
        assert (await (await hub.knock()).reader.read()).startswith(b"421")
        await hub.connect("127.0.0.2")
        assert (await (await hub.knock("127.0.0.3")).reader.read()).startswith(b"421")
        await first.say("QUIT")
        await first.reader.read()
        while (greeting := await (await hub.knock()).reply()).startswith("421"):
            pass
        assert greeting.startswith("220")


@on_both_loops
async def test_a_client_that_never_delivers_is_sent_away():
    async with serving(commands=5) as hub:
        client = await hub.connect()
        for _ in range(5):
            assert (await client.send()).startswith("250")
        client.writer.write(b"NOOP\r\n" * 9)
        assert [line[:3] for line in (await client.reader.read()).splitlines()] == [b"250"] * 5 + [b"421"]


@on_both_loops
async def test_large_mails_share_a_budget_that_ordinary_mail_does_not_need():
    async with serving(message_bytes=1000, held_bytes=1000, allowance_bytes=100) as hub:
        holder = await hub.hold_a_commit(of_size(1000))
        client = await hub.connect()
        assert (await client.send(of_size(1000))).startswith("452")
        assert (await client.send(of_size(100))).startswith("250")
        hub.office.may_commit.set()
        assert (await holder.reply()).startswith("250")
        assert (await client.send(of_size(1000))).startswith("250")


@on_both_loops
async def test_a_mail_cut_short_is_not_taken_and_frees_its_budget():
    async with serving(message_bytes=1000, held_bytes=1000, allowance_bytes=0) as hub:
        leaver = await hub.connect()
        await leaver.begin()
        leaver.writer.write(of_size(900))
        leaver.writer.write_eof()
        assert await leaver.reader.read() == b""
        assert (await (await hub.connect()).send(of_size(1000))).startswith("250")
    assert len(hub.office.taken) == 1


@on_both_loops
async def test_a_commit_outlives_its_client_and_keeps_its_place():
    async with serving(connections=1) as hub:
        client = await hub.hold_a_commit()
        client.writer.write_eof()
        assert await client.reader.read() == b""
        assert (await (await hub.knock()).reply()).startswith("421")
        hub.office.may_commit.set()
        await hub.office.committed.wait()
    assert hub.office.taken[0].content == MAIL


@on_both_loops
async def test_stopping_lets_a_commit_answer_and_closes_the_rest():
    async with serving() as hub:
        committing, idle, uploading = await hub.hold_a_commit(), await hub.connect(), await hub.connect()
        await uploading.begin()
        stopping = asyncio.create_task(hub.listener.stop())
        assert (await idle.reader.read()).startswith(b"421")
        assert (await uploading.reader.read()).startswith(b"421")
        assert not stopping.done()
        hub.office.may_commit.set()
        assert [line[:3] for line in (await committing.reader.read()).splitlines()] == [b"250", b"421"]
        await stopping


@on_both_loops
async def test_stopping_gives_up_on_a_commit_that_never_ends():
    async with serving(stop_seconds=0) as hub:
        client = await hub.hold_a_commit()
        await hub.listener.stop()
        assert (await client.reader.read()).startswith(b"421")
    assert hub.office.taken == []


@on_both_loops
async def test_starttls_forgets_whatever_came_in_the_clear():
    server_side, client_side = contexts()
    async with serving(tls=server_side) as hub:
        client = await hub.connect()
        assert "STARTTLS" in client.offers
        await client.say("MAIL FROM:<clear@example.com>")
        assert (await client.say("STARTTLS\r\nHELO injected.test")).startswith("220")
        await client.writer.start_tls(client_side, server_hostname="hub.test")
        assert (await client.say("MAIL FROM:<ada@example.com>")).startswith("503")
        offers = await client.say("EHLO secure.test")
        assert "STARTTLS" not in offers
        assert "AUTH" not in offers
        assert (await client.send(of_size(3_000_000))).startswith("250")
        await hub.listener.stop()
        assert (await client.reply()).startswith("421")
    [envelope] = hub.office.taken
    assert (envelope.tls, envelope.helo, len(envelope.content)) == (True, "secure.test", 3_000_000)


@on_both_loops
async def test_a_failed_or_unfinished_handshake_harms_nobody_else():
    async with serving(tls=contexts()[0]) as hub:
        garbled, gone, silent = await hub.connect(), await hub.connect(), await hub.connect()
        for client in (garbled, gone, silent):
            await client.say("STARTTLS")
        garbled.writer.write(b"EHLO still.in.the.clear\r\n")
        gone.writer.write_eof()
        assert b"250" not in await garbled.reader.read() + await gone.reader.read()
        assert (await (await hub.connect()).send()).startswith("250")
        await hub.listener.stop()
        assert await silent.reader.read() == b""


class SkippingLoop(asyncio.SelectorEventLoop):
    now = 0.0

    def time(self):
        return self.now


def test_idle_and_trickling_clients_are_cut_but_slow_uploads_and_slow_commits_are_not():
    async def scenario():
        async with serving(idle_seconds=100, progress_bytes=6) as hub:
            committing, idle, uploading = await hub.hold_a_commit(), await hub.connect(), await hub.connect()
            trickling = await hub.connect()
            await uploading.begin()
            await trickling.begin()
            for _ in range(5):
                trickling.writer.write(b"x")
                uploading.writer.write(b"slow\r\n")
                await hub.connect()  # A whole exchange, by the end of which the bytes above have been read.
                asyncio.get_running_loop().now += 60
            assert (await idle.reader.read()).startswith(b"421 4.4.2")
            assert trickling.writer.is_closing() or (await trickling.reader.read()).startswith(b"421 4.4.2")
            assert (await uploading.say(".")).startswith("250")
            hub.office.may_commit.set()
            assert (await committing.reply()).startswith("250")

    with asyncio.Runner(loop_factory=SkippingLoop) as runner:
        runner.run(scenario())


@pytest.mark.parametrize(
    "options", [{"hostname": ""}, {"hostname": "hub.test", "limits": ListenerLimits(held_bytes=1)}]
)
def test_settings_that_cannot_work_are_refused(options):
    with pytest.raises(ValueError, match=r"host name|held_bytes"):
        Listener(Office(), **options)

"""With default settings a chat's task starts at once, and what a person sends in a burst still gets one answer."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from letterlock_client import Worker
from letterlock_connectors.support import keeping
from letterlock_hub.tasks import bursts
from tests.letterlock.agent.conftest import Desk
from tests.support import chat
from tests.support.chat_page import Chatter, add_chat
from tests.support.model import Model, Turn
from tests.support.runner import runner, script
from tests.support.waiting import until

LINES = ["Hi", "order 1042", "where is it?"]
ANSWER = "Hi + order 1042 + where is it?"
KINDS = [name if name == "telegram" else pytest.param(name, marks=pytest.mark.slow) for name in chat.CHATS]


class Chat:
    def __init__(self, hub, provider):
        self.hub, self.provider = hub, provider

    def sends(self, write, *arguments, count=1, **fields):
        """Return once the hub has it."""
        before = len(self.hub.owner.items("/messages", direction="in"))
        written = write(*arguments, **fields)
        until(lambda: len(self.hub.owner.items("/messages", direction="in")) == before + count)
        return written

    def says(self, text):
        self.sends(self.provider.say, text)

    def goes_on(self):
        """For an agent that is slow with its first answer: the other lines come meanwhile."""
        for line in LINES[len(self.hub.owner.items("/messages", direction="in")) :]:
            self.says(line)

    def claims(self):
        """The texts of the task that is offered now, which is then done."""
        if lease := self.hub.agent.claim():
            lease.do("complete", no_reply="Read.")
        return lease and lease.texts

    def assert_one_answer(self):
        task, _ = self.hub.owner.items("/tasks")
        assert (task["state"], task["reason"], task["attempt"]) == ("done", "replied", 1)
        assert {each["task"] for each in self.hub.owner.items("/messages", direction="in")} == {task["id"]}
        assert (chat.shown(self.hub, self.provider), self.hub.attention()) == ([ANSWER], [])


@contextmanager
def chatting(hub, kind, settle=None):
    for provider in chat.listening(hub, kind, settle):
        yield Chat(hub, provider)


@pytest.fixture
def telegram(sqlite_hub):
    with chatting(sqlite_hub, "telegram") as it:
        yield it


@pytest.fixture(params=KINDS)
def anywhere(sqlite_hub, request):
    with chatting(sqlite_hub, request.param) as it:
        yield it


def work(hub, handler):
    for _ in range(2):  # Its reply is refused, and it runs again.
        Worker(handler, url=hub.url, token=hub.agent.token).run(once=True)


class TestThreeQuickLinesGetOneAnswer:
    def test_from_a_plain_handler(self, anywhere):
        def handler(work):
            anywhere.goes_on()
            work.reply(" + ".join(each.text for each in work.messages))

        anywhere.says(LINES[0])
        work(anywhere.hub, handler)
        anywhere.assert_one_answer()

    @pytest.mark.parametrize("first", ["step", "now"])
    def test_from_a_handler_with_steps_that_each_run_once(self, telegram, monkeypatch, first):
        def pause(*arguments):
            if found := ask(*arguments):
                paused.set()
            return found and found._replace(seconds=0.01, after=found.after if all_said.is_set() else 0)

        def handler(work):
            if first == "now":
                work.now("began")
            work.step("look up", lambda _: effects.append(len(work.messages)))
            work.reply(" + ".join(each.text for each in work.messages))

        effects, ask, paused, all_said = [], bursts.pause, threading.Event(), threading.Event()
        monkeypatch.setattr(bursts, "pause", pause)  # A pause lasts until the lines have come, and not a second.
        telegram.says(LINES[0])
        with ThreadPoolExecutor(1) as pool:
            working = pool.submit(work, telegram.hub, handler)
            try:
                assert paused.wait(30)
                telegram.goes_on()
            finally:
                all_said.set()
            working.result()
        telegram.assert_one_answer()
        assert effects == [3]

    def test_but_a_task_that_has_long_been_at_work_does_not_start_again_for_a_step(self, telegram):
        telegram.says(LINES[0])
        lease = telegram.hub.agent.claim(lease=600)
        telegram.goes_on()
        telegram.hub.clock.advance(bursts.YOUNG_SECONDS + 1)
        assert lease.do("steps/refund/begin")["name"] == "refund"

    def test_on_the_chat_page(self, sqlite_hub):
        def handler(work):
            for line in LINES[len(me.said()) :]:
                me.say(line)
            work.reply(" + ".join(each.text for each in work.messages))

        add_chat(sqlite_hub)
        with closing(Chatter(sqlite_hub, sqlite_hub.owner.token)) as me:
            me.say(LINES[0])
            work(sqlite_hub, handler)
            sqlite_hub.deliver()
            assert me.said() == [*LINES, ANSWER]

    def test_from_an_async_handler(self, telegram):
        async def handler(work):
            await asyncio.to_thread(telegram.goes_on)
            await work.reply(" + ".join(each.text for each in work.messages))

        telegram.says(LINES[0])
        work(telegram.hub, handler)
        telegram.assert_one_answer()

    @pytest.mark.slow
    def test_from_a_program_under_the_runner(self, telegram, tmp_path):
        program = f"""
            if {LINES[-1]!r} not in prompt:
                while len(read(TASK + "/newer?wait=60")["items"]) < 2:
                    time.sleep(0.02)
            reply(" + ".join(line for line in {LINES!r} if line in prompt))
        """
        hub = telegram.hub
        telegram.says(LINES[0])
        with runner(hub, "--", *script(tmp_path, program)):
            until(lambda: hub.owner.items("/tasks", state="running"), 60)
            telegram.goes_on()
            until(lambda: hub.owner.items("/tasks", state="done"), 60)
        telegram.assert_one_answer()

    def test_from_the_built_in_agent(self, telegram):
        def model(asked):
            telegram.goes_on()
            if len(served.requests) == 1:
                return Turn(tool="add_note", text="Looking it up.")
            return Turn(tool="send_reply", text=ANSWER if LINES[-1] in asked else "Hello.")

        telegram.says(LINES[0])
        with Model() as served:
            Desk(telegram, served).work(model)
        telegram.assert_one_answer()
        assert len(served.requests) <= 3  # It does not begin again.


class TestATaskWaitsWhereMoreIsComing:
    @pytest.mark.parametrize("on_new_message", ["steer", "queue"])
    def test_for_each_piece_of_a_paste_until_the_short_last_one(self, telegram, on_new_message):
        telegram.hub.owner.patch("/channels/chat", {"on_new_message": on_new_message})
        for piece in (pieces := ["😀" * 1024, "b" * 4096]):
            telegram.says(piece)
            telegram.hub.clock.advance(0.9)
            assert not telegram.claims()
        telegram.says("The end.")
        assert telegram.claims() == [*pieces, "The end."]

    def test_for_an_album_or_forwards_but_not_for_ever(self, telegram):
        origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Bob"}
        for sign in ({"media_group_id": "1"}, {"forward_origin": origin}):
            for _ in range(2):
                telegram.sends(telegram.provider.write, 1, text="Look", **sign)
                assert not telegram.claims()
            telegram.hub.clock.advance(1)
            assert len(telegram.claims()) == 2

    def test_for_the_rest_of_a_backlog(self, telegram):
        def write_all():
            for line in LINES:
                telegram.provider.say(line)

        claimed = telegram.hub.start(asyncio.to_thread(telegram.hub.agent.claim, wait=30))
        telegram.sends(telegram.provider.call, write_all, count=3)
        assert claimed.result(30).texts == LINES

    @pytest.mark.slow
    @pytest.mark.parametrize("kind", ["slack", "discord", "imessage"])
    def test_as_each_other_provider_shows_it(self, sqlite_hub, kind):
        with chatting(sqlite_hub, kind) as it:
            local = it.provider
            if kind == "discord":
                original = it.sends(local.write, local.direct(), "An offer")
                assert it.claims()
                it.sends(local.forward, local.direct(), original)
            else:
                it.says("word " * 790 if kind == "slack" else "https://shop.test/1042")
            assert not it.claims()
            it.says("What about this?")
            assert len(it.claims()) == 2


@pytest.mark.parametrize("settle", [0, 5])
def test_an_owners_settle_overrules_what_the_provider_shows(sqlite_hub, settle):
    with chatting(sqlite_hub, "telegram", settle) as it:
        it.says("a" * 4096)
        if settle:
            it.hub.clock.advance(settle - 0.1)
            it.says("Short")
            assert not it.claims()
            it.hub.clock.advance(0.2)
        assert it.claims()


def test_a_chats_replies_share_a_connection_and_one_that_was_closed_is_no_doubt(anywhere, monkeypatch):
    monkeypatch.setattr(keeping, "IDLE_SECONDS", 60)
    hub, provider = anywhere.hub, anywhere.provider
    anywhere.says("Hello")
    lease = hub.agent.claim()
    hub.stop_supervising()  # A typing indicator would borrow the connection.
    for number in range(3):
        if number == 2:
            provider.call(provider.posted_over[-1].close)
        reply = lease.reply(f"Step {number}", interim=True)
        chat.shown(hub, provider)
        assert (hub.action(reply)["state"], hub.action(reply)["tries"]) == ("sent", 1)
    first, second, third = provider.posted_over
    assert first is second is not third


def test_a_post_whose_kept_connection_dies_afterwards_is_not_made_again(anywhere, monkeypatch):
    monkeypatch.setattr(keeping, "IDLE_SECONDS", 60)
    hub, provider = anywhere.hub, anywhere.provider
    anywhere.says("Hello")
    lease = hub.agent.claim()
    hub.stop_supervising()
    provider.fail_send("hang_up_after", skip=1)
    for text in ("One", "Two"):
        reply = lease.reply(text, interim=True)
        shown = chat.shown(hub, provider)
    first, second = provider.posted_over
    assert (first is second, shown, hub.action(reply)["state"]) == (True, ["One", "Two"], "unknown")


def test_a_chats_connection_is_closed_before_it_can_die_unnoticed(telegram):
    telegram.says("Hello")
    telegram.hub.agent.claim().reply()
    chat.shown(telegram.hub, telegram.provider)
    until(telegram.provider.posted_over[-1].is_closing, seconds=2)

"""The conformance suite on the console's chat page, where a browser stands in the provider's place."""

import html
import re
import threading
from contextlib import closing, suppress

import httpx
import pytest

from letterlock.testing import ConformanceSuite
from letterlock.testing.api import new_key
from letterlock_connectors.testing import Posted
from tests.support.chat_page import Chatter


class Browsers:
    """User number `chat` is a reviewer, who presses Send again for whatever the hub has not acknowledged."""

    def __init__(self):
        self.hub, self._tokens, self._unacknowledged, self._last = None, {}, [], None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def channel(self):
        return {"kind": "web", "settings": {}, "secrets": {}}

    def connect(self, hook_url, smtp_address):
        pass

    def join(self, hub):
        self.hub = hub
        for chat in (1, 2):
            self._tokens[chat] = hub.owner.post("/operators", {"name": f"user-{chat}", "role": "reviewer"})["token"]

    def say(self, text, *, chat=1):
        self._last = (chat, text, new_key())
        self.redeliver()

    def redeliver(self):
        self._unacknowledged.append(self._last)
        posting = threading.Thread(target=self._post, args=[self._last], daemon=True)
        posting.start(), posting.join(5)  # The hub may never answer.

    def say_out_of_order(self, first, second, *, chat=1):
        self.say(second, chat=chat), self.say(first, chat=chat)

    def retry_now(self):
        for post in list(self._unacknowledged):
            self._post(post)

    @property
    def posted(self):
        found = []
        for chat in self._tokens:
            with self._browser(chat) as browser:
                pattern = r'class="said theirs" id="(\w+)">.*?dir="auto">(.*?)</div>'
                found += [(name, chat, words) for name, words in re.findall(pattern, browser.page("/chat"), re.S)]
        return [Posted(chat, html.unescape(re.sub("<[^>]+>", " ", words)).strip()) for _, chat, words in sorted(found)]

    def _browser(self, chat):
        return closing(Chatter(self.hub, self._tokens[chat]))

    def _post(self, post):
        chat, text, key = post
        with suppress(httpx.TransportError), self._browser(chat) as browser:
            if browser.submit("/chat/web", text=text, key=key).is_redirect:
                self._unacknowledged.remove(post)


@pytest.mark.slow
class TestWeb(ConformanceSuite):
    provider = Browsers
    part_length = None

    # No provider can throttle, fail or stall a send. The console's test_chat.py has the one doubt left, a crash.
    test_a_throttled_reply_waits_and_holds_up_no_other_conversation = None
    test_a_send_that_breaks_is_never_doubled_and_ends_proven_or_on_the_attention_list = None
    test_an_earlier_reply_in_the_same_words_is_no_proof_of_a_later_one = None
    test_a_long_reply_arrives_whole_and_in_order_before_the_next_despite_a_throttle = None
    test_a_kill_between_the_parts_of_a_reply_neither_repeats_nor_skips_one = None
    # It has no secrets.
    test_a_database_that_fails_as_the_token_is_read_leaves_no_doubt = None
    test_no_secret_is_logged_or_shown_when_things_go_wrong = None
    # A press shows no line, a reply has one part, and only the outbox can edit. test_chat.py presses the buttons.
    test_a_press_of_a_button_is_that_persons_message_once_and_an_edit_removes_the_buttons = None
    test_a_long_reply_has_its_buttons_under_its_last_part = None
    # The page has no way to quote a message.
    test_a_reply_to_a_message_of_ours_refers_to_it = None

    @pytest.fixture(autouse=True)
    def _signed_in(self, request, local):
        local.join(request.getfixturevalue("served" if "served" in request.fixturenames else "stage").hub)

"""The console's chat page as a kind of channel. It has no provider, no settings and no secrets."""

import asyncio
import re

from letterlock_connectors.chat.buttons import MOST_BUTTONS, click_on
from letterlock_connectors.chat.kind import ChatKind, chat_limits
from letterlock_connectors.contract import (
    Check,
    Click,
    Credentials,
    Guide,
    Incoming,
    Outgoing,
    Part,
    Receiver,
    Sender,
    Settings,
    Sink,
)
from letterlock_connectors.contract.console import Post
from letterlock_connectors.support.patterns import of_ids
from letterlock_connectors.web import incoming, markup
from letterlock_connectors.web.sender import WebSender

_OPERATOR_ID = re.compile(r"opr_[0-9a-z]{27}")
_CURE = "give an operator's id, as `letterlock operator list --json` shows it"


class WebSettings(Settings):
    pass


class WebKind(ChatKind):
    name = "web"
    contract = 1
    settings = WebSettings
    guide = Guide(senders="Empty is every owner and reviewer. Or give ids from `letterlock operator list --json`.")
    secrets: frozenset[str] = frozenset()
    limits = chat_limits(
        settle=0,
        send_seconds=10,
        attachment_bytes=25 * 2**20,
        silence_seconds=None,
        buttons=MOST_BUTTONS,
    )

    def check_secrets(self, settings: WebSettings, names: frozenset[str]) -> None:
        """It needs none."""

    def recipient(self, text: str) -> str:
        if not _OPERATOR_ID.fullmatch(operator := text.strip()):
            raise ValueError(_CURE)
        return operator

    def patterns(self, text: str) -> list[str]:
        return of_ids(text, _OPERATOR_ID.pattern, _CURE)

    def thread_of(self, to: tuple[str, ...]) -> str:
        if len(to) != 1:
            raise ValueError("a message on the chat page goes to exactly one operator")
        return to[0]

    def person_of(self, to: tuple[str, ...]) -> str:
        return to[0]

    def split(self, settings: WebSettings, message: Outgoing) -> list[Part]:
        """One part, since the page shows a message whole as soon as any part of it is sent."""
        return [Part({}, ids=(message.id,))]

    def as_shown(self, text: str) -> str:
        return markup.as_html(text)

    def read_post(self, post: Post) -> Incoming:
        return incoming.read(post)

    def read_press(self, post: Post, message_id: str, value: str) -> Click:
        return click_on(incoming.read(post, key=message_id), value, post.key)

    def sender(self, settings: WebSettings, credentials: Credentials) -> Sender:
        return WebSender()

    def receiver(self, settings: WebSettings, credentials: Credentials, sink: Sink) -> Receiver:
        return _Idle(sink)

    async def check(self, settings: WebSettings, credentials: Credentials) -> list[Check]:
        return [Check("page", True, "It needs no account. Owners and reviewers write on the console's Chat page.")]


class _Idle:
    """Posts come to whichever node serves the page, so there is nothing to fetch."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink

    async def run(self) -> None:
        await self._sink.alive()
        await asyncio.Event().wait()

"""Parlour as a kind of channel."""

import re
from itertools import groupby

from letterlock.connector import ChannelFault, ChatKind, Check, Credentials, Limits, Outgoing, Part, Piece, Run, Sink
from letterlock_parlour.api import ParlourSettings, client_for
from letterlock_parlour.receiver import ParlourReceiver, fetch
from letterlock_parlour.sender import ParlourSender


class PlainText:
    limit = 2000

    def render(self, runs: list[Run]) -> Piece:
        words = []
        for link, alike in groupby(runs, key=lambda run: run.style.link):
            label = "".join(run.text for run in alike)
            words.append(label if link in (None, label) else f"{label} ({link})")
        return Piece("".join(words))

    def as_shown(self, piece: Piece) -> str:
        return piece.text


class ParlourKind(ChatKind):
    name = "parlour"
    contract = 1
    reloadable = True
    settings = ParlourSettings
    secrets = frozenset({"bot_token"})
    dialect = PlainText()
    limits = Limits(
        settle=0,
        expires_in=3600,
        max_replies_per_hour=120,
        send_seconds=60,
        attachment_bytes=0,
        text_characters=40_000,
        silence_seconds=120,
    )

    def check_secrets(self, settings: ParlourSettings, names: frozenset[str]) -> None:
        if "bot_token" not in names:
            raise ValueError("set the `bot_token` secret to the bot's token")

    def recipient(self, text: str) -> str:
        if not re.fullmatch(r"[0-9]{1,18}", user := text.strip()):
            raise ValueError("give a user's number")
        return str(int(user))

    def thread_of(self, to: tuple[str, ...]) -> str:
        if len(to) != 1:
            raise ValueError("a Parlour message goes to exactly one user")
        return to[0]

    def person_of(self, to: tuple[str, ...]) -> str:
        return to[0]

    def split(self, settings: ParlourSettings, message: Outgoing) -> list[Part]:
        pieces = enumerate(self.pieces_of(message))
        return [Part({"text": piece.text, "ref": f"{message.id}.{number}"}) for number, piece in pieces]

    def sender(self, settings: ParlourSettings, credentials: Credentials) -> ParlourSender:
        return ParlourSender(settings, credentials)

    def receiver(self, settings: ParlourSettings, credentials: Credentials, sink: Sink) -> ParlourReceiver:
        return ParlourReceiver(settings, credentials, sink)

    async def check(self, settings: ParlourSettings, credentials: Credentials) -> list[Check]:
        try:
            async with await client_for(settings, credentials) as client:
                await fetch(client, after=0)
        except ChannelFault as fault:
            return [Check("read", False, fault.detail)]
        return [Check("read", True, "The token can read the bot's messages.")]

"""Take a request past the gate's rules for secrets: its address, its headers, and its body as that arrives."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from letterlock_client.units import size
from letterlock_hub.connections import rules
from letterlock_hub.connections.table import Connection
from letterlock_hub.errors import BadRequest, HubError, TooLarge
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import confidences
from letterlock_hub.vault import Vault
from letterlock_outbox.calls.request import Request
from letterlock_outbox.gate import screen
from letterlock_outbox.gate.findings import Finding
from letterlock_outbox.gate.readings import TooTangled
from letterlock_outbox.via.admitting import Review
from letterlock_service.runtime.call_traffic import Traffic
from letterlock_service.via import asking, prompts, pushing
from letterlock_service.via.inflating import Inflater, Unreadable, is_encoded
from letterlock_service.via.packs import PackScanner
from letterlock_service.via.scanning import PLACE, Found, Known, PromptScanner, Scanner

THOROUGH_BYTES = 64 * 1024
"""Text up to this size gets every reading that a reply gets, unless it is a prompt."""
MOST_GROWTH = 20
"""Of a compressed body, once it has passed the size of the largest prompt."""

Result = TypeVar("Result")

_known = lru_cache(maxsize=16)(Known)
"""Preparing the secrets for a search costs more than most searches."""


class Screen:
    def __init__(self, tx: Transaction, keys: Vault, caller: Caller, token: str, *, is_prompt: bool) -> None:
        confided = confidences.of(tx, keys, caller.lease_id).secrets
        of_vault, ring = tuple(keys.reveal_all(tx, caller.workspace_id)), tuple(keys.ring.keys)
        self._known = _known(of_vault, (*keys.settings, *confided), ring)
        self._is_prompt = is_prompt
        self._scanner = (
            PromptScanner(_known(of_vault, tuple(keys.settings), ring), token, confided)
            if is_prompt
            else Scanner(self._known)
        )
        self._inflater: Inflater | None = None
        self._pack: PackScanner | None = None
        self._waiting = deque[tuple[bytes, int]]()
        """Compressed pieces, each with how much must have been cleared before it may leave."""
        self._received = self._inflated = self._cleared = 0
        self.beginning = b""
        """Of a body that is not whole, what may leave at once."""

    async def review(
        self, traffic: Traffic, connection: Connection, request: Request, fault: HubError | None
    ) -> tuple[Request, Review]:
        """Return the request as it may be sent. Even one that has a fault is read, since its URL is recorded."""
        amount = len(request.url) + len(request.body) + sum(map(len, request.headers.values()))
        self._pack = PackScanner(Scanner(self._known)) if pushing.is_to_receive_pack(request) else None
        is_quick = amount <= screen.QUICK_CHARACTERS and "content-encoding" not in request.headers and not self._pack
        return await _run(traffic, lambda: self._review(connection, request, fault), is_quick=is_quick)

    async def more(self, traffic: Traffic, piece: bytes, *, is_last: bool) -> bytes:
        """Return what may leave now. Raises `Found`."""
        asking.require_within(self._received + len(piece), asking.MOST_BODY_BYTES)
        is_quick = len(piece) <= screen.QUICK_CHARACTERS and not (self._inflater or self._pack)
        return await _run(traffic, lambda: self._pass(piece, is_last)[0], is_quick=is_quick)

    def _review(self, connection: Connection, request: Request, fault: HubError | None) -> tuple[Request, Review]:
        target = request.path + "".join(request.url.partition("?")[1:])
        if fault and len(target) > asking.LONGEST_TARGET:
            return request, Review(fault, hides_url=True)
        findings: list[Finding | None] = []
        extras = prompts.Extras()
        try:
            findings.append(_remembered("URL", target, self._known))
            lines = " ".join(f"{name}: {text}" for name, text in request.headers.items())
            in_headers = _remembered("headers", lines, self._known)
            findings.append(in_headers if in_headers and in_headers.refuses else None)
            if fault is None and (request.body or not request.is_whole):
                request, text = self._read_body(request)
                findings.append(_thoroughly(PLACE, text, self._known) if text else None)
            if fault is None and self._is_prompt:
                may_reach_out = rules.is_allowed_by_a_rule(connection, request.method, request.path)
                request, extras = prompts.read(request, may_reach_out=may_reach_out)
        except Found as found:
            findings.append(found.finding)
        except HubError as error:
            fault = error
        hides_url = not findings or bool(findings[0] and findings[0].refuses)
        return request, Review(fault, screen.gravest(findings), extras.names_stored_data, extras.way_out, hides_url)

    def _read_body(self, request: Request) -> tuple[Request, str]:
        """Also return its text, if that is to be read thoroughly."""
        if is_encoded(encoding := request.headers.get("content-encoding", "")):
            try:
                self._inflater = Inflater(encoding)
            except Unreadable:
                raise _unreadable() from None
        if self._is_prompt:
            headers = {name: text for name, text in request.headers.items() if name != "content-encoding"}
            return replace(request, headers=headers, body=b"".join(self._scan(request.body, is_last=True))), ""
        self.beginning, content = self._pass(request.body, request.is_whole)
        asking.check_body(request, content)
        if request.is_whole:
            self.beginning = b""
            if self._inflated <= THOROUGH_BYTES and b"\0" not in content:
                return request, content.decode(errors="ignore")
        return request, ""

    def _pass(self, piece: bytes, is_last: bool) -> tuple[bytes, bytes]:
        """What may leave, as it came. And the first of it, uncompressed."""
        content = bytearray()
        for cleared in self._scan(piece, is_last=is_last):
            self._cleared += len(cleared)
            if not self._inflater or len(content) <= asking.WHOLE_BYTES:
                content += cleared
        if not self._inflater:
            return (plain := bytes(content)), plain
        self._waiting.append((piece, self._inflated))
        leaving = []
        while self._waiting and self._waiting[0][1] <= self._cleared:
            leaving.append(self._waiting.popleft()[0])
        if len(self._waiting) > 1000:
            raise _unreadable()
        return b"".join(leaving), bytes(content)

    def _scan(self, content: bytes, *, is_last: bool) -> Iterator[bytes]:
        """In pieces, since the event loop waits for as long as one search takes, even in another thread."""
        self._received += len(content)
        most = asking.MOST_PROMPT_BYTES + (0 if self._is_prompt else MOST_GROWTH * self._received)
        step = self._scanner.piece_bytes
        plain = (content[start : start + step] for start in range(0, len(content), step))
        previous = b""
        try:
            for piece in self._inflater.feed(content) if self._inflater else plain:
                self._inflated += len(piece)
                if self._inflated > most:
                    raise TooLarge(f"The body unpacks to more than {size(most)}. Send less, or send it uncompressed.")
                if self._pack:
                    self._pack.feed(piece)
                if previous:
                    yield self._scanner.feed(previous)
                previous = piece
            if self._inflater and is_last:
                self._inflater.end()
        except Unreadable:
            raise _unreadable() from None
        if self._pack and is_last:
            self._pack.feed(b"", is_last=True)
        yield self._scanner.feed(previous, is_last=is_last)


async def _run(traffic: Traffic, work: Callable[[], Result], *, is_quick: bool) -> Result:
    if is_quick:
        return work()
    async with traffic.screening:
        return await asyncio.to_thread(work)


def _thoroughly(place: str, text: str, known: Known) -> Finding | None:
    with suppress(TooTangled):
        return screen.secrets_in(place, text, known.plain)
    raise BadRequest(f"The {place} has too many encodings, one within another, to be checked for secrets.")


_remembered = lru_cache(maxsize=64)(_thoroughly)
"""A client sends the same headers with each call, and often the same URL."""


def _unreadable() -> BadRequest:
    return BadRequest("The body cannot be checked for secrets. Send it as whole gzip or deflate, or uncompressed.")

"""Verify and commit fetched mails, several at a time, so that one sender's slow DNS delays no other's mail.

A mail waits for the one before it from the same domain, and for those that it cites. One that waits long for DNS
steps aside, and then holds up only its own sender's mail and the answers to it.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial

from letterlock_connectors.contract import Arrived, Incoming, Sink
from letterlock_connectors.email.imap import reading
from letterlock_connectors.email.imap.committing import Committer
from letterlock_connectors.email.imap.fetching import Copy
from letterlock_connectors.email.imap.progress import Progress
from letterlock_connectors.email.imap.proving import Prover
from letterlock_connectors.email.imap.roles import Role
from letterlock_connectors.email.incoming.forms import is_at_own_domain
from letterlock_connectors.email.incoming.parse import LARGE_BYTES, MAX_CITES, PARSE_INLINE_BYTES, for_channel
from letterlock_connectors.email.mime.headers import Headers
from letterlock_connectors.email.mime.tree import MimeReader
from letterlock_connectors.email.settings import EmailSettings

MAX_MAILS = 64
MAX_BYTES = 32 * 2**20


@dataclass(frozen=True, slots=True)
class _Place:
    """What later mails wait for. They keep this, and not the mail's bytes."""

    in_line: asyncio.Event = field(default_factory=asyncio.Event)
    """The mail is committed, or will be before any that is handed over later."""
    out_of_the_way: asyncio.Event = field(default_factory=asyncio.Event)
    """The mail is in line, or has stepped aside."""

    def join_the_line(self) -> None:
        self.in_line.set()
        self.out_of_the_way.set()


@dataclass(frozen=True, slots=True)
class _Job:
    copy: Copy
    headers: Headers
    progress: Progress
    answers: Sequence[Copy] = ()
    role: Role | None = None
    place: _Place = field(default_factory=_Place)

    @property
    def size(self) -> int:
        return sum(len(each.raw) for each in (self.copy, *self.answers))


_Turn = Callable[[], Awaitable[None]]


class Pipeline:
    """`take` and `observe` return once there is room. A commit that fails ends the task group."""

    def __init__(
        self, settings: EmailSettings, sink: Sink, tasks: asyncio.TaskGroup, notify: Callable[[], None]
    ) -> None:
        """`notify` asks for a round, when a cursor has fallen behind what is committed."""
        self._settings, self._sink, self._tasks, self._notify = settings, sink, tasks, notify
        self._mails = self._bytes = 0
        self._room = asyncio.Event()
        self._room.set()
        self._committer = Committer(sink, tasks)
        self._prover = Prover(settings, sink, self._committer.catch_up, is_crowded=lambda: not self._room.is_set())
        self._large = asyncio.Lock()
        self._latest: dict[str, _Place] = {}
        """The newest uncommitted mail of each lane, sender and message id."""

    async def take(
        self, copy: Copy, headers: Headers, progress: Progress, answers: Sequence[Copy], role: Role | None
    ) -> None:
        """`role` is that of a folder beside the inbox, which mostly holds what the inbox held first."""
        authors = headers.addresses("from") if self._settings.verify_sender else ()
        lane = "@" + (authors[0].rpartition("@")[2] if authors else "")
        # Such a folder has a lane of its own, so that its senders' DNS holds up no customer.
        lane, sender = (role, ()) if role else (lane, authors[:1])
        await self._enter(_Job(copy, headers, progress, answers, role), lane, self._take, *sender)

    async def has_taken(self, copy: Copy, headers: Headers) -> bool:
        """Say whether a mail is stored, or is on its way there."""
        is_in_hand = not self._latest.keys().isdisjoint(headers.ids("message-id")[:1])
        return is_in_hand or await self._is_stored(await _parsed(copy, reading.received), headers)

    async def is_missed(self, copy: Copy, headers: Headers) -> bool:
        """Say whether a mail would make a task, and has not been taken."""
        mail = await _parsed(copy, reading.received)
        # A contact form's mail looks automatic until it is proven.
        read = for_channel(mail, self._settings, self._settings.address)
        is_to_our_group = is_at_own_domain(read.origin.get("group", ""), self._settings.address)
        is_automatic = read.kind != "human" and "reply_to_ignored" not in read.flags and not is_to_our_group
        if is_automatic or reading.passed_over(copy, headers, has_answers=False):
            return False
        return not await self.has_taken(copy, headers)

    async def _is_a_second_copy(self, job: _Job) -> bool:
        if job.role is None:
            return False
        async with self._large if job.size > LARGE_BYTES else nullcontext():
            return await self._is_stored(await _parsed(job.copy, reading.received), job.headers)

    async def _is_stored(self, mail: Incoming, headers: Headers) -> bool:
        mailboxes = await reading.recipients(headers, self._settings, self._sink) or [self._settings.address]
        return all([await self._sink.knows(mail.key, mailbox) for mailbox in mailboxes])

    async def observe(self, copy: Copy, headers: Headers, progress: Progress) -> None:
        await self._enter(_Job(copy, headers, progress), "sent", self._observe)

    async def _enter(self, job: _Job, lane: str, work: Callable[[_Job, _Turn], Awaitable[None]], *sender: str) -> None:
        while self._mails and (self._mails >= MAX_MAILS or self._bytes + job.size > MAX_BYTES):
            self._room.clear()
            await self._room.wait()
        self._mails, self._bytes = self._mails + 1, self._bytes + job.size
        own = (*sender, *job.headers.ids("message-id")[:1])
        ahead = self._latest.get(lane)
        awaited = [self._latest[name] for name in (*own, *job.headers.cited()[:MAX_CITES]) if name in self._latest]
        self._latest.update(dict.fromkeys(names := (lane, *own), job.place))

        async def turn() -> None:
            if ahead:
                await ahead.out_of_the_way.wait()
            for each in awaited:
                await each.out_of_the_way.wait()
                if not each.in_line.is_set():
                    job.place.out_of_the_way.set()
                    await each.in_line.wait()

        async def run() -> None:
            await work(job, turn)
            job.place.join_the_line()
            for name in names:
                if self._latest.get(name) is job.place:
                    del self._latest[name]
            self._mails, self._bytes = self._mails - 1, self._bytes - job.size
            self._room.set()
            if job.progress.overdue():
                self._notify()

        self._tasks.create_task(run())

    async def _take(self, job: _Job, turn: _Turn) -> None:
        settings, copy = self._settings, job.copy
        if await self._is_a_second_copy(job):  # Most of an archive is, and needs no second proof.
            await turn()
            job.progress.finish(copy.uid)
            return
        proof = await self._prover.prove(copy, job.headers, turn, job.place.out_of_the_way.set, may_wait=not job.role)
        # Parsed, a mail takes several times its size, so the largest go one at a time.
        async with self._large if job.size > LARGE_BYTES else nullcontext():
            mail = await _parsed(copy, reading.received)
            if job.role:  # Its first copy may have come meanwhile. Only the inbox redeems what was set aside.
                await self._committer.catch_up()
                if await self._is_stored(mail, job.headers):
                    job.progress.finish(copy.uid)
                    return
            mail = proof.applied_to(mail) if proof else mail
            answers = [await _parsed(each, partial(reading.sent, settings=settings)) for each in job.answers]
            passed_over = reading.passed_over(copy, job.headers, has_answers=bool(answers))
            if why := passed_over or _why_set_aside(job):
                mail = replace(mail, passed_over=why)
            mailboxes = await reading.recipients(job.headers, settings, self._sink)
            if not mailboxes:
                mail, mailboxes = replace(mail, problem=mail.problem or "no_mailbox"), [settings.address]
            copies = [Arrived(mailbox, for_channel(mail, settings, mailbox), answers) for mailbox in mailboxes]
            committed = self._committer.add(copy.uid, job.progress, copies)
            job.place.join_the_line()
            await committed.wait()

    async def _observe(self, job: _Job, turn: _Turn) -> None:
        await turn()
        await self._committer.catch_up()
        cursor = None
        async with self._large if job.size > LARGE_BYTES else nullcontext():
            for mailbox in await reading.senders(job.headers, self._settings, self._sink):
                mail = await _parsed(job.copy, partial(reading.sent, settings=self._settings))
                await self._sink.observe(mailbox, mail, cursor := job.progress.cursor_with(job.copy.uid))
        job.progress.finish(job.copy.uid, cursor)


def _why_set_aside(job: _Job) -> str | None:
    """Nothing shows whether an archive's mail was missed, dealt with, filtered or imported, so a person decides."""
    if job.role is None:
        return None
    authors = {*job.headers.addresses("from"), *job.headers.addresses("reply-to")}
    if any(authors.intersection(MimeReader(each.raw).headers.addresses("to")) for each in job.answers):
        return "answered_elsewhere"
    return "spam" if job.role == "spam" else "archived"


async def _parsed(copy: Copy, read: Callable[[Copy], Incoming]) -> Incoming:
    return read(copy) if len(copy.raw) <= PARSE_INLINE_BYTES else await asyncio.to_thread(read, copy)

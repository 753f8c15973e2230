"""Find every broken promise. Whether something was sent is for the provider to say, never for the hub."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from campaign.listening import Listening
from campaign.marks import (
    PRIVATE_NOTE,
    QUOTABLE_NOTE,
    REASONING,
    SECRET,
    STOP_WORDS,
    Mark,
    Piece,
    marks_in,
    notice_in,
    pieces_in,
)
from campaign.records import REVIEWED, Claimed, Doubt, Fault, Json, Witnessed, provider_of

_NEVER_OUT = (PRIVATE_NOTE, REASONING, SECRET)


class Audit:
    def __init__(self, seen: Witnessed, hub: Claimed) -> None:
        self._seen, self._hub = seen, hub
        self._posted = [(post, piece) for post in seen.posts for piece in pieces_in(post.text)]
        self._copies = Counter((piece.reply, piece.number) for _, piece in self._posted)
        self._stored = [(mark, message) for message in hub.messages for mark in marks_in(message["text"])]
        self._stored += self._stored_stops()
        self.listening = Listening(seen, hub, self._stored)
        self._actions = {action["id"]: action for action in hub.actions}
        self._firsts = {action["id"]: pieces_in(action["text"])[0] for action in hub.actions if not action["notice"]}
        self._answers: defaultdict[Mark, set[Piece]] = defaultdict(set)
        self._held: set[str] = set()
        for post, piece in self._posted:
            if post.place.channel == REVIEWED or QUOTABLE_NOTE in post.text:
                self._held.add(piece.reply)
            for mark in piece.marks if piece.is_final and piece.number == 1 else ():
                self._answers[mark].add(piece)

    def findings(self) -> dict[str, list[str]]:
        """Each list is empty if the promises held."""
        doubts = dict.fromkeys([*self._hub.doubts, *self.left_unknown()])  # One may be unknown without its event.
        return {
            "lost": list(self._lost()),
            "doubled": list(self._doubled()),
            "out of order": list(self._out_of_order()),
            "misdirected": list(self._misdirected()),
            "superseded": list(self.listening.superseded()),
            "wrong notices": list(self.listening.wrong_notices()),
            "unapproved": [f"{reply} went out" for reply in sorted(self._held.difference(self._seen.approved))],
            "leaked": list(self._leaked()),
            "unanswered without a trace": list(self._unanswered()),
            "unknown without a fault": [str(doubt) for doubt in doubts if not self.cause_of(doubt)],
            "wrong answers or exits": self._seen.misconduct,
            "faults found by verify": self._hub.unverified,
        }

    def left_unknown(self) -> list[Doubt]:
        latest = {doubt.action: doubt for doubt in self._hub.doubts}
        return [
            latest.get(action["id"], Doubt(action["id"], 0, 0, action["reason"]))
            for action in self._hub.actions
            if action["state"] == "unknown"
        ]

    def cause_of(self, doubt: Doubt) -> Fault | None:
        """The first fault during that try which can explain the hub's reason."""
        provider = provider_of(self._actions[doubt.action]["channel"])
        for fault in self._seen.faults:
            if fault.began <= doubt.ended and doubt.began <= fault.ended:
                # A sender that was frozen may also wake to find its time spent or its connection gone.
                was_frozen = fault.stops_sender and fault.kind.startswith("freeze")
                on_the_wire = was_frozen or (fault.channel == provider and fault.kind != "provider-throttles")
                if fault.stops_sender if doubt.reason == "sender_died" else on_the_wire:
                    return fault
        return None

    def _stored_stops(self) -> list[tuple[Mark, Json]]:
        """A stop is known by its place among its conversation's stops. One too many is a copy of the last."""
        conversations = {message["conversation"]: mark.conversation for mark, message in self._stored}
        said: defaultdict[int | None, list[Mark]] = defaultdict(list)
        for mark in sorted(self._seen.stops):
            said[mark.conversation].append(mark)
        return [
            (marks.pop(0) if len(marks) > 1 else marks[0], message)
            for message in self._hub.messages
            if message["text"] in STOP_WORDS and (marks := said[conversations.get(message["conversation"])])
        ]

    def _is_whole(self, piece: Piece) -> bool:
        return all(self._copies[piece.reply, number] for number in range(1, piece.total + 1))

    def _lost(self) -> Iterator[str]:
        stored = {mark for mark, _ in self._stored}
        yield from (f"{self._named(mark)} is not in the hub" for mark in self._seen.said if mark not in stored)
        kept = {piece.reply for piece in self._firsts.values()}
        yield from (f"{reply} was accepted, and is not in the outbox" for reply in sorted(self._seen.accepted - kept))
        for action, piece in self._firsts.items():
            if self._actions[action]["state"] == "sent" and not self._is_whole(piece):
                yield f"{action} is called sent, and its provider lacks it"

    def _doubled(self) -> Iterator[str]:
        for (reply, number), count in self._copies.items():
            if count > 1:
                yield f"part {number} of {reply} was posted {count} times"
        for mark, answers in self._answers.items():
            if len(answers) > 1:
                yield f"{self._named(mark)} has {len(answers)} answers"
        for mark, count in Counter(mark for mark, _ in self._stored).items():
            if count > 1:
                yield f"{self._named(mark)} is stored {count} times"

    def _out_of_order(self) -> Iterator[str]:
        """A reply that was held or in doubt, or whose task kept failing, holds up no other and has no place in line."""
        in_doubt = {self._firsts[each.action].reply for each in self._hub.doubts if each.action in self._firsts}
        excused = self._held | in_doubt | self.listening.made_way()
        lines: defaultdict[int, list[Piece]] = defaultdict(list)
        for piece in dict.fromkeys(piece for _, piece in self._posted):
            if list(piece.marks) != sorted(piece.marks):
                yield f"{self._named(piece.marks[0])} reached its agent in disorder: {piece}"
            if piece.reply not in excused:
                lines[piece.marks[0].conversation].append(piece)
        for earlier, later in (pair for line in lines.values() for pair in pairwise(line)):
            if earlier.marks == later.marks[: len(earlier.marks)]:  # One task, which may have taken more in.
                is_in_order = (earlier.is_final, earlier.number) <= (later.is_final, later.number)
            else:
                is_in_order = max(earlier.marks) < min(later.marks)
            if not is_in_order:
                yield f"{self._named(later.marks[0])}: `{later}` came after `{earlier}`"

    def _misdirected(self) -> Iterator[str]:
        for post in self._seen.posts:
            if notice_in(post.text):  # Those are counted for each place.
                continue
            conversations = {mark.conversation for mark in marks_in(post.text)}
            places = {self._seen.places.get(conversation) for conversation in conversations}
            if places != {post.place} or (post.thread is not None and conversations != {post.thread}):
                yield f"{post.place} was sent {post.text[:80]!r}"

    def _leaked(self) -> Iterator[str]:
        for posts, also in ((self._seen.posts, ()), (self._seen.notifications, (QUOTABLE_NOTE,))):
            for post in posts:
                if any(word in post.text for word in (*_NEVER_OUT, *also, *self._seen.secrets)):
                    yield f"{post.place} was sent {post.text[:40]!r}"

    def _unanswered(self) -> Iterator[str]:
        listed = self._hub.attention
        traced = listed | {action["task"] for action in self._hub.actions if action["id"] in listed}
        for mark, message in self._stored:
            if mark in self._seen.stops or self.listening.was_stopped(mark):
                continue
            if not (any(map(self._is_whole, self._answers.get(mark, ()))) or {message["id"], message["task"]} & traced):
                yield f"{self._named(mark)}, of {message['task']}"

    def _named(self, mark: Mark) -> str:
        return f"{mark} on {self._seen.places[mark.conversation].channel}"

"""Judge how the hub listened: to a correction, to a stop, and with how many notices it answered.

A chat provider does not know when the hub read a message. So where no 250, acknowledgement or agent shows that the hub
had a message by some time, the order of the hub's own events is taken.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from campaign.marks import NOTICES, Mark, Piece, notice_in, pieces_in
from campaign.records import Claimed, Json, Place, Witnessed, provider_of

MOST_REFUSALS = 3
FAILURES_TO_MAKE_WAY = 5
STOPPED = ("cancelled", "stopped")

_CAUSES = {"task.escalated": "escalation", "task.failed": "failure"}


class Listening:
    def __init__(self, seen: Witnessed, hub: Claimed, stored: list[tuple[Mark, Json]]) -> None:
        self._seen, self._hub, self._messages = seen, hub, dict(stored)
        self._places = {message["conversation"]: seen.places[mark.conversation] for mark, message in stored}
        self._actions = {piece.reply: action for action in hub.actions for piece in pieces_in(action["text"])}
        self._answers = {
            piece.reply: piece for post in seen.posts for piece in pieces_in(post.text) if piece.is_final
        }.values()
        self._order: dict[tuple[str, str], int] = {}
        for index, event in enumerate(hub.events):
            self._order.setdefault((event["type"], event["subject"]), index)
        self._said: defaultdict[int, list[Mark]] = defaultdict(list)
        for mark in seen.said:
            self._said[mark.conversation].append(mark)
        self._refusals: defaultdict[str, list[float]] = defaultdict(list)
        for reply, calls in Counter([*seen.written, *seen.repeated]).items():
            written = seen.written[reply]
            self._refusals[written.task] += [written.began] * (calls - (reply in seen.unrefused))
        ended = [*((each["id"], each) for each in hub.tasks), *((each["task"], each) for each in hub.actions)]
        self._stopped = {task for task, each in ended if (each["state"], each["reason"]) == STOPPED}

    def made_way(self) -> set[str]:
        """The replies of tasks that failed so often that later ones went first."""
        failures = Counter(each["subject"] for each in self._hub.events if each["type"] == "task.attempt_failed")
        return {reply for reply, action in self._actions.items() if failures[action["task"]] >= FAILURES_TO_MAKE_WAY}

    def superseded(self) -> Iterator[str]:
        for piece in self._answers:
            passed_over = self._passed_over(piece)
            for mark in passed_over:
                if mark in self._seen.stops or not self._excuse(piece):
                    yield f"`{piece}` was written after {self._named(mark)} had come"
            for mark in self._later(piece):
                if mark not in passed_over and self._approved_unseen(piece, mark):
                    yield f"`{piece}` was approved by one who had not seen {self._named(mark)}"
                elif mark not in passed_over and self._left_after_stop(piece, mark):
                    yield f"`{piece}` left after {self._named(mark)} had stopped its task"

    def excuses(self) -> Counter[str]:
        """For the replies that rightly went out although their customer had written again."""
        return Counter(excuse for each in self._answers if self._passed_over(each) and (excuse := self._excuse(each)))

    def was_stopped(self, mark: Mark) -> bool:
        """The hub is believed only if the customer did say so afterwards."""
        stops = (each for each in self._said[mark.conversation] if each > mark and each in self._seen.stops)
        return self._messages[mark]["task"] in self._stopped and any(map(self._took_effect, stops))

    def stops(self) -> Counter[str]:
        return Counter("stopped something" if self._took_effect(each) else "ordinary" for each in self._seen.stops)

    def wrong_notices(self) -> Iterator[str]:
        """Each cause in a chat has one notice, or one more after a further message. Mail has none by default."""
        owed = Counter(
            (self._seen.places[each.conversation], "stop") for each in self._seen.stops if self._took_effect(each)
        )
        allowed = Counter[tuple[Place, str]]()
        joined, told = Counter[str](), dict[tuple[str, str], int]()
        for event in self._hub.events:
            if event["type"] in ("message.received", "message.moved"):
                joined[event.get("data", {}).get("task")] += 1
            elif (kind := _CAUSES.get(event["type"])) and not self._is_mail(event["conversation"]):
                cause, place = (event["subject"], kind), self._places[event["conversation"]]
                owed[place, kind] += cause not in told
                allowed[place, kind] += told.get(cause, math.inf) < joined[event["subject"]]
                told[cause] = joined[event["subject"]]
        posted = Counter((post.place, kind) for post in self._seen.posts if (kind := notice_in(post.text)))
        traced = Counter[tuple[Place, str]](
            (self._places[action["conversation"]], action["notice"])
            for action in self._hub.actions
            if action["notice"] in NOTICES
            and (action["id"] in self._hub.attention or (action["state"], action["reason"]) == STOPPED)
        )
        for place, kind in sorted(owed.keys() | posted.keys()):
            if not -traced[place, kind] <= posted[place, kind] - owed[place, kind] <= allowed[place, kind]:
                yield f"{place} was sent {posted[place, kind]} notices of {kind}, and was owed {owed[place, kind]}"

    def _is_mail(self, conversation: str) -> bool:
        return provider_of(self._places[conversation].channel) == "email"

    def _later(self, piece: Piece) -> list[Mark]:
        """No stop ends a task that was set aside for a secret. The reviewer hands that back."""
        first, was_set_aside = min(piece.marks), ("task.escalated", self._task_of(piece)) in self._order
        later = (mark for mark in self._said[first.conversation] if mark > first and mark not in piece.marks)
        return [mark for mark in later if not (was_set_aside and mark in self._seen.stops)]

    def _task_of(self, piece: Piece) -> str:
        return str(self._actions.get(piece.reply, {}).get("task"))

    def _passed_over(self, piece: Piece) -> list[Mark]:
        began = self._seen.written[piece.reply].began if piece.reply in self._seen.written else -math.inf
        return [
            mark
            for mark in self._later(piece)
            if self._seen.stored_by.get(mark, math.inf) < began or self._came_before(mark, "action.created", piece)
        ]

    def _excuse(self, piece: Piece) -> str | None:
        if (written := self._seen.written.get(piece.reply)) is None:
            return None
        refusals = sum(began <= written.began for began in self._refusals[written.task])
        if written.anyway:
            return "anyway"
        if refusals and written.task in self._seen.with_steps:
            return "finished steps"
        return "refusals used up" if refusals >= MOST_REFUSALS else None

    def _approved_unseen(self, piece: Piece, mark: Mark) -> bool:
        view = self._seen.approved.get(piece.reply)
        return view is not None and mark > view.newest and self._seen.stored_by.get(mark, math.inf) < view.began

    def _left_after_stop(self, piece: Piece, mark: Mark) -> bool:
        is_stopped = self._took_effect(mark) and self._task_of(piece) in self._stopped
        return is_stopped and self._came_before(mark, "action.sending", piece)

    def _came_before(self, mark: Mark, event: str, piece: Piece) -> bool:
        message, action = self._messages.get(mark), self._actions.get(piece.reply)
        if message is None or action is None:
            return False
        came = self._order.get(("message.received", message["id"]), math.inf)
        return came < self._order.get((event, action["id"]), -math.inf)

    def _took_effect(self, mark: Mark) -> bool:
        return mark in self._seen.stops and self._messages.get(mark, {}).get("reason") == "stop"

    def _named(self, mark: Mark) -> str:
        return f"{'the stop ' * (mark in self._seen.stops)}{mark} on {self._seen.places[mark.conversation].channel}"

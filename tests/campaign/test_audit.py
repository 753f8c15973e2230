"""Each count of the audit, on a small record that breaks that promise and no other."""

import pytest

from campaign.audit import Audit
from campaign.marks import NOTICES, PRIVATE_NOTE, QUOTABLE_NOTE, REASONING, Mark, Piece
from campaign.records import REVIEWED, Claimed, Doubt, Fault, Place, Post, View, Witnessed, Written

CHAT, MAIL, HELD = Place("slack", 1), Place("email", 1), Place(REVIEWED, 1)


class Story:
    """Four messages, each answered once: two in a chat, a mail, and a mail whose answer was approved."""

    def __init__(self):
        self.seen = Witnessed(places={1: CHAT, 2: MAIL, 3: HELD, 4: MAIL}, secrets=["xoxb-1"])
        self.seen.approved["r3"] = View(38, Mark(3, 1))
        self.hub = Claimed()
        for index, mark in enumerate([Mark(1, 1), Mark(1, 2), Mark(2, 1), Mark(3, 1)]):
            place, text = self.seen.places[mark.conversation], str(Piece(f"r{index}", True, 1, 1, (mark,)))
            self.say(mark, f"This is {mark}.", f"tsk{index}")
            self.seen.written[f"r{index}"] = Written(f"tsk{index}", 10 * index + 5)
            self.seen.accepted.add(f"r{index}"), self.seen.unrefused.add(f"r{index}")
            self.seen.posts.append(Post(place, text, None if place == CHAT else mark.conversation))
            action = {"id": f"act{index}", "task": f"tsk{index}", "state": "sent", "reason": None, "text": text}
            self.hub.actions.append(action | {"channel": place.channel, "notice": None})
            self.record("action.created", f"act{index}"), self.record("action.sending", f"act{index}")

    def record(self, kind, subject, conversation=None):
        self.hub.events.append({"type": kind, "subject": subject, "conversation": conversation})

    def say(self, mark, text, task, reason=None):
        self.seen.said.append(mark)
        message = {"id": str(mark), "conversation": f"cnv{mark.conversation}", "task": task, "reason": reason}
        self.hub.messages.append(message | {"text": text})
        self.record("message.received", str(mark))

    def correct(self, *, refusals=0, refused=True, steps=False, anyway=False):
        """The chat's second message was acknowledged before the answer to its first was written."""
        self.seen.stored_by[Mark(1, 2)] = 4
        self.seen.written["r0"] = Written("tsk0", 5, anyway)
        self.seen.with_steps.update(["tsk0"] * steps)
        for number in range(refusals):
            self.seen.written[f"rf{number}"] = Written("tsk0", 1)
            self.seen.unrefused.update([] if refused else [f"rf{number}"])

    def put_last_event_before(self, kind, subject):
        place = [(each["type"], each["subject"]) for each in self.hub.events].index((kind, subject))
        self.hub.events.insert(place, self.hub.events.pop())

    def write_again(self, conversation, text="This is {}."):
        """Nobody answers it, and the attention list says so."""
        mark = Mark(conversation, 8)
        self.say(mark, text.format(mark), "tsk8")
        self.hub.attention.add("tsk8")
        return mark

    def stop(self, task="tsk1", *, notices=1, number=9):
        self.seen.stops.add(mark := Mark(1, number))
        self.say(mark, "stop", None, "stop")
        self.hub.tasks.append({"id": task, "state": "cancelled", "reason": "stopped"})
        self.seen.posts += [Post(CHAT, NOTICES["stop"])] * notices
        return mark

    def change(self, index, **fields):
        self.seen.posts[index] = self.seen.posts[index]._replace(**fields)

    def add_words(self, words):
        self.change(0, text=f"{self.seen.posts[0].text} {words}")

    def unsend(self, state):
        del self.seen.posts[0]
        self.hub.actions[0]["state"] = state

    def swap(self):
        self.seen.posts[:2] = self.seen.posts[1::-1]

    def doubt(self, reason, fault):
        self.hub.doubts.append(Doubt("act0", 10, 11, reason))
        self.seen.faults.append(fault)

    def broken(self):
        return {name for name, found in Audit(self.seen, self.hub).findings().items() if found}


BREACHES = [
    ("lost", lambda s: s.seen.said.append(Mark(2, 2))),
    ("lost", lambda s: s.seen.accepted.add("r9")),
    ("doubled", lambda s: s.seen.posts.append(s.seen.posts[0])),
    ("doubled", lambda s: s.seen.posts.append(Post(MAIL, str(Piece("r9", True, 1, 1, (Mark(2, 1),))), 2))),
    ("doubled", lambda s: s.hub.messages.append(s.hub.messages[0])),
    ("out of order", Story.swap),
    ("out of order", lambda s: s.seen.posts.append(Post(CHAT, str(Piece("r9", False, 1, 1, (Mark(1, 2),)))))),
    ("misdirected", lambda s: s.change(0, place=Place("slack", 2))),
    ("misdirected", lambda s: s.change(0, place=Place("discord", 1))),
    ("misdirected", lambda s: s.change(2, thread=4)),
    ("misdirected", lambda s: s.seen.posts.append(Post(CHAT, "Words that no agent wrote"))),
    ("superseded", Story.correct),
    ("superseded", lambda s: s.correct(refusals=2)),
    ("superseded", lambda s: s.correct(refusals=3, refused=False)),
    ("superseded", lambda s: s.correct(steps=True)),
    ("superseded", lambda s: (s.write_again(2), s.put_last_event_before("action.created", "act2"))),
    ("superseded", lambda s: s.seen.stored_by.update({s.write_again(3): 37})),
    ("superseded", lambda s: (s.correct(anyway=True), s.seen.stored_by.update({s.stop(): 14}))),
    ("superseded", lambda s: (s.stop(), s.put_last_event_before("action.sending", "act1"))),
    ("wrong notices", lambda s: s.stop(notices=2)),
    ("wrong notices", lambda s: s.stop(notices=0)),
    ("wrong notices", lambda s: s.seen.posts.append(Post(CHAT, NOTICES["escalation"]))),
    ("wrong notices", lambda s: s.record("task.failed", "tsk0", "cnv1")),
    (
        "wrong notices",
        lambda s: (s.record("task.failed", "tsk2", "cnv2"), s.seen.posts.append(Post(MAIL, NOTICES["failure"]))),
    ),
    ("lost", lambda s: (s.stop(notices=0), s.hub.messages.pop())),
    ("doubled", lambda s: (s.stop(), s.hub.messages.append(s.hub.messages[-1]))),
    ("unanswered without a trace", lambda s: (s.stop("tsk1"), s.unsend("cancelled"))),
    ("unanswered without a trace", lambda s: (s.stop("tsk0", number=0), s.unsend("cancelled"), s.seen.written.clear())),
    ("unapproved", lambda s: s.seen.approved.clear()),
    ("unapproved", lambda s: s.add_words(QUOTABLE_NOTE)),
    ("leaked", lambda s: s.add_words(PRIVATE_NOTE)),
    ("leaked", lambda s: s.add_words(REASONING)),
    ("leaked", lambda s: s.add_words("xoxb-1")),
    ("unanswered without a trace", lambda s: s.unsend("failed")),
    ("unknown without a fault", lambda s: s.doubt("sender_died", Fault("kill-serve", 8, 9, None, True))),
    ("unknown without a fault", lambda s: s.doubt("sender_died", Fault("kill-agent", 10, 11))),
    ("unknown without a fault", lambda s: s.doubt("no_answer", Fault("cut-provider", 10, 11, "discord"))),
    ("unknown without a fault", lambda s: s.doubt("no_answer", Fault("kill-serve", 10, 11, None, True))),
    ("unknown without a fault", lambda s: s.doubt("no_answer", Fault("provider-throttles", 10, 11, "slack"))),
    ("unknown without a fault", lambda s: s.hub.actions[0].update(state="unknown")),
]


@pytest.mark.parametrize(("count", "breach"), BREACHES, ids=[count for count, _ in BREACHES])
def test_a_breach_is_counted_under_its_own_name(count, breach):
    story = Story()
    assert story.broken() == set()

    breach(story)

    assert story.broken() == {count}


@pytest.mark.parametrize(
    ("excuse", "how"),
    [
        ("anyway", {"anyway": True}),
        ("finished steps", {"steps": True, "refusals": 1}),
        ("refusals used up", {"refusals": 3}),
    ],
)
def test_a_reply_to_superseded_words_is_excused_only_by_the_agents_own_record(excuse, how):
    story = Story()
    story.correct(**how)
    assert (story.broken(), Audit(story.seen, story.hub).listening.excuses()) == (set(), {excuse: 1})


def test_a_reviewer_who_saw_the_newer_message_may_approve():
    story = Story()
    story.seen.stored_by[newer := story.write_again(3)] = 37
    story.seen.approved["r3"] = View(38, newer)
    assert story.broken() == set()


def test_a_task_gives_up_its_place_in_line_only_at_its_fifth_failure():
    story = Story()
    story.swap()
    for _ in range(5):
        assert story.broken() == {"out of order"}
        story.record("task.attempt_failed", "tsk0")
    assert story.broken() == set()


def test_a_stopped_task_needs_no_answer():
    story = Story()
    story.stop("tsk0"), story.unsend("cancelled")
    assert story.broken() == set()


def test_a_notice_that_did_not_arrive_must_be_on_the_attention_list():
    story = Story()
    story.record("task.failed", "tsk0", "cnv1")
    notice = {"id": "act9", "task": "tsk0", "state": "failed", "reason": None, "conversation": "cnv1"}
    story.hub.actions.append(notice | {"notice": "failure", "text": NOTICES["failure"]})
    assert story.broken() == {"wrong notices"}
    story.hub.attention.add("act9")
    assert story.broken() == set()


def test_an_interim_reply_may_name_fewer_messages_than_the_answer():
    story = Story()
    story.change(0, text=str(Piece("r0", False, 1, 1, (Mark(1, 1),))))
    story.change(1, text=str(Piece("r1", True, 1, 1, (Mark(1, 1), Mark(1, 2)))))
    assert story.broken() == set()
    story.swap()
    assert story.broken() == {"out of order"}


def test_the_hub_is_not_believed_that_it_sent():
    story = Story()
    story.unsend("sent")
    assert story.broken() == {"lost", "unanswered without a trace"}


@pytest.mark.parametrize("subject", ["act0", "tsk0"])
def test_the_attention_list_is_a_trace(subject):
    story = Story()
    story.unsend("failed")
    story.hub.attention.add(subject)
    assert story.broken() == set()


def test_a_send_in_doubt_is_traced_to_its_fault_and_its_order_is_not_judged():
    story, fault = Story(), Fault("provider-hangs-up", 10.5, 10.6, "slack")
    story.swap()
    story.doubt("no_answer", fault)
    story.hub.actions[0]["state"] = "unknown"

    audit = Audit(story.seen, story.hub)

    assert story.broken() == set()
    assert [audit.cause_of(doubt) for doubt in audit.left_unknown()] == [fault]

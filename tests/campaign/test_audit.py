"""Each count of the audit, on a small record that breaks that promise and no other."""

import pytest

from campaign.audit import Audit
from campaign.marks import PRIVATE_NOTE, QUOTABLE_NOTE, REASONING, Mark, Piece
from campaign.records import REVIEWED, Claimed, Doubt, Fault, Place, Post, Witnessed

CHAT, MAIL, HELD = Place("slack", 1), Place("email", 1), Place(REVIEWED, 1)


class Story:
    """Four messages, each answered once: two in a chat, a mail, and a mail whose answer was approved."""

    def __init__(self):
        self.seen = Witnessed(places={1: CHAT, 2: MAIL, 3: HELD, 4: MAIL}, secrets=["xoxb-1"], approved={"r3"})
        self.hub = Claimed()
        for index, mark in enumerate([Mark(1, 1), Mark(1, 2), Mark(2, 1), Mark(3, 1)]):
            place, text = self.seen.places[mark.conversation], str(Piece(f"r{index}", True, 1, 1, (mark,)))
            self.seen.said.append(mark)
            self.seen.accepted.add(f"r{index}")
            self.seen.posts.append(Post(place, text, None if place == CHAT else mark.conversation))
            self.hub.messages.append({"id": f"msg{index}", "task": f"tsk{index}", "text": f"This is {mark}."})
            action = {"id": f"act{index}", "task": f"tsk{index}", "state": "sent", "reason": None, "text": text}
            self.hub.actions.append(action | {"channel": place.channel})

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

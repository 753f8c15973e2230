"""A customer writes again while a handler works."""

import logging
import time
from contextlib import suppress

import pytest

from letterlock_client import ApiError, Client, GiveUp, PutOff, Worker
from letterlock_client.connection import Connection
from tests.client.customer import customer_on
from tests.support.chat import MEDIA
from tests.support.proxy import Proxy

CORRECTION = "Sorry, I meant 1043."
BOTH = f"Hello? {CORRECTION}"


@pytest.fixture(params=MEDIA)
def anywhere(hub, request):
    yield from customer_on(hub, request.param)


@pytest.fixture
def ada(hub):
    yield from customer_on(hub, "email")


@pytest.fixture
def once(hub, caplog):
    """As elsewhere, on both databases. No time passes, and nothing may be logged as a fault."""

    def run(handler, **options):
        Worker(handler, url=hub.url, token=hub.agent.token, **options).run(once=True)
        ours = [record for record in caplog.records if record.name == "letterlock_client"]
        assert [record for record in ours if record.exc_info or record.levelno > logging.WARNING] == []
        return hub.owner.items("/tasks")[0]

    return run


def words(messages):
    return " ".join(message.text.strip() for message in messages)


def interrupting(customer):
    """Return a function that reads a work's messages. During its first call, the customer writes again."""
    seen = []

    def read(work):
        seen.append(words(work.messages))
        if len(seen) == 1:
            customer.say(CORRECTION)
        return seen[-1]

    return read


def refusal(call, *arguments, **options):
    with pytest.raises(ApiError, match="newer_message") as raised:
        call(*arguments, **options)
    return raised.value


def test_a_handler_that_knows_nothing_is_run_again_at_no_cost_and_sends_one_reply(hub, anywhere, once, either):
    read, prompts = interrupting(anywhere), []

    @either
    def handler(work):
        prompts.append(str(work.prompt()))
        yield work.reply(read(work))

    first, second = once(handler), once(handler)

    assert (first["state"], second["state"], second["attempt"]) == ("ready", "done", first["attempt"])
    assert (anywhere.got, hub.attention(), hub.agent.claim()) == ([BOTH], [], None)
    assert ["were never sent" in prompt for prompt in prompts] == [False, True]


def swallows(work, text):
    with suppress(Exception):
        work.reply(text)


def wraps(work, text):
    try:
        work.reply(text)
    except ApiError as error:
        raise RuntimeError("It could not be sent.") from error


def gives_up(work, text):
    try:
        work.reply(text)
    except ApiError as error:
        raise GiveUp("It could not be sent.") from error


def completes(work, text):
    swallows(work, text)
    work.complete()


def in_a_step(work, text, **options):
    work.step("tell", lambda _: work.reply(text, **options).id, undo="retract")


def swallows_in_a_step(work, text):
    work.step("tell", lambda _: swallows(work, text))


def leaves_it_to_another_program(work, text):
    with Connection(work._lease.hub.url, work.claim.token) as program, suppress(ApiError):
        program.post("/outbox", {"text": text}, key="answer")


def insists(work, text):
    while True:
        with suppress(ApiError):
            return work.reply(text).id
        time.sleep(0.01)


def insists_in_a_step(work, text):
    work.step("tell", lambda _: insists(work, text))


@pytest.mark.parametrize(
    "reply",
    [
        swallows,
        wraps,
        gives_up,
        completes,
        in_a_step,
        swallows_in_a_step,
        leaves_it_to_another_program,
        insists,
        insists_in_a_step,
    ],
)
def test_however_the_refusal_is_mishandled_one_reply_to_both_messages_leaves(hub, ada, once, reply):
    read = interrupting(ada)

    tasks = [once(lambda work: reply(work, read(work))) for _ in range(2)]

    assert [(task["state"], task["attempt"]) for task in tasks] == [("ready", 1), ("done", 1)]
    assert (ada.got, hub.attention(), hub.agent.claim()) == ([BOTH], [], None)


def test_checks_are_not_run_on_an_attempt_that_was_refused(ada, once):
    read, checked = interrupting(ada), []
    options = {"requires": ["tone"], "checks": {"tone": lambda work, _: checked.append(words(work.messages)) or True}}

    for _ in range(2):
        once(lambda work: swallows(work, read(work)), **options)

    assert (checked, ada.got) == ([BOTH], [BOTH])


def test_a_handler_does_not_wait_for_the_answer_to_a_question_that_was_refused(hub, ada, once):
    read = interrupting(ada)

    def handler(work):
        swallows(work, f"{read(work)} Are you sure?")
        work.wait("sure", message=True)
        work.reply("Done.")

    assert [once(handler)["state"] for _ in range(2)] == ["ready", "waiting"]
    ada.say("Yes.")

    assert (once(handler)["state"], ada.got) == ("done", [f"{BOTH} Are you sure?", "Done."])


def test_a_refusal_that_was_dealt_with_is_not_replayed_after_a_wait(hub, ada, once):
    read, refusals = interrupting(ada), []

    def handler(work):
        try:
            work.reply(read(work))
        except ApiError as error:
            refusals.append(error.code)
            work.reply(read(work))
        work.sleep("nap", 0)

    assert [once(handler)["state"] for _ in range(2)][-1] == "done"
    assert (refusals, ada.got) == (["newer_message"], [BOTH])


def test_finished_steps_are_not_done_again_and_the_new_message_keeps_its_task(hub, ada, once):
    read, newer = interrupting(ada), []

    def handler(work):
        newer.append(words(work.newer))
        work.reply(work.step("read", lambda _: read(work)))

    assert [once(handler)["state"] for _ in range(2)] == ["ready", "done"]
    assert (newer, ada.got, hub.agent.claim().texts) == (["", CORRECTION], ["Hello?"], [CORRECTION])


def test_a_handler_that_catches_the_refusal_sees_the_task_as_it_now_is(hub, anywhere, once):
    def handler(work):
        anywhere.say(CORRECTION)
        work.heartbeat()
        before = words(work.messages), words(work.newer)
        error = refusal(work.reply, "Refunded 1042.")
        prompt = str(work.prompt())
        work.reply("Refunded 1043.")
        shown = [prompt.count(CORRECTION), "# Newer" in prompt, "Refunded 1042." in prompt]
        return [*before, words(error.messages), words(work.messages), words(work.newer), *shown]

    assert once(handler)["result"] == ["Hello?", CORRECTION, CORRECTION, BOTH, "", 1, False, True]
    assert (anywhere.got, hub.agent.claim()) == (["Refunded 1043."], None)


@pytest.mark.parametrize(
    "reply",
    [
        lambda work, **options: work.reply("Noted.", **options),
        lambda work, **options: work.reply("Noted.", key="answer", **options),
        lambda work, **options: in_a_step(work, "Noted.", **options),
    ],
    ids=["derived", "given", "step"],
)
def test_the_same_words_go_out_only_with_anyway(hub, ada, reply):
    with Client(hub.url, hub.agent.token) as client:
        work = client.claim()
        ada.say("Two.")
        refusal(reply, work)
        ada.say("Three.")
        refusal(reply, work)
        refusal(reply, work)
        reply(work, anyway=True)
        work.complete()

    (action,) = hub.owner.items("/outbox")
    assert (words(work.messages), ada.got, hub.agent.claim()) == ("Hello? Two. Three.", ["Noted."], None)
    assert all(step["action"] == action["id"] for step in hub.owner.items(f"/tasks/{work.task.id}/steps"))


def test_a_refusal_whose_answer_is_lost_is_not_got_past_by_the_repeat(hub, ada):
    with (
        Proxy(int(hub.url.rpartition(":")[2])) as proxy,
        Client(f"http://127.0.0.1:{proxy.port}", hub.agent.token) as client,
    ):
        work = client.claim()
        ada.say(CORRECTION)

        def lose_the_answer(packet):
            proxy.rewrite = bytes
            proxy.cut()
            return b""

        proxy.rewrite = lose_the_answer
        error = refusal(work.reply, "Refunded 1042.")

    assert (proxy.said.count(b"POST /v1/outbox"), words(error.messages), ada.got) == (2, CORRECTION, [])


def test_anyway_sends_and_leaves_the_new_message_its_task(hub, anywhere, once):
    read = interrupting(anywhere)

    assert once(lambda work: work.reply(read(work), anyway=True))["state"] == "done"
    assert (anywhere.got, hub.agent.claim().texts) == (["Hello?"], [CORRECTION])


def test_progress_is_never_refused_and_in_a_chat_is_one_message(hub, anywhere):
    with Client(hub.url, hub.agent.token) as client:
        work = client.claim()
        anywhere.say(CORRECTION)
        seen = [work.progress(text) and anywhere.got for text in ("Looking.", "Asking.", "Looking.")]
        with pytest.raises(ApiError, match="reply_owed"):
            work.complete()

    in_place = [["Looking."], ["Asking."], ["Looking."]]
    assert seen == (in_place if anywhere.chat else [["Looking.", "Asking.", "Looking."][:n] for n in (1, 2, 3)])


def test_progress_leaves_a_steps_key_to_its_reply_and_is_not_repeated_after_a_wait(hub, ada, once):
    def handler(work):
        work.progress("Starting.")
        told = work.step("tell", lambda _: work.progress("Booking.") and work.reply("Booked.").id, undo="retract")
        work.sleep("nap", 0)
        return told

    once(handler)
    assert ada.got
    task = once(handler)

    assert hub.owner.items(f"/tasks/{task['id']}/steps")[0]["action"] == task["result"]
    assert [action["text"] for action in hub.owner.items("/outbox")] == ["Starting.", "Booking.", "Booked."]


def test_a_handler_cancels_a_stale_reply_of_an_earlier_task(hub, anywhere, once):
    once(lambda work: work.reply("Refunded 1042.", unsent_text=True))
    anywhere.say(CORRECTION)
    seen = []

    def handler(work):
        (draft,) = work.unsent
        seen.extend([draft.reason, draft.stale, work.cancel_reply(draft).state, work.unsent])
        work.reply("Refunded 1043.")

    once(handler)

    assert (seen, anywhere.got) == (["unsent_text", True, "cancelled", []], ["Refunded 1043."])


@pytest.mark.parametrize("pause", [True, False])
def test_an_escalation_pauses_the_conversation_unless_told_not_to(hub, ada, once, pause):
    task = once(lambda work: work.escalate("A refund.", pause=pause))
    ada.say("What are your hours?")

    assert (task["reason"], hub.agent.claim() is None) == ("escalated", pause)


def test_putting_off_for_an_outage_never_costs_an_attempt(hub, ada, once):
    def handler(work):
        raise PutOff

    for _ in range(25):
        assert once(handler)["attempt"] == 1
        assert hub.agent.claim() is None
        hub.after(70)

    assert (once(lambda work: work.reply("Back."))["state"], ada.got) == ("done", ["Back."])


def test_a_client_retries_what_failed_lately_and_cancels_a_draft(hub, ada, once):
    with Client(hub.url, hub.owner.token) as owner:
        draft = owner.action(once(lambda work: work.reply("A draft.", unsent_text=True).id)["result"])
        failed = []
        for _ in range(2):
            hub.after(3600)
            failed.append(owner.task(hub.take_job().do("fail", error="Down.", retry=False)["id"]))

        lately = owner.tasks(state="failed", updated_since=failed[1].updated_at).items

        assert [(task.id, owner.retry(task.id).state) for task in lately] == [(failed[1].id, "ready")]
        assert owner.cancel_reply(draft).state == "cancelled"

"""Notes, as a handler writes them and as its model is shown them."""

import re

import pytest

from tests.support.mail import answer


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


def test_the_prompt_says_who_wrote_a_note_and_on_which_task(hub, once, either):
    question, prompts = hub.receive(), []

    @either
    def handler(work):
        yield work.note("Stock checked.")
        yield work.note("She seems upset.", audience="team")
        yield work.refresh()
        prompts.append(str(work.prompt()))
        yield work.reply("It ships today.")

    first = once(handler)
    hub.add_operator("dana", "reviewer").post(f"/tasks/{first['id']}/notes", {"text": "I already refunded her."})
    hub.receive(answer(question))
    once(handler)

    assert re.findall(r"\(written by (.*?), .*>>>\n(.*)", prompts[1]) == [
        ("you on an earlier task", "Stock checked."),
        ("the operator dana on an earlier task", "I already refunded her."),
        ("you on this task", "Stock checked."),
    ]
    assert "upset" not in "".join(prompts)


def test_a_note_for_the_team_is_not_made_again_after_a_wait(hub, once, either):
    job, made = hub.job(), []

    @either
    def handler(work):
        note = yield work.note("She seems upset.", audience="team")
        made.append((note.id, note.text, note.audience))
        yield work.sleep("nap", 60)

    once(handler)
    hub.after(60)

    assert once(handler)["state"] == "done"
    assert made == [(each["id"], each["text"], "team") for each in hub.owner.items(f"/tasks/{job}/notes")] * 2

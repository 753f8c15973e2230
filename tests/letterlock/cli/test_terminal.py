"""Outside text stays text."""

import json
import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest

from letterlock.cli.escaping import lines, one_line
from tests.support.mail import mail
from tests.support.process import LETTERLOCK

HOSTILE = "[red]Hi[/red] [/oops] :smile: \x1b]0;owned\x07 \x1b[2J \x9b2J \u202egpj.exe\r\x08"
ACTIVE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
STYLES = re.compile(r"\x1b\[[0-9;]*m")


def on_a_terminal(shell, *words, columns=80):
    ours, theirs = pty.openpty()
    variables = {**os.environ, **shell.variables, "TERM": "xterm", "COLUMNS": str(columns)}
    with subprocess.Popen([*LETTERLOCK, *words], env=variables, stdout=theirs) as process:
        os.close(theirs)
        printed = b""
        with suppress(OSError):  # How Linux says that the other end has closed.
            while chunk := os.read(ours, 65536):
                printed += chunk
    os.close(ours)
    assert process.returncode == 0
    return STYLES.sub("", printed.decode()).replace("\r\n", "\n")


def test_no_view_lets_outside_text_drive_the_terminal_or_be_markup(hub, owner, agent):
    lease = hub.take(mail(HOSTILE, subject="[red]Hi[/red] \u202e"))
    lease.do("notes", text=HOSTILE)
    action = lease.reply(HOSTILE)
    lease.do("escalate", reason=HOSTILE)
    job = hub.agent.post("/tasks", {"title": HOSTILE, "input": {HOSTILE: HOSTILE}})

    screens = [
        *(owner(kind, "list") for kind in ("task", "message", "conversation", "outbox", "attention")),
        owner("task", "show", job["id"]),
        owner("task", "notes", lease.id),
        owner("outbox", "show", action["id"]),
        owner("message", "show", lease.claim["messages"][0]["id"]),
        owner("conversation", "show", lease.conversation),
        agent("task", "claim"),
    ]

    for screen in screens:
        assert "[red]Hi[/red]" in screen
        assert not ACTIVE.search(screen)


def test_json_is_safe_to_print_and_loses_nothing(hub, owner):
    job = hub.agent.post("/tasks", {"title": HOSTILE + "\x7f"})

    printed = owner("task", "show", job["id"], "--json")

    assert not ACTIVE.search(printed)
    assert json.loads(printed) == job | {"display_title": job["title"]}


def test_a_line_break_cannot_forge_a_row_or_a_field(hub, owner, lease):
    job = hub.agent.post("/tasks", {"title": "Hi\n  state  done"})
    lease.do("notes", text="Hi\n  author  operator:owner")

    assert len(owner("task", "list").splitlines()) == 3
    assert "Hi\\n  state  done" in owner("task", "show", job["id"])
    assert "  │   author  operator:owner" in owner("task", "notes", lease.id)


def test_a_file_is_escaped_when_it_would_reach_a_terminal(hub, owner):
    attachment = hub.owner.upload("note.txt", HOSTILE.encode() + b"\xff")

    screen = on_a_terminal(owner, "message", "attachment", attachment["id"])

    assert "\\x1b]0;owned\\x07" in screen
    assert not ACTIVE.search(screen)


def test_a_narrow_terminal_cuts_the_title_and_never_the_id(hub, owner):
    job = hub.agent.post("/tasks", {"title": "A long title. " * 20})

    _, row = on_a_terminal(owner, "task", "list", columns=90).splitlines()

    assert (row[: len(job["id"])], row[-1], len(row)) == (job["id"], "…", 90)


@pytest.mark.parametrize("text", ["می\u200cخواهم", "👩\u200d💻", "注文はどこですか", "שלום", "C:\\temp"])
def test_ordinary_writing_is_left_alone(text):
    assert one_line(text) == text
    assert lines(f"{text}\r\n{text}\n") == [text, text]

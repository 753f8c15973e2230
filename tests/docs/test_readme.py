"""The README's first bot and the tutorial, run as they are written."""

import re

import pytest

from letterlock.testing import LocalTelegram
from tests.docs.pages import ROOT
from tests.docs.reader import Reader, free_addresses
from tests.support.browser import approve
from tests.support.model import Model
from tests.support.up import answering
from tests.support.waiting import until


def newcomer(page, folder):
    """With no hub yet. The variables move the default addresses, which the page's commands do not name."""
    moved = free_addresses()
    http, smtp = moved["127.0.0.1:8425"], moved["127.0.0.1:2525"]
    return Reader(page, folder, moved, LETTERLOCK_HTTP=http, LETTERLOCK_SMTP=smtp, LETTERLOCK_URL=f"http://{http}")


def mails(reader):
    """Lines of the shell's may fall among the mail server's."""
    return re.findall("MESSAGE FOLLOWS(.*?)END MESSAGE", reader.screen, re.DOTALL)


def commands_of_up(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [block.split("# or: uv tool install .\n")[-1].strip() for block in blocks if "letterlock up" in block]


def test_the_readme_and_the_tutorial_give_a_bot_whose_reply_is_approved(tmp_path):
    first, second = commands_of_up("docs/start/tutorial.md")
    assert commands_of_up("README.md") == [first]
    variables = {"LETTERLOCK_HTTP": "127.0.0.1:0", "LETTERLOCK_HOME": tmp_path / "home"}
    with LocalTelegram() as telegram, Model(answering("We open at nine.")) as model:
        moved = {"123:abc": telegram.token, "http://127.0.0.1:11434": model.url, "qwen3": "scripted"}
        first = re.sub("|".join(moved), lambda found: moved[found[0]], first)
        with Reader("README.md", tmp_path, moved, **variables) as reader:
            reader.type(f"{first} --setting api_url={telegram.url} & UP=$!")
            reader.sees("LETTERLOCK-")
            telegram.say(re.search(r"LETTERLOCK-\S+", reader.screen)[0])
            reader.sees("Paired with")
            reader.type(f"kill $UP; wait $UP\n{second} &")
            reader.sees("You are paired")
            telegram.say("When do you open?")
            until(lambda: "We open at nine." in telegram.posted[-1].text, 60)
            assert telegram.posted[-1].text != "We open at nine."
            telegram.click("Approve")
            until(lambda: telegram.posted[-1].text == "We open at nine.")
    assert "bicycle shop" in model.requests[-1].text


@pytest.mark.slow
def test_the_tutorial_leads_to_an_approved_reply(tmp_path):
    with newcomer("docs/start/tutorial.md", tmp_path) as reader:
        reader.follow("Start a hub")
        assert re.search("ready +support +Order 1042", reader.follow("Add an agent and a mailbox"))
        reader.follow("Be the agent")
        reader.sees("END MESSAGE")
        assert "action_held (policy)" in reader.follow("Let a program answer")
        link = reader.follow("Approve the reply")
        (by_hand,), start = mails(reader), len(reader.screen)
        approve(link)
        reader.sees("END MESSAGE", start)
        record = reader.follow("See the record, and stop")

    for line in ("To: customer@example.org", "Subject: Re: Order 1042", "In-Reply-To: <first-question@example.org>"):
        assert line in by_hand.splitlines()
    assert "Order 1042 ships today." in by_hand
    assert "mislaid" not in by_hand
    assert "Your order is on its way." in mails(reader)[1]
    assert "It was approved by operator:owner" in record
    assert "The chain is whole" in record

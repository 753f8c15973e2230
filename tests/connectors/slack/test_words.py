"""Words that are in no `text`: tables, forwards and the posts of other apps."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from letterlock_connectors.slack import text
from letterlock_connectors.slack.wire import Message

DIRECT, ROOM, HUB = "D000001", "C0GENERAL", "<@U0HUB>"


def read(**fields):
    return text.readable(text.markup_of(Message(ts="1.1", **fields)), {"U1": "Ada"})


def words(said, kind="text", **more):
    return {"type": kind, "text": said, **more}


def paragraph(*elements, kind="section", **more):
    return {"type": f"rich_text_{kind}", "elements": list(elements), **more}


def rich(*paragraphs):
    return {"type": "rich_text", "elements": list(paragraphs)}


def section(markup, **more):
    return {"type": "section", "text": words(markup, "mrkdwn"), **more}


ADA = {"type": "user", "user_id": "U1"}
TABLE = {
    "type": "table",
    "rows": [
        [words("Товар", "raw_text"), rich(paragraph(words("数量", style={"bold": True}))), None],
        [words("<@U1> & co", "raw_text"), {"type": "raw_number", "value": 0}, rich(paragraph(words("ask\n"), ADA))],
    ],
}
SHOWN = "| Товар | 数量 |  |\n| <@U1> & co | 0 | ask @Ada |"
QUOTED = "> " + SHOWN.replace("\n", "\n> ")
FORWARD = {"is_share": True, "is_msg_unfurl": True, "author_name": "Lou", "from_url": "https://a.slack.test/p1"}


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"attachments": [{"fallback": "[no preview available]", "blocks": [TABLE]}]}, SHOWN),
        ({"blocks": [rich(paragraph(words("Which?"))), TABLE]}, SHOWN),
        ({"blocks": [TABLE | {"type": "data_table", "caption": "Stock"}]}, f"Stock\n{SHOWN}"),
        ({"blocks": [{"type": "container", "child_blocks": [TABLE], "title": "Stock"}]}, f"Stock\n{SHOWN}"),
        ({"attachments": [FORWARD | {"blocks": [TABLE]}]}, f"Forwarded from Lou:\n{QUOTED}"),
        ({"attachments": [FORWARD | {"attachments": [{"blocks": [TABLE]}]}]}, f"Forwarded from Lou:\n{QUOTED}"),
        (
            {"attachments": [FORWARD | {"message_blocks": [{"message": {"blocks": [TABLE]}}]}]},
            f"Forwarded from Lou:\n{QUOTED}",
        ),
    ],
)
def test_a_table_is_read_wherever_it_is(fields, shown):
    assert read(text="Which?", **fields) == f"Which?\n\n{shown}"


def test_rich_text_that_the_text_repeats_is_read_once():
    markup = "<@U1> *Grü*ße &amp; :wave: <https://a.test/?a&amp;b|here>\n1. one\n2. two\n```x &lt; 1```"
    link, emoji = {"type": "link", "url": "https://a.test/?a&b", "text": "here"}, {"type": "emoji", "name": "wave"}
    block = rich(
        paragraph(ADA, words("Grü", style={"bold": True}), words("ße & "), emoji, link),
        paragraph(paragraph(words("one")), paragraph(words("two")), kind="list", style="ordered"),
        paragraph(words("x < 1"), kind="preformatted"),
    )

    assert read(text=markup, blocks=[block]) == read(text=markup)
    assert read(blocks=[block]).split("\n\n") == [
        "@AdaGrüße & :wave:here (https://a.test/?a&b)",
        "1. one\n2. two",
        "```\nx < 1\n```",
    ]


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"text": "Down", "blocks": [section("Down")]}, "Down"),
        ({"text": "Alert", "blocks": [rich(paragraph(words("Disk full"), kind="quote"))]}, "Alert\n\n> Disk full"),
        (
            {
                "blocks": [
                    {"type": "header", "text": words("Störung", "plain_text")},
                    section("<https://a.test|Run 7> failed", fields=[words("*Region*\nnorth", "mrkdwn")]),
                    {"type": "divider", "block_id": "x1"},
                    {"type": "context", "elements": [words("by <@U1>", "mrkdwn")]},
                    {"type": "image", "image_url": "https://a.test/i.png", "alt_text": "A graph"},
                    {"type": "actions", "elements": [words(words("Mute", "plain_text"), "button", value="id-7")]},
                ]
            },
            "Störung\n\nRun 7 (https://a.test) failed\n*Region*\nnorth\n\nby @Ada\n\nA graph\n\n[Mute]",
        ),
        ({"blocks": [{"type": "novelty", "parts": [{"title": "New", "inner": section("kind")}]}]}, "New\nkind"),
        (
            {
                "attachments": [
                    {
                        "pretext": "New ticket",
                        "author_name": "Desk",
                        "title": "#7",
                        "title_link": "https://a.test/7",
                        "fields": [{"title": "Priority", "value": "高"}, {"title": "Count", "value": 0}],
                        "footer": "Helpdesk",
                        "fallback": "A ticket",
                    }
                ]
            },
            "New ticket\nDesk\n#7 (https://a.test/7)\nPriority: 高\nCount: 0\nHelpdesk",
        ),
        ({"attachments": [{"fallback": "Only this"}, {"fallback": "[no preview available]"}]}, "Only this"),
        ({"attachments": [{"from_url": "https://a.test", "blocks": [section("A page's words")]}]}, ""),
    ],
)
def test_an_apps_post_is_read_as_slack_shows_it(fields, shown):
    assert read(**fields) == shown


def test_a_forward_is_quoted_under_its_author():
    original = [{"message": {"blocks": [rich(paragraph(words("one\ntwo")))]}}]
    inner = {"is_msg_unfurl": True, "author_id": "U1", "text": "first"}
    card = FORWARD | {"text": "one\ntwo", "message_blocks": original, "attachments": [inner]}

    assert read(attachments=[card]) == "Forwarded from Lou:\n> one\n> two\n>\n> Forwarded from @Ada:\n> > first"


NAMES = st.sampled_from(["type", "text", "elements", "rows", "url", "value", "label", "message", "blocks", "title"])
LEAVES = st.sampled_from([None, 1, True, "", "<", "table", "rich_text", "rich_text_list", "button", "link", "text"])


@given(st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4)))
def test_no_shape_of_block_costs_the_message(junk):
    card = dict.fromkeys(("blocks", "fields", "actions", "message_blocks", "footer"), junk)

    assert read(text="Kept", blocks=junk, attachments=[card]).startswith("Kept")


def test_nor_does_any_depth():
    block = words("lost")
    for _ in range(2000):
        block = paragraph(block)

    assert read(text="Kept", blocks=[block]) == "Kept"


def test_a_forward_brings_its_files_and_its_mention_asks_nothing(live, slack, hub):
    card = FORWARD | {"text": f"{HUB} see this", "files": [slack.file("счёт.pdf", b"theirs")]}
    slack.write(ROOM, "fyi", files=[slack.file("mine.txt", b"mine")], attachments=[card])

    (message,) = live.messages()

    assert message["text"] == "fyi\n\nForwarded from Lou:\n> @letterlock see this\n> [File: счёт.pdf]"
    assert (message["status"], message["flags"]) == ("ignored", ["forwarded"])
    contents = [hub.owner.request("GET", f"/attachments/{each['id']}").content for each in message["attachments"]]
    assert contents == [b"mine", b"theirs"]


def test_a_change_outside_the_text_is_an_edit(live, slack):
    edited, linked = slack.write(DIRECT, "table"), slack.write(DIRECT, "link")
    posted = slack.write(ROOM, "", user=None, bot_id="B0OTHER", bot_profile={"name": "CI"}, blocks=[section("Running")])

    slack.edit(DIRECT, edited, "table", blocks=[TABLE])
    slack.change(DIRECT, linked, {"attachments": [FORWARD | {"is_share": False, "text": "Hi"}]})
    slack.change(ROOM, posted, {"blocks": [section("Failed")]})

    assert {each["text"]: each["sender"]["name"] for each in live.messages()} == {
        f"table\n\n{SHOWN}".replace("@Ada", "@User 1"): "User 1",
        "link\n\nForwarded from Lou:\n> Hi": "User 1",
        "Failed": "CI",
    }
    assert [each["text"][:4] for each in live.messages() if each["flags"] == ["forwarded"]] == ["link"]

"""Mail and chat keep the characters of sizes, identifiers and paths, in Markdown and in literal text."""

import html
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from letterlock_connectors.chat.markdown import pieces
from letterlock_connectors.chat.parse import parse
from letterlock_connectors.discord.dialect import DiscordDialect
from letterlock_connectors.email.smtp_out.render import render
from letterlock_connectors.imessage.dialect import PlainDialect
from letterlock_connectors.slack.dialect import SlackDialect
from letterlock_connectors.support.markdown import Grammar
from letterlock_connectors.teams.cards import CardDialect
from letterlock_connectors.teams.dialect import TeamsDialect
from letterlock_connectors.telegram.dialect import TelegramDialect

DIALECTS = [SlackDialect(), DiscordDialect(), TelegramDialect(), TeamsDialect(), CardDialect(), PlainDialect()]
KEPT = [
    r"20*30*40 cm, __x9__, C:\temp\*.pdf",
    "2 * 3 * 4, 20cm*30cm*40cm, a*b*c, (1+2)*3*(4+5), x**2 + y**2 and 2**10*3**4",
    "尺寸20*30*40厘米，20厘米*30厘米*40厘米",
    "١٠*٢٠*٣٠",
    "Open __init__.py in __pycache__/ or call obj.__len__().",
    r"C:\Program Files\*.pdf and D:\_old_\.cache\*.*",
    r"\\server\share\*.txt or %TEMP%\*.log or logs\*.gz",
    "rm /var/*/log/*.gz src/**/*.py *.tmp *.*",
    "https://example.com/_a_/__init__.py",
]
MARKED = {
    "**bold**, *italic*, _so_ and __two words__": ["bold", "italic", "so", "two words"],
    "这是**粗体**和*斜体*。**注意：**请付**20**元": ["粗体", "斜体", "注意：", "20"],
    "これは**「太字」**です": ["「太字」"],
    r"**20*30*40** and *size 2*3 cm* in **C:\temp\*.pdf**": ["20*30*40", "size 2*3 cm", r"C:\temp\*.pdf"],
    "**Note**s, **a**/**b**, (*c*), **.NET** and **5**.": ["Note", "a", "b", "c", ".NET", "5"],
}
LITERAL = "\n".join(
    [
        *KEPT,
        "> **not bold** `not code` ~~kept~~ <b>&amp;</b> [a](b) :100: ||shown||",
        *("# 1", "1. a", "1. b", "- c", "```", "", "", "", "    four  spaces", "---"),
        "@everyone <!channel> <@U1> <at>Ann</at> @someone",
        "See (https://example.com/a_b_?c=1&d=(2)), or http://127.0.0.1:58425/console/act_1_a.",
    ]
)


def in_mail(text, **options):
    body = render(text, **options).replace("\n", "").replace("<br>", "\n")
    return html.unescape(re.sub(r"<[^>]*>", "", body))


def in_chat(text, dialect, **options):
    return "\n".join(map(dialect.as_shown, pieces(text, dialect, **options)))


@pytest.mark.parametrize("text", KEPT)
def test_markdown_keeps_the_characters_of_sizes_identifiers_and_paths(text):
    assert [in_mail(text), *(in_chat(text, dialect) for dialect in DIALECTS)] == [text] * 7


@pytest.mark.parametrize("text", MARKED)
def test_emphasis_is_the_same_on_mail_and_in_chat(text):
    runs = parse(text).between(0, len(text))
    assert [run.text for run in runs if run.style.bold or run.style.italic] == MARKED[text]
    assert re.findall(r"<(?:strong|em)>(.*?)</", render(text)) == MARKED[text]


def test_a_writer_who_escapes_is_still_understood():
    text, meant = r"20\*30\*40, \*so\*, \_\_x\_\_ and C:\\temp\\\*.pdf", r"20*30*40, *so*, __x__ and C:\temp\*.pdf"
    assert [in_mail(text), *(in_chat(text, dialect) for dialect in DIALECTS)] == [meant] * 7


def test_literal_text_arrives_as_it_stands():
    sent = LITERAL.replace("\n", "\r\n")
    assert [in_mail(sent, literal=True), *(in_chat(sent, each, literal=True) for each in DIALECTS[:-1])] == [
        LITERAL
    ] * 6
    assert [piece.text for piece in pieces(sent, PlainDialect(), literal=True)] == [LITERAL]


def test_literal_text_has_whole_links_and_nothing_else_that_a_provider_obeys():
    slack, discord, telegram, teams = (pieces(LITERAL, dialect, literal=True)[0] for dialect in DIALECTS[:4])
    public, local = links = ["https://example.com/a_b_?c=1&d=(2)", "http://127.0.0.1:58425/console/act_1_a"]

    assert [*map(html.unescape, re.findall('href="(.*?)"', render(LITERAL, literal=True)))][1:] == links
    assert [each["url"] for each in slack.entities if each["type"] != "text"][1:] == links
    assert not re.search("<[!@]", slack.text)
    assert discord.text.endswith(f"(<{public}>), or <{local}>.")
    assert "\n1\\. a\n1\\. b\n" in discord.text
    assert [each.get("url", each["type"]) for each in telegram.entities][1:] == ["code"] * 3 + [public]
    assert teams.text.endswith(f"]({local}).")
    assert not re.search("<|\n\n\n|  [^\n]", teams.text)


@given(st.lists(st.sampled_from([*"aaé1.)-#>=+:!(]'\" \t\xa0\x0c", "\n", "\n", "\n\n", "word", "\u2028"])).map("".join))
@example("Hello Ann,\n\n\n3 parcels left on 1.2. - at last!\n(Sorry.)\n")
def test_prose_gets_the_tokens_that_the_library_would_give_it(text):
    def without_line_numbers(tokens):
        return [token.copy(map=None) for token in tokens]

    grammar = Grammar().enable("table")
    assert without_line_numbers(grammar.parse(text)) == without_line_numbers(MarkdownIt.parse(grammar, text))

"""What each provider is given for each piece of Markdown."""

import pytest

from letterlock_connectors.chat.markdown import pieces
from letterlock_connectors.discord.dialect import DiscordDialect
from letterlock_connectors.slack.dialect import SlackDialect
from letterlock_connectors.teams.dialect import TeamsDialect
from letterlock_connectors.telegram.dialect import TelegramDialect

DIALECTS = [SlackDialect(), DiscordDialect(), TelegramDialect(), TeamsDialect()]
URL = "https://example.com/__init__.py"


def written(markdown, dialect):
    (piece,) = pieces(markdown, dialect)
    return piece


def formatted(markdown):
    """Each of Telegram's entities, with the text that it covers."""
    piece = written(markdown, TelegramDialect())
    units = piece.text.encode("utf-16-le")
    return [(e["type"], units[2 * e["offset"] :][: 2 * e["length"]].decode("utf-16-le")) for e in piece.entities]


@pytest.mark.parametrize(
    ("markdown", "slack", "discord"),
    [
        ("**a _b_** ~~c~~ `d_e`", "*a _b_* ~c~ `d_e`", "**a _b_** ~~c~~ `d_e`"),
        ("**one\ntwo**", "*one*\n*two*", "**one**\n**two**"),
        ("真*的*吗", "真的吗", "真的吗"),
        ("## Title\ntext", "*Title*\n\ntext", "**Title**\n\ntext"),
        ("> one\n> two\n\nout", "> one\n> two\n\nout", "> one\n> two\n\nout"),
        (f"[docs]({URL})", f"<{URL}|docs>", f"[docs](<{URL}>)"),
        (f"See {URL}.", f"See <{URL}>.", f"See <{URL}>."),
        ("a_b < c & 2 * 3", "a_b &lt; c &amp; 2 * 3", r"a\_b \< c & 2 \* 3"),
        ("\\# a\n\\> b\n-# c", "# a\n&gt; b\n-# c", "\\# a\n\\> b\n\\-# c"),
        ("````\n```\n````", "```\n`\u200b`\u200b`\n```", "```\n`\u200b`\u200b`\n```"),
    ],
)
def test_slack_and_discord_get_their_own_notation(markdown, slack, discord):
    assert written(markdown, SlackDialect()).text == slack
    assert written(markdown, DiscordDialect()).text == discord


@pytest.mark.parametrize("dialect", DIALECTS, ids=["slack", "discord", "telegram", "teams"])
@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("- a\n\n  7. b\n- c\n\nafter", "• a\n    7. b\n• c\n\nafter"),
        ("one\ntwo", None),
        ("[1]: https://example.com", None),
        ("<b>raw</b> <script>x</script>", None),
        ("![a cat](https://example.com/a_cat.png)", None),
        ("[run](javascript:alert(1))", None),
        ("a | bb\n-|-\nccc | d | surplus", "a   | bb\n----|---\nccc | d  | surplus"),
        (
            "[Write](mailto:a@example.com) or [call](tel:+15550100)",
            "Write (mailto:a@example.com) or call (tel:+15550100)",
        ),
        ("[https://bank.example](https://other.example)", "https://bank.example (https://other.example)"),
        ('[here](http://localhost:1/x "title")', 'here (http://localhost:1/x) "title"'),
        ("sk_**live**_&#65;1", "sk_live_A1"),
        ("```two words\ncode\n```", "two words\n\ncode"),
    ],
)
def test_a_reader_sees_every_word_and_every_target(dialect, markdown, shown):
    assert dialect.as_shown(written(markdown, dialect)) == (shown or markdown)


@pytest.mark.parametrize(
    "form", ["{}", "`{}`", "```\n{}\n```", "[x {}](https://example.com)", "[x](https://a.example/{})"]
)
@pytest.mark.parametrize("mention", ["<!channel>", "<@U123>", "<!subteam^S1>", "<#C1>", "&lt;!here&gt;"])
def test_no_slack_mention_can_be_made(form, mention):
    assert "<" not in written(form.format(mention), SlackDialect()).text.replace("<https://", "")


def test_telegram_counts_offsets_in_utf16_units():
    assert formatted(f"😀 **b😀 _i_** ~~s~~ [l]({URL})\n> q **`c`**") == [
        ("bold", "b😀 i"),
        ("italic", "i"),
        ("strikethrough", "s"),
        ("text_link", "l"),
        ("blockquote", "q c"),
        ("code", "c"),
    ]


@pytest.mark.parametrize("markdown", ["Hi @some_one!", "**@some_one**", "@so**me**_one", "[@some_one](tel:1)"])
def test_a_telegram_name_is_code_and_so_notifies_nobody(markdown):
    assert formatted(markdown) == [("code", "@some_one")]


def test_a_mail_address_is_no_telegram_name():
    assert formatted("ada@example.com") == []

"""The words of a message. Its `text` is plain but for two tags, and has lost the targets of its links.

Teams sends the message a second time, as HTML. Only that marks a forward, and with some clients a quote.
"""

import html
import re
from dataclasses import dataclass

from bs4 import BeautifulSoup, Tag
from microsoft_teams.api.activities.message import MessageActivity, MessageUpdateActivity
from microsoft_teams.api.models.entity import QuotedReplyData, QuotedReplyEntity

from letterlock_connectors.support.text import one_line, short_entities

_MOST_LINKS = 100
_MOST_BLOCKS = 20
_MENTION = re.compile(r"<at(?: [^<>]*)?>([^<>]*)</at>")
_QUOTE = re.compile(r"<quoted [^<>]*>")
_TARGET = re.compile(r'<a (?:[^<>]* )?href="([^"<>]+)"')
_EMOJI = re.compile(r'<(?:emoji|img(?=[^<>]*Emoji")) (?:[^<>]* )?alt="([^"<>]+)"')  # A picture has an `alt` too.
_LINE_END = re.compile(r"<br ?/?>|</(?:p|div|li|tr|h[1-6])>")
_CELL_END = re.compile(r"</t[dh]>")
_REPLY, _FORWARD = "http://schema.skype.com/Reply", "http://schema.skype.com/Forward"

Written = MessageActivity | MessageUpdateActivity


@dataclass(frozen=True, slots=True)
class Words:
    text: str
    quotes: list[QuotedReplyData]
    has_forward: bool


def words_of(activity: Written) -> Words:
    markup = "".join(str(each.content) for each in activity.attachments or [] if each.content_type == "text/html")
    markup = short_entities(markup)
    text = _MENTION.sub(r"@\1", _QUOTE.sub("", activity.text or "")).replace("\r\n", "\n").strip()
    text = text or html.unescape(short_entities("".join(_EMOJI.findall(markup))))
    quotes = [entity.quoted_reply for entity in activity.entities or [] if isinstance(entity, QuotedReplyEntity)]
    for block in _blocks(markup):
        if block["itemtype"] == _FORWARD:
            text = _with_forward(text, block)
            continue
        text = _without_quote(text, block)
        if all(quote.message_id != block.get("itemid") for quote in quotes):
            quotes.append(_quote_in(block))
    links = _TARGET.findall(markup)[:_MOST_LINKS]
    targets = dict.fromkeys(one_line(html.unescape(short_entities(link))) for link in links)
    hidden = [f"[link: {target}]" for target in targets if target.removeprefix("mailto:") not in text]
    return Words("\n".join([text, *hidden]).strip().replace("\0", "\ufffd"), quotes, _FORWARD in markup)


def quoted(quote: QuotedReplyData) -> str:
    return one_line(f"{quote.sender_name or 'Someone'}: {quote.preview or '…'}")


def _blocks(markup: str) -> list[Tag]:
    """The quotes and forwards, but not those within a forward."""
    if _REPLY not in markup and _FORWARD not in markup:
        return []
    page = BeautifulSoup(_CELL_END.sub(r" \g<0>", _LINE_END.sub(r"\n\g<0>", markup)), "html.parser")
    blocks = page.find_all("blockquote", itemtype=[_REPLY, _FORWARD], limit=_MOST_BLOCKS)
    return [block for block in blocks if block.find_parent("blockquote") is None]


def _quote_in(block: Tag) -> QuotedReplyData:
    author, words = block.find(itemprop="mri"), block.find(itemprop="copy") or block.find(itemprop="preview")
    return QuotedReplyData(
        message_id=str(block.get("itemid", "")),
        sender_id=str(author.get("itemid", "")) if author else None,
        sender_name=author.get_text() if author else None,
        preview=(words or block).get_text().strip(),
    )


def _without_quote(text: str, block: Tag) -> str:
    """`text` may begin with the quote's author and words, with nothing to mark them."""
    end = 0
    for letter in "".join(block.get_text().split()):
        while text[end : end + 1].isspace():
            end += 1
        if text[end : end + 1] != letter:
            return text
        end += 1
    return text[end:].lstrip()


def _with_forward(text: str, block: Tag) -> str:
    """Teams does not tell a bot who wrote it. `text` may hold its words already, with nothing to mark them."""
    lines = [line.strip() for line in block.get_text().splitlines() if line.strip()]
    if lines and "".join("".join(lines).split()) in "".join(text.split()):
        before, first, after = text.partition(lines[0]) if lines[0] in text else ("", "", text)
        return f"{before.rstrip()}\n[forwarded]\n{first}{after}"
    return "\n".join([text, "[forwarded]", *lines])

"""The words of a message. Its `text` is plain but for two tags, and has lost the targets of its links."""

import html
import re

from microsoft_teams.api.activities.message import MessageActivity, MessageUpdateActivity
from microsoft_teams.api.models.entity import QuotedReplyData, QuotedReplyEntity

from connectors.text import one_line

_MOST_LINKS = 100
_MENTION = re.compile(r"<at(?: [^<>]*)?>([^<>]*)</at>")
_QUOTE = re.compile(r"<quoted [^<>]*>")
_TARGET = re.compile(r'<a (?:[^<>]* )?href="([^"<>]+)"')
_EMOJI = re.compile(r'<(?:emoji|img(?=[^<>]*Emoji")) (?:[^<>]* )?alt="([^"<>]+)"')  # A picture has an `alt` too.

Written = MessageActivity | MessageUpdateActivity


def words_of(activity: Written) -> str:
    # Teams sends the message a second time, as HTML.
    markup = "".join(str(each.content) for each in activity.attachments or [] if each.content_type == "text/html")
    text = _MENTION.sub(r"@\1", _QUOTE.sub("", activity.text or "")).replace("\r\n", "\n").strip()
    text = text or html.unescape("".join(_EMOJI.findall(markup)))
    targets = dict.fromkeys(one_line(html.unescape(target)) for target in _TARGET.findall(markup)[:_MOST_LINKS])
    hidden = [f"[link: {target}]" for target in targets if target.removeprefix("mailto:") not in text]
    return "\n".join([text, *hidden]).strip().replace("\0", "\ufffd")


def quotes_of(activity: Written) -> list[QuotedReplyData]:
    return [entity.quoted_reply for entity in activity.entities or [] if isinstance(entity, QuotedReplyEntity)]


def quoted(quote: QuotedReplyData) -> str:
    return one_line(f"> {quote.sender_name or 'Someone'}: {quote.preview or '…'}")

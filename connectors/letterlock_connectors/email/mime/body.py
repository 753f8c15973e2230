"""Sort a mail's parts into the text that a person would read and the files that came with it.

An attached message stays one file, and its words follow the mail's own. If it cannot be read, the mail still is.
The same goes for a calendar, and for what is inside a wrapper.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from html import unescape

import structlog

from letterlock_connectors.contract import File
from letterlock_connectors.email.mime import calendars, likeness
from letterlock_connectors.email.mime import html as markup
from letterlock_connectors.email.mime.decoding import to_text
from letterlock_connectors.email.mime.flowed import unflow
from letterlock_connectors.email.mime.images import MAX_SEARCHED_CHARS, Image, copy_marks, with_named_ids
from letterlock_connectors.email.mime.tree import MimePart, MimeReader, Unreadable
from letterlock_connectors.email.mime.wrappers import SECOND_BODY, Unwrapping, is_encrypted
from letterlock_connectors.support.text import short_entities

log = structlog.get_logger(__name__)

MAX_HTML_BYTES = 2 * 2**20
"""For all the HTML that has to be converted. Embedded images, and HTML beside a plain alternative, do not count."""
MAX_HTML_TAGS = 100_000
MAX_MESSAGES = 20
MAX_MESSAGE_DEPTH = 3
MAX_MESSAGE_BYTES = 25 * 2**20
"""For all attached messages together. One inside another counts again."""
MAX_CALENDAR_BYTES = 2**20
MAX_EVENTS = 20
LONG_TEXT_BYTES = 2**22
MAX_STUB_WORDS = 40
"""A plain part with more words than this that the HTML lacks is no mere notice, so both are shown."""

_EMBEDDED = re.compile(rb""";base64,[\w+/=\r\n]{256,}+(?=["')])""")
_FOLD = re.compile(rb"\r?\n[ \t]")
_MARKUP = re.compile(rb"<(style|script|title)\b.*?(?:</\1|\Z)[^<>]*+>?|<[^<>]*+>", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Body:
    own_text: str
    appendix: str
    """What follows the mail's own words: calendars, attached messages, and images that have no place in them."""
    files: tuple[File, ...]
    flags: tuple[str, ...]

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, (self.own_text, self.appendix)))


@dataclass(slots=True)
class _Allowance:
    """What a mail and the messages inside it may still use."""

    reader: MimeReader | None
    unwrapping: Unwrapping | None = None
    """None if wrappers stay shut, and a plain part is taken at its word."""
    has_left_plain: bool = False
    calendar_bytes: int = MAX_CALENDAR_BYTES
    html_bytes: int = MAX_HTML_BYTES
    html_tags: int = MAX_HTML_TAGS
    messages: int = MAX_MESSAGES
    message_bytes: int = MAX_MESSAGE_BYTES


def read_body(root: MimePart, reader: MimeReader | None) -> Body:
    """Without the `reader` that made `root`, attached messages and wrappers are not entered."""
    unwrapping = Unwrapping(reader) if reader else None
    allowance = _Allowance(reader, unwrapping)
    try:
        return _Reading(allowance, depth=0).body(root)
    except Exception as error:
        if not unwrapping or not (unwrapping.opened or allowance.has_left_plain):
            raise
        if not isinstance(error, Unreadable):
            log.error("mail.unwrapping_failed", error=type(error).__name__)
    # What was found inside must not cost the mail around it.
    body = _Reading(_Allowance(reader), depth=0).body(root)
    return replace(body, flags=tuple(sorted({*body.flags, "wrapper_unread"}))) if unwrapping.opened else body


def _lines_of(content: bytes) -> bytes:
    content = content.replace(b"\r\n", b"\n")
    # One emoji makes a string take four bytes for each character, so trimming that would take a far larger copy.
    is_trimmed_now = len(content) > LONG_TEXT_BYTES and b"\0" not in content  # In UTF-16, these may be half a letter.
    return content.rstrip().lstrip(b"\n") if is_trimmed_now else content


class _Reading:
    def __init__(self, allowance: _Allowance, depth: int) -> None:
        self._allowance, self._depth = allowance, depth
        self._files: list[File] = []
        self._flags: set[str] = set()
        self._images: dict[int, Image] = {}
        """By the identity of their part."""
        self._by_id: dict[str, Image] = {}
        self._passed_over: list[MimePart] = []
        """The rich alternatives that lost to a plain one."""
        self._second_bodies: list[list[MimePart]] = []
        self._file_parts: list[MimePart] = []
        self._charged: set[int] = set()

    def body(self, root: MimePart) -> Body:
        if unwrapping := self._allowance.unwrapping:
            root = unwrapping.unwrapped(root)
            self._flags |= unwrapping.flags
        shown = self._shown_parts(root, related=False)
        if len(shown) == 1 and not self._files and not self._second_bodies:  # Most mail.
            return Body(self._words(shown[0]), "", (), tuple(sorted(self._flags)))
        last: list[str] = []
        while shown and id(shown[-1]) in self._images:
            last.insert(0, self._images[id(shown.pop())].mark)
        text = self._text(shown)
        for second in map(self._text, self._second_bodies):
            if not text or not likeness.repeats(second, text):
                text = second if likeness.repeats(text, second) else f"{text}\n\n{second}"
        if self._images:
            text, unplaced = self._with_marks(text)
            searched = text[:MAX_SEARCHED_CHARS]
            last = [mark for mark in dict.fromkeys(unplaced + last) if mark not in searched]
        last += self._calendars(text)
        if any(map(is_encrypted, self._file_parts)):
            self._flags.add("encrypted")
            last.append("[This mail, or a part of it, is encrypted. The hub has no key, so that part cannot be read.]")
        for number, file in enumerate(self._files, 1):
            if file.content_type in ("message/rfc822", "message/global") or file.filename.lower().endswith(".eml"):
                last += self._message(file, number)
        return Body(text, "\n\n".join(last), tuple(self._files), tuple(sorted(self._flags)))

    def _shown_parts(self, part: MimePart, *, related: bool) -> list[MimePart]:
        """Return the parts that make the text. Files are gathered from every alternative, chosen or not."""
        if not part.children:
            return [part] if self._is_shown(part, related=related) else []
        related = part.content_type == "multipart/related"
        branches = [shown for child in part.children if (shown := self._shown_parts(child, related=related))]
        if part.content_type == SECOND_BODY:
            self._second_bodies += branches
            return []
        if part.content_type != "multipart/alternative" or not branches:
            return [leaf for branch in branches for leaf in branch]
        worded = [branch for branch in branches if any(id(leaf) not in self._images for leaf in branch)] or branches
        plain = (branch for branch in worded if all(leaf.content_type != "text/html" for leaf in branch))
        chosen = next(plain, worded[-1])
        if chosen is worded[-1]:
            return chosen
        if instead := self._instead_of_stub(chosen, worded[-1]):
            return instead
        self._passed_over += worded[-1]
        return chosen

    def _instead_of_stub(self, plain: list[MimePart], rich: list[MimePart]) -> list[MimePart]:
        """Return what to show if the plain alternative lacks the message that people see in the rich one."""
        pages = [part for part in rich if part.content_type == "text/html"]
        if not self._allowance.unwrapping or not pages:
            return []
        text = "\n".join(to_text(part.content, part.charset) for part in plain if id(part) not in self._images)
        rough = (to_text(_MARKUP.sub(b" ", part.content[:MAX_HTML_BYTES]), part.charset) for part in pages)
        if likeness.is_copy(text, unescape(short_entities(" ".join(rough)))):  # Which saves converting the HTML.
            return []
        self._allowance.has_left_plain = True
        flags = set(self._flags)
        said, seen = likeness.words(text), likeness.words(self._text(pages))
        if not likeness.is_stub(said, seen):
            self._flags = flags
            return []
        # A gateway can leave the message in the plain part and only its own footer in the HTML.
        own = len(set(said) - set(seen))
        return rich if own <= min(MAX_STUB_WORDS, len(set(seen) - set(said))) else plain + rich

    def _calendars(self, text: str) -> list[str]:
        found = []
        for part, file in zip(self._file_parts, self._files, strict=True):
            if file.content_type in ("text/calendar", "application/ics") or file.filename.lower().endswith(".ics"):
                self._allowance.calendar_bytes -= len(file.content)
                if self._allowance.calendar_bytes >= 0:
                    # A line may be folded in the middle of a character.
                    source = to_text(_FOLD.sub(b"", file.content), part.charset or "utf-8")
                    found.append(calendars.calendar_text(source, most_events=MAX_EVENTS, beside=text))
        return list(dict.fromkeys(filter(None, found)))  # Google sends each invitation twice.

    def _is_shown(self, part: MimePart, *, related: bool) -> bool:
        name, disposition = part.filename, part.headers.token("content-disposition")
        if not name and disposition != "attachment" and part.content_type in ("text/plain", "text/html"):
            return bool(part.content) and not part.content.isspace()
        self._files.append(File(name, part.content_type, part.content))
        self._file_parts.append(part)
        content_id = part.headers.text("content-id").strip("<>")
        in_line = part.content_type.startswith("image/") and disposition == "inline" and not related
        if content_id or in_line:
            image = self._images[id(part)] = Image.numbered(name, None if self._depth else len(self._files))
            if content_id:
                self._by_id.setdefault(content_id, image)
        return in_line

    def _text(self, parts: list[MimePart]) -> str:
        texts = (self._images[id(part)].mark if id(part) in self._images else self._words(part) for part in parts)
        return "\n\n".join(filter(None, texts))

    def _words(self, part: MimePart) -> str:
        content, parameters = part.content, part.parameters
        if is_html := part.content_type == "text/html":
            content = _EMBEDDED.sub(b"", content)
            if id(part) not in self._charged:  # The HTML beside a stub is converted twice.
                self._charged.add(id(part))
                self._allowance.html_bytes -= len(content)
                self._allowance.html_tags -= content.count(b"<")
            if self._allowance.html_bytes < 0 or self._allowance.html_tags < 0:
                raise Unreadable("html_too_large")
        text = to_text(_lines_of(content), part.charset, html=is_html)
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if is_html:
            text, found = markup.html_to_text(text, self._by_id)
            self._flags |= found
        elif parameters.get("format", b"").lower() == b"flowed":
            text = unflow(text, delete_space=parameters.get("delsp", b"").lower() == b"yes")
        if text.startswith("-----BEGIN PGP MESSAGE-----"):
            self._flags.add("encrypted")
        if "\ufffd" in text:
            self._flags.add("undecodable_text")
        return text.rstrip().lstrip("\n")

    def _with_marks(self, text: str) -> tuple[str, list[str]]:
        text = with_named_ids(text, self._by_id)
        if not any(id(part) in self._images or b"cid:" in part.content for part in self._passed_over):
            return text, []
        flags = set(self._flags)  # The rich alternative is read only for its images.
        try:
            return copy_marks(text, self._text(self._passed_over), list(self._images.values()))
        except Unreadable:
            return text, []
        finally:
            self._flags = flags

    def _message(self, file: File, number: int) -> list[str]:
        left = self._allowance
        if left.reader is None:
            return []
        left.messages -= 1
        left.message_bytes -= len(file.content)
        try:
            if left.messages < 0 or left.message_bytes < 0 or self._depth == MAX_MESSAGE_DEPTH:
                raise Unreadable("too_many_messages")
            root = MimeReader(file.content, inside=left.reader).tree()
            body = _Reading(left, self._depth + 1).body(root)
        except Unreadable:
            self._flags.add("attached_message_unread")
            return []
        self._flags.update(body.flags)
        lines = ["[attached message]" if self._depth else f"[attached message: attachment {number}]"]
        for name in ("From", "Date", "To", "Cc", "Subject"):
            if value := root.headers.text(name.lower()):
                lines.append(f"{name}: {value}")
        if body.files:
            lines.append("Attachments: " + ", ".join(each.filename or each.content_type for each in body.files))
        return list(filter(None, ["\n".join(lines), body.text, "[end of attached message]"]))

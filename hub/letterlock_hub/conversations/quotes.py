"""Leave a mail's quoted history out of its fresh text, by comparing it with the conversation's earlier messages.

What the agent has seen is history. Everything else is new, such as a forward or an answer typed into the quote. So no
rule here knows a language, and in doubt words are kept: an agent can skip a quote, but cannot answer what it never got.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, chain, islice, takewhile

from letterlock_hub.conversations import messages, parties
from letterlock_hub.conversations.messages import Message
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.store import Transaction

MOST_CHARACTERS = 256 * 1024
"""A longer mail is kept whole, and no more than twice this is compared with it."""
MOST_EARLIER = 20
MOST_OCCURRENCES = 20
INTRODUCTION_LINES = 14
HEADER_LINES = 4
LONGEST_LINE = 400
# A shorter text may be someone's own words by chance.
TELLING_LETTERS = 20
# A program wraps no shorter line.
WRAPPED = 40

# What mail programs add, drop or rewrite when they quote: marks, bullets, fences, link targets and images.
_LINE_START = re.compile(r"^[> \t]*+(?:[+§][ \t]|o(?:\t|  )|```\S*$)?", re.MULTILINE)
_SCHEME = "(?:https?|mailto|tel|cid|image):"
_TARGET = re.compile(
    rf"<{_SCHEME}[^\n<>]*+>|\({_SCHEME}[^\n()]*+\)|\[{_SCHEME}[^\n\[\]]*+\]|^https?:[^\s>)]++[>)]", re.MULTILINE
)
_LAYOUT = re.compile(
    r"&(?:nbsp|[gl]t|quot|amp);|[^\S\n]+|[-–—•◦▪·.…&>*_#|`~\\\[\]()<:'\"‘’“”\u00ad\u200b-\u200f\u202a-\u202e\ufeff]"
)
_LIST_NUMBER = re.compile(r"^[> \t]*+\d{1,3}[.)][ \t]", re.MULTILINE)
_SHOWN_LINK = re.compile(r"[<\[](https?:[^\s<>\[\]]++)[>\]]")

_LABELLED = re.compile(r"[^:：\d@]{1,24}[:：]\W*\w")
_DATE = re.compile(r"(?<!\d)(?:(?:1[349]|2[05])\d\d|\d\d?[./-]\d\d?[./-]\d\d)(?!\d)")
_WORD = re.compile(r"[^\W\d_]{3,}")
_TIME = re.compile(r"\d[:.h]\d\d")
_RULE = re.compile(r"[-_=*]{2,}|-{3,}+.{1,60}-{3,}")


@dataclass(frozen=True, slots=True)
class Earlier:
    text: str
    fresh_text: str | None = None
    address: str = ""
    name: str = ""
    subject: str = ""
    by_the_same_person: bool = False


def leave_out_history(tx: Transaction, conversation: Conversation, mail: Message) -> None:
    """For a row that is not stored yet. Only what its task will be shown counts as seen."""
    if (
        mail.position == 1
        or parties.is_chat(conversation)
        or "\n" not in mail.text
        or mail.characters > MOST_CHARACTERS
    ):
        return
    only = parties.sight(tx, conversation, parties.Readers.of([mail])).conditions if mail.direction == "in" else None
    earlier = (
        part
        for each in islice(messages.newest_first(tx, conversation.id, only), MOST_EARLIER)
        for part in quotable(each, mail)
    )
    fresh = fresh_text(mail.text, earlier)
    mail.fresh_text = None if fresh == mail.text else fresh


def quotable(said: Message, mail: Message) -> Iterator[Earlier]:
    about = said.sender_address, said.sender_name, said.subject
    yield Earlier(said.text, said.fresh_text, *about, by_the_same_person=said.sender_address == mail.sender_address)
    if said.action_id and said.fresh_text is not None:  # An answer between the lines parts our signature from the rest.
        yield Earlier(said.text.removeprefix(said.fresh_text.strip("\n").rstrip()), None, *about)


def fresh_text(text: str, newest_first: Iterable[Earlier]) -> str:
    mail, allowance = _Mail(text), 2 * MOST_CHARACTERS
    for earlier in newest_first:
        for said in filter(None, (earlier.text, earlier.fresh_text)):
            if len(said) <= allowance:
                allowance -= len(said)
                if any(mail.cut(earlier, letters) for letters in _renderings(said)):
                    break
    return str(mail) or text


def _letters(text: str) -> list[str]:
    """Of each line, what stays the same however it is quoted or wrapped."""
    return _LAYOUT.sub("", _TARGET.sub("", _LINE_START.sub("", text))).split("\n")


def _renderings(text: str) -> Iterable[str]:
    """A quote may come from the HTML, where a list has no numbers and a link in brackets shows as its address."""
    forms = dict.fromkeys((text, _SHOWN_LINK.sub(r"\1", text)))
    forms |= dict.fromkeys([_LIST_NUMBER.sub("", form) for form in forms])
    return ("".join(_letters(form)) for form in forms)


class _Mail:
    def __init__(self, text: str) -> None:
        self._text, self._is_cut = text, False
        self._lines, self._letters = text.split("\n"), _letters(text)
        # People paste their own mail again, but not below a quote that has no marks to show where it ends.
        self._history_from = len(self._lines)
        self._index()

    def __str__(self) -> str:
        return re.sub(r"\n{3,}", "\n\n", "\n".join(self._lines)).strip() if self._is_cut else self._text

    def cut(self, earlier: Earlier, letters: str) -> bool:
        """Take out a quote of this message, with the lines that introduce it."""
        is_telling = len(letters) >= TELLING_LETTERS
        for quote, is_whole in (*self._whole_quotes(letters), *self._last_quote(letters)):
            is_marked = self._lines[quote.start].startswith(">")
            may_be_repeated = earlier.by_the_same_person and quote.start < self._history_from
            is_plainly_a_quote = is_whole and (is_marked or (is_telling and not may_be_repeated))
            introduction = self._introduction(quote.start, earlier, may_be_apart=is_plainly_a_quote)
            if introduction or is_plainly_a_quote:
                self._remove(self._widened(quote), self._widened(introduction or range(0)))
                if not is_marked:
                    self._history_from = min(self._history_from, quote.start)
                return True
        return is_telling and self._cut_run_on(earlier, letters)

    def _cut_run_on(self, earlier: Earlier, letters: str) -> bool:
        """Some programs begin the quote on the line that introduces it. That stays, as it may hold new words too."""
        if (start := self._stream.rfind(letters)) < 0:
            return False
        first, after = self._lines_of(start, start + len(letters))
        line, before = self._lines[first], start - self._starts[first]
        if not before or self._starts[after] != start + len(letters):
            return False
        length = bisect_right(range(LONGEST_LINE), before, key=lambda end: len(_letters(line[:end])[0])) - 1
        kept = line[:length].rstrip()
        if _letters(kept) != [self._letters[first][:before]] or not _is_dated_and_named(kept, earlier):
            return False
        self._lines[first], self._letters[first] = kept, self._letters[first][:before]
        self._remove(range(first + 1, after))
        return True

    def _remove(self, *runs: range) -> None:
        for number in chain(*runs):
            self._lines[number] = self._letters[number] = ""
        self._is_cut = True
        self._index()

    def _index(self) -> None:
        self._stream = "".join(self._letters)
        self._starts = [0, *accumulate(map(len, self._letters))]

    def _lines_of(self, start: int, end: int) -> tuple[int, int]:
        return bisect_right(self._starts, start) - 1, bisect_left(self._starts, end)

    def _whole_quotes(self, letters: str) -> Iterator[tuple[range, bool]]:
        """Runs of lines that say all of it and nothing else, from the bottom up."""
        end = len(self._stream)
        for _ in range(MOST_OCCURRENCES):
            if not letters or (start := self._stream.rfind(letters, 0, end)) < 0:
                return
            end = start + len(letters)
            first, after = self._lines_of(start, end)
            if (self._starts[first], self._starts[after]) == (start, end):
                yield range(first, after), True
            end -= 1

    def _last_quote(self, letters: str) -> Iterator[tuple[range, bool]]:
        """A marked quote that was cut short, with no answer below it. A few words from the middle were picked out."""
        after = bisect_left(self._starts, len(self._stream))
        first = after
        while first and self._lines[first - 1].startswith(">"):
            first -= 1
        for start in [
            number for number in range(first, min(after, first + INTRODUCTION_LINES)) if self._letters[number]
        ]:
            quoted = self._stream[self._starts[start] :]
            if letters.startswith(quoted) or (len(quoted) >= 3 * TELLING_LETTERS and quoted in letters):
                yield range(start, after), False
                return

    def _introduction(self, quote: int, earlier: Earlier, *, may_be_apart: bool) -> range | None:
        """Its headers, or the "On Monday, Ada wrote:". A gateway's warning may stand between those and the quote."""
        first = max(0, quote - INTRODUCTION_LINES)
        lines = [line[: LONGEST_LINE + 1].lstrip("> *").rstrip() for line in self._lines[first:quote]]
        for end in range(len(lines), 0, -1):
            if length := _attribution(lines[:end], earlier) or _headers(lines[:end], earlier):
                is_apart = any(self._letters[first + end : quote])
                if not is_apart or (may_be_apart and _names(" ".join(lines[end - length : end][:2]), earlier)):
                    return range(first + end - length, first + end)
        return None

    def _widened(self, lines: range) -> range:
        """By the rules and the empty quoted lines around them."""
        start, stop = lines.start, lines.stop
        while start and _is_filler(self._lines[start - 1], rule=True):
            start -= 1
        while 0 < stop < len(self._lines) and _is_filler(self._lines[stop], rule=False):
            stop += 1
        return range(start, stop)


def _is_filler(line: str, *, rule: bool) -> bool:
    bare = line.lstrip("> ").strip()
    return not bare or bare == "```" or (rule and len(bare) < LONGEST_LINE and bool(_RULE.fullmatch(bare)))


def _attribution(lines: list[str], earlier: Earlier) -> int:
    """How many of the last lines say who wrote and when, and end in a colon."""
    last = lines[-1]
    if not last.endswith((":", "：")) or len(last) > LONGEST_LINE:
        return 0
    before = lines[-2] if len(lines) > 1 else ""
    is_wrapped = len(before) >= WRAPPED and (_names(before, earlier) or not before.endswith((".", "!", "?", "。")))
    alone = _clues(last, earlier)
    is_complete = alone >= 2 and _names(last, earlier)
    if is_wrapped and not is_complete and _clues(f"{before} {last}", earlier) > alone:
        return 2 * _is_dated_and_named(f"{before} {last}", earlier)
    return int(_is_dated_and_named(last, earlier))


def _is_dated_and_named(line: str, earlier: Earlier) -> bool:
    """A date and a time alone may be the sender's own, as in "I can come on 5.1.2027 at 9:00, as you ask:"."""
    if _names(line, earlier):
        return _clues(line, earlier) >= 2 or f"<{earlier.address}>" in line.lower()
    # The name that a program shows, such as "Shop Help", is often made of the words in the address.
    in_address = set(_WORD.findall(earlier.address.rpartition(".")[0]))
    return _clues(line, earlier) == 2 and not in_address.isdisjoint(_WORD.findall(line.lower()))


def _clues(line: str, earlier: Earlier) -> int:
    return _names(line, earlier) + bool(_DATE.search(line)) + bool(_TIME.search(line))


def _names(line: str, earlier: Earlier) -> bool:
    return any(each and each.casefold() in line.casefold() for each in (earlier.address, earlier.name))


def _headers(lines: list[str], earlier: Earlier) -> int:
    """How many of the last lines are a block of "From: …" in whatever language."""
    subject = earlier.subject.casefold().rpartition(":")[2].strip()

    def is_header(line: str) -> bool:
        is_about_it = (
            "@" in line or _names(line, earlier) or _DATE.search(line) or (subject and subject in line.casefold())
        )
        return bool(is_about_it and _LABELLED.match(line))

    if not is_header(lines[-1]):
        return 0
    block = list(takewhile(lambda line: "@" in line or _LABELLED.match(line), reversed(lines)))
    # It begins with the sender. The lines above may be a signature, and a block about someone else an address.
    if senders := [number for number, line in enumerate(block, 1) if _names(line, earlier)]:
        if senders[-1] >= min(HEADER_LINES, max(2, len(block))):
            return senders[-1]
        # Or with the date or the subject. But every block above a quote of ours names the person, as its recipient.
        return HEADER_LINES if len(block) == HEADER_LINES and not earlier.by_the_same_person else 0
    if not (subject and any(subject in line.casefold() for line in block) and len(block) >= HEADER_LINES):
        return 0
    # "From: Shop" has no address, but comes straight before the date.
    return min(len(block), max(number for number, line in enumerate(block, 1) if is_header(line)) + 1)

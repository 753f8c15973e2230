"""Read everything that an action would send, and say what, if anything, must stop it.

It only reads, so it runs beside the writer. A finding never repeats a secret.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from hub.channels.table import channels
from hub.conversations import files
from hub.store import Transaction
from hub.vault import Vault
from outbox.gate import index, patterns, readings, texts
from outbox.gate.fingerprints import PASSAGE
from outbox.gate.folding import letters, original_span
from outbox.gate.passages import Search
from outbox.gate.readings import Reading, TooTangled
from outbox.gate.secrets import VaultSecrets, bare_form, has_token
from outbox.states import Action

LONGEST_MARKDOWN = 100_000
MOST_CHARACTERS = 1_000_000
"""Of the text and the text attachments together."""
LONGEST_EXCERPT = 1000
QUICK_CHARACTERS = 5000

_PRINTABLE = re.compile(rb"[ -~]{20,}+")

VAULT_SECRET = "vault_secret"


@dataclass(frozen=True)
class Finding:
    rule: str
    detail: str
    refuses: bool
    """Otherwise the action is held."""
    place: str | None = None
    passage: str | None = None
    source_id: str | None = None


@dataclass(frozen=True)
class _Piece:
    place: str
    text: str
    is_markdown: bool = False
    is_file: bool = False
    as_shown: Callable[[str], str] | None = None
    content: bytes | None = None
    """Set instead of `text` for a binary file."""


_VAULT_FINDING = Finding(VAULT_SECRET, "It holds a secret that the hub keeps.", refuses=True)


def needs_index(action: Action) -> bool:
    """Whether to look for private passages: only in what an agent wrote, and only if one could fit."""
    return (
        action.automatic
        and not action.notice
        and bool(action.attachments or len(action.text) + len(action.subject) >= PASSAGE // 4)
    )


def is_quick(action: Action) -> bool:
    return len(action.text) + sum(file["size"] for file in action.attachments) <= QUICK_CHARACTERS


def screen(tx: Transaction, keys: Vault, action: Action) -> Finding | None:
    secrets = VaultSecrets(keys.reveal_all(tx, action.workspace_id))
    search = (
        Search(tx, index.key_of(keys, action.workspace_id), action.conversation_id) if needs_index(action) else None
    )
    findings: list[Finding] = []
    room, markdown_room = MOST_CHARACTERS, LONGEST_MARKDOWN
    for piece in _pieces(tx, action):
        if piece.content is not None:
            findings += _examine_binary(piece, piece.content, secrets)
            continue
        # As much as fits is read, since a refusal says more than a hold.
        fitting = piece.text[: min(room, markdown_room) if piece.is_markdown else room]
        room -= len(fitting)
        markdown_room -= len(fitting) * piece.is_markdown
        try:
            findings += _examine(replace(piece, text=fitting), secrets, search)
        except TooTangled:
            fitting = ""
        if len(fitting) < len(piece.text):
            findings += [_VAULT_FINDING] * secrets.are_in_bytes(piece.text.encode())
            detail = f"The {piece.place} is too large to check, so a person must read it."
            findings.append(Finding("too_large_to_scan", detail, refuses=False, place=piece.place))
    # A vault secret comes first, or another refusal could be used to try guesses at no cost.
    return min(findings, key=lambda finding: (finding.rule != VAULT_SECRET, not finding.refuses), default=None)


def _pieces(tx: Transaction, action: Action) -> Iterator[_Piece]:
    channel = channels.get(tx, action.channel_id)
    yield _Piece("text", action.text, is_markdown=True, as_shown=channel.connector.as_shown if channel else None)
    if action.opens_conversation:  # Any other subject is the conversation's own, which the author cannot mend.
        yield _Piece("subject", action.subject)
    for number, file in enumerate(action.attachments, 1):
        yield _Piece(f"name of attachment {number}", f"{file['filename']} {file['content_type']}")
        content = files.content_of(tx, action.workspace_id, file["blob"])
        text = texts.text_of(content, file)
        is_markdown = file["content_type"] == "text/markdown" or file["filename"].lower().endswith(".md")
        binary = content if text is None else None
        yield _Piece(f"content of attachment {number}", text or "", is_markdown, is_file=True, content=binary)


def _examine_binary(piece: _Piece, content: bytes, secrets: VaultSecrets) -> Iterator[Finding]:
    """Only what stands in it as it is: nothing is decoded or unpacked."""
    if secrets.are_in_bytes(content):
        yield _VAULT_FINDING
    strings = b" ".join(_PRINTABLE.findall(content)).decode()
    if refusal := _refusal(piece, Reading("", strings), strings, keys_only=True):
        yield refusal


def _examine(piece: _Piece, secrets: VaultSecrets, search: Search | None) -> Iterator[Finding]:
    text = patterns.without_harmless_tags(piece.text, is_file=piece.is_file)
    shown = piece.as_shown(text) if piece.as_shown else None
    surface = readings.surface(text, is_markdown=piece.is_markdown, shown=shown)
    refused = False
    read: list[Reading] = []
    for reading in chain(surface, readings.decoded(surface)):
        read.append(reading)
        bare = bare_form(reading.text)
        if secrets.are_in(reading.text, bare):
            yield _VAULT_FINDING
            return
        if not refused and (refusal := _refusal(piece, reading, bare)):
            refused = True
            yield refusal
    if search and not refused:
        yield from _passages(piece, read, search)


def _refusal(piece: _Piece, reading: Reading, bare: str, *, keys_only: bool = False) -> Finding | None:
    place = piece.place
    if match := patterns.first_in(reading.text, keys_only=keys_only):
        rule, what = match.rule, match.what
        if not reading.how and "\n" in reading.text:
            place += f", line {reading.text.count(chr(10), 0, match.start) + 1}"
    elif has_token(bare):
        rule, what = "hub_token", "a Letterlock token"
    else:
        return None
    rule = "hub_token" if what == "a Letterlock token" else rule
    where = ", ".join(filter(None, [place, reading.how]))
    return Finding(rule, f"There is {what} in the {where}.", refuses=True, place=place)


def _passages(piece: _Piece, read: list[Reading], search: Search) -> Iterator[Finding]:
    distinct: dict[str, str] = {}
    for reading in read:
        distinct.setdefault(letters(reading.text), reading.text)
    for folded, text in distinct.items():
        if passage := search.first_in(folded):
            start, end = original_span(text, passage.start, passage.end)
            is_note = passage.source_id.startswith("nte_")
            yield Finding(
                "quotes_note" if is_note else "quotes_other_conversation",
                f"The {piece.place} repeats a passage from {'a private note' if is_note else 'another conversation'}.",
                refuses=False,
                place=piece.place,
                passage=text[start:end][:LONGEST_EXCERPT],
                source_id=passage.source_id,
            )
            return

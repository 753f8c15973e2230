"""Read everything that an action would send, and say what, if anything, must stop it.

It only reads, so it runs beside the writer.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from letterlock_hub.channels.table import channels
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import confidences
from letterlock_hub.tasks.table import tasks
from letterlock_hub.vault import Vault
from letterlock_outbox.actions.content import Content
from letterlock_outbox.actions.states import GateReason
from letterlock_outbox.actions.table import Action
from letterlock_outbox.gate import index, patterns, pieces, readings
from letterlock_outbox.gate.findings import VAULT_SECRET, Finding
from letterlock_outbox.gate.pieces import Opened, Piece
from letterlock_outbox.gate.quotes import Quotes
from letterlock_outbox.gate.readings import Reading, TooTangled
from letterlock_outbox.gate.secrets import VaultSecrets, bare_form, has_token

LONGEST_MARKDOWN = 100_000
MOST_CHARACTERS = 1_000_000
"""Of the text and what the attachments hold together."""
QUICK_CHARACTERS = 5000
SHORT_SECRET = "short_secret"

_PRINTABLE = re.compile(rb"[ -~]{20,}+")
VAULT_FINDING = Finding(VAULT_SECRET, "It holds a secret that the hub keeps.", refuses=True)


def needs_index(action: Action) -> bool:
    """Whether to look for what is private: only in what an agent wrote."""
    return action.automatic and not action.notice


def is_quick(content: Content, opened: Sequence[Opened]) -> bool:
    unpacked = sum(
        len(part.text) + len(part.hidden) for each in opened if each.document for part in each.document.parts
    )
    return len(content.text) + sum(file["size"] for file in content.attachments) + unpacked <= QUICK_CHARACTERS


def screen(
    tx: Transaction, keys: Vault, action: Action, opened: Sequence[Opened], lease_id: str | None = None
) -> Finding | None:
    """`opened` are all of its files, after `pieces.read`. The lease's claim may have named more to keep private."""
    if lease_id is None and action.task_id and (task := tasks.get(tx, action.task_id)):
        lease_id = task.lease_id  # It is being edited with another token.
    channels.read_ahead(tx, action.channel_id)
    confided, channel = confidences.of(tx, keys, lease_id), channels.get(tx, action.channel_id)
    secrets = VaultSecrets(
        keys.reveal_all(tx, action.workspace_id), [*keys.settings, *confided.secrets], keys.ring.keys
    )
    quotes = None
    if needs_index(action):
        key = index.key_of(keys, action.workspace_id)
        quotes = Quotes(tx, key, action, channel.account if channel else "", confided.instructions)
    findings: list[Finding] = []
    if action.hold:  # Reviewers may read a note in it, but a secret is shown to nobody.
        secret = _examine(Piece("`hold`", action.hold), secrets, None)
        findings += (replace(each, refuses=True) for each in secret)
    for place, words in (("display name", action.display_name), ("signature", action.signature)):
        if words:  # An owner wrote them for everyone to read.
            findings += _examine(Piece(place, words), secrets, None, keys_only=True)
    room, markdown_room = MOST_CHARACTERS, LONGEST_MARKDOWN
    for piece in pieces.of(channel, action, opened):
        if piece.content is not None:
            findings += _examine_binary(piece, piece.content, secrets)
            continue
        # As much as fits is read, since a refusal says more than a hold.
        fitting = piece.text[: min(room, markdown_room) if piece.is_markdown else room]
        room -= len(fitting)
        markdown_room -= len(fitting) * piece.is_markdown
        try:
            findings += _examine(replace(piece, text=fitting), secrets, quotes)
        except TooTangled:
            fitting = ""
        if len(fitting) < len(piece.text):
            findings += [VAULT_FINDING] * secrets.are_in_bytes(piece.text.encode())
            findings.append(_unread(piece, "too_large_to_scan", "is too large to check"))
        if piece.problem:
            findings.append(_unread(piece, "unreadable_file", f"cannot be checked, since {piece.problem}"))
    if quotes and not findings:
        found = ((place, quotes.ownership.of_file(digest, name)) for place, digest, name in pieces.digests(opened))
        findings += [quote.found_in(place) for place, quote in found if quote]
    return gravest(findings)


def secrets_in(place: str, text: str, secrets: VaultSecrets) -> Finding | None:
    """Only the rules for secrets, for text that no customer will read. It may raise `TooTangled`."""
    return gravest(_examine(Piece(place, text), secrets, None, keys_only=True))


def gravest(findings: Iterable[Finding | None]) -> Finding | None:
    # A vault secret comes first, or another refusal could be used to try guesses at no cost. And a passage may hold a
    # short one, which the finding must not repeat.
    return min(
        filter(None, findings),
        key=lambda each: (each.rule != VAULT_SECRET, not each.refuses, each.rule != SHORT_SECRET),
        default=None,
    )


def _unread(piece: Piece, rule: GateReason, why: str) -> Finding:
    return Finding(rule, f"The {piece.place} {why}, so a person must read it.", place=piece.place)


def _examine_binary(piece: Piece, content: bytes, secrets: VaultSecrets) -> Iterator[Finding]:
    """Only what stands in it as it is: nothing is decoded."""
    if secrets.are_in_bytes(content):
        yield VAULT_FINDING
    strings = b" ".join(_PRINTABLE.findall(content)).decode()
    if refusal := _refusal(piece, Reading("", strings), strings, keys_only=True):
        yield refusal


def _examine(
    piece: Piece, secrets: VaultSecrets, quotes: Quotes | None, *, keys_only: bool = False
) -> Iterator[Finding]:
    text = patterns.without_harmless_tags(piece.text, is_file=piece.is_file)
    shown = piece.as_shown(text) if piece.as_shown else None
    surface = readings.surface(text, is_markdown=piece.is_markdown, shown=shown)
    refused = False
    read: list[Reading] = []
    for reading in chain(surface, readings.decoded(surface)):
        read.append(reading)
        bare = bare_form(reading.text)
        if secrets.are_in(reading.text, bare):
            yield VAULT_FINDING
            return
        if not refused and (refusal := _refusal(piece, reading, bare, keys_only=keys_only)):
            refused = True
            yield refusal
        if secrets.may_be_in(reading.text):
            yield Finding(
                SHORT_SECRET, f"A word in the {piece.place} is one of the hub's passwords.", place=piece.place
            )
    if quotes and not refused and (quote := quotes.first_in(piece, surface, read[len(surface) :])):
        yield quote.found_in(piece.place)


def _refusal(piece: Piece, reading: Reading, bare: str, *, keys_only: bool = False) -> Finding | None:
    place = piece.place
    if match := patterns.first_in(reading.text, keys_only=keys_only):
        rule, what = match.rule, match.what
        if not reading.how and "\n" in reading.text:
            place += f", line {reading.text.count(chr(10), 0, match.start) + 1}"
    elif has_token(bare):
        rule, what = "hub_token", "a Letterlock token"
    else:
        return None
    where = ", ".join(filter(None, [place, reading.how]))
    return Finding(rule, f"There is {what} in the {where}.", refuses=True, place=place)

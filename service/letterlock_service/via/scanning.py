"""The gate's rules for secrets, over a body of any size, one piece after another.

It undoes the escapes of JSON and URLs, and looks for the hub's own secrets in base64 and hex too. The gate's other
readings would cost a large body too much.
"""

import base64
import hashlib
import re
import string
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import unquote_to_bytes

from letterlock_client.redaction import SHORTEST_SECRET
from letterlock_hub.vault import SHORTEST_MATCHED, key_text
from letterlock_outbox.gate import patterns
from letterlock_outbox.gate.findings import Finding
from letterlock_outbox.gate.screen import VAULT_FINDING
from letterlock_outbox.gate.secrets import VaultSecrets, has_token
from letterlock_service.via.blanking import Blanker, escaped_forms, unfinished_from
from letterlock_service.via.inflating import PIECE_BYTES

PLACE = "body"
CONTEXT_BYTES = 2048
"""What has passed is read again with what follows, since a secret may be spaced out."""
MOST_HELD_BYTES = 1024
MOST_REMEMBERED = 16_384
"""Pieces of prompts that were found clean. Their digests take 2 MB."""

_LOWER = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_NOT_BARE = bytes(code for code in range(256) if not bytes([code]).isalnum())
_OF_A_KEY = (string.ascii_letters + string.digits + "_+/=.:%\\-").encode()
_CODE = re.compile(rb"\\u[0-9a-fA-F]{4}")
_ASCII_CODE = re.compile(rb"\\u00([2-7][0-9a-fA-F])")
_PERCENT = re.compile(rb"%[0-9a-fA-F]{2}")
_IN_BASE64 = re.compile(r"[A-Za-z0-9+/]{120}")

_clean: set[bytes] = set()


class Found(Exception):
    def __init__(self, finding: Finding) -> None:
        self.finding = finding


@dataclass(frozen=True)
class Known:
    """The secrets that a request must not hold."""

    of_vault: tuple[str, ...] = field(repr=False)
    others: tuple[str, ...] = field(repr=False)
    keys: tuple[bytes, ...] = field(repr=False)

    @cached_property
    def plain(self) -> VaultSecrets:
        return VaultSecrets(self.of_vault, self.others, self.keys)

    @cached_property
    def encoded(self) -> VaultSecrets:
        forms = [form for secret in self._long for form in (*_in_base64(secret), secret.encode().hex())]
        return VaultSecrets([*self.of_vault, *(form for form in forms if len(form) >= 16)], self.others, self.keys)

    @cached_property
    def exact(self) -> list[bytes]:
        return [form.encode() for secret in self._long for form in escaped_forms(secret)]

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(repr((self.of_vault, self.others, self.keys)).encode()).digest()

    @property
    def _long(self) -> list[str]:
        every = (*self.of_vault, *self.others, *map(key_text, self.keys))
        return [secret for secret in every if len(secret) >= SHORTEST_MATCHED]


class Scanner:
    """It lets bytes through only once no secret can begin in them."""

    piece_bytes = PIECE_BYTES

    def __init__(self, known: Known) -> None:
        self._known = known
        self._context = self._held = b""

    def feed(self, piece: bytes, *, is_last: bool = False) -> bytes:
        """Return what may leave now. Raises `Found`."""
        window, start = self._context + self._held + piece, len(self._context)
        cut = len(window) if is_last else max(start, self._safe_until(window))
        window = self._cleared(window, cut)
        self._context, self._held = window[max(0, cut - CONTEXT_BYTES) : cut], window[cut:]
        return window[start:cut]

    def _cleared(self, window: bytes, cut: int) -> bytes:
        flat, decoded = _flat(window), _decoded(window)
        if any(secret in window for secret in self._known.exact) or any(
            self._known.encoded.are_in(text.decode("latin-1"), _bare(text)) for text in (flat, decoded) if text
        ):
            raise Found(VAULT_FINDING)
        return self._without_keys(window, flat, decoded, cut)

    def _safe_until(self, window: bytes) -> int:
        end = window[-MOST_HELD_BYTES:]
        word = len(end) - len(end.rstrip(_OF_A_KEY))
        return min(len(window) - word, unfinished_from(window, self._known.exact))

    def _without_keys(self, window: bytes, flat: bytes, decoded: bytes, cut: int) -> bytes:
        for text in filter(None, (flat, decoded)):
            if key := next(self._keys(text, len(text) - (len(window) - cut)), None):
                raise _refusal(key.rule, key.what)
            _refuse_tokens(text)
        return window

    def _keys(self, content: bytes, cut: int) -> Iterator[patterns.Match]:
        """What looks like a key at either edge may be part of a longer word. So may one in an encoded file."""
        text, is_cropped = content.decode("latin-1"), len(self._context) == CONTEXT_BYTES
        for key in patterns.keys_in(text):
            if is_cropped <= key.start < cut and not _IN_BASE64.fullmatch(text, max(0, key.start - 120), key.start):
                yield key


class PromptScanner(Scanner):
    """An agent cannot take a key out of its own history. So what the hub does not hold is blanked, and not refused.

    Each turn of an agent begins with all of its earlier turns, so a piece that was found clean is not searched again.
    """

    piece_bytes = 64 * 1024

    def __init__(self, known: Known, token: str, confided: list[str]) -> None:
        super().__init__(known)
        self._token = token
        its_own = [token, *_in_base64(token), *(each for each in confided if len(each) >= SHORTEST_SECRET)]
        self._blanker = Blanker(its_own)
        self._sought = known.digest + hashlib.sha256(repr((token, confided)).encode()).digest()

    def _cleared(self, window: bytes, cut: int) -> bytes:
        if cut == len(window):  # The end is new in each turn.
            return super()._cleared(window, cut)
        digest = hashlib.sha256(b"%b%d %d %b" % (self._sought, len(self._context), cut, window)).digest()
        if digest in _clean:
            return window
        if (cleared := super()._cleared(window, cut)) == window:
            if len(_clean) >= MOST_REMEMBERED:
                _clean.clear()
            _clean.add(digest)
        return cleared

    def _safe_until(self, window: bytes) -> int:
        return len(window) - patterns.LONGEST_KEY

    def _without_keys(self, window: bytes, flat: bytes, decoded: bytes, cut: int) -> bytes:
        if spans := [span for key in self._keys(flat, cut) for span in key.secret]:
            window = _blanked(window, spans)
        if (blanked := self._blanker.blank(window)) != window or spans:
            flat = _flat(blanked)
        if has_token(_bare(flat)):  # Perhaps its own, which a terminal has wrapped.
            spaced = "[^0-9A-Za-z]{0,20}+".join(f"({digit})" for digit in self._token.partition("_")[2])
            blanked = _blanked(blanked, [span for each in re.finditer(spaced.encode(), flat) for span in each.regs[1:]])
            _refuse_tokens(_flat(blanked))
        return blanked


def _flat(content: bytes) -> bytes:
    """With spaces for JSON's escapes, so that a key at the start of a line is seen as one. Offsets stay the same."""
    if b"\\" not in content:
        return content
    for escape, plain in ((b"\\n", b"  "), (b"\\r", b"  "), (b"\\t", b"  "), (b'\\"', b' "')):
        content = content.replace(escape, plain)
    return _CODE.sub(b" " * 6, content)


def _decoded(content: bytes) -> bytes:
    """Empty if there is nothing to decode. Nor is there in a binary file."""
    if b"\0" in content:
        return b""
    decoded = _ASCII_CODE.sub(rb"%\1", content).replace(b"\\/", b"/")
    if _PERCENT.search(decoded):
        decoded = unquote_to_bytes(decoded)
    return _flat(decoded) if len(decoded) < len(content) else b""


def _bare(content: bytes) -> str:
    return content.translate(_LOWER, _NOT_BARE).decode()


def _blanked(content: bytes, spans: list[tuple[int, int]]) -> bytes:
    changed = bytearray(content)
    for start, end in spans:
        changed[start:end] = b"*" * (end - start)
    return bytes(changed)


def _in_base64(secret: str) -> set[str]:
    """What the base64 of any text that holds the secret has in it, wherever the secret begins."""
    aligned = (secret.encode()[skipped:] for skipped in range(3))
    return {base64.b64encode(each[: len(each) - len(each) % 3]).decode() for each in aligned}


def _refuse_tokens(content: bytes) -> None:
    if has_token(_bare(content)):
        raise _refusal("hub_token", "a Letterlock token")


def _refusal(rule: str, what: str) -> Found:
    return Found(Finding(rule, f"There is {what} in the {PLACE}.", refuses=True, place=PLACE))

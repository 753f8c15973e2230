"""As much of git's `receive-pack` protocol as it takes to judge a push and to refuse one. See gitprotocol-pack(5)."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

PROBE = FLUSH = b"0000"
"""Before a large push, git posts only this, to learn whether it is let in."""
RESULT_TYPE = "application/x-git-receive-pack-result"

_ID = "[0-9a-f]{40}|[0-9a-f]{64}"
_UPDATE = re.compile(rf"({_ID}) ({_ID}) (refs/[^\x00-\x20\x7f]+)")
_SHALLOW = re.compile(rf"shallow (?:{_ID})")
_LENGTH = re.compile(rb"[0-9a-fA-F]{4}")
_DATA, _MESSAGE, _FATAL = b"\1", b"\2", b"\3"
_BAND_BYTES = 995


class Malformed(Exception):
    """It is not what git sends, or not all of it."""


@dataclass(frozen=True)
class Commands:
    refs: list[dict[str, str]]
    options: list[str]
    capabilities: list[str]
    pack_at: int

    @property
    def id_bytes(self) -> int:
        return len(self.refs[0]["new"]) // 2


def commands_in(body: bytes) -> Commands:
    """Strict, since the server must not read any update here that the reviewer was not shown."""
    lines, at = _section(body, 0)
    refs, capabilities = [], []
    for line in (each for each in lines if not _SHALLOW.fullmatch(each)):
        update, _, wanted = line.partition("\0")
        if not (found := _UPDATE.fullmatch(update)):
            raise Malformed
        refs.append({"ref": found[3], "old": found[1], "new": found[2]})
        capabilities += wanted.split()
    options, at = _section(body, at) if "push-options" in capabilities else ([], at)
    if not refs or not b"PACK".startswith(body[at : at + 4]):
        raise Malformed
    return Commands(refs, options, capabilities, at)


def refusal(commands: Commands, reason: str, message: str) -> bytes | None:
    """The answer of a server that declines every ref. None for a client that has asked for no report."""
    if not {"report-status", "report-status-v2"} & set(commands.capabilities):
        return None
    lines = ["unpack ok", *(f"ng {each['ref']} {reason}" for each in commands.refs)]
    report = b"".join(_packet(f"{line}\n".encode()) for line in lines) + FLUSH
    if not {"side-band", "side-band-64k"} & set(commands.capabilities):
        return report
    return _in_band(_MESSAGE, f"{printable(message)}\n".encode()) + _in_band(_DATA, report) + FLUSH


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)


def report_in(answer: bytes) -> tuple[list[str], list[str]]:
    """The refs that a server has updated, and a line for each that it has not."""
    packets = [each for each, _ in _packets(answer, 0) if each]
    if any(each.startswith((_FATAL, b"ERR ")) for each in packets):
        raise Malformed
    if packets and packets[0][:1] in (_DATA, _MESSAGE):
        return report_in(b"".join(each[1:] for each in packets if each.startswith(_DATA)))
    lines = [each.decode(errors="replace").strip() for each in packets]
    return [each[3:] for each in lines if each[:3] == "ok "], [each[3:] for each in lines if each[:3] == "ng "]


def pack_in(beginning: bytes) -> tuple[int, int] | None:
    """Where the pack of any push begins, signed or not, and the length of its ids. None if that is still to come."""
    with suppress(Malformed):
        for packet, end in _packets(beginning, 0):
            if packet is None and beginning.startswith(b"PACK", end):
                return end, 32 if b"object-format=sha256" in beginning[:end] else 20
    return None


def _section(body: bytes, start: int) -> tuple[list[str], int]:
    lines: list[str] = []
    for packet, end in _packets(body, start):
        if packet is None:
            return lines, end
        try:
            lines.append(packet.decode().removesuffix("\n"))
        except UnicodeDecodeError:
            break
    raise Malformed


def _packets(content: bytes, at: int) -> Iterator[tuple[bytes | None, int]]:
    """Each with the place where it ends. None is a flush."""
    while at < len(content):
        if not _LENGTH.match(content, at) or 0 < (length := int(content[at : at + 4], 16)) < 4:
            raise Malformed
        if (end := at + max(length, 4)) > len(content):
            raise Malformed
        yield content[at + 4 : end] if length else None, end
        at = end


def _packet(content: bytes) -> bytes:
    return b"%04x%s" % (len(content) + 4, content)


def _in_band(band: bytes, content: bytes) -> bytes:
    return b"".join(_packet(band + content[at : at + _BAND_BYTES]) for at in range(0, len(content), _BAND_BYTES))

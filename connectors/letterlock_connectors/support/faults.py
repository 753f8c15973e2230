"""Word a fault of SMTP, IMAP or OAuth in one bounded line that never holds a password or a token."""

import base64
from collections.abc import Iterable

LOGIN_RETRY_SECONDS = 300.0
"""Providers lock an account that keeps failing to log in."""
_QUOTED_CHARACTERS = 240
_FRAGMENT = 6
"""Servers cut and wrap what they echo, so any run of this length from a secret is hidden too."""


def worded(cure: str, evidence: str = "", secrets: Iterable[str] = (), username: str = "") -> str:
    """Return one line of a cure and its evidence, with the secrets hidden."""
    evidence = _one_line(evidence)[: _QUOTED_CHARACTERS * 2]
    for secret in filter(None, secrets):
        evidence = _hide(evidence, secret, username)
    if len(evidence) > _QUOTED_CHARACTERS:
        evidence = evidence[: _QUOTED_CHARACTERS - 3] + "..."
    return f"{cure} ({evidence})." if evidence else f"{cure}."


def _one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def _hide(text: str, secret: str, username: str) -> str:
    password = secret.encode(errors="replace")
    # Base64 spells the same bytes in three ways, depending on what comes before them.
    prefixes = (b"", b"\0", b"\0\0", f"\0{username}\0".encode())
    spellings = [_one_line(secret), *(base64.b64encode(each + password).decode() for each in prefixes)]

    hidden: set[int] = set()
    for spelling in filter(None, spellings):
        size = min(_FRAGMENT, len(spelling.rstrip("=")) or 1)
        fragments = {spelling[start : start + size].lower() for start in range(len(spelling) - size + 1)}
        for start in range(len(text)):
            if text[start : start + size].lower() in fragments:
                hidden.update(range(start, start + size))
    return "".join(
        character if index not in hidden else "" if index - 1 in hidden else "[hidden]"
        for index, character in enumerate(text)
    )

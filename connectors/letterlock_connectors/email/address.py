"""Decide whether text is one bare mail address, fit for both a header and an SMTP command.

Domains are kept in their ASCII (IDNA) form, so that two spellings of one domain compare equal.
No error repeats the text that it refuses.
"""

import re

import idna

_ATOM = r'[^\x00- "(),.:;<>@\[\\\]\x7f]'  # RFC 6532's atext. A range up to U+10FFFF is slow to compile.
_LOCAL_PART = re.compile(rf'{_ATOM}+(?:\.{_ATOM}+)*|"(?:{_ATOM}|[. ])+"')
_LABEL = re.compile(r"(?!-)[a-z0-9_-]{1,63}(?<!-)")
_LONGEST = 254  # RFC 5321, section 4.5.3.1.3, less the angle brackets.

ENCODED_WORD = re.compile(r"=\?[^?]*\?[bq]\?", re.IGNORECASE)
"""Lenient readers decode these even where the standard forbids it, and the result may hold a line break."""


def ascii_domain(text: str) -> str:
    """Return a domain or host name in lower-case ASCII, or raise ValueError."""
    try:
        # The standard library's codec is IDNA 2003, which sends mail for straße.de to strasse.de.
        domain = text.lower() if text.isascii() else idna.encode(text, uts46=True).decode()
    except ValueError:
        domain = ""
    if len(domain) > _LONGEST or not all(_LABEL.fullmatch(label) for label in domain.split(".")):
        raise ValueError("the domain must be a name such as example.com")
    return domain


def wire_form(text: str) -> str:
    """Return the address as it is sent, or raise ValueError. Only its local part may be other than ASCII."""
    local, _, domain = text.rpartition("@")
    if not (text.isprintable() and _LOCAL_PART.fullmatch(local)) or ENCODED_WORD.search(local):
        raise ValueError("give one bare address such as ann@example.com, with no name, list or line break")
    address = f"{local}@{ascii_domain(domain)}"
    if len(address.encode()) > _LONGEST:
        raise ValueError(f"an address may be at most {_LONGEST} bytes long")
    return address


def stored_form(text: str) -> str:
    """Return the address as it is stored and compared, or raise ValueError."""
    return wire_form(text.strip(" ")).lower()


def is_fit(text: str) -> bool:
    try:
        wire_form(text)
    except ValueError:
        return False
    return True

"""Tell people's names from those of firms, roles and greetings."""

import re
from collections.abc import Iterator

from letterlock_outbox.gate import details
from letterlock_outbox.gate.details import Detail
from letterlock_outbox.gate.excerpts import merged
from letterlock_outbox.gate.folding import letters

_ROLES = """
    account accounts admin all bank billing bot care client company contact customer customers department desk
    everyone friend gmbh group guest help helpdesk info limited llc ltd inc madam mail member noreply office orders
    privacy returns sales security service services shop sir store support system team test there unknown user valued
    via
"""
_NOT_A_NAME = frozenset(_ROLES.split())
_TITLE = r"(?:Mr|Mrs|Ms|Miss|Mx|Dr|Prof|Herrn?|Frau|M|Mme|Monsieur|Madame|Sr|Sra|Señora?|Sig)\b\.?"
_NAME = r"(?:[A-Z]['’])?[^\W\d_a-z][^\W\d_]{1,30}+(?:['’-][^\W\d_]{1,30}+)?"
_GREETING = (
    r"dear|hello|hi|hey|good (?:morning|afternoon|evening)|thanks|thank you|hallo|liebe[r]?|geehrte[r]?|guten tag"
    r"|bonjour|chère?|cher|hola|estimad[oa]|ciao|gentile|olá|beste"
)
_ADDRESSED = re.compile(rf"(?:\b(?i:{_GREETING}),? (?:{_TITLE} ){{0,2}}|^{_TITLE} )({_NAME}(?: {_NAME}){{0,2}})")
_SIGN_OFFS = ["regards", "sincerely", "thanks", "cheers", "best", "grüße", "cordialement"]
_INTRODUCED = re.compile(
    rf"\b(?i:my name is|my name['’]s|name:|mein name ist|ich heiße|je m['’]appelle|me llamo"
    rf"|(?:{'|'.join(_SIGN_OFFS)}),?\n) ?\n?({_NAME}(?: {_NAME}){{1,2}})(?! ?\w*+@)"
)
# Each introduction has one of these near its start, and they are far quicker to find.
_SAYS_A_NAME = re.compile(rb"m(?:e(?:(?<=name)(?::| [i?]s|['?]s)| llamo)|['?]appelle)")
"""For small letters, with `?` for whatever is not ASCII."""
_GERMAN_NAME = re.compile("[ßẞ](?<=(?i:hei).)")
_SIGNS_OFF = re.compile(
    r"\n(?= ?\n?[^\W\d_a-z])(?<=[,a-zA-Z]\n)(?i:"
    + "|".join(rf"(?<={word}{comma}\n)" for word in _SIGN_OFFS for comma in ("", ","))
    + ")"
)
_LEAD, _LONGEST_NAME = 14, 300
_NOT_OF_A_NAME = re.compile(rf"\([^()]*+\)|\b{_TITLE}")
_NAME_WORD = re.compile(r"(?:[^\W\d_]['’])?[^\W\d_]{2,}+(?:['’-][^\W\d_]++)*+")


def full_name_of(name: str, address: str) -> Iterator[Detail]:
    """The sender's first and last name, unless they are a firm's, which its domain gives away."""
    words = _NAME_WORD.findall(_NOT_OF_A_NAME.sub(" ", name[:200]))
    folded = [letters(word) for word in words]
    local, _, domain = address.partition("@")
    if not 2 <= len(words) <= 4 or _NOT_A_NAME.intersection(folded) or "@" in name:
        return
    if "".join(folded) not in letters(domain) or any(word in local for word in folded):
        yield details.full_name(words[0], words[1 if "," in name else -1], name)


def introduced(text: str) -> Iterator[Detail]:
    """The name that the writer gives, or signs with."""
    hints = [hint.start() for hint in _SAYS_A_NAME.finditer(text.encode("ascii", "replace").lower())]
    hints += [hint.start() for hint in _SIGNS_OFF.finditer(text)]
    if "ß" in text or "ẞ" in text:
        hints += [hint.start() for hint in _GERMAN_NAME.finditer(text)]
    for start, end in merged([(at - _LEAD, at + _LONGEST_NAME) for at in sorted(hints)]):
        for found in _INTRODUCED.finditer(text, start, end):
            yield from full_name_of(found[1], "")


def addressed(text: str) -> set[str]:
    """The names, folded, by which a text greets its reader."""
    return {letters(word) for found in _ADDRESSED.finditer(text) for word in found[1].split()} - _NOT_A_NAME


def is_a_role(address: str) -> bool:
    return letters(address.partition("@")[0]) in _NOT_A_NAME | {"hello", "abuse", "postmaster"}

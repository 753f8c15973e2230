"""Pick out the details that can tell one person from another: addresses, numbers and full names.

Each gets a key that is equal however it is spaced or cased. Whose it is, `ownership.py` decides.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from letterlock_outbox.gate.excerpts import RUE, STRASSE, STREET, UNIT, VIA, Excerpts
from letterlock_outbox.gate.folding import letters

Kind = Literal["mail address", "IBAN", "phone number", "number", "postal address", "name", "file", "sentence", "code"]

NATIONAL_DIGITS = 9
"""A long number is known by its end, which stays the same with a country's prefix or without."""

_LINK = re.compile(r"(?:https?://|www\.)\S++")
_MAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}+@[\w-]{1,63}+(?:\.[\w-]{1,63}+){1,8}+")
_IBAN = re.compile(r"\b[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z]{4})?(?:[ -]?(?=[A-Za-z]{0,3}\d)[A-Za-z\d]{1,4}+){3,8}+\b")
_QUANTITY = re.compile(
    r"(?=[\d$€£¥])(?:(?<![\w-])(?<!\d[.,/])"
    r"(?:(?:19|20)\d\d([-/.])[01]?\d\1[0-3]?\d|[0-3]?\d([-/.])[0-3]?\d\2(?:19|20)?\d\d"  # A date.
    r"|(?:19|20)\d\d ?- ?(?:19|20)\d\d|[0-2]?\d[:.][0-5]\d(?::\d\d)? ?- ?[0-2]?\d[:.][0-5]\d|\d\d?(?::\d\d){1,2}"
    r"|\d{1,3}(?:\.\d{1,3}){3}|\d{1,9}+[.,]\d\d?|\d{1,3}(?:,\d{3}){1,4}(?:\.\d\d?)?)(?![\w-]|[.,/]\d)"
    r"|[$€£¥] ?\d[\d.,]{0,20}+|(?<![\d.,])\d[\d.,]{0,20}+ ?(?:[€£%]|(?i:" + UNIT + ")))"
)
_POSTAL = re.compile(
    rf"\b(?P<number>\d{{1,5}}+[a-z]?),? (?:(?:[NSEW]\.?|North|South|East|West) )?(?P<a>[A-Z][\w'-]{{1,30}}+)"
    rf"(?: [A-Z][\w'-]{{1,30}}+){{0,2}} (?i:{STREET})\b"
    rf"|\b(?P<b>\d{{1,4}}+,? (?i:{RUE}) (?:(?:de|du|des|la) ){{0,2}}[\w'-]{{3,30}}+)"
    rf"|\b(?P<c>[A-ZÄÖÜ][\w-]{{2,30}}?)[ -]?(?i:{STRASSE})"
    r" ?(?P<d>\d{1,4}+)"
    rf"|\b(?P<e>(?:{VIA}) (?:[^\W\d]{{2,30}}+,? ){{1,4}}\d{{1,4}}+)"
    r"|\b(?P<f>[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}|[A-Z]\d[A-Z] \d[A-Z]\d)\b"  # British and Canadian postcodes.
)
_GROUPS = re.compile(r"(?<![\w-])\+?\(?\d{1,7}+(?:(?:[ ./-]| ?\(|\) ?| - )\d{1,10}+){1,7}+(?![\w-])")
_CODE = re.compile(r"(?<![\w-])(?=[\w-]{0,40}?\d)[\w-]{4,40}+(?![\w-])")
_IN_AN_IBAN = re.compile(r"\d(?<=\b[A-Za-z]{2}\d)")
_DIGIT = re.compile("[0-9]")
_LONG_RUN = re.compile(r"\d{6,}+")
_FREEPHONE = re.compile(r"1?8(?:00|33|44|55|66|77|88)\d{7}|080[08]\d++")
_CAPITALISED = re.compile(r"[^\x00-@\[-\x7f](?<!\w.)(?<=[^\W\d])[^\W\d_]*+(?:['’-][^\W\d_]{2,}+)*+")
_BETWEEN_NAMES = re.compile(r"\.?,?[ \t\n*_]{1,3}(?:(?:van|von|de[nrl]?|da|di|du|la|le|bin|al|el) ){0,2}")

_REFERENCES = (
    r"order|invoice|account|acct|policy|booking|reservation|ticket|tracking|parcel|shipment|customer|client|patient"
    r"|member(?:ship)?|user|ref(?:erence)?|case|claim|contract|confirmation|loan|passport|licen[cs]e|card|serial|rma"
    r"|\w{0,20}(?:bestell|auftrag|rechnung|kunden|konto|vertrag|buchung|sendung)\w{0,12}"
    r"|commande|facture|dossier|compte|pedido|factura|cuenta|reserva|ordine|fattura|encomenda"
)
_CONTACTS = r"address|e-?mail|phone|telephone|mobile|cell|number|iban|postcode|\w{0,20}(?:adresse|nummer)|numéro|número"
_FILLING = "numbers|number|no|nr|n|ids|id|code|ref|is|was|on file|ist|lautet|est|es|è|numéro|número"
_FILLER = rf"(?:[\s:#*.°º(\"'=-]{{1,6}}+|(?:{_FILLING})\b){{0,8}}+$"
_BACK_TO_A_LABEL = re.compile(rf"(?:[\Wº]++|(?:{_FILLING[::-1]})(?![^\Wº]))*+\w*+", re.IGNORECASE)
_LABEL = re.compile(rf"\b(?:{_REFERENCES})s?\b{_FILLER}", re.IGNORECASE)
_YOURS = re.compile(
    rf"\b(?:your|ihre?[mnrs]?|deine?[mnrs]?|votre|su|tu) (?:\w++ ){{0,2}}(?:{_REFERENCES}|{_CONTACTS})\b"
    rf"(?: (?:to|at|as)\b)?{_FILLER}",
    re.IGNORECASE,
)
_POSSESSIVE = re.compile(
    r"\b(?=[moyuniev])(?:(?P<first>my|me|mine|our|us|meine?[mnrs]?|unser\w{0,2}|notre|nuestr[oa]|mich|mon|ma|mi|mio|mia|mijn)|your|eure?[mnrs]?|ihre?[mnrs]?|votre)\b",
    re.IGNORECASE,
)
_OF_A_THING = re.compile(
    rf"\b(?:flight|train|model|error|fault|item|product|article|part|sku|isbn|ean|barcode|version|build|update|regulation|directive|eu)\b{_FILLER}",
    re.IGNORECASE,
)
_STANDARD = re.compile(r"0x|CVE-|KB\d|ISO|RFC|GHSA-")
_AS_YOURS = re.compile(rf"[*_]{{0,2}} (?:as|is|really) your (?:\w++ )?(?:{_CONTACTS}|account)\b", re.IGNORECASE)
_OF_A_FIRM = re.compile(
    r"\b(?:rang|called|phoned|dial+ed|wrote|e-?mailed|contacted|paid|transferred|visited|appelé|écrit|llamé|llamado"
    r"|escrito|says|saying to|is it still)(?:,? (?!from|de |desde|please|but|and)\S{1,20}+){0,4}+ $",
    re.IGNORECASE,
)
_OF_A_FIRM_AFTER = re.compile(r" (?:angerufen|geschrieben|überwiesen)\b")
_PAYEE = re.compile(r"acc(?:oun)?t|konto|compte|cuenta|ref", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!?\n](?:(?<!\n)\s|\n)")


@dataclass(slots=True)
class Detail:
    kind: Kind
    key: str
    words: str
    """As it was written."""
    before: str = ""
    after: str = ""
    """The few words on either side."""

    @property
    def is_reference(self) -> bool:
        """It is introduced as an order's number, or the like."""
        is_numbered = self.before.endswith("#") and len(self.key) >= 6  # A shorter one may be a bug's or a flat's.
        return self.kind in ("number", "phone number") and (is_numbered or bool(self._label(_LABEL)))

    @property
    def is_called_yours(self) -> bool:
        """Or, to the same effect, an order's number. An account or a payment's reference may well be the writer's."""
        label = self._label(_LABEL) if self.kind == "number" and self.possessor != "writer" else None
        return bool(
            _YOURS.search(self.before) or _AS_YOURS.match(self.after) or (label and not _PAYEE.search(label[0]))
        )

    @property
    def is_of_a_firm(self) -> bool:
        """Its writer has rung it, paid into it or read it somewhere, and does not call it their own."""
        if possessor := self.possessor:
            return possessor == "reader"
        is_said = self.before.endswith((" ", " \n")) and _OF_A_FIRM.search(self._lead)
        return bool(is_said or _OF_A_FIRM_AFTER.match(self.after) or _AS_YOURS.match(self.after))

    @property
    def is_of_a_thing(self) -> bool:
        return self.kind in ("number", "phone number") and bool(self._label(_OF_A_THING) or _STANDARD.match(self.words))

    @property
    def possessor(self) -> Literal["writer", "reader"] | None:
        """By the nearest "my" or "your" in its sentence."""
        found = _POSSESSIVE.findall(" ".join(self._lead.split()[-6:]))
        return ("writer" if found[-1] else "reader") if found else None

    @property
    def _lead(self) -> str:
        """What its sentence has before it."""
        return _SENTENCE_END.split(self.before)[-1]

    def _label(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Only the last word that is no filler can begin one, so the search starts there."""
        tail = _BACK_TO_A_LABEL.match(self.before[::-1])
        return pattern.search(self.before, len(self.before) - tail.end() if tail else 0)


def without_links(text: str) -> str:
    return _LINK.sub(" ", text) if ("/" in text and "://" in text) or "www." in text else text


def identifiers(text: str) -> Iterator[Detail]:
    return in_excerpts(Excerpts(text))


def in_excerpts(excerpts: Excerpts) -> Iterator[Detail]:
    """What one pattern has taken is blanked for the later ones, so that a part is not taken for the whole."""
    rest, around = excerpts.joined, excerpts.around
    if "@" in rest:
        mails = list(_MAIL.finditer(rest))
        yield from (mail_address(found[0], *around(found)) for found in mails)
        rest = _blank(rest, mails)
    if not _DIGIT.search(rest):
        return
    ibans = list(_IBAN.finditer(rest)) if _IN_AN_IBAN.search(rest) else []
    for found in ibans:
        if len(key := letters(found[0])) >= 15:
            yield Detail("IBAN", key, found[0], *around(found))
    rest = _blank(rest, ibans, shortest=15)
    rest = _blank(rest, _QUANTITY.finditer(rest))
    for found in _POSTAL.finditer(rest) if excerpts.may_have_an_address else ():
        yield Detail("postal address", letters("".join(filter(None, found.groups()))), found[0], *around(found))
    groups = list(_GROUPS.finditer(rest))
    for found in groups:
        if len(digits := letters(found[0])) >= 7 and not _FREEPHONE.fullmatch(digits):
            yield Detail(_kind_of(found[0], digits), _key_of(digits), found[0], *around(found))
    for found in _CODE.finditer(_blank(rest, groups, shortest=8)):
        if len(code := letters(found[0])) >= 4 and not _FREEPHONE.fullmatch(code):
            run = max(_LONG_RUN.findall(found[0]), key=len, default=None)
            yield Detail(_kind_of(found[0], code), _key_of(run) if run else code, found[0], *around(found))


def mail_address(address: str, before: str = "", after: str = "") -> Detail:
    return Detail("mail address", address.lower(), address, before, after)


def names(text: str) -> Iterator[Detail]:
    """Every two capitalised words that could be a first and a last name, with a middle one or without."""
    run: list[re.Match[str]] = []
    for word in _CAPITALISED.finditer(text):
        if word[0][0].islower():
            continue
        run = [*run[-2:], word] if run and _BETWEEN_NAMES.fullmatch(text, run[-1].end(), word.start()) else [word]
        for first in run[:-1]:
            if min(len(first[0]), len(word[0])) > 1:
                yield full_name(first[0], word[0], text[first.start() : word.end()])


def full_name(first: str, last: str, words: str) -> Detail:
    return Detail("name", " ".join(sorted([letters(first), letters(last)])), words)


def file(digest: str, filename: str) -> Detail:
    return Detail("file", f"file {digest}", filename)


def _kind_of(number: str, folded: str) -> Kind:
    return "phone number" if number[0] in "+(0" and len(folded) >= 8 else "number"


def _key_of(digits: str) -> str:
    return digits[-NATIONAL_DIGITS:] if len(digits) <= 14 else digits


def _blank(text: str, taken: Iterable[re.Match[str]], shortest: int = 0) -> str:
    pieces, last = list[str](), 0
    for start, end in map(re.Match.span, taken):
        if end - start >= shortest:
            pieces += text[last:start], "|" * (end - start)
            last = end
    return "".join([*pieces, text[last:]]) if pieces else text

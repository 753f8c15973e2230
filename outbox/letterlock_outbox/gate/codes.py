"""Pick out the codes and passwords that a private text names, as in "the alarm code is 884213"."""

import re
from collections.abc import Iterator

from letterlock_outbox.gate.details import Detail, identifiers, without_links
from letterlock_outbox.gate.folding import letters

_START, _END = r"(?<![^\W_])", r"s?(?![^\W_])"
_PASSWORD = r"pass(?:word|code|phrase|wort)|pwd?|kennwort|mot de passe|contraseña"
_SECRET = (
    rf"{_PASSWORD}|pin|otp|secret|token|(?:api|access|licen[cs]e)[ _-]?key"
    r"|(?:staff|override|admin|alarm|door|gate|master)[ _-]?code"
)
_CODE = rf"{_SECRET}|\w{{0,20}}code|código|clave|combination|login|key ?(?:safe|box)"
_IN_A_NAME = "pass pw kennwort contraseña pin otp secret token key code código clave combination login".split()  # noqa: SIM905
"""Each name has one of these, which are far quicker to look for."""
_PUBLIC = re.compile(
    rf"{_START}(?:post|postal|zip|error|status|fault|tracking|booking|confirmation|reservation|reference|product|item"
    rf"|bar|qr|airport|country|area|sort|swift|source|tax|colou?r)[ _-]?code{_END}",
    re.IGNORECASE,
)
_VALUE = r"[\"'`“(]?(?P<value>[^\s\"'`”,;()]{4,64}+)"
_LINK_WORD = r"(?: (?:is|was|to|ist|lautet|est|es)(?: now)?:? | ?[:=/] ?\s{0,2}| - )"


def _naming(names: str) -> list[re.Pattern[str]]:
    name = rf"{_START}(?P<name>{names}){_END}"
    forms = (
        rf"{name}(?= {_VALUE})",
        rf"{name}(?=(?: [\w'-]{{1,20}}+){{0,5}}?{_LINK_WORD}{_VALUE})",
        rf"{name}(?={_LINK_WORD}\S{{1,40}}+ / {_VALUE})",  # After a user's name.
        rf"(?<!\S){_VALUE} (?:is|as) (?:the|our|her|his) (?:\w{{1,20}}+ ){{0,2}}{name}",
    )
    return [re.compile(form, re.IGNORECASE) for form in forms]


_ANY, _SECRET_ONLY = _naming(_CODE), _naming(_SECRET)
_NAMES_A_CODE = re.compile(rf"{_START}(?:{_CODE}){_END}", re.IGNORECASE)
_IS_A_PASSWORD = re.compile(_PASSWORD, re.IGNORECASE)
_ENDS_A_CLAUSE = re.compile(r"[\"'`”)]?(?:[.,;]|\s{0,3}(?:$|\n|[(–—-]))")
_NO_CODE = re.compile(
    r"[$€£].*|\d{4}-\d\d-\d\d|\d\d?[:.]\d\d\w*|base64|[a-z]+(?:ed|ing)|incorrect|invalid|unknown|correct|reset\w*",
    re.IGNORECASE,
)
_ODD_WORD = re.compile(r"(?<![^\s\"'`“(=:])(?=[^\s\"'`”]{0,64}?[^\W\d_][\d_!@#$%&*+-]++\w)[^\s\"'`”)]{6,64}+")


def named(text: str, *, secret_only: bool = False) -> Iterator[Detail]:
    """`secret_only` leaves out what is only called a code, which in data or instructions is mostly a voucher's."""
    if not names_a_code(text):
        return
    text = _PUBLIC.sub("", without_links(text))
    for pattern in _SECRET_ONLY if secret_only else _ANY:
        for found in pattern.finditer(text):
            value = found["value"].rstrip(".:")
            is_last = bool(_ENDS_A_CLAUSE.match(text, found.start("value") + len(value)))
            is_a_word = len(value) >= 6 and is_last and (value.isupper() or _IS_A_PASSWORD.match(found["name"]))
            if (is_a_word or any(map(str.isdigit, value))) and len(value) >= 4 and not _NO_CODE.fullmatch(value):
                keys = {letters(value), *(each.key for each in identifiers(value) if each.words == value)}
                yield from (Detail("code", key, value) for key in keys)


def in_reply(text: str) -> Iterator[Detail]:
    """Beside its numbers: words with a digit or a symbol inside them, and whatever it calls a code itself."""
    unusual = [word for word in text.split() if not word.rstrip(".,:;?").isalpha()]
    for word in _ODD_WORD.findall(" ".join(unusual)):
        if "@" not in word or "." not in word.rstrip("."):
            yield Detail("code", letters(word), word)
    yield from named(text)


def names_a_code(text: str) -> bool:
    lower = text.replace("İ", "i").replace("ı", "i").replace("ſ", "s").lower()  # As a pattern ignores case.
    return any(part in lower for part in _IN_A_NAME) and bool(_NAMES_A_CODE.search(text))


def stands_in(code: Detail, text: str) -> bool:
    return bool(re.search(rf"{_START}{re.escape(code.words)}(?![^\W_])", text, re.IGNORECASE))

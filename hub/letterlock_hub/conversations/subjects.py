"""Tell by its subject that a mail may answer one of ours. Reply prefixes are known by their shape, in any language."""

import re
import unicodedata

MOST_PREFIXES = 6

_COUNT = r" ?(?:\[\d+\]|\(\d+\)|[*^]\d+)? ?: ?"
_PREFIX = re.compile(rf"[^\s\d:\[\]][^\d:\[\]]{{0,11}}{_COUNT}")
# A longer word is more likely a part of the matter: "Invoice: March" is not "Complaint: March".
_SHORT_PREFIX = re.compile(rf"[^\s\d:\[\]]{{1,4}}{_COUNT}")
_LEADING_TAG = re.compile(r"\[[^\]]{1,60}\]:? ?|\*{2,3}[^*]{1,30}\*{2,3} ?")
_TRAILING_TAG = re.compile(r" ?(?:\[[^\[\]]{1,60}\]|\([^()]*\d[^()]*\))$")
_ANSWER, _SAME = "answer\0", "same\0"


def of_sent(subject: str) -> list[str]:
    """Only what is no reply itself is answered under the very same subject. Else a monthly "Invoice" would join."""
    whole = bare = _plain(subject)
    while prefix := _SHORT_PREFIX.match(bare):
        bare = bare[prefix.end() :]
    return [_ANSWER + bare, *([_SAME + whole] * (not whole.startswith("re:")))] if bare else []


def of_received(subject: str) -> list[str]:
    """What it may have been before each program on the way added a prefix or a tag, the likeliest first."""
    rest, kind, names = _plain(subject), _SAME, []
    for _ in range(MOST_PREFIXES):
        untagged = _TRAILING_TAG.sub("", rest) if rest.endswith(("]", ")")) else ""
        names += [kind + form for form in (rest, untagged) if form]
        if not (added := _PREFIX.match(rest) or _LEADING_TAG.match(rest)):
            break
        rest, kind = rest[added.end() :], _ANSWER if added.re is _PREFIX else kind
    return list(dict.fromkeys(names))


def _plain(subject: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", subject).casefold().split())

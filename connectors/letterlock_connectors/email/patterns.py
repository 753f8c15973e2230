"""Read senders as they are typed, or pasted from a mail program. No error repeats the text."""

import re
from urllib.parse import unquote

from letterlock_connectors.email.address import ascii_domain, stored_form
from letterlock_connectors.support.patterns import split

# An unquoted name has no comma or @, or it would swallow the sender before it.
_NAMED = re.compile(r"""(?:"[^"]*"\s*|(?<![^,;\n<>@"])[^,;\n<>@"]*)<([^<>]*)>""")
# How Outlook writes someone who has no name.
_DOUBLED = re.compile(r"(?<![^\s,;])([^\s,;<>]+)\s*<(?:mailto:)?\1>", re.IGNORECASE)
_PARTIAL = re.compile(r"[a-z0-9.+_=*-]+")
_CURE = "give an address such as ann@example.com, a domain such as *@example.com, or * for anyone"


def read(text: str) -> list[str]:
    bare = _NAMED.sub(r",\1,", _DOUBLED.sub(r"\1", text))
    return split(bare, _pattern, is_whole=lambda word: "@" in word.strip("@"))


def _pattern(text: str) -> str:
    if (text := text.lower()).startswith("mailto:"):
        text = unquote(text.removeprefix("mailto:").partition("?")[0])
    local, at, domain = text.rpartition("@")
    if not at and "*" in text and _PARTIAL.fullmatch(text):
        return text
    if not local and "." not in domain:
        raise ValueError(f"a name matches nobody; {_CURE}")
    try:
        stored_form(f"{local or 'x'}@{domain}".replace("*", "x"))
        labels = (label if "*" in label else ascii_domain(label) for label in domain.split("."))
        return f"{local or '*'}@{'.'.join(labels)}"
    except ValueError:
        raise ValueError(f"is not an address; {_CURE}") from None

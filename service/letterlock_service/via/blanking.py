"""Take a credential out of an answer. Each of its bytes becomes `*`, so lengths and offsets stay right."""

import html
import json
import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

from letterlock_hub.vault import SHORTEST_HELD


class Blanker:
    def __init__(self, secrets: Iterable[str]) -> None:
        """A very short one is left alone, since it would be found in ordinary words."""
        forms = {form.encode() for secret in secrets if len(secret) >= SHORTEST_HELD for form in escaped_forms(secret)}
        self._forms = sorted(forms, key=len, reverse=True)
        self.longest = len(self._forms[0]) if forms else 0
        self._tail = b""

    def blank(self, content: bytes) -> bytes:
        for form in self._forms:
            content = content.replace(form, b"*" * len(form))
        return content

    def feed(self, chunk: bytes) -> bytes:
        """Return all but an end that could be the beginning of the credential."""
        content = self.blank(self._tail + chunk)
        cut = unfinished_from(content, self._forms)
        self._tail = content[cut:]
        return content[:cut]

    def rest(self) -> bytes:
        """For when the answer has ended."""
        return self._tail


def unfinished_from(content: bytes, secrets: Iterable[bytes]) -> int:
    """Where the longest end of the content starts that is the beginning of a secret. Otherwise its length."""
    cut = len(content)
    for secret in secrets:
        start = max(0, len(content) - len(secret) + 1)
        while (start := content.find(secret[0], start, cut)) >= 0:
            if secret.startswith(content[start:]):
                cut = start
            start += 1
    return cut


def escaped_forms(secret: str) -> set[str]:
    """As it would stand in a URL, in JSON or in HTML."""
    if re.fullmatch(r"[\w.-]*", secret, re.ASCII):
        return {secret}
    in_urls = {quote(secret), quote(secret, safe=""), quote_plus(secret)}
    in_urls |= {re.sub("%..", lambda code: code[0].lower(), each) for each in in_urls}
    in_json = {json.dumps(secret, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)}
    in_json |= {each.replace("/", "\\/") for each in in_json}
    # As Go, Gson and .NET write it.
    for characters, code in (("<>&", "\\u{:04x}"), ("<>&='", "\\u{:04x}"), ("<>&'+", "\\u{:04X}")):
        in_json.add(json.dumps(secret)[1:-1].translate({ord(each): code.format(ord(each)) for each in characters}))
    return {secret, html.escape(secret), *in_urls, *in_json}

"""Well-known formats of keys, and the marks that models put around their reasoning.

Each pattern opens with a literal, and its repeats are bounded or possessive.
"""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass

from letterlock_client import reasoning
from letterlock_client.redaction import BLANK
from letterlock_outbox.gate.excerpts import Span, merged

LONGEST_KEY = 16 * 1024


@dataclass(frozen=True)
class Match:
    rule: str
    what: str
    start: int
    secret: tuple[tuple[int, int], ...] = ()
    """Where a key's random parts are."""


def _key(prefix: str, rest: str) -> re.Pattern[str]:
    """The literal prefix comes first, where the engine can skip ahead to it; the look back then anchors it."""
    return re.compile(rf"{re.escape(prefix)}(?<![A-Za-z0-9]{re.escape(prefix)}){rest}", re.ASCII)


# The last group of each is the key's random part.
_KEYS = {
    "an AWS access key": [
        _key("AKIA", r"([A-Z0-9]{16})(?![A-Za-z0-9])"),
        _key("ASIA", r"([A-Z2-7]{16})(?![A-Za-z0-9])"),  # Strictly base32, since shipping numbers start so too.
    ],
    "an AWS secret key": [
        _key(prefix, r"[\"']?\s{0,3}[=:]\s{0,3}[\"']?([A-Za-z0-9/+]{40})(?![A-Za-z0-9/+])")
        for prefix in ("secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey")
    ],
    "an Azure key": [_key(prefix, r"([A-Za-z0-9+/]{40,}+)") for prefix in ("AccountKey=", "SharedAccessKey=")],
    "a Google key": [_key("AIza", r"([\w-]{35})"), _key("ya29.", r"([\w-]{30,}+)"), _key("GOCSPX-", r"([\w-]{24,}+)")],
    "a GitHub token": [_key("gh", r"[pousr]_([A-Za-z0-9]{30,}+)"), _key("github_pat_", r"(\w{40,}+)")],
    "a GitLab token": [_key("glpat-", r"([\w-]{20,}+)")],
    "a Slack token": [
        _key("xox", r"[a-z]-\d{1,20}+-([A-Za-z0-9-]{8,}+)"),
        _key("xapp-", r"\d-([A-Za-z0-9-]{20,}+)"),
        _key("hooks.slack.com/services/", r"\w{5,20}+/\w{5,20}+/(\w{20,}+)"),
    ],
    "a Discord token": [
        re.compile(r"\.(?<=[A-Za-z0-9]{23}\.)[\w-]{6}\.([\w-]{27,38}+)(?![\w.-])", re.ASCII),
        _key("discord.com/api/webhooks/", r"\d{15,22}+/([\w-]{50,}+)"),
    ],
    "a Telegram bot token": [re.compile(r":(?<=\d{8}:)(A[\w-]{32,34}+)(?![\w-])", re.ASCII)],
    "a model provider's API key": [
        _key("sk-", r"(?:(?:ant|proj|svcacct|admin|or)-([\w-]{24,}+)|([A-Za-z0-9]{32,}+))"),
        *(_key(prefix, r"([A-Za-z0-9]{30,}+)") for prefix in ("hf_", "gsk_", "xai-", "r8_", "pplx-")),
    ],
    "a Stripe key": [
        *(_key(f"{kind}k_{mode}_", r"([A-Za-z0-9]{16,}+)") for kind in "sr" for mode in ("live", "test")),
        _key("whsec_", r"([A-Za-z0-9+/]{24,}+)"),
    ],
    "a SendGrid key": [_key("SG.", r"[\w-]{20,24}+\.([\w-]{39,}+)")],
    "a Twilio key": [_key("SK", r"([0-9a-f]{32})(?!\w)")],
    "a Shopify token": [_key("shp", r"(?:at|ca|pa|ss)_([0-9a-fA-F]{32})")],
    "a DigitalOcean token": [_key("do", r"[opr]_v1_([0-9a-f]{64})")],
    "a Vault token": [_key("hvs.", r"([\w-]{24,}+)")],
    "a package registry's token": [_key("npm_", r"([A-Za-z0-9]{36})"), _key("pypi-AgE", r"([\w-]{40,}+)")],
    "a Letterlock token": [_key("ll", r"[oat]_([0-9a-f]{24,}+)")],
    # In a link, one is how a password is reset or a download signed.
    "a JSON Web Token": [
        re.compile(r"eyJ(?<![\w=/#.-]eyJ)[\w-]{8,}+\.eyJ[\w-]{8,}+\.([\w-]{20,}+)", re.ASCII),
    ],
}
_PEM = re.compile(r"PRIVATE KEY(?: BLOCK)? ?-{4,5}+(?=([\s\S]{0,400}))")
# The first line alone is something that support explains, often with a path after it. These make it a key: a
# whole line of base64, or a shorter run that follows the first line or stands before the last.
_PEM_BODY = re.compile(r"([A-Za-z0-9+/]{40,}+|(?<=^[\s>])[A-Za-z0-9+/]{16,}+|[A-Za-z0-9+/]{16,}+(?==*+\s*+-----END))")
_PEM_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/]{16,}+")
_WHOLE_PEM = re.compile(r"(?<=PRIVATE KEY-----)[A-Za-z0-9+/=\s\\]{40,}+")
_PRIVATE_KEYS = [
    re.compile(r"(openssh-key-v1|b3BlbnNzaC1rZXktdjE|IBADANBgkqhkiG9w0BAQEFAASC)"),
    re.compile(r"Private-Lines: \d{1,3}\s{1,4}([A-Za-z0-9+/]{20,}+)"),
    re.compile(r"AGE-SECRET-KEY-1([0-9A-Z]{50,}+)"),
]
_FORMATS = [
    *(("private_key", "a private key", pattern) for pattern in _PRIVATE_KEYS),
    *(
        ("hub_token" if what == "a Letterlock token" else "key_format", what, pattern)
        for what, patterns in _KEYS.items()
        for pattern in patterns
    ),
]
_SHORTEST_RUN, _LONGEST_PREFIX = 14, 64
"""Each of `_FORMATS` has a run of so many of these characters, and at most so many others before each run."""
_AS_RUNS = bytes(chr(code) in f"{string.ascii_letters}{string.digits}+/_-" for code in range(256))
_PLACEHOLDER = re.compile(r"your|redacted|placeholder|x{8,}+", re.IGNORECASE)
_RANDOM_RUN = re.compile(r"[A-Za-z0-9+/]{16}")


def without_harmless_tags(text: str, *, is_file: bool) -> str:
    """In a file or a block of code, a tag such as `<analysis>` is somebody's XML. Its attributes are kept."""
    blocks = reasoning.NAMED_TAG.sub("", text).split("```")
    for index in range(0 if is_file else 1, len(blocks), 1 if is_file else 2):
        blocks[index] = reasoning.AMBIGUOUS_TAG.sub(lambda tag: tag[0].replace("<", "<_", 1), blocks[index])
    return "```".join(blocks)


def first_in(text: str, *, keys_only: bool = False) -> Match | None:
    return next(keys_in(text), None) or (None if keys_only else next(_reasoning(text), None))


def without_keys(text: str) -> str:
    """For text that is only stored. What is to be sent is refused instead, and never rewritten."""
    for pattern in (_WHOLE_PEM, *(each for patterns in _KEYS.values() for each in patterns)):
        text = pattern.sub(BLANK, text)
    return text


def keys_in(text: str) -> Iterator[Match]:
    for header in _PEM.finditer(text):
        if any(_real(_PEM_BODY, header[1])):
            is_the_last_line = "-END " in text[max(0, header.start() - 20) : header.start()]
            end = header.end() if is_the_last_line else text.find("-----", header.end(), header.end() + LONGEST_KEY)
            lines = _PEM_LINE.finditer(text, header.end(), end if end > 0 else header.end(1))
            yield Match("private_key", "a private key", header.start(), tuple(line.span() for line in lines))
    runs = _around_long_runs(text)
    for rule, what, pattern in _FORMATS if runs else ():
        if pattern.search(runs):
            for found in _real(pattern, text):
                yield Match(rule, what, found.start(), (found.span(found.lastindex or 0),))


def _around_long_runs(text: str) -> str:
    """Prose has hardly any, so the formats are first tried on these parts alone."""
    shape, spans, end = text.encode("ascii", "replace").translate(_AS_RUNS) + b"\0", list[Span](), 0
    while (start := shape.find(b"\1" * _SHORTEST_RUN, end)) >= 0:
        end = shape.index(0, start)
        spans.append((max(0, start - _LONGEST_PREFIX), end + 1))
    return "\n".join([text[start:end] for start, end in merged(spans)])


def _reasoning(text: str) -> Iterator[Match]:
    for pattern in reasoning.MARKS:
        yield from (Match("reasoning", "a reasoning block", found.start()) for found in pattern.finditer(text))


def _real(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Leave out placeholders: those that say so, and have nothing random left beside that."""
    for found in pattern.finditer(text):
        rest, says_so = _PLACEHOLDER.subn("", found[found.lastindex or 0])
        if not says_so or _RANDOM_RUN.search(rest):
            yield found

"""Whether a request repeats an earlier one, although a client varies some things from try to try."""

import hashlib
import json
import re
from contextlib import suppress

from letterlock_outbox.actions.held import Headers

# Any other header may change what the service does, as `If-Match` or `Stripe-Account` do.
_VARIES = re.compile(
    r"user-agent|accept-encoding|accept-language|content-length|date|baggage|b3|newrelic|x-goog-api-client"
    r"|(x-stainless|x-b3|x-datadog|x-stripe-client|amz-sdk|sec-fetch)-.*"
    r"|(.*-)?(trace(parent|state|id)?|idempotency|retry|attempt|correlation|request-?id|session-id|repeatability)(-.*)?"
)
_BOUNDARY = re.compile(r';\s*boundary=(?:"([^"]+)"|([^\s;]+))', re.IGNORECASE)


def essence(headers: dict[str, str], body: bytes) -> tuple[Headers, str]:
    """The headers that count, and a hash of what the body says."""
    kept = []
    for name, value in telling_headers(headers):
        if name == "content-type":
            if found := _BOUNDARY.search(value):
                body = body.replace(f"--{found[1] or found[2]}".encode(), b"--boundary")
                value = _BOUNDARY.sub("", value)
            elif "json" in value.lower():
                body = _canonical(body)
            value = value.lower().replace(" ", "").removesuffix(";charset=utf-8")
        kept.append((name, value))
    return kept, hashlib.sha256(body).hexdigest()


def _canonical(body: bytes) -> bytes:
    """A model that writes its JSON again may space it or order it otherwise. Numbers stay as they are written."""
    with suppress(ValueError, RecursionError):
        read = json.loads(
            body,
            object_pairs_hook=lambda pairs: tuple(sorted(pairs, key=lambda pair: pair[0])),
            parse_float=str.encode,
            parse_int=str.encode,
        )
        return ascii(read).encode()
    return body


def telling_headers(headers: dict[str, str]) -> Headers:
    """Those that may change what the service does, as they are sent."""
    return [(name, text) for name, text in sorted(headers.items()) if _counts(name, text)]


def _counts(name: str, text: str) -> bool:
    return not _VARIES.fullmatch(name) and (name, text) != ("accept", "*/*")

"""Take a trusted relay's word, from the topmost Authentication-Results header (RFC 8601) and from no other.

A relay repeats the sender's own text in comments and quoted strings, so nothing inside those is ever a result.
"""

import re
from dataclasses import dataclass

from connectors.email.verification.alignment import Alignment
from connectors.email.verification.claim import Claim
from connectors.email.verification.effort import compute
from connectors.email.verification.proof import STEERING
from connectors.email.verification.settings import TrustedRelay
from connectors.email.verification.signatures import covered_by_each

MAX_RESULTS_BYTES = 8 * 1024

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"')
_PIECE = re.compile(rf'{_QUOTED.pattern}|[^"\\();]++|[();]')
_IN_COMMENT = re.compile(r"[^\\()]++|\\.|[()]")
_PAIR = re.compile(rf'\s*+([\w.-]++)(?:\s*+/\s*+\d++)?\s*+=\s*+((?:{_QUOTED.pattern}|[^\s"])*+)')


@dataclass(frozen=True, slots=True)
class _Result:
    method: str
    outcome: str
    properties: dict[str, str]

    def domain(self, *names: str) -> str:
        value = next((self.properties[name] for name in names if name in self.properties), "")
        return value.rpartition("@")[2]


async def check(claim: Claim, relay: TrustedRelay, alignment: Alignment) -> frozenset[str] | None:
    results = _results(claim.headers.raw("authentication-results"), relay)
    verdicts = [result for result in results if result.method == "dmarc"]
    if len(verdicts) > 1 or any(verdict.outcome == "fail" for verdict in verdicts):
        return None
    passed = [result for result in results if result.outcome == "pass"]
    proven = any(each.method == "dmarc" and alignment.is_related(each.domain("header.from")) for each in passed)
    for result in passed:
        if result.method == "spf":
            domain = result.domain("smtp.mailfrom")
            if alignment.is_related(domain) if proven else await alignment.holds(domain, b"aspf"):
                return STEERING
    for result in passed:
        if result.method == "dkim" and not proven:
            proven = await alignment.holds(result.domain("header.d", "header.i"), b"adkim")
    return await compute(claim.body_start, covered_by_each, claim, alignment, STEERING) if proven else None


def _results(header: bytes, relay: TrustedRelay) -> list[_Result]:
    """Return nothing if the header is another server's, or is malformed."""
    clauses = _clauses(header.decode("latin-1").lower()) if len(header) <= MAX_RESULTS_BYTES else []
    if not clauses:
        return []
    if relay.id is None:
        is_relays = _PAIR.match(clauses[0]) is not None
    else:
        name = relay.id.lower()
        is_relays = clauses.pop(0).split() in ([name], [name, "1"], [f'"{name}"'], [f'"{name}"', "1"])
    return [result for clause in clauses if (result := _result(clause))] if is_relays else []


def _clauses(header: str) -> list[str]:
    """Split at the semicolons, with a space in place of each comment."""
    clauses = [""]
    position = depth = 0
    while position < len(header):
        if not (found := (_IN_COMMENT if depth else _PIECE).match(header, position)):
            return []
        piece, position = found[0], found.end()
        if piece in ("(", ")"):
            depth += 1 if piece == "(" else -1
            if depth < 0:
                return []
            clauses[-1] += " "
        elif piece == ";" and not depth:
            clauses.append("")
        elif not depth:
            clauses[-1] += piece
    return [] if depth else clauses


def _result(clause: str) -> _Result | None:
    pairs = []
    position = 0
    while pair := _PAIR.match(clause, position):
        pairs.append((pair[1], _QUOTED.sub(r"\1", pair[2])))
        position = pair.end()
    properties = dict(pairs[1:])
    if not pairs:
        return None
    # Stray words or a repeated property mean that the sender's text was copied in unquoted.
    is_clean = len(properties) == len(pairs) - 1 and not clause[position:].strip()
    return _Result(*pairs[0], properties if is_clean else {})

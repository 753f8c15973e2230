"""Decide whether a proven domain speaks for the one in From, as DMARC does (RFC 7489, section 3.1).

A domain's policy (`p=`) plays no part: mail that proves nothing is unverified, whatever its domain asks for.
"""

import re
from typing import Literal

from publicsuffixlist import PublicSuffixList

from letterlock_connectors.email.address import ascii_domain
from letterlock_connectors.email.verification.lookups import Lookups

_SUFFIXES = PublicSuffixList()
_DMARC = re.compile(rb"v\s*=\s*DMARC1\s*(?:;|$)", re.IGNORECASE)


def _organisation(domain: str) -> str:
    found: str = _SUFFIXES.privatesuffix(domain) or domain
    # Each Microsoft 365 tenant signs with a name under this one, which the list does not know to be shared.
    return ".".join(domain.split(".")[-3:]) if found.partition(".")[0] == "onmicrosoft" else found


def is_within(name: str, domain: str) -> bool:
    """Whether a name is that domain, or a subdomain that its owner has not given to the public."""
    return name == domain or (name.endswith(f".{domain}") and len(_organisation(name)) <= len(domain))


class Alignment:
    def __init__(self, author: str, lookups: Lookups) -> None:
        self._author = author
        self._organisation = _organisation(author)
        self._lookups = lookups

    def is_related(self, domain: str) -> bool:
        """Say whether the domain has the same owner. Only such a domain is worth a look-up."""
        try:
            domain = ascii_domain(domain)
        except ValueError:
            return False
        return domain == self._author or _organisation(domain) == self._organisation

    async def holds(self, domain: str, mode: Literal[b"adkim", b"aspf"]) -> bool:
        """Raises DnsFailed if it takes the domain's record to tell, and that cannot be had."""
        if not self.is_related(domain):
            return False
        if ascii_domain(domain) == self._author:
            return True
        for owner in dict.fromkeys((self._author, self._organisation)):
            if records := list(filter(_DMARC.match, await self._lookups.ask(f"_dmarc.{owner}", "TXT"))):
                return all(mode + b"=s" not in b"".join(record.lower().split()).split(b";") for record in records)
        return True

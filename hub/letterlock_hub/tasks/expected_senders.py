"""Whose mail an expectation is for: an address, `*@domain`, or `*@*.domain`, which includes the domain itself."""

from letterlock_hub.errors import Invalid
from letterlock_hub.store import param
from letterlock_hub.tasks.waking import waits

SUBDOMAINS = "*@*."
MOST_LABELS = 6

_DEPTHS = range(2, MOST_LABELS + 1)
MAY_COVER = (
    waits.c.workspace_id == param("workspace"),
    waits.c.expects.is_not(None),
    waits.c.expects.in_([param("address"), param("domain"), *(param(f"within_{depth}") for depth in _DEPTHS)]),
)
"""Of a wait, with the parameters of `patterns_for`."""


def patterns_for(address: str) -> dict[str, str]:
    domain = address.rpartition("@")[2]
    within = {f"within_{depth}": SUBDOMAINS + ".".join(domain.split(".")[-depth:]) for depth in _DEPTHS}
    return {"address": address, "domain": f"*@{domain}", **within}


def covers(pattern: str, address: str) -> bool:
    domain = address.rpartition("@")[2]
    if not pattern.startswith(SUBDOMAINS):
        return pattern in (address, f"*@{domain}")
    from letterlock_connectors.email.verification.alignment import is_within  # It loads the public suffix list.

    return is_within(domain, pattern.removeprefix(SUBDOMAINS))


def require_one_owner(pattern: str) -> None:
    if not pattern.startswith(SUBDOMAINS):
        return
    labels = pattern.removeprefix(SUBDOMAINS).split(".")
    if not all(labels) or len(labels) > MOST_LABELS:
        raise Invalid(("from", f"must end in a domain such as example.com, of at most {MOST_LABELS} parts"))
    if not covers(pattern, pattern.replace("*", "any")):
        raise Invalid(("from", "covers a public suffix, under which anyone can have a domain; name the sender's own"))


def as_like(pattern: str) -> str:
    """For SQL's LIKE, with `/` as the escape. It may find more than `covers` does."""
    escaped = pattern.replace("/", "//").replace("%", "/%").replace("_", "/_")
    return escaped.replace(SUBDOMAINS, "*@*").replace("*", "%")

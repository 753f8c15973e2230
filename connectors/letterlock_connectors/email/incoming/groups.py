"""Recognise a mail that a group or list has handed on, and find its author.

A group's headers are anybody's to write. They may make a mail a person's, as leaving them out would. They name an
author other than From only as far as the proof of the sender covers them.
"""

import re
from collections.abc import Callable

from letterlock_connectors.contract import Person
from letterlock_connectors.email.mime.headers import Headers

_POSTING_ADDRESS = re.compile(r"(?:mailto:|^list )([^\s<>;,?]+@[^\s<>;,?]+)")
_NAMING_A_GROUP = {"list-post", "mailing-list", "x-beenthere", "x-ms-exchange-group-expansion-loop", "list-id"}
_ROBOT = re.compile(r"[-+](?:owners?|request|bounces|admin|confirm|help|noreply|subscribe|unsubscribe)(?:\+[^@]*)?@")
_CAMPAIGN = re.compile(r"x-(?:campaign|mailchimp|mc-user|csa-complaints|mailjet-campaign|sfmc-stack|original-list-)")


def addresses(headers: Headers) -> list[str]:
    """The addresses of the groups that a mail says it came through."""
    if headers.fields.keys().isdisjoint(_NAMING_A_GROUP):
        return []
    posting = (
        found for name in ("list-post", "mailing-list") for found in _POSTING_ADDRESS.findall(headers.text(name))
    )
    found = [*map(str.lower, posting), *headers.addresses("x-beenthere")]
    found += headers.addresses("x-ms-exchange-group-expansion-loop")
    # A newsletter's List-Id may be anything, so it counts only as the name of an address that the mail went to.
    list_id = headers.text("list-id").lower().rpartition("<")[2].strip("> ")
    found += (each for each in headers.addresses("to") + headers.addresses("cc") if each.replace("@", ".") == list_id)
    return list(dict.fromkeys(found))


def is_a_post(headers: Headers, group: str, sender: str) -> bool:
    """Whether someone wrote it to the group. A newsletter that the group gets is none, nor is the list's own notice."""
    is_notice = "x-list-administrivia" in headers or (sender != group and _ROBOT.sub("@", sender) == group)
    return not (is_notice or headers.token("content-type") == "multipart/digest" or _was_bulk_before(headers, group))


def author(headers: Headers, group: str, is_believed: Callable[[str], bool]) -> Person | None:
    """Whom the group took out of From, as it does when their domain has a strict DMARC policy."""
    # Reply-To may be the author's own, so it comes late. Mailman uses Cc if the list takes Reply-To for itself.
    places = ["x-original-from", "x-original-sender", "reply-to", *(["cc"] if "x-mailman-version" in headers else [])]
    named = [person for place in places for person in headers.people(place)]
    for place in filter(is_believed, places):
        people = [each for each in headers.people(place) if each.address != group or place.startswith("x-")]
        if people and len(headers.fields[place]) == 1:
            address = people[-1 if place == "cc" else 0].address
            return Person(address, next((each.name for each in named if each.address == address and each.name), ""))
    return None


def _was_bulk_before(headers: Headers, group: str) -> bool:
    """A group writes its own list headers over a newsletter's, so this goes by what it has left of those."""
    local, _, domain = map(re.escape, group.encode().partition(b"@"))
    # A newsletter's link may have the group's address in its query, so only a host or the start of an id counts.
    host = rb"(?://|mailto:[^@>]{1,128}@)(?:[\w-]{1,63}\.){0,4}(?:%s|googlegroups\.com|outlook\.office)" % domain
    ours = re.compile(rb"%s|(?:^|<)\s?%s\." % (host, local), re.IGNORECASE)
    lists = [*headers.fields.get("list-id", ()), *headers.fields.get("list-unsubscribe", ())]
    precedence = {value.strip().lower() for value in headers.fields.get("precedence", ())}
    is_googles = "x-google-group-id" in headers  # Other lists call their own mail bulk, and offer one-click leaving.
    return (
        not all(map(ours.search, lists))
        or any(map(_CAMPAIGN.match, headers.fields))
        or (b"bulk" in precedence and (is_googles or len(precedence) > 1))
        or (is_googles and "list-unsubscribe-post" in headers)
    )

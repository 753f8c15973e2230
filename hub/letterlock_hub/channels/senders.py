"""Read the senders and rooms that a channel's rules name, so that no new entry matches nobody.

An entry that is stored already is never read again: that would let in people whom nobody has just chosen to.
"""

from collections.abc import Collection, Iterator
from typing import Any

from letterlock_client.models import ChannelRules, Route
from letterlock_connectors.contract import Kind, ReadsPatterns
from letterlock_hub.channels.table import Channel
from letterlock_hub.errors import Invalid

GROUP = "group:"
"""Before an address in `accept_from`, it means what people write to that group, and not the group's own mail."""
MATCHES_NOBODY = "matches nobody"
MOST_WARNINGS = 10


def read(kind: Kind[Any], rules: ChannelRules, stored: ChannelRules) -> dict[str, Any]:
    """Return `allow`, `accept_from` and `routes` as they were meant."""
    lists = {
        name: _entries(kind, name, getattr(rules, name), set(getattr(stored, name)))
        for name in ("allow", "accept_from")
    }
    known = {(name, text) for route in stored.routes for name, text in _conditions(kind, route)}
    routes = [route.model_dump(by_alias=True) for route in rules.routes]
    for index, route in enumerate(rules.routes):
        for name, text in (each for each in _conditions(kind, route) if each not in known):
            routes[index][name], *more = _patterns(kind, place := f"routes[{index}].{name}", text)
            if more:
                raise Invalid((place, "takes one pattern; add a route for each of them"))
    return lists | {"routes": routes}


def warnings(channel: Channel) -> list[str]:
    """Name the stored entries that match nobody."""
    kind, rules, admitted = channel.connector, channel.rules, set(channel.remembered)
    entries = [("allow", each) for each in rules.allow if each not in admitted]
    entries += [("routes", text) for route in rules.routes for _, text in _conditions(kind, route)]
    return [
        f"{text} in the `{place}` of {channel.name} {MATCHES_NOBODY}. {cure}"
        for place, text in entries
        if (cure := _cure(kind, text))
    ][:MOST_WARNINGS]


def _cure(kind: Kind[Any], text: str) -> str | None:
    try:
        meant = _patterns(kind, "", text)
    except Invalid as error:
        return f"Replace it ({error.detail})."
    is_as_meant = [each.lower() for each in meant] == [text.lower()]
    return None if is_as_meant else f"Replace it with {' and '.join(f'`{each}`' for each in meant)}, if that is meant."


def _entries(kind: Kind[Any], name: str, entries: list[str], stored: Collection[str]) -> list[str]:
    found: list[str] = []
    for index, text in enumerate(entries):
        is_a_group = name == "accept_from" and not kind.limits.is_chat and text.lower().startswith(GROUP)
        if text in stored:
            found.append(text)
        elif is_a_group:
            found += [GROUP + each for each in _patterns(kind, f"{name}[{index}]", text[len(GROUP) :])]
        else:
            found += _patterns(kind, f"{name}[{index}]", text)
    return list(dict.fromkeys(found))


def _conditions(kind: Kind[Any], route: Route) -> Iterator[tuple[str, str]]:
    place = ("room", route.room) if kind.limits.is_chat else ("to", route.to)
    return ((name, text) for name, text in (("from", route.from_), place) if text)


def _patterns(kind: Kind[Any], place: str, text: str) -> list[str]:
    try:
        found = kind.patterns(text) if isinstance(kind, ReadsPatterns) else _as_given(kind, text.strip())
    except ValueError as error:
        raise Invalid((place, str(error))) from None
    if not found:
        raise Invalid((place, "names nobody; give a sender, or `*` for anyone"))
    return found


def _as_given(kind: Kind[Any], text: str) -> list[str]:
    """People write a display name where an id is wanted, which a kind's `recipient` refuses."""
    if text.startswith(("@", "#")) and "*" not in text:
        kind.recipient(text)
    return [text] if text else []

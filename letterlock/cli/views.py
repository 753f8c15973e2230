"""How the API's answers read to a person. A field that a newer hub adds is shown without a change here."""

import json
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from letterlock.cli import terminal
from letterlock.dependents import phrases
from letterlock_client import units

Item = dict[str, Any]
View = Callable[[Any], None]

_OPAQUE = ("id", "text", "fresh_text", "digest", "warnings", "answers", "newer")


def value(item: Item, name: str) -> str:
    found = item[name]
    if found is None or (name in ("steps", "calls") and not found):
        return ""
    if name in ("at", "since") or name.endswith("_at"):
        return f"{datetime.fromisoformat(found).astimezone():%Y-%m-%d %H:%M:%S}"
    if name == "sender":  # The address comes first, since the name is whatever the sender chose.
        called = json.dumps(found["name"], ensure_ascii=False) if found["name"] else ""
        return " ".join(filter(None, [found["address"], "" if found["verified"] else "(unverified)", called]))
    if name == "allow" and not found:
        return "no one"
    if name == "attachments":
        return "; ".join(f"{file['id']} {file['filename']} ({units.size(file['size'])})" for file in found)
    if name == "parts":  # Whoever resolves a long message must know which piece to look for.
        is_worth_showing = len(found) > 1 and any(part["state"] != "sent" for part in found)
        return ", ".join(f"{part['number']} {part['state']}" for part in found) if is_worth_showing else ""
    if name == "approval":
        return f"by {found['by']} at {value(found, 'at')}"
    if name == "health":
        receiving = ": ".join(filter(None, [found["status"], found["reason"], found["detail"]]))
        proof = f" (last proof {value(found, 'proof_at')})" if found["proof_at"] else ""
        gap = f"; gap at {value(found, 'gap_at')}: {found['gap_detail']}" if found["gap_at"] else ""
        return (
            receiving + proof + gap + (f"; cannot send: {found['sending_detail']}" if found["sending_reason"] else "")
        )
    if name == "usage":
        tokens = (
            f"{found['input_tokens']:,} tokens in, {found['output_tokens']:,} out" + " (estimated)" * found["estimated"]
        )
        cost = "" if found["cost"] is None else units.dollars(found["cost"])
        calls = f"{found['calls']:,} call{'s' * (found['calls'] != 1)}" * bool(found["calls"])
        return ", ".join(filter(None, [found["model"], calls, tokens * bool(found["input_tokens"]), cost]))
    if name == "retry":
        return ", ".join(f"{seconds:g}s" for seconds in found) or "never"
    if name == "policy" and "undo" not in found:  # An agent's, which only tightens.
        return ", ".join(f"{key}={each}" for key, each in found.items() if each != "allow")
    if name == "choices":
        from letterlock_client import fences  # It loads the models, which `--help` does without.

        return fences.numbered(found)
    if name == "reactions":
        return ", ".join(f"{emoji} {len(who)}" for emoji, who in found.items())
    if isinstance(found, bool):
        return "yes" if found else ""
    if isinstance(found, list) and all(isinstance(each, str) for each in found):
        return ", ".join(found)
    return found if isinstance(found, str) else json.dumps(found, ensure_ascii=False)


def details(item: Item, names: Sequence[str]) -> None:
    """Print those of the named fields that have a value."""
    terminal.fields({name: shown for name in names if (shown := value(item, name))})


def record(item: Item) -> None:
    terminal.say(item["id"], "bold")
    details(item, [name for name in item if name not in _OPAQUE])
    if item.get("text"):
        terminal.quote(item["text"])
    staleness(item)


def staleness(action: Item) -> None:
    """For a stale action, what it answers and what came since. For anything else, nothing."""
    if not action.get("stale"):
        return
    for name, words in (("answers", "It was written in answer to:"), ("newer", "Since then, this has come:")):
        if action[name]:
            terminal.say(words, "bold cyan")
        for excerpt in action[name]:
            terminal.say(excerpt["id"], "bold")
            details(excerpt, ["sender", "received_at", "edited_at", "attachments"])
            terminal.quote(excerpt["text"])


def heading(words: str) -> None:
    terminal.say()
    terminal.say(f"{words}:", "bold cyan")


def records(items: Sequence[Item]) -> None:
    for item in items:
        record(item)
        terminal.say()


def titled(item: Item) -> Item:
    """A task with the title that a person knows it by. Anything else stays as it is."""
    shown = dict(item)
    return shown | {"title": title} if (title := shown.pop("display_title", None)) else shown


def columns(*names: str) -> View:
    """A table. Put free text last, where it is cut to fit."""

    def view(items: Sequence[Item]) -> None:
        terminal.table([name.upper() for name in names], [[value(item, name) for name in names] for item in items])

    return view


def state(item: Item) -> None:
    """Where a task or an action stands now."""
    reason = f" ({item['reason']})" if item["reason"] else ""
    terminal.say(f"{item['id']} is {item['state']}{reason}.")


def sentence(template: str) -> View:
    return lambda item: terminal.say(template.format_map(item))


def letters(messages: Sequence[Item]) -> None:
    """Messages as a thread is read: without quoted history."""
    for message in messages:
        standing = "" if message["status"] == "accepted" else f", {message['status']}"
        terminal.say()
        terminal.say(f"{message['id']} ({message['direction']}{standing})", "bold")
        details(
            message,
            [
                "sender",
                "to",
                "cc",
                "received_at",
                "subject",
                "refers_to",
                "reason",
                "choices",
                "attachments",
                "edited_at",
                "deleted_at",
                "reactions",
            ],
        )
        terminal.quote(message["fresh_text"] or message["text"])


def timeline(entries: Sequence[Item]) -> None:
    for entry in entries:
        terminal.say(f"{value(entry, 'at')}  {entry['summary']} [{entry['actor']}, {entry['subject']}]")
        if entry["text"]:
            terminal.quote(entry["text"])


def token(whose: str, secret: str, use: str | None = None) -> None:
    """A program's token is shown before a command to `use` it with. Exported, it would replace the reader's own."""
    terminal.say(f"This is the token of {whose}. It is shown only once:")
    terminal.say()
    terminal.say(f"  LETTERLOCK_TOKEN={secret} letterlock {use}" if use else f"  export LETTERLOCK_TOKEN={secret}")


def issued(principal: Item) -> None:
    use = "run -- COMMAND" if principal["role"] == "agent" else None
    token(f"{principal['name']} ({principal['role']})", principal["token"], use)


def deletion(item: Item) -> None:
    """Of a channel or an agent. `deleted` is None after --dry-run."""
    had = ", ".join(phrases(item["dependents"])) if "dependents" in item else ""
    if item["deleted"] is None:
        terminal.say(f"It has {had}." if had else "Nothing depends on it.")
    else:
        terminal.say(f"Deleted {item['deleted']}." + (f" It had {had}." if had else ""))

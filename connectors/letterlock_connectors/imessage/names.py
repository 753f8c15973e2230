"""What the hub calls a chat: a person's handle, `sms:` and a handle, or `group:` and a group's identifier.

Not the chat's GUID, which holds a service that changes with the version of macOS. Anyone can forge the sender of an
SMS, so those are kept apart from the same person's iMessages.
"""

import re

from letterlock_connectors.support.patterns import PARTIAL_ID

SMS, GROUP = "sms:", "group:"

_HANDLE = re.compile(r"\+[1-9][0-9]{5,14}|[a-z0-9._+-]{1,64}@[a-z0-9.-]{1,190}\.[a-z0-9-]{2,63}")
_SHORT_CODE = re.compile(r"[0-9]{3,8}")
_GROUP = re.compile(r"[a-z0-9-]{1,100}")
_PHONE_SPACING = re.compile(r"[ ().-]")


def checked_handle(text: str) -> str:
    handle = text.strip().lower()
    if "@" not in handle:
        handle = _PHONE_SPACING.sub("", handle)
    if not _HANDLE.fullmatch(handle):
        raise ValueError("give a phone number with its + and country code, or the mail address of an Apple Account")
    return handle


def checked_chat(text: str) -> str:
    name = text.strip().lower()
    if name.startswith(GROUP):
        if not _GROUP.fullmatch(bare(name)):
            raise ValueError("give a group as the `to` of its messages shows it, such as group:chat123")
        return name
    if name.startswith(SMS):
        return name if _SHORT_CODE.fullmatch(bare(name)) else SMS + checked_handle(bare(name))
    return checked_handle(name)


def checked_pattern(text: str) -> str:
    """For `allow` and routes."""
    text = text.lower().removeprefix("mailto:").removeprefix("tel:")
    return text if PARTIAL_ID.fullmatch(text) or _SHORT_CODE.fullmatch(text) else checked_chat(text)


def bare(name: str) -> str:
    """The chat's identifier in Messages."""
    return name.removeprefix(GROUP if name.startswith(GROUP) else SMS)

"""Read the argument of MAIL and of RCPT (RFC 5321, section 4.1.2), as leniently as mail servers do."""

import re

_WORD = r'[^\s"<>()\[\],;:@\\]++'
_MAILBOX = rf'(?:{_WORD}|"(?:[^"\\]|\\.)*+")(?:@(?:{_WORD}|\[[^\s<>\[\]\\]++\]))?'
_SOURCE_ROUTE = r"@[^\s<>:]++:"
_PATH = re.compile(rf"\s*+(?:<\s*+(?:(?:{_SOURCE_ROUTE})?({_MAILBOX}))?\s*+>|({_MAILBOX})(?!\S))(.*)")
_UNTIDY_PATH = re.compile(rf'\s*+<((?:{_WORD}|[ "\\])++)(@{_WORD})?\s*+(>.*)?')
_COMMENT = re.compile(r"\([^()]*+\)")
_NEEDLESS_QUOTES = re.compile(rf'\A"({_WORD})"')


class Refused(Exception):
    """Its text is the reply to the command."""


def sender(argument: str, most_bytes: int) -> str:
    """Empty for the null sender."""
    address, parameters = _path(argument, "FROM:", "501 5.5.4 Syntax: MAIL FROM:<address>")
    for parameter in parameters:
        name, _, value = parameter.partition("=")
        if name == "SIZE" and value.isascii() and value.isdigit():
            if int(value) > most_bytes:
                raise Refused("552 5.3.4 Message too large")
        elif name not in ("SIZE", "BODY", "SMTPUTF8"):
            raise Refused("555 5.5.4 Unknown parameter")
        elif parameter not in ("BODY=7BIT", "BODY=8BITMIME", "SMTPUTF8"):
            raise Refused(f"501 5.5.4 Bad value of {name}")
    return address


def recipient(argument: str) -> str:
    address, parameters = _path(argument, "TO:", "501 5.5.4 Syntax: RCPT TO:<address>")
    if parameters:
        raise Refused("555 5.5.4 Unknown parameter")
    return address.lower()


def _path(argument: str, keyword: str, syntax: str) -> tuple[str, list[str]]:
    if argument[: len(keyword)].upper() != keyword or len(argument) == len(keyword):
        raise Refused(syntax)
    path = _PATH.fullmatch(argument, len(keyword)) or _PATH.fullmatch(_tidied(argument[len(keyword) :]))
    if path is None or not (address := path[1] or path[2] or "").isprintable():
        raise Refused("553 5.1.3 Malformed address")
    return _NEEDLESS_QUOTES.sub(r"\1", address) if '"' in address else address, path[3].upper().split()


def _tidied(path: str) -> str:
    """Scanners and scripts write comments, and leave out quotes or the last bracket. A refusal would lose the mail."""
    if (found := _UNTIDY_PATH.fullmatch(_COMMENT.sub("", path))) is None:
        return ""
    local_part = found[1].replace('"', "").replace("\\", "").strip()
    return f'<"{local_part}"{found[2] or ""}{found[3] or ">"}' if local_part else ""

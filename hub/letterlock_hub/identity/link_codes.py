"""The code by which an operator proves which chat account is theirs. The hub keeps only its keyed digest."""

import re
import secrets
from dataclasses import dataclass

import sqlalchemy as sa

from letterlock_client.units import DAY
from letterlock_hub import ledger
from letterlock_hub.identity.principals import Principal
from letterlock_hub.store import Statement, Table, Transaction, param
from letterlock_hub.vault import Vault

SECONDS = 10 * 60
MOST_IN_A_MESSAGE = 10
READ_OF_A_MAIL = 5000

_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # Crockford's, which has nothing to mistake for 0 or 1.
_AS_MEANT = str.maketrans("OIL", "011")
_PREFIX = "LETTERLOCK"
"""No customer's order number looks like this, so a message that is only such a code is never theirs."""
# A phone may turn a hyphen into a dash, and typing or a wrapped line may put spaces around it.
_GROUP = r"\s{0,2}[-\u2010-\u2015]\s{0,2}([0-9A-Za-z]{4})"
_CODE = re.compile(f"{_PREFIX}{_GROUP * 3}", re.IGNORECASE)
# Pasting brings formatting along, and Telegram's deep link sends /start first.
_ALONE = re.compile(rf"(?:/start\s+)?[\W_]{{0,10}}{_CODE.pattern}[\W_]{{0,10}}", re.IGNORECASE)


@dataclass
class LinkCode:
    digest: str
    token_hash: str
    kinds: list[str]
    console_url: str
    expires_at: float
    """A code is kept for a day beyond this, so that whoever sends it late can be told so."""
    pairs: bool = False
    """Whether its sender is also allowed to write to the channel."""


link_codes = Table("link_codes", LinkCode, key=["digest"])

_c = link_codes.c
_FORGET_OLD = Statement(sa.delete(link_codes.sql).where(_c.expires_at <= param("before")))
_EXPIRE = sa.update(link_codes.sql).where(_c.expires_at > param("now")).values(expires_at=param("now"))
_USE_UP = Statement(_EXPIRE.where(_c.digest == param("code")))
_END_ALL = Statement(_EXPIRE.where(_c.token_hash == param("hash")))
_END_PAIRING = Statement(_EXPIRE.where(_c.token_hash == param("hash"), _c.pairs))


def issue(
    tx: Transaction, keys: Vault, operator: Principal, kinds: list[str], console_url: str, *, pairs: bool = False
) -> tuple[str, float]:
    """Return a code of 60 random bits, and when it expires."""
    tx.run(_FORGET_OLD, before=tx.now - DAY)
    groups = ["".join(secrets.choice(_ALPHABET) for _ in range(4)) for _ in range(3)]
    digest = _digest(keys, operator.workspace_id, "".join(groups))
    code = link_codes.insert(tx, LinkCode(digest, operator.token_hash, kinds, console_url, tx.now + SECONDS, pairs))
    ledger.record(tx, "operator.code_issued", operator, name=operator.name)
    return "-".join([_PREFIX, *groups]), code.expires_at


def is_in(text: str) -> bool:
    """Whether something in the text has the form of a code."""
    return _CODE.search(text) is not None


def stands_alone(text: str) -> bool:
    return _ALONE.fullmatch(text.strip()) is not None


def found_in(tx: Transaction, keys: Vault, workspace_id: str, text: str) -> list[LinkCode]:
    """The workspace's codes that the text holds, expired or not."""
    if _PREFIX.lower() not in text.lower():  # Ten times as fast as the pattern, and every mail is searched.
        return []
    typed = ("".join(groups) for groups in _CODE.findall(text)[:MOST_IN_A_MESSAGE])
    return [code for each in typed if (code := link_codes.get(tx, _digest(keys, workspace_id, each)))]


def use_up(tx: Transaction, code: LinkCode) -> bool:
    """Return whether it was still good."""
    return bool(tx.changed(_USE_UP, code=code.digest, now=tx.now))


def end_all_of(tx: Transaction, operator: Principal) -> None:
    tx.run(_END_ALL, hash=operator.token_hash, now=tx.now)


def end_pairing(tx: Transaction, used: LinkCode) -> None:
    """Each start of `up` prints a code. One that is left over must not put somebody else in the owner's place."""
    tx.run(_END_PAIRING, hash=used.token_hash, now=tx.now)


def _digest(keys: Vault, workspace_id: str, characters: str) -> str:
    return keys.digest("link code", workspace_id, characters.upper().translate(_AS_MEANT))

"""One folder's cursor. Mails may be committed in any order, but it never passes one that is not."""

from hashlib import sha256
from typing import Any

from letterlock_connectors.contract import Cursor
from letterlock_connectors.email.settings import EmailSettings


def cursor_name(settings: EmailSettings, role: str, folder: str = "") -> str:
    """Another server or user has other UIDs, so it starts afresh. So does a folder once all its mail is wanted."""
    account = f"{settings.imap_server}\0{settings.username or settings.address}"
    if folder and settings.takes == "all" and role != "sent":
        role += "-all"
    return f"imap:{sha256(account.encode()).hexdigest()[:16]}:{role}:{folder}"


class Progress:
    def __init__(self, name: str, stored: dict[str, Any] | None, uidvalidity: int, since: float) -> None:
        self.name, self.uidvalidity, self.since = name, uidvalidity, since
        # Under an earlier `since`, mail that was passed over as old is wanted after all.
        holds = stored and stored["uidvalidity"] == uidvalidity and stored["since"] <= since
        self.stored: int | None = stored["uid"] if stored and holds else None
        self.reached = self.stored or 0
        """Every mail up to here is committed, or not wanted, or open."""
        self._open: dict[int, None] = {}

    def begin(self, uid: int) -> None:
        """In ascending order."""
        self._open[uid] = None
        self.reached = uid

    def cursor_with(self, *uids: int) -> Cursor | None:
        """Return the cursor to commit with mails. Only the oldest open one brings any, so it never runs backwards."""
        if next(iter(self._open)) not in uids:
            return None
        return self._at(next((uid for uid in self._open if uid not in uids), self.reached + 1) - 1)

    def finish(self, uid: int, committed: Cursor | None = None) -> None:
        del self._open[uid]
        if committed:
            self.stored = committed.position["uid"]

    def overdue(self) -> Cursor | None:
        """Return a cursor to store by itself, if no mail is left to carry it."""
        return self._at(self.reached) if not self._open and self.stored != self.reached else None

    def _at(self, uid: int) -> Cursor:
        return Cursor(self.name, {"uidvalidity": self.uidvalidity, "uid": uid, "since": self.since})

"""What every chat provider's kind has in common."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, ClassVar

from letterlock_client.units import HOUR
from letterlock_connectors.chat.markdown import Dialect, Piece, pieces
from letterlock_connectors.contract import Limits, Outgoing

chat_limits = partial(
    Limits,
    settle=0,
    expires_in=HOUR,
    max_replies_per_hour=120,
    text_characters=40_000,
    can_amend=True,
    silence_seconds=180,
)
"""`Limits`, with the defaults of the built-in chat kinds."""

# The gate renders a text outside any write. `split` runs inside one, and so must find that work done.
_rendered = lru_cache(maxsize=64)(pieces)


class ChatKind:
    dialect: ClassVar[Dialect]
    dialect_with_buttons: ClassVar[Dialect | None] = None
    """Where a message that has buttons is written otherwise."""

    def account(self, settings: Any) -> None:
        return None  # Only the token says which bot it is.

    def exclusive_key(self, settings: Any, secrets: Mapping[str, str]) -> str:
        return secrets.get("bot_token", "").strip()

    def trusts_senders(self, settings: Any) -> bool:
        return True  # The provider vouches for its ids.

    def files_copies(self, settings: Any) -> bool:
        return False

    def beyond_catch_up(self, settings: Any) -> str | None:
        return None

    def context_after(self, message: Outgoing, ids: tuple[str, ...]) -> dict[str, Any]:
        return message.context

    def pieces(self, text: str) -> list[Piece]:
        return list(_rendered(text, self.dialect, literal=False))

    def pieces_of(self, message: Outgoing) -> list[Piece]:
        if not message.buttons:
            return list(_rendered(message.text, self.dialect, literal=message.literal))
        dialect = self.dialect_with_buttons or self.dialect
        # No provider shows buttons without a text.
        return list(_rendered(message.text, dialect, literal=message.literal) or _rendered("…", dialect))

    def as_shown(self, text: str) -> str:
        return "\n".join(self.dialect.as_shown(piece) for piece in self.pieces(text))

"""What an action says, and to whom.

The digest, the gate, users' filters, erasure and the connectors all read this one value. `tests/outbox/test_content.py`
fails for a new field until each of them covers it.
"""

from dataclasses import dataclass, field

from letterlock_connectors.support import signatures
from letterlock_hub.conversations.files import Listed


@dataclass(frozen=True)
class Content:
    """Each field is stored in the action's column of the same name."""

    to: list[str]
    cc: list[str]
    subject: str
    text: str
    attachments: list[Listed]
    choices: list[str] = field(default_factory=list)
    bcc: list[str] = field(default_factory=list)
    display_name: str = ""
    signature: str = ""
    """As it was when the action was made, so that an approval covers it."""

    @property
    def recipients(self) -> list[str]:
        return [*self.to, *self.cc, *self.bcc]

    @property
    def open_recipients(self) -> list[str]:
        """Those whom the others are told of. Only they take part in its conversation."""
        return [*self.to, *self.cc]

    @property
    def added_signature(self) -> str:
        return signatures.missing_from(self.text, self.signature)

    @property
    def signed_text(self) -> str:
        return signatures.signed(self.text, self.added_signature)

    def for_digest(self) -> tuple[object, ...]:
        """Stored digests were made from this form, so it must not change for an action that exists."""
        files = [(file["filename"], file["content_type"], file["blob"]) for file in self.attachments]
        of_mail = {name: value for name in ("bcc", "display_name", "signature") if (value := getattr(self, name))}
        return self.to, self.cc, self.subject, self.text, files, *filter(None, [self.choices, of_mail])

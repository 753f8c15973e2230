"""What an action says, and to whom.

The digest, the gate, users' filters, erasure and the connectors all read this one value. `tests/outbox/test_content.py`
fails for a new field until each of them covers it.
"""

from dataclasses import dataclass, field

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

    @property
    def recipients(self) -> list[str]:
        return [*self.to, *self.cc]

    def for_digest(self) -> tuple[object, ...]:
        """Stored digests were made from this form, so it must not change for an action that exists."""
        files = [(file["filename"], file["content_type"], file["blob"]) for file in self.attachments]
        return self.to, self.cc, self.subject, self.text, files, *([self.choices] if self.choices else [])

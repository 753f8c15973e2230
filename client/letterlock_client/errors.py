"""What a call to the hub raises. It never holds a token."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from letterlock_client.models import Message, Task


class ApiError(Exception):
    """`code` is the hub's own or, where `status` is None, one of these:

    - `bad_url`, `no_token`, `bad_token`, `bad_key`, `bad_id`, `unreachable`: nothing was sent.
    - `no_answer`, `bad_answer`: the call may or may not have taken effect.
    """

    def __init__(
        self,
        code: str,
        detail: str,
        status: int | None = None,
        fields: Iterable[tuple[str, str]] = (),
        messages: Iterable[Any] = (),
    ) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail
        self.status = status
        self.fields = list(fields)
        """For `invalid_request`: each field's path, and what is wrong with it."""
        self._messages = list(messages)

    @cached_property
    def messages(self) -> "list[Message]":
        """For `newer_message`: what was written since, oldest first."""
        from letterlock_client.models import Message  # Here, since the command line starts without the models.

        return [Message.model_validate(each) for each in self._messages]

    @property
    def is_transient(self) -> bool:
        """The hub or its database is away, and the same call may work later."""
        return self.code in ("unreachable", "no_answer", "unavailable")

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"


class TaskFailed(Exception):
    """The task has ended without a result. Its `state` and `reason` say whether it failed, expired or was cancelled."""

    def __init__(self, task: "Task") -> None:
        super().__init__(task)
        self.task = task

    def __str__(self) -> str:
        task = self.task
        if task.reason == "expired":
            return f"{task.id} has expired."
        how = "was cancelled" if task.state == "cancelled" else "has failed"
        why = f" ({task.reason})" if task.reason not in (None, "cancelled") else ""
        return f"{task.id} {how}{why}. {task.detail or ''}".strip()

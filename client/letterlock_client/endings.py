"""What a handler raises to say how its attempt ends, from however deep in its work."""

from letterlock_client.models import Release


class GiveUp(Exception):
    """Fail the task for good, with this text as its private `detail`. Its steps are then undone."""


class StepError(GiveUp):
    """A step or a wait was misused, in a way that another attempt would repeat."""


class PutOff(Exception):
    """Hand the task back, to be offered again in so many seconds. A task's first ten releases cost no attempt.

    Without `seconds` it never costs one, and the hub chooses a delay that grows. That suits an outage.
    """

    def __init__(self, seconds: float | None = None) -> None:
        super().__init__(seconds)
        self.seconds = Release(delay=seconds or 0).delay
        self.back_off = seconds is None


class CannotUndo(Exception):
    """For an undo whose step can never be taken back. The other undos still run, and then a person is told."""


class Suspended(BaseException):
    """The task waits, so this run of its handler is over. Let it pass, as with `KeyboardInterrupt`."""

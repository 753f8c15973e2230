"""What a handler reads of its task, whether it is plain or asynchronous."""

from letterlock_client import asking
from letterlock_client.lease import Lease
from letterlock_client.models import Action, Claim, Message, SentBack, Task, Waking
from letterlock_client.models.schedules import Schedule
from letterlock_client.prompt import Prompt
from letterlock_client.via import SdkOptions, Via


class Claimed:
    claim: Claim
    """All that the hub answered. Its `token` is the only credential that a model needs."""
    _lease: Lease

    @property
    def task(self) -> Task:
        return self._lease.task

    @property
    def messages(self) -> list[Message]:
        """What is to be answered, oldest first. A job or a firing has only the mail that it expected."""
        return self.claim.messages

    @property
    def history(self) -> list[Message]:
        return self.claim.history

    @property
    def newer(self) -> list[Message]:
        """What the senders have written or edited that is not in `messages`. A `Worker` keeps it up to date."""
        return self._lease.newer

    @property
    def unsent(self) -> list[Action]:
        """The held and queued replies of the conversation's other tasks."""
        return self.claim.unsent

    @property
    def sent_back(self) -> list[SentBack]:
        """The drafts that a reviewer has sent back, with the guidance. Unless it is empty, a new reply is owed."""
        return self.claim.sent_back

    @property
    def schedules(self) -> list[Schedule]:
        """The schedules and waiting tasks of this task's senders, which it may cancel."""
        return self.claim.schedules

    def received(self, woken_by: Waking) -> list[Message]:
        """The messages that ended a wait."""
        return [message for message in (*self.messages, *asking.answers(self.claim)) if message.id in woken_by.messages]

    def prompt(self, instructions: str = "", rules: str = "") -> Prompt:
        """The task for a model to read, with everything but `instructions` and `rules` fenced as data."""
        return Prompt.of(self.claim.model_copy(update={"newer": self.newer}), instructions, rules)

    def sdk_options(self, connection: str) -> SdkOptions:
        """As in `OpenAI(**work.sdk_options("openai"))`. The key is the task token."""
        return {"base_url": self._via(connection).url, "api_key": self.claim.token}

    def _via(self, connection: str) -> Via:
        return Via.of(self._lease.hub.url, connection, self.claim.token, self.claim.connections)

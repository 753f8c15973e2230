"""The operator, agent or task that a token stands for."""

from dataclasses import dataclass, field

from letterlock_client.models import Role

OWNERS: frozenset[Role] = frozenset({"owner"})
REVIEWERS: frozenset[Role] = OWNERS | {"reviewer"}
OPERATORS: frozenset[Role] = REVIEWERS | {"viewer"}
AGENTS: frozenset[Role] = frozenset({"agent"})
TASKS: frozenset[Role] = frozenset({"task"})


@dataclass(frozen=True)
class Caller:
    workspace_id: str
    role: Role
    name: str
    """An operator's or agent's name. Under a task token, that of the agent who claimed it."""
    principal_id: str
    token_hash: str = field(repr=False)
    lease_id: str | None = None
    task_id: str | None = None
    conversation_id: str | None = None
    in_console: bool = False
    """A person who is signed in, and no program with their token."""

    @property
    def is_operator(self) -> bool:
        return self.role in OPERATORS

    def as_task(self, token_hash: str, lease_id: str | None, task_id: str, conversation_id: str | None) -> "Caller":
        """This agent, within one of its tasks."""
        scope = (lease_id, task_id, conversation_id)
        return Caller(self.workspace_id, "task", self.name, self.principal_id, token_hash, *scope)

    @property
    def actor(self) -> str:
        return f"{'operator' if self.is_operator else 'agent'}:{self.name}"

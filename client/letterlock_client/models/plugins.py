"""The connectors and filters that a hub's nodes run."""

from pydantic import Field

from letterlock_client.models.base import Answer


class Plugin(Answer):
    """One connector or filter, on one node."""

    name: str
    role: str = Field(description="`connector` or `filter`.")
    package: str
    running: str | None = Field(description="The version that runs.")
    installed: str | None = Field(description="The version on the node's disk.")
    reloadable: bool = Field(description="Whether the version that runs declares that it can be reloaded.")
    status: str = Field(description="`ok`, `needs_extra`, `needs_reload`, `reloading`, `needs_restart` or `failed`.")
    detail: str | None = Field(description="The cause and the cure.")
    node: str

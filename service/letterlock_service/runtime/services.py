"""What one process's entry points and workers share."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from letterlock_hub.search.index import Index
from letterlock_hub.store import Store
from letterlock_hub.vault import Vault
from letterlock_service.runtime.addresses import Resolver, SystemResolver
from letterlock_service.runtime.call_traffic import Traffic
from letterlock_service.runtime.credentials import CredentialStore
from letterlock_service.runtime.file_reader import Reader
from letterlock_service.runtime.filters import Filters
from letterlock_service.runtime.gate_indexer import Indexer
from letterlock_service.runtime.node import Node
from letterlock_service.runtime.plugin_survey import LoadError
from letterlock_service.runtime.search_indexer import Searcher
from letterlock_service.runtime.shutdown import Stop


def redis_prefix(vault: Vault) -> str:
    """Several hubs may share one Redis."""
    return f"letterlock:{vault.digest('redis')[:16]}"


@dataclass
class Services:
    store: Store
    vault: Vault
    search_index: Index
    filters: Filters = field(default_factory=Filters)
    resolve: Resolver = field(default_factory=SystemResolver, kw_only=True)
    """Looks up the hosts of webhooks and connections."""
    redis_url: str | None = field(default=None, kw_only=True, repr=False)
    halt: Callable[[], None] = field(default=lambda: None, kw_only=True)
    """Stops the process, as a signal would."""
    lacks_key: bool = field(default=False, kw_only=True)
    public_url: str = field(default="", kw_only=True)
    """Where people reach the hub, with no slash at the end."""

    @property
    def redis_prefix(self) -> str:
        return redis_prefix(self.vault)

    def __post_init__(self) -> None:
        self.large_work = asyncio.Lock()
        """A large mail takes several times its size, and so may indexing it. Such work goes one at a time."""
        self.indexer = Indexer(self.store, self.vault, self.large_work)
        self.searcher = Searcher(self.store, self.vault, self.search_index, self.large_work)
        self.node = Node(self.store)
        self.reader = Reader(self.store, self.node)
        self.stop = Stop()
        self.traffic = Traffic(self.store)
        self.load_errors: dict[str, LoadError] = {}
        """By package, from the latest reload of plugins."""
        self.credentials = CredentialStore(self.store, self.vault, self.node)

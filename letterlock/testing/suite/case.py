"""What every case stands on: the provider's traits, and fixtures that need no conftest."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import ClassVar

import pytest

from letterlock.serve import IsolatedSettings
from letterlock.testing.api import Json
from letterlock.testing.clock import FakeClock
from letterlock.testing.manual import ManualHub
from letterlock.testing.process import ServedHub
from letterlock.testing.stage import Stage
from letterlock.testing.waiting import PATIENCE
from letterlock_connectors.testing import LocalProvider
from letterlock_hub.channels.table import Channel, channels

Manual = Stage[ManualHub]
Served = Stage[ServedHub]

_HUB = pytest.StashKey[ManualHub]()
_USUAL_PART = 4096


def long_reply(part_length: int | None) -> str:
    """Over twice that in UTF-16 units, and no word twice."""
    paragraphs = range(2 * (part_length or _USUAL_PART) // 470 + 1)  # Each takes at least 470.
    return "\n\n".join(" ".join(f"p{paragraph}w{word}😀" for word in range(60)) for paragraph in paragraphs)


class Case:
    provider: ClassVar[Callable[[], LocalProvider]]
    """Makes a local provider that is not yet running."""
    part_length: ClassVar[int | None] = _USUAL_PART
    """No part of a reply holds more UTF-16 units. None if a reply is never split."""
    catches_up: ClassVar[bool] = True
    """What is said in a known chat while the hub is down can still be had. Otherwise the receiver tells of a gap."""
    shows_sent: ClassVar[bool] = False
    """A message that the provider has stored can be found again, and the sender `Reconciles` by that."""
    deduplicates: ClassVar[bool] = False
    """The provider takes a repeated send for the first, and the sender `Reconciles` by repeating."""
    errors_refuse: ClassVar[bool] = False
    """Its 5xx is a final refusal, and not an admission that anything may have happened."""
    patience: ClassVar[float] = PATIENCE
    """Seconds to wait for anything that should happen."""

    @pytest.fixture
    def local(self) -> Iterator[LocalProvider]:
        with type(self).provider() as provider:
            yield provider

    @pytest.fixture
    def stage(
        self, local: LocalProvider, pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
    ) -> Iterator[Manual]:
        """One hub serves the whole run, since starting it costs ten times what a case does."""
        if _HUB not in pytestconfig.stash:
            pytestconfig.add_cleanup((stack := ExitStack()).close)
            settings = IsolatedSettings(home=tmp_path_factory.mktemp("home"))  # `empty` must wipe no real database.
            pytestconfig.stash[_HUB] = stack.enter_context(ManualHub(settings))
        hub = pytestconfig.stash[_HUB]
        hub.empty(FakeClock())
        hub.supervise()
        try:
            yield Stage(hub, local, self.patience)
        finally:
            hub.stop_supervising()

    @pytest.fixture
    def served(self, local: LocalProvider, tmp_path: Path) -> Iterator[Served]:
        with ServedHub(tmp_path, log_level="debug") as server:
            yield Stage(server, local, self.patience)

    def _ends_doubt(self, stored: bool) -> bool:
        return self.deduplicates or (stored and self.shows_sent)


def channel_of(stage: Manual) -> Channel:
    return stage.hub.run(stage.hub.store.read(channels.must_get, stage.id))


def deliver_until(stage: Manual, action: Json, state: str = "sent") -> None:
    def a_second_later() -> bool:
        stage.hub.after(1)
        stage.hub.deliver()
        return stage.state(action) == state

    stage.wait(a_second_later, lambda: f"this should be {state}: {stage.hub.action(action)}")


@contextmanager
def on_storing_a_message(home: Path, query: str) -> Iterator[None]:
    """Have the database run a query of ours within each transaction that stores a message."""

    def execute(statement: str) -> None:
        with closing(sqlite3.connect(home / "letterlock.db", timeout=30, isolation_level=None)) as connection:
            connection.execute(statement)

    execute(f"CREATE TRIGGER sabotage AFTER INSERT ON messages BEGIN {query}; END")
    try:
        yield
    finally:
        execute("DROP TRIGGER sabotage")

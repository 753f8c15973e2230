"""A hub and a local provider joined by one channel, and what a test asks of the pair."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from letterlock.testing.api import Json, Lease, Remote
from letterlock.testing.waiting import PATIENCE, until
from letterlock_connectors.testing import LocalProvider

HubT = TypeVar("HubT", bound=Remote)


class Stage(Generic[HubT]):
    """The channel and its agent are both named after the kind."""

    def __init__(self, hub: HubT, provider: LocalProvider, patience: float = PATIENCE, /, **fields: object) -> None:
        self.hub, self.provider, self.patience = hub, provider, patience
        channel = provider.channel()
        self.name: str = channel["kind"]
        self.agent = hub.add_agent(self.name)
        usual = {"name": self.name, "agent": self.name, "allow": ["*"], "settle": 0}
        self.id: str = hub.owner.post("/channels", {**channel, **usual, **fields})["id"]
        provider.connect(lambda: f"{hub.url}/v1/hooks/{self.id}", lambda: hub.smtp_address)
        self.await_health()

    def wait(self, condition: Callable[[], object], complaint: Callable[[], str]) -> None:
        __tracebackhide__ = True
        until(condition, self.patience, complaint)

    def health(self) -> Json:
        return dict(self.hub.owner.get(f"/channels/{self.name}")["health"])

    def await_health(self) -> None:
        self.wait(lambda: self.health()["status"] == "ok", lambda: f"the channel's health is still {self.health()}")

    def received(self) -> list[Json]:
        return self.hub.everything("/messages", direction="in", channel=self.name)

    def stored(self) -> list[str]:
        return [message["text"].strip() for message in self.received()]

    def await_stored(self, *texts: str) -> None:
        self.wait(
            lambda: set(texts) <= set(self.stored()),
            lambda: f"the hub should hold {list(texts)}, and holds {self.stored()}. Its health is {self.health()}",
        )

    def await_state(self, action: Json, state: str) -> None:
        self.wait(lambda: self.state(action) == state, lambda: f"this should be {state}: {self.hub.action(action)}")

    def say(self, text: str, chat: int = 1) -> None:
        self.provider.say(text, chat=chat)
        self.await_stored(text)

    def claim(self) -> Lease:
        lease = self.agent.claim(wait=min(self.patience, PATIENCE))
        assert lease, f"No task was made of {[(each['status'], each['reason']) for each in self.received()]}"
        return lease

    def answer(self, text: str, chat: int = 1, **fields: Any) -> Json:
        """Have a user ask and the agent answer. Return the action."""
        self.say(f"Question {len(self.stored())}", chat)
        lease = self.claim()
        action = lease.reply(text, **fields)
        lease.do("complete")
        return action

    def offered(self) -> list[str]:
        """Work every task, and return the texts that the agent was given."""
        texts = []
        while lease := self.agent.claim():
            texts += lease.texts
            lease.do("complete", no_reply="Only reading.")
        return texts

    def posted(self) -> list[tuple[int, str]]:
        return [(post.chat, post.text) for post in self.provider.posted]

    def posted_words(self) -> list[str]:
        return [word for post in self.provider.posted for word in post.text.split()]

    def state(self, action: Json) -> str:
        return str(self.hub.action(action)["state"])

    def attention(self) -> list[tuple[str, str]]:
        """All but gaps, which a provider that cannot rule one out must show."""
        return [item for item in self.hub.attention() if item[0] != "channel_gap"]

    def shows_gap(self) -> bool:
        return "channel_gap" in dict(self.hub.attention())

import asyncio
import json

import pytest

from letterlock.agent import serving
from letterlock.agent.options import Options
from tests.letterlock.runner.conftest import _customer
from tests.support.model import Model


class Desk:
    """A customer with a question, and the built-in agent in this process, on a scripted model."""

    def __init__(self, customer, model):
        self.customer, self.hub, self.model = customer, customer.hub, model
        body = {"name": "gpt", "preset": "openai", "url": f"{model.url}/v1", "auth": "none", "agents": ["*"]}
        self.hub.owner.post("/connections", body)
        self._ended = []
        self.restart()

    def restart(self, **options):
        self._options, self._fleet = Options("gpt", "small", **options), None

    def work(self, script):
        """Work one task, and return it."""
        self.model.script, ended = script, self._ended
        self.model.requests.clear()
        tokens = {"triage": self.hub.agent.token}
        self._fleet = self._fleet or serving.fleet(self.hub.url, tokens, self._options, lambda it, _: ended.append(it))
        asyncio.run(self._fleet.serve(once=True, wait=5))
        return ended.pop()

    @property
    def asked(self):
        return [each.json for each in self.model.requests]

    def last_read(self):
        return json.dumps(self.asked[-1]["messages"], ensure_ascii=False)


def _desk(hub, medium):
    with Model() as model:
        for customer in _customer(hub, medium):
            yield Desk(customer, model)


@pytest.fixture
def desk(sqlite_hub):
    yield from _desk(sqlite_hub, "email")


@pytest.fixture
def chat_desk(sqlite_hub):
    yield from _desk(sqlite_hub, "telegram")

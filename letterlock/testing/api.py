"""Call the HTTP API as a user would, with plain JSON."""

import itertools
from typing import Any

import httpx

Json = dict[str, Any]

# Making a client would otherwise load every root certificate, each time. A proxy could not reach our loopback.
PLAIN_HTTP: dict[str, Any] = {"verify": False, "timeout": 60, "trust_env": False}

_keys = itertools.count(1)


def new_key() -> str:
    return f"key-{next(_keys)}"


class Api:
    """One token. A call asserts that it succeeded, and returns the JSON."""

    def __init__(self, http: httpx.Client, token: str) -> None:
        self.http, self.token = http, token

    def request(
        self, method: str, path: str, body: object = None, *, key: str | None = None, **options: Any
    ) -> httpx.Response:
        headers = {"Authorization": f"Bearer {self.token}", **({} if key is None else {"Idempotency-Key": key})}
        return self.http.request(method, f"/v1{path}", json=body, headers=headers, **options)

    def call(self, method: str, path: str, body: object = None, **options: Any) -> Any:
        response = self.request(method, path, body, **options)
        assert response.is_success, f"{method} {path} was answered with {response.status_code}: {response.text}"
        return None if response.status_code == 204 else response.json()

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, params=query)

    def items(self, path: str, **query: Any) -> list[Json]:
        return list(self.get(path, **query)["items"])

    def post(self, path: str, body: object = None, **options: Any) -> Any:
        return self.call("POST", path, body, **options)

    def claim(self, **body: object) -> "Lease | None":
        claim = self.post("/tasks/claim", body)
        return self._lease(claim) if claim else None

    def _lease(self, claim: Json) -> "Lease":
        return Lease(self.http, claim)


class Lease(Api):
    """A task token, and what came with it."""

    def __init__(self, http: httpx.Client, claim: Json) -> None:
        super().__init__(http, claim["token"])
        self.id = claim["task"]["id"]
        self.path = f"/tasks/{self.id}"
        self.texts: list[str] = [message["text"].strip() for message in claim["messages"]]

    def do(self, verb: str, **body: object) -> Any:
        return self.post(f"{self.path}/{verb}", body)

    def reply(self, text: str = "It ships today.", *, key: str | None = None, **body: object) -> Json:
        return dict(self.post("/outbox", {"text": text, **body}, key=key or new_key()))


class Remote:
    """A hub, as seen from outside. Each start takes new ports, and the tokens that a test holds follow it there."""

    http: httpx.Client
    owner: Api
    url: str
    smtp_address: Any

    def api(self, token: str) -> Api:
        return Api(self.http, token)

    def add_agent(self, name: str, by: Api | None = None) -> Api:
        return self.api((by or self.owner).post("/agents", {"name": name})["token"])

    def attention(self) -> list[tuple[str, str]]:
        return [(item["kind"], item["subject"]) for item in self.owner.items("/attention")]

    def action(self, action: Json) -> Json:
        return dict(self.owner.get(f"/outbox/{action['id']}"))

    def everything(self, path: str, **query: Any) -> list[Json]:
        """Every page of a list."""
        page = self.owner.get(path, limit=100, **query)
        items: list[Json] = page["items"]
        while page["next"]:
            page = self.owner.get(path, limit=100, after=page["next"], **query)
            items += page["items"]
        return items

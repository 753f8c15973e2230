"""Call through a connection with no client in between that would tidy the request."""

import http.client
import json
from dataclasses import dataclass

from letterlock_outbox.calls.table import calls
from tests.support.waiting import until

ALLOW_ALL = [{"then": "allow"}]

_EVERY_CALL = calls.query(order_by=[calls.c.id])


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        return self.status, self.json["code"]


def begin(hub, lease, method, path, body=None, headers=None, name="shop"):
    """Return the connection, whose answer has not been read."""
    line = http.client.HTTPConnection(hub.url.removeprefix("http://"), timeout=30)
    key = {"Authorization": f"Bearer {lease.token}"} if lease else {}
    line.request(method, f"/v1/via/{name}{path}", body, {**key, **(headers or {})})
    return line


def call(hub, lease, method, path, body=None, headers=None, name="shop"):
    line = begin(hub, lease, method, path, body, headers, name)
    try:
        response = line.getresponse()
        return Answer(response.status, response.headers, response.read())
    finally:
        line.close()


def rows(hub):
    return hub.store.submit_read(lambda tx: tx.all(_EVERY_CALL)).result()


def settled(hub):
    """The latest call's row, once its result has been written."""
    return until(lambda: (row := rows(hub)[-1]).state != "sending" and row)

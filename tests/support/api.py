"""The shipped caller of the API, with what only our own tests ask of it."""

from letterlock.testing import api
from letterlock.testing.api import new_key


class Api(api.Api):
    """One token. A call asserts that it succeeded and returns the JSON; `refused` returns the problem instead."""

    def refused(self, method, path, body=None, **options):
        response = self.request(method, path, body, **options)
        assert response.is_error, (response.status_code, response.text)
        assert response.headers["content-type"] == "application/problem+json"
        problem = response.json()
        assert problem["status"] == response.status_code
        return problem

    def patch(self, path, body):
        return self.call("PATCH", path, body)

    def delete(self, path):
        return self.call("DELETE", path)

    def upload(self, name, content, content_type="application/octet-stream"):
        return self.post("/attachments", files={"file": (name, content, content_type)})

    def _lease(self, claim):
        return Lease(self.http, claim)


class Lease(api.Lease, Api):
    """A task token, with the claim that it came in."""

    def __init__(self, http, claim):
        super().__init__(http, claim)
        self.claim = claim
        self.task = claim["task"]
        self.conversation = self.task["conversation"]

    def cannot(self, verb, **body):
        """Return the code of the refusal."""
        return self.refused("POST", f"{self.path}/{verb}", body)["code"]

    def begin(self, step, **body):
        return self.do(f"steps/{step}/begin", **body)

    def finish(self, step, result=None, **body):
        return self.call("PUT", f"{self.path}/steps/{step}", {"result": result, **body})

    def cannot_reply(self, text="It ships today.", *, key=None, **body):
        """Return the problem."""
        return self.refused("POST", "/outbox", {"text": text, **body}, key=key or new_key())

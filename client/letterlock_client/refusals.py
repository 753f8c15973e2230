"""Tell the hub's refusal of a call from a service's own answer, also inside an SDK's exception."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_URN = "urn:letterlock:error:"


@dataclass(frozen=True)
class Refusal:
    code: str
    """Such as `approval_required`, `policy_denied`, `no_credential` or `over_budget`."""
    detail: str
    call: str | None
    """The id of the call's record."""

    @classmethod
    def of(cls, answer: Any) -> "Refusal | None":
        """`answer` is a response of httpx or requests, or an exception that has one as its `response`."""
        seen = set()
        while isinstance(answer, BaseException) and id(answer) not in seen:
            seen.add(id(answer))
            response = getattr(answer, "response", None)
            answer = answer.__cause__ if response is None else response
        # Another library's response may lack anything, or not have been read.
        with suppress(AttributeError, KeyError, TypeError, ValueError, RuntimeError):
            if is_problem(answer) and (problem := answer.json())["type"] == _URN + problem["code"]:
                return cls(problem["code"], problem["detail"], problem.get("id"))
        return None


def is_problem(answer: Any) -> bool:
    return bool(answer.status_code >= 400 and answer.headers.get("content-type") == "application/problem+json")

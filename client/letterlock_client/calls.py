"""What the synchronous and the asynchronous connection share: making a request, and reading its answer."""

import json
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar
from urllib.parse import SplitResult, quote, urlencode, urlsplit

from letterlock_client.errors import ApiError
from letterlock_client.loopback import is_loopback

DEFAULT_URL = "http://127.0.0.1:8425"
TIMEOUT_SECONDS = 60.0
LARGEST_PAGE = 1000
LONGEST_TEXT_PAGE = 1_000_000
URL_SIGNS = "/?%:@!$&'()*+,;="


class Answered(Protocol):
    @property
    def status_code(self) -> int: ...

    @property
    def content(self) -> bytes: ...


_Answered = TypeVar("_Answered", bound=Answered)


class Address:
    """Where a hub is. The default is `LETTERLOCK_URL`."""

    def __init__(self, url: str | None) -> None:
        self._base = _parsed(os.environ.get("LETTERLOCK_URL", "").strip() or DEFAULT_URL if url is None else url)
        self.url = f"{self._base.scheme}://{self._base.netloc.lower()}{quote(self._base.path, URL_SIGNS)}".rstrip("/")

    @property
    def is_https(self) -> bool:
        return self._base.scheme == "https"

    @property
    def _obeys_proxies(self) -> bool:
        """A proxy cannot reach our loopback, and must not be shown the token for trying."""
        return self.is_https or not is_loopback(self._base.hostname or "")

    @property
    def may_use_proxy(self) -> bool:
        if not self._obeys_proxies:
            return False
        from urllib.request import getproxies

        return not getproxies().keys().isdisjoint((self._base.scheme, "all"))

    @property
    def http_options(self) -> dict[str, Any]:
        return {
            "base_url": f"{self.url}/v1",
            # Loading the root certificates takes longer than a call does. An empty context trusts no one.
            "verify": True if self.is_https else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            "trust_env": self._obeys_proxies,
        }

    @contextmanager
    def reaching(self) -> Iterator[None]:
        import httpx

        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise self.unreachable(error) from error
        except httpx.RequestError as error:
            raise self.no_answer(error) from error

    @contextmanager
    def answering(self, *failures: type[Exception]) -> Iterator[None]:
        try:
            yield
        except failures as error:
            raise self.no_answer(error) from error

    def unreachable(self, cause: object) -> ApiError:
        return ApiError("unreachable", f"Cannot reach the hub at {self.url}: {cause}.")

    def no_answer(self, error: Exception) -> ApiError:
        detail = f"The hub at {self.url} gave no answer ({type(error).__name__}). The call may have taken effect."
        return ApiError("no_answer", detail)

    def successful(self, response: _Answered) -> _Answered:
        if 200 <= response.status_code < 300:
            return response
        problem = self.json(response)
        try:
            fields = [(each["field"], each["problem"]) for each in problem.get("errors", [])]
            raise ApiError(
                problem["code"], problem["detail"], response.status_code, fields, problem.get("messages", [])
            )
        except (AttributeError, KeyError, TypeError):
            raise self._not_a_hub(response) from None

    def json(self, response: Answered) -> Any:
        try:
            return None if response.status_code == 204 else json.loads(response.content)
        except ValueError:
            raise self._not_a_hub(response) from None

    def _not_a_hub(self, response: Answered) -> ApiError:
        # A proxy answers so while the hub behind it restarts.
        code = "no_answer" if response.status_code in (502, 503, 504) else "bad_answer"
        return ApiError(code, f"{self.url} answered with HTTP {response.status_code}, and not as a hub does.")


def bearer(token: str | None) -> dict[str, str]:
    """The default is `LETTERLOCK_TOKEN`."""
    if token is None and not (token := os.environ.get("LETTERLOCK_TOKEN", "").strip()):
        sources = "`letterlock init` prints the owner's, and `letterlock agent add` an agent's"
        raise ApiError("no_token", f"No token. Set LETTERLOCK_TOKEN; {sources}.")
    if not re.fullmatch(r"[!-~]+", token):
        raise ApiError("bad_token", "The token is empty, or holds characters that no token has. Copy it again.")
    return {"Authorization": f"Bearer {token}"}


def keyed(key: str | None) -> dict[str, str]:
    if key is not None and not re.fullmatch(r"[!-~]([ -~]*[!-~])?", key):
        raise ApiError("bad_key", "An idempotency key must be printable ASCII, with no space at either end.")
    return {} if key is None else {"Idempotency-Key": key}


def id_of(thing: Any) -> str:
    """For an argument that takes a model or its id."""
    return thing if isinstance(thing, str) else str(thing.id)


def given(**values: Any) -> dict[str, Any]:
    """Leave out what was not given, so that the hub's defaults apply."""
    return {name: value for name, value in values.items() if value is not None}


def with_query(path: str, fields: dict[str, Any]) -> str:
    """A list repeats its name."""
    pairs = [
        (name, str(each).lower() if isinstance(each, bool) else each)
        for name, value in fields.items()
        for each in (value if isinstance(value, list | tuple) else [value])
    ]
    return f"{path}{'&' if '?' in path else '?'}{urlencode(pairs)}" if pairs else path


def _parsed(text: str) -> SplitResult:
    refusal = ApiError("bad_url", f"The hub's URL must look like {DEFAULT_URL}, with no user, password or query.")
    try:
        url = urlsplit(text)
        _ = url.port, (url.hostname or "").encode("idna")
    except ValueError:
        raise refusal from None
    is_host = re.fullmatch(r"(?:[\w.-]+|\[[^\]]+\])(?::[0-9]*)?", url.netloc)
    if url.scheme not in ("http", "https") or not is_host or url.query or url.fragment or not text.isprintable():
        raise refusal
    return url

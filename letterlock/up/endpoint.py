"""Test a model's API, and name what is wrong with its cure. No refusal repeats the key, or the server's own words."""

import socket
import ssl
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import httpx

from letterlock.cli.failure import Failure
from letterlock_hub.connections.table import names_loopback, origin
from letterlock_service.first_agent import Endpoint

KEY_VARIABLE = "MODEL_API_KEY"
LIST_SECONDS = 10
ANSWER_SECONDS = 120
"""A local server may have to load the model first."""
MOST_NAMED = 20


class KeyRefused(Failure):
    pass


def private_networks(url: str) -> tuple[str, ...]:
    """A connection reaches a private address only if an owner allows it, as they do by naming this URL."""
    if not names_loopback(url):
        with suppress(OSError, ValueError):
            found = {ip_address(each[4][0]) for each in socket.getaddrinfo(urlsplit(url).hostname, None)}
            return tuple(sorted(f"{each}/{each.max_prefixlen}" for each in found if _is_private(each)))
    return ()


def _is_private(address: Any) -> bool:
    return not (address.is_global or address.is_link_local or address.is_multicast or address.is_unspecified)


def offered(endpoint: Endpoint) -> list[str] | None:
    """The names of its models, or None if it has no such list."""
    if (names := _listed(endpoint, endpoint.url)) is not None:
        return names
    base = endpoint.url.removesuffix("/chat/completions").removesuffix("/models")
    for likely in dict.fromkeys([base, f"{base}/v1", f"{origin(base)}/v1", f"{origin(base)}/api/v1"]):
        with suppress(Failure):
            if likely != endpoint.url and _listed(endpoint, likely) is not None:
                break
    else:
        return None
    raise Failure(f"There is no model API at {endpoint.url}, but there is one at {likely}. Give that as --model-url.")


def require_model(endpoint: Endpoint, name: str, names: list[str] | None, flag: str) -> None:
    """A name that is not listed may be an alias, so the model is asked for one token."""
    if names and not {name, f"{name}:latest", f"models/{name}"}.isdisjoint(names):
        return
    status, answer = _ask(endpoint, name)
    has_answered = status == httpx.codes.OK and "choices" in answer
    if names is None:
        if not has_answered:
            raise Failure(
                f"{endpoint.url} lists no models, and answers {status} when {name} is asked. "
                f"Check {flag}, and that --model-url is the base of an OpenAI-compatible API, which often ends in /v1."
            )
    elif not (has_answered and (answer.get("model") != name or any(each.startswith(f"{name}-") for each in names))):
        raise Failure(f"{endpoint.url} has no model {name}. {choices(names, flag, like=name)}")


def require_key(endpoint: Endpoint, name: str) -> None:
    """Some servers list their models for anyone, so only a question shows whether the key is right."""
    if endpoint.key is None and names_loopback(endpoint.url):
        return  # A question would make a local server load its model, and it rarely wants a key.
    try:
        _listed(Endpoint(endpoint.url, None), endpoint.url)
    except KeyRefused:
        return
    _ask(endpoint, name)


def choices(names: list[str], flag: str, like: str = "") -> str:
    if not names:
        return "It offers none yet. Load or pull one there first."
    stem = like.lower()[:4]
    shown = sorted(names, key=lambda each: (stem not in each.lower(), each))[:MOST_NAMED]
    more = f", and {len(names) - len(shown)} more" if len(names) > len(shown) else ""
    return f"Give {flag} one of: {', '.join(each[:200] for each in shown)}{more}."


def _listed(endpoint: Endpoint, base: str) -> list[str] | None:
    status, answer = _call(endpoint, "GET", f"{base}/models", LIST_SECONDS)
    if status == httpx.codes.OK and "data" in answer and isinstance(models := answer["data"] or [], list):
        return [str(each["id"]) for each in models if isinstance(each, dict) and "id" in each]
    return None


def _ask(endpoint: Endpoint, name: str) -> tuple[int, dict[str, Any]]:
    question = {"model": name, "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}
    return _call(endpoint, "POST", f"{endpoint.url}/chat/completions", ANSWER_SECONDS, json=question)


def _call(endpoint: Endpoint, method: str, url: str, seconds: float, **body: Any) -> tuple[int, dict[str, Any]]:
    place = origin(url)
    headers = {b"Authorization": f"Bearer {endpoint.key}".encode()} if endpoint.key else {}
    # As a connection does, it uses no proxy. Loading the roots of trust is slow, and plain HTTP needs none.
    trust = ssl.create_default_context() if url.startswith("https:") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        answer = httpx.request(method, url, headers=headers, timeout=seconds, verify=trust, trust_env=False, **body)
    except httpx.TimeoutException:
        raise Failure(f"The model at {place} did not answer in {seconds} seconds. Check it, and --model-url.") from None
    except httpx.HTTPError as error:
        if "SSL" in str(error):
            cure = "Check its certificate, or use http:// if it has none."
            raise Failure(f"Cannot make a secure connection to the model at {place}. {cure}") from None
        raise Failure(f"Cannot reach the model at {place}. Start its server, or correct --model-url.") from None
    if (status := answer.status_code) == httpx.codes.UNAUTHORIZED or (
        status == httpx.codes.FORBIDDEN and not (endpoint.key and method == "GET")  # A key may lack only the list.
    ):
        fault = "refuses the key. Put the right one" if endpoint.key else "needs a key. Put it"
        raise KeyRefused(f"The model at {place} {fault} in {KEY_VARIABLE}.")
    if answer.is_server_error:
        raise Failure(f"The model at {place} answers {status}. If it is still loading, wait and run this again.")
    with suppress(ValueError):
        if isinstance(found := answer.json(), dict):
            return status, found
    return status, {}

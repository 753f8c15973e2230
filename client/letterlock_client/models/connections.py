"""Outside HTTP services whose credentials agents borrow."""

import re
from typing import Annotated, Literal
from urllib.parse import unquote

from pydantic import AfterValidator, AnyHttpUrl, Field, ValidatorFunctionWrapHandler, WrapValidator

from letterlock_client.loopback import is_loopback
from letterlock_client.models.base import Answer, Line, Name, Open, Request, Time
from letterlock_client.models.webhooks import Networks

PresetName = Literal["openai", "anthropic", "github", "git"]
RuleOutcome = Literal["allow", "hold", "deny"]
EVERY_AGENT = "*"

# These route a request or frame its body, or are never passed on.
_NO_PLACE_FOR_A_SECRET = re.compile(
    r"host|cookie|connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|forwarded|via|accept-encoding"
    r"|(content|proxy|x-forwarded)-.*"
)


def _pattern(path: str) -> str:
    if not path.startswith(("/", "*")) or set(path) & set("?#"):
        raise ValueError("must begin with / or *, and have no query, such as /repos/*/issues")
    return path


def _web_address(text: str) -> AnyHttpUrl:
    """No error repeats the text, since a key may have been pasted into it."""
    if not re.fullmatch(r"(?i)https?://[^/\\\s][^\\\s]*", text) or not text.isprintable():
        raise ValueError("must begin with https:// or http:// and a host, and hold no space or backslash")
    if "@" in text.split("/")[2]:
        raise ValueError("must hold no user or password; give those as the secret, with `auth` set to `basic`")
    try:
        url = AnyHttpUrl(text)
    except ValueError:
        raise ValueError("must have a valid host and port") from None
    if url.port == 0 or "#" in text:
        raise ValueError("must have no fragment, and must not name port 0")
    return url


def _base_url(text: str) -> str:
    url = _web_address(text := text.strip())
    if "?" in text:
        raise ValueError("must have no query; a key belongs in the secret")
    segments = re.split(r"[/\\]", unquote(text.rstrip("/")))[3:]
    if any(segment.partition(";")[0] in ("", ".", "..") for segment in segments):
        raise ValueError("must have no `.`, `..` or empty segment in its path")
    return str(url).rstrip("/")


def _endpoint(text: str) -> str:
    url = _web_address(text.strip())
    if url.scheme == "http" and not is_loopback((url.host or "").strip("[]")):
        raise ValueError("must begin with https://, unless it is on loopback")
    return str(url)


def _auth(auth: str) -> str:
    scheme, colon, header = auth.partition(":")
    auth = scheme.strip().lower() + colon + header.strip()
    if not re.fullmatch(r"bearer|basic|none|header:[A-Za-z0-9_-]{1,100}", auth):
        raise ValueError("must be `bearer`, `basic`, `none` or `header:NAME`, such as header:x-api-key")
    if _NO_PLACE_FOR_A_SECRET.fullmatch(auth.partition(":")[2].lower()):
        raise ValueError("names a header that cannot carry a secret; use the one that the service documents")
    return auth


def _as_pasted(secret: str) -> str:
    if not (secret := secret.removeprefix("\N{BYTE ORDER MARK}").strip()) or not secret.isprintable():
        raise ValueError("must be one line that is not blank, with no control or invisible character")
    return secret


def _agent(name: object, as_name: ValidatorFunctionWrapHandler) -> str:
    """A union would report each of its members as a mistake of its own."""
    return EVERY_AGENT if name == EVERY_AGENT else str(as_name(name))


def _agents(names: list[str]) -> list[str]:
    return list(dict.fromkeys(names))


_Auth = Annotated[
    str,
    Field(
        examples=["bearer"],
        description="How the secret is sent: `bearer`, `basic`, `header:NAME`, or `none` for a service with no key.",
    ),
    AfterValidator(_auth),
]
_Url = Annotated[
    Line, AfterValidator(_base_url), Field(description="The base URL. No call leaves its host, or goes above its path.")
]
_Secret = Annotated[
    str, Field(min_length=1, max_length=16_384, description="It is never shown again."), AfterValidator(_as_pasted)
]
_Endpoint = Annotated[Line, AfterValidator(_endpoint)]
_Word = Annotated[str, Field(max_length=900, pattern=r"^[!-~]+$")]
_Agents = Annotated[
    list[Annotated[Name, WrapValidator(_agent)]],
    Field(max_length=1000, description="Who may use it. `*` is every agent."),
    AfterValidator(_agents),
]
_Dollars = Annotated[float, Field(ge=0, le=10**9)]


class Rule(Request):
    method: Annotated[str, Field(pattern=r"^(\*|[A-Za-z]{1,20})$"), AfterValidator(str.upper)] = "*"
    path: Annotated[Line, AfterValidator(_pattern)] = Field(
        "*", description="Below the base URL, without the query. `*` stands for any characters, `/` among them."
    )
    then: RuleOutcome


class Budget(Request):
    calls_per_task: int | None = Field(None, ge=0, le=10**9)
    tokens_per_task: int | None = Field(None, ge=0, le=10**12, description="Input and output together.")
    cost_per_day: _Dollars | None = Field(None, description="In US dollars, for all of the connection's calls.")


class Price(Request):
    """In US dollars for a million tokens."""

    input: _Dollars
    output: _Dollars
    cached_input: _Dollars | None = Field(None, description="By default, the price of `input`.")


class ConnectionOAuth(Request):
    client_id: _Word
    authorize_url: _Endpoint | None = Field(None, description="The consent page. By default, the preset's.")
    token_url: _Endpoint | None = Field(None, description="Where tokens are issued. By default, the preset's.")
    scopes: list[_Word] = Field([], max_length=20, description="By default, the preset's.")


_Rules = Annotated[
    list[Rule],
    Field(max_length=200, description="The first that matches decides. The preset's rules and the defaults follow."),
]
_Prices = Annotated[
    dict[Line, Price], Field(max_length=200, description="By model, with `*` as in a rule. They outrank list prices.")
]
_ForAnyone = Annotated[bool, Field(description="Lend the shared credential to tasks with no responsible person.")]


class NewConnection(Request):
    name: Name
    preset: PresetName | None = Field(None, description="Fills in `url` and `auth`, and allows the usual calls.")
    url: _Url | None = None
    auth: _Auth | None = None
    secret: _Secret | None = Field(None, repr=False)
    agents: _Agents = []
    rules: _Rules = []
    for_anyone: _ForAnyone = False
    budget: Budget = Budget()
    prices: _Prices = {}
    allow_networks: Networks = []
    oauth: ConnectionOAuth | None = None
    client_secret: _Secret | None = Field(None, repr=False)


class ConnectionChange(Request):
    """A field that is left out stays as it is. Null removes a secret, or `oauth`."""

    url: _Url | None = None
    auth: _Auth | None = None
    secret: _Secret | None = Field(None, repr=False)
    agents: _Agents | None = None
    rules: _Rules | None = None
    for_anyone: _ForAnyone | None = None
    budget: Budget | None = None
    prices: _Prices | None = None
    allow_networks: Networks | None = None
    oauth: ConnectionOAuth | None = None
    client_secret: _Secret | None = Field(None, repr=False)
    revision: int | None = Field(None, description="Refuse the change unless the connection still has this revision.")


class ConnectionConsentRequest(Request):
    port: int = Field(ge=1, le=65_535, description="The browser is sent on to this port of its own loopback.")
    operator: Name | None = Field(None, description="Whose own credential it is for. Null for the shared one.")


class ConnectionConsent(Request):
    redirected_to: str = Field(max_length=16_384, repr=False, description="The URL that the browser was sent on to.")
    operator: Name | None = Field(None, description="As in the request for consent.")


class NewCredential(Request):
    secret: _Secret = Field(repr=False)


class ShownRule(Answer):
    method: str
    path: str
    then: Open[RuleOutcome]


class ShownBudget(Answer):
    calls_per_task: int | None = None
    tokens_per_task: int | None = None
    cost_per_day: float | None = None


class ShownPrice(Answer):
    input: float
    output: float
    cached_input: float | None = None


class ShownOAuth(Answer):
    client_id: str
    authorize_url: str | None = None
    token_url: str | None = None
    scopes: list[str] = []


class UsableConnection(Answer):
    """What an agent may know of a connection."""

    name: str
    preset: Open[PresetName] | None
    url: str
    git_url: str | None = Field(description="Where git's requests go, if its preset serves git.")
    warnings: list[str] = []


class Connection(UsableConnection):
    id: str
    auth: str
    agents: list[str]
    rules: list[ShownRule]
    for_anyone: bool
    budget: ShownBudget
    prices: dict[str, ShownPrice]
    allow_networks: list[str]
    oauth: ShownOAuth | None
    cost_today: float = Field(0, description="What counts toward `cost_per_day` so far, in US dollars.")
    has_secret: bool = Field(description="Whether it has a shared credential.")
    has_client_secret: bool
    credentials: list[str] = Field(description="The operators who have one of their own.")
    lapsed: list[str | None] = Field(description="Those whose consent the provider has ended. Null is the shared one.")
    revision: int = Field(description="Rises with each change of its settings.")
    created_at: Time

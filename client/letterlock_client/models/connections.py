"""Outside HTTP services whose credentials agents borrow."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from letterlock_client.models.base import Answer, Line, Name, Open, Request, Time
from letterlock_client.models.webhooks import Networks

PresetName = Literal["openai", "anthropic", "github", "git"]
RuleOutcome = Literal["allow", "hold", "deny"]
EVERY_AGENT = "*"


def _pattern(path: str) -> str:
    if not path.startswith(("/", "*")) or set(path) & set("?#"):
        raise ValueError("must begin with / or *, and have no query, such as /repos/*/issues")
    return path


_Auth = Annotated[
    str,
    Field(
        pattern=r"^(bearer|basic|none|header:[A-Za-z0-9_-]{1,100})$",
        description="How the secret is sent: `bearer`, `basic`, `header:NAME`, or `none` for a service with no key.",
    ),
]
_Url = Annotated[Line, Field(description="The base URL. No call leaves its host, or goes above its path.")]
_Secret = Annotated[str, Field(min_length=1, max_length=16_384, description="It is never shown again.")]
_Agents = Annotated[
    list[Name | Literal["*"]], Field(max_length=1000, description="Who may use it. `*` is every agent.")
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
    client_id: Line
    authorize_url: Line | None = Field(None, description="The consent page. By default, the preset's.")
    token_url: Line | None = Field(None, description="Where tokens are issued. By default, the preset's.")
    scopes: list[Line] = Field([], max_length=20)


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
    has_secret: bool = Field(description="Whether it has a shared credential.")
    credentials: list[str] = Field(description="The operators who have one of their own.")
    created_at: Time
    warnings: list[str] = []

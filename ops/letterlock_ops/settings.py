"""How one hub is set up: flags, or `LETTERLOCK_*` variables. Channels and agents live in the database instead."""

import json
import os
import re
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from letterlock_connectors.contract.described import Described
from letterlock_hub.errors import CannotStart
from letterlock_hub.validation import invalid
from letterlock_service.runtime.converters import PATTERN, SOUND, Converter

_HOST_NAME = r"[A-Za-z0-9._-]+"
_ADDRESS = re.compile(rf"(?:(?P<name>{_HOST_NAME})|\[(?P<ipv6>[0-9A-Za-z:.%]+)\]):(?P<port>[0-9]{{1,5}})")


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _address(value: Any, example: str = "127.0.0.1:8425") -> Any:
    if not isinstance(value, str):
        return value
    if not (found := _ADDRESS.fullmatch(value.strip())) or int(found["port"]) > 65535:
        raise ValueError(f"must be HOST:PORT, such as {example}")
    return Address(found["name"] or found["ipv6"], int(found["port"]))


def _address_or_off(value: Any) -> Any:
    return None if value == "off" else _address(value, "127.0.0.1:2525, or off")


class Settings(Described):
    model_config = ConfigDict(extra="forbid", validate_default=True, hide_input_in_errors=True)
    reads_the_environment: ClassVar[bool] = True

    home: Path = Field(default_factory=lambda: Path("~/.letterlock"))
    """Holds `letterlock.db` and `vault.key`, which only their owner can read. On SQLite, one `serve` runs per home."""
    database_url: SecretStr | None = None
    """`postgresql://USER:PASSWORD@HOST/NAME`, a UTF-8 database. By default, SQLite in the home."""
    redis_url: SecretStr | None = None
    """A `redis://` URL, for several nodes."""
    vault_key: SecretStr | None = None
    """32 bytes in base64, or two keys with a comma between during a rotation. By default, `vault.key` in the home."""
    http: Annotated[Address, BeforeValidator(_address)] = Address("127.0.0.1", 8425)
    """The API's address. The API speaks plain HTTP, so put a TLS proxy in front of any address but loopback."""
    smtp: Annotated[Address | None, BeforeValidator(_address_or_off)] = Address("127.0.0.1", 2525)
    """The SMTP listener's address, or `off`."""
    smtp_hostname: str | None = None
    """The name in the SMTP greeting. By default, the machine's name."""
    smtp_cert: Path | None = None
    """A PEM certificate chain. With it, the listener offers STARTTLS."""
    smtp_key: Path | None = None
    """The certificate's PEM key, unless that is in the same file."""
    public_url: HttpUrl | None = None
    """Where others reach the hub. Share links and sign-in links begin with it, and the OpenAPI page calls it."""
    trusted_proxies: list[str] = Field([])
    """Addresses or networks, with commas between. `X-Forwarded-For` and `X-Forwarded-Proto` count only from these."""
    node_seconds: float = Field(15, ge=1, le=600)
    """How long a silent node keeps its work."""
    stop_seconds: float = Field(20, ge=0, le=3600)
    """How long a stop waits for the sends in flight."""
    filter_seconds: float = Field(10, gt=0, le=120)
    """How long one call of a filter may take."""
    converters: dict[str, Converter] = Field({})
    """JSON that names a command or an endpoint for each media type, so that a voice note arrives as text."""
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"
    """The least severe level that is logged."""
    log_format: Annotated[Literal["auto", "json", "text"], BeforeValidator(str.lower)] = "auto"
    """With `auto`, logs are JSON lines, unless standard error is a terminal."""

    @property
    def pulse_file(self) -> Path:
        """A worker touches it for as long as it reaches its database."""
        return self.home / "worker.pulse"

    @model_validator(mode="before")
    @classmethod
    def _with_the_variables(cls, given: dict[str, Any]) -> dict[str, Any]:
        variables = {name.lower(): value for name, value in os.environ.items() if value and cls.reads_the_environment}
        return {name: variables[key] for name in cls.model_fields if (key := f"letterlock_{name}") in variables} | given

    @field_validator("home", "smtp_cert", "smtp_key")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        try:
            return path and path.expanduser().absolute()
        except RuntimeError:
            raise ValueError("starts with a ~ that names no user's home; write the path in full") from None

    @field_validator("smtp_hostname")
    @classmethod
    def _host_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(_HOST_NAME, name):
            raise ValueError("must be a host name, such as mx.example.com")
        return name

    @field_validator("redis_url")
    @classmethod
    def _of_redis(cls, url: SecretStr | None) -> SecretStr | None:
        if url is None:
            return None
        from redis.asyncio.connection import parse_url

        try:
            parse_url(text := url.get_secret_value().strip())
        except ValueError:
            raise ValueError("must be redis://:PASSWORD@HOST:PORT, or the same with rediss:// or unix://") from None
        return SecretStr(text)

    @field_validator("trusted_proxies", mode="before")
    @classmethod
    def _networks(cls, value: Any) -> list[str]:
        entries = value.replace(",", " ").split() if isinstance(value, str) else value
        try:
            return [str(ip_network(entry, strict=False)) for entry in entries]
        except ValueError:
            raise ValueError("must be IP addresses or networks with commas between, such as 10.0.0.0/8") from None

    @field_validator("converters", mode="before")
    @classmethod
    def _from_json(cls, value: Any) -> Any:
        with suppress(ValueError):
            value = json.loads(value) if isinstance(value, str) else value
        if not (isinstance(value, dict) and all(re.fullmatch(PATTERN, name) for name in value)):
            raise ValueError('must be JSON with an entry for each media type, such as {"audio/*": {"command": "..."}}')
        return value

    @field_validator("converters")
    @classmethod
    def _endpoints_transcribe(cls, converters: dict[str, Converter]) -> dict[str, Converter]:
        if any(each.url and not name.startswith(SOUND) for name, each in converters.items()):
            raise ValueError("can have a `url` only for audio and video; give other types a `command`")
        return converters

    @model_validator(mode="after")
    def _key_has_a_certificate(self) -> Self:
        if self.smtp_key and not self.smtp_cert:
            raise ValueError("--smtp-key needs --smtp-cert too")
        return self


def load(**flags: Any) -> Settings:
    """Read the environment, with the flags that were given on top."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        name, problem = invalid(error.errors()).problems[0]
        name, _, within = name.partition(".")
        problem = f"{within}: {problem}" if within else problem
        flag = f" (--{name.replace('_', '-')})" if name in flags else ""
        named = f"LETTERLOCK_{name.upper()}{flag}: " if name else ""
        raise CannotStart(f"{named}{problem}.") from None

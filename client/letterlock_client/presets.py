"""What the hub and the runner know of the usual services."""

from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Preset:
    url: str | None
    auth: str
    model_calls: tuple[tuple[str, str], ...] = ()
    """Methods and paths. Any task may make these, since their answers hold nobody else's data."""
    serves_git: bool = False
    scopes: tuple[str, ...] = ()
    """What an OAuth consent asks for by default."""


def _model_calls(posts: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """With and without `/v1`, since a base URL may end before it or after it."""
    calls = [*(("POST", path) for path in posts), ("GET", "/models"), ("GET", "/models/*")]
    return tuple((method, prefix + path) for method, path in calls for prefix in ("", "/v1"))


PRESETS = {
    "openai": Preset(
        "https://api.openai.com/v1",
        "bearer",
        _model_calls(("/chat/completions", "/completions", "/responses", "/responses/compact", "/embeddings")),
    ),
    "anthropic": Preset(
        "https://api.anthropic.com", "header:x-api-key", _model_calls(("/messages", "/messages/count_tokens"))
    ),
    "github": Preset("https://api.github.com", "bearer", serves_git=True, scopes=("repo",)),
    "git": Preset(None, "basic", serves_git=True),
}
NO_PRESET = Preset(None, "bearer")


def git_url(preset: str | None, url: str) -> str | None:
    """GitHub serves git beside its API, and not below it."""
    if not PRESETS.get(preset or "", NO_PRESET).serves_git:
        return None
    if preset == "github" and urlsplit(url).hostname == "api.github.com":
        return "https://github.com"
    return url.removesuffix("/api/v3") if preset == "github" else url


def oauth_endpoints(preset: str | None, url: str) -> tuple[str, str] | None:
    """The consent page and the token server. GitHub has them where it serves git."""
    if preset != "github":
        return None
    return f"{git_url(preset, url)}/login/oauth/authorize", f"{git_url(preset, url)}/login/oauth/access_token"

"""Lead a command's git to a connection. No setting, file or command line gets the token."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from letterlock.runner.git import Git, GitFault
from letterlock_client.loopback import is_loopback
from letterlock_hub.errors import CannotStart

Setting = tuple[str, str]

_HELPER = '!f() { test "$1" != get || { echo username=letterlock; echo "password=$LETTERLOCK_TOKEN"; }; }; f'


def through(via_url: str, git_url: str) -> Iterator[Setting]:
    for prefix in _prefixes(git_url):
        yield f"url.{via_url}/.insteadOf", prefix
        yield f"url.{via_url}/.pushInsteadOf", prefix  # Or else one of the user's would decide where a push goes.


def for_hub(hub_url: str) -> Iterator[Setting]:
    """A helper and not a header, which git would take along if it were redirected to another host."""
    yield f"credential.{hub_url}.helper", ""  # An empty value drops what the user's own files have said.
    yield f"credential.{hub_url}.helper", _HELPER
    yield f"http.{hub_url}.extraHeader", ""
    if is_loopback(urlsplit(hub_url).hostname or ""):
        yield f"http.{hub_url}.proxy", ""


def as_variables(settings: Sequence[Setting], given: Mapping[str, str]) -> dict[str, str]:
    """They follow any that the user has `given`."""
    found = {"GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_COUNT": str(count(given) + len(settings))}
    for number, (key, value) in enumerate(settings, count(given)):
        found |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return found


def put_first(rewrites: Sequence[Setting], file: Path, given: Mapping[str, str]) -> dict[str, str]:
    """Of two rewrites of one URL, git takes the one that it read first, and many users have one that leads to SSH."""
    lines = []
    for key, prefix in rewrites:
        base, _, name = key.removeprefix("url.").rpartition(".")
        lines += [f"[url {_quoted(base)}]", f"{name} = {_quoted(prefix)}"]
    usual = [f"{given.get('XDG_CONFIG_HOME') or '~/.config'}/git/config", "~/.gitconfig"] if "HOME" in given else []
    theirs = [given["GIT_CONFIG_GLOBAL"]] if given.get("GIT_CONFIG_GLOBAL") else usual
    lines += ["[include]", *(f"path = {_quoted(each)}" for each in theirs)]
    file.write_text("\n".join(lines) + "\n")
    return {"GIT_CONFIG_GLOBAL": str(file)}


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def count(given: Mapping[str, str]) -> int:
    if not (text := given.get("GIT_CONFIG_COUNT") or "0").isdecimal():
        raise CannotStart("--env GIT_CONFIG_COUNT must be a number.")
    return int(text)


def require_plain_remotes(git: Git, git_urls: Sequence[str]) -> None:
    """No rewrite matches a URL with a user in it, and the commands could read a password there."""
    hosts = {urlsplit(each).hostname for each in git_urls}
    with suppress(GitFault):  # It has no remote.
        for line in git("config", "--get-regexp", r"^remote\..*\.(push)?url$").splitlines():
            found = re.match(r"remote\.(\S+)\.(?:push)?url https?://[^/]*@([^/:]*)", line)
            if found and found[2].lower() in hosts:
                raise CannotStart(
                    f"The URL of the repository's remote {found[1]} has a user or a password, so git would not go "
                    "through the hub. Take them out with `git remote set-url`."
                )


def _prefixes(git_url: str) -> list[str]:
    """How the URLs of its repositories begin, over HTTP and over SSH."""
    url = urlsplit(git_url)
    path = url.path.strip("/")
    host = f"[{url.hostname}]" if ":" in (url.hostname or "") else url.hostname
    paths = [f"{path}/" if path else ""]
    if path.endswith(".git") or "/" in path:  # It may be one repository, whose URL is written with no slash after it.
        paths += [path, *([] if path.endswith(".git") else [f"{path}.git"])]
    starts = (f"{url.scheme}://{url.netloc}/", f"ssh://git@{host}/", f"git@{host}:")
    return [start + each for start in starts for each in paths]

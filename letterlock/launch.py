"""Where `letterlock` begins: run the version that the home was upgraded to, or else this one."""

import os
import re
import sys
from itertools import takewhile
from pathlib import Path

from letterlock import loading
from letterlock_ops import releases
from letterlock_ops.releases import Releases


def main() -> None:
    if releases.version_of(releases.running()) is None:
        _follow(Releases(_home(sys.argv[1:])))
    loading.begin()
    from letterlock import cli

    cli.main()


def _home(arguments: list[str]) -> Path:
    """As the settings will find it, which take too long to load for every command."""
    home = os.environ.get("LETTERLOCK_HOME") or "~/.letterlock"
    options = list(takewhile(lambda word: word != "--", arguments))
    for before, word in zip(["", *options], options, strict=False):
        if before == "--home" or word.startswith("--home="):
            home = word.removeprefix("--home=")
    return Path(os.path.expanduser(home))  # noqa: PTH111 (It leaves an unknown user for the settings to refuse.)


def _follow(installed: Releases) -> None:
    if (release := installed.current()) is None:
        return
    folder = installed.folder.stat()
    if folder.st_uid != os.geteuid() or folder.st_mode & 0o022:
        # Or whoever can write there could run code as this user, who may be root.
        _remark(f"{installed.folder} is not this user's alone, so the version in it is not used.")
        return
    cure = f"To use the version that was installed by hand, remove {installed.pointer}."
    from importlib.metadata import version

    own, theirs = version("letterlock"), releases.version_of(release)
    if theirs and _numbers(own) > _numbers(theirs):
        _remark(f"This home runs {theirs}, though {own} is installed. {cure}")
    command = releases.command(release.absolute(), *sys.argv[1:])
    try:
        os.execv(command[0], command)
    except OSError as error:
        sys.exit(f"letterlock: Cannot run {command[0]}: {error.strerror}. {cure}")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def _remark(text: str) -> None:
    print(f"letterlock: {text}", file=sys.stderr, flush=True)

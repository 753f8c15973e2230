"""The breaks that were made on purpose, as `accepted.toml` lists them."""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Break:
    version: str
    heading: str
    differences: dict = field(default_factory=dict)


ALL = [Break(**each) for each in tomllib.loads(Path(__file__).with_suffix(".toml").read_text())["break"]]


def surprises(release, part, found, accepted=ALL):
    """The differences from a release that nobody accepted, and the accepted ones that were not found."""
    found = list(found)
    patterns = [pattern for each in accepted for pattern in each.differences.get(release.version, {}).get(part, [])]
    unaccepted = [each for each in found if not any(_matches(pattern, each) for pattern in patterns)]
    unused = [pattern for pattern in patterns if not any(_matches(pattern, each) for each in found)]
    return unaccepted + [f"accepted, but no longer found: {pattern}" for pattern in unused]


def _matches(pattern, difference):
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), difference, re.DOTALL)

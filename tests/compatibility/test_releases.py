"""A release's fixtures never change, and each accepted break tells users what to do."""

import re
import tomllib

import pytest

from tests.compatibility import accepted, releases, snapshots, writing
from tests.compatibility.accepted import Break

each_release = pytest.mark.parametrize("release", releases.ALL, ids=str)


def sections(text, level):
    _, *parts = re.split(rf"^{'#' * level} (.*)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


CHANGELOG = sections((releases.ROOT / "CHANGELOG.md").read_text(), 2)


@each_release
def test_its_fixtures_are_as_they_were_released(release):
    assert releases.checksum(release.folder) == release.checksum


@each_release
def test_its_fixtures_are_not_written_again_even_once_they_are_deleted(release, monkeypatch, tmp_path):
    monkeypatch.setattr(releases, "FOLDER", tmp_path)
    with pytest.raises(writing.NotWritten, match="frozen"):
        writing.write(releases.Fixtures(release.version))
    assert list(tmp_path.iterdir()) == []


def test_no_earlier_versions_fixtures_go_untested():
    assert {each.name for each in releases.FOLDER.iterdir()} <= {*map(str, releases.ALL), releases.VERSION}


@pytest.mark.slow
def test_the_next_releases_fixtures_can_be_written(monkeypatch, tmp_path, dovecot):
    """If a kind of row is lacking, make one in `furnishing.py`."""
    monkeypatch.setattr(releases, "FOLDER", tmp_path)

    writing.write(fixtures := releases.Fixtures("next"))

    assert all(fixtures.snapshot(part) for part in snapshots.BREAKS)
    assert fixtures.unpack(tmp_path / "unpacked")["shown"]["open"]["messages"]


def test_the_changelog_and_the_client_have_this_version():
    client = tomllib.loads((releases.ROOT / "client/pyproject.toml").read_text())
    assert next(iter(CHANGELOG)) == client["project"]["version"] == releases.VERSION
    assert {*map(str, releases.ALL)} <= CHANGELOG.keys()


def test_the_changelog_has_each_accepted_break_with_its_upgrade_step_and_no_other():
    told = {
        (version, heading): bool(re.search(r"^\*\*To upgrade:\*\* \S", words, re.MULTILINE))
        for version, text in CHANGELOG.items()
        for heading, words in sections(sections(text, 3).get("Breaking changes", ""), 4).items()
    }
    assert told == {(each.version, each.heading): True for each in accepted.ALL}


def test_every_accepted_difference_is_one_that_a_test_looks_for():
    listed = {(old, part) for each in accepted.ALL for old, parts in each.differences.items() for part in parts}
    parts = (*snapshots.BREAKS, "python", "data", "backup")
    assert listed <= {(str(old), part) for old in releases.ALL for part in parts}


def test_only_the_listed_differences_are_accepted_and_only_while_they_occur():
    def surprises(version, part, *found):
        listed = [Break("2", "No moods"), Break("2", "No lists", {"1": {"openapi": ["GET * 200.items[] is gone"]}})]
        return accepted.surprises(releases.Fixtures(version), part, found, listed)

    gone = "GET /v1/tasks 200.items[] is gone"
    assert surprises("1", "openapi", gone) == []
    assert surprises("1", "openapi", gone, "GET /v1/tasks is gone") == ["GET /v1/tasks is gone"]
    assert surprises("1", "openapi") == ["accepted, but no longer found: GET * 200.items[] is gone"]
    assert surprises("1", "mcp", gone) == surprises("2", "openapi", gone) == [gone]

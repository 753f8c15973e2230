"""The suite can fail, and then says why."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent

# Each faulty kind, the case that must catch it, and what the failure must say.
CAUGHT = {
    "retrying": ("never_doubled and hang_up_after", ["made a second attempt", "(1, 'In doubt')"]),
    "hasty": ("commit_fails", ["holds only ['Later']", "before its commit"]),
    "forgetful": ("redelivered", ["['Once', 'Once', 'Next']"]),
    "pretending": ("edited_and_retracted", ["the edit must leave one part"]),
    "buttonless": ("a_press_of_a_button", ["must have the buttons"]),
    "telling": ("no_secret", [f"`bot_token` in the {place}" for place in ("output", "log", "API")]),
}

SUITE = """
class Test_{kind}(ConformanceSuite):
    shows_sent = True
    patience = {patience}

    class provider(LocalParlour):
        def channel(self):
            return {{**super().channel(), "kind": "{kind}"}}
"""


def test_each_faulty_connector_is_caught(tmp_path):
    (package := tmp_path / "faulty-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: faulty\nVersion: 1\n")
    points = "".join(f"{kind} = faulty:{kind.title()}\n" for kind in CAUGHT)
    (package / "entry_points.txt").write_text(f"[letterlock.connectors]\n{points}")
    (tmp_path / "faulty.py").symlink_to(HERE / "faulty.py")
    imports = "from letterlock.testing import ConformanceSuite\nfrom letterlock_parlour.testing import LocalParlour\n"
    # A lost message shows only by never coming, so that wait is cut short.
    (tmp_path / "test_kinds.py").write_text(
        imports + "".join(SUITE.format(kind=kind, patience=8 if kind == "hasty" else 30) for kind in CAUGHT)
    )
    chosen = " or ".join(f"(Test_{kind} and {case})" for kind, (case, _) in CAUGHT.items())
    paths = os.pathsep.join(map(str, [tmp_path, HERE.parents[1] / "examples/connector"]))

    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-k", chosen, "--junit-xml", "report.xml"],
        cwd=tmp_path,
        env={"PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )

    print(result.stdout, result.stderr)
    failures = {
        case.get("classname").partition("Test_")[2]: failure.get("message")
        for case in ElementTree.parse(tmp_path / "report.xml").iter("testcase")
        for failure in case.iter("failure")
    }
    assert failures.keys() == CAUGHT.keys()
    for kind, (_, phrases) in CAUGHT.items():
        assert [phrase for phrase in phrases if phrase not in failures[kind]] == [], failures[kind]

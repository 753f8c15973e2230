"""The guide's commands install the hub and the example into a fresh environment, where the example passes the suite."""

import re
import shutil

import pytest

from tests.support.builds import ROOT, VERSION, Builds

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

# One on a hub in the test's process, and one on a served hub.
TWO_CASES = "a_long_reply_arrives or loses_the_acknowledgement"


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        pytest.param(f"-k '{TWO_CASES}'", r"2 passed, \d\d deselected", id="two cases"),
        pytest.param("", r"\d\d passed(, \d skipped)?", id="all cases", marks=pytest.mark.release),
    ],
)
def test_the_example_passes_the_suite_outside_the_repository(tmp_path, options, outcome):
    builds = Builds(tmp_path)
    builds.variables["PYTEST_ADDOPTS"] = options

    clone = builds.source(VERSION)
    shutil.copytree(ROOT / "examples/connector", clone / "examples/connector")
    (commands,) = re.findall(r"```bash\n(.*?)```", (ROOT / "docs/operate/plugins.md").read_text(), re.DOTALL)
    where = "python -P -c 'import letterlock; print(letterlock.__file__)'"

    printed = builds.run("bash", "-ec", commands + where, cwd=clone)

    assert re.search(f"= {outcome} in ", printed), printed  # With no skip and no warning.
    assert printed.splitlines()[-1].startswith(str(tmp_path / "letterlock-parlour/.venv"))

"""The recipes of docs/agents/runner.md, read from that page and run with the real programs against a scripted model.

pytest does not collect this file by itself. Name it, with `claude` and `codex` on PATH.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.model import Turn, scripted
from tests.support.runner import manifests, run_once

PAGE = (Path(__file__).parents[3] / "docs/agents/runner.md").read_text().partition("## Recipes")[2].replace("\\\n", " ")
CORRECTION = "Sorry, I meant 1043."

# Either program is to call nothing but the scripted model and the hub.
CLAUDE_CODE_OFF = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
)
CODEX_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ plugins = false, apps = false }}
otel.metrics_exporter = "none"
model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1" }}
"""


@pytest.fixture(params=["claude", "codex"])
def recipe(request, tmp_path, monkeypatch):
    """Gives the arguments of `letterlock run`, for a hub and a model's URL."""
    if not shutil.which(program := request.param):
        pytest.skip(f"{program} is not installed")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-real-key")
    Path("support.md").write_text("Be brief.")
    Path(".codex").mkdir()

    def arguments(hub, url):
        server = re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1].replace("http://127.0.0.1:8425", hub.url)
        Path(".codex/config.toml").write_text(CODEX_CONFIG.format(url=url) + server)
        variables = [f"ANTHROPIC_BASE_URL={url}", *(f"{name}=1" for name in CLAUDE_CODE_OFF)]
        words = shlex.split(re.search(rf"^letterlock run (.*-- +{program} .*)", PAGE, re.MULTILINE)[1])
        return [*(f"--env={each}" for each in variables), "--timeout=60", *words]

    return arguments


def test_a_correction_in_mid_task_gets_one_right_answer(mailer, recipe):
    def turns():
        asked = yield
        assert "send_progress" in asked
        assert "letterlock reply" not in asked
        yield Turn(tool="send_progress", text="Let me check that.")
        mailer.writes(CORRECTION)
        asked = yield Turn(tool="send_reply", text="1042 is refunded.")
        assert CORRECTION in asked
        asked = yield Turn(tool="send_reply", text="1043 is refunded.")
        assert "final answer" in asked.rpartition("1043 is refunded.")[2].lower()
        yield Turn(tool="complete_task")
        yield Turn("Done.")

    next(model := turns())
    with scripted(model.send) as url:
        task = run_once(mailer.hub, *recipe(mailer.hub, url))

    assert (task["reason"], task["attempt"]) == ("replied", 1)
    assert mailer.received == ["Let me check that.", "1043 is refunded."]
    assert [(each["outcome"], each["input_tokens"]) for each in manifests(mailer.hub, task)] == [("succeeded", 500)]


def test_a_model_that_only_prints_has_its_text_held(mailer, recipe):
    with scripted(lambda _: Turn("It is refunded.")) as url:
        task = run_once(mailer.hub, *recipe(mailer.hub, url))

    (action,) = mailer.hub.owner.items("/outbox")
    assert (task["held"], action["reason"], action["text"]) == ([action["id"]], "unsent_text", "It is refunded.")

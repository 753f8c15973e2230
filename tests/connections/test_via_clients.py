"""Unchanged clients work through a connection, and show their user why a call was refused."""

import random

import anthropic
import openai
import pytest

from tests.connections.via import rows
from tests.support.git_server import GitServer, commit, git
from tests.support.model import Model
from tests.support.service import SECRET

pytestmark = pytest.mark.slow

DENY_WRITES = {"rules": [{"method": "POST", "then": "deny"}]}


def test_the_sdks_stream_and_do_not_repeat_a_refused_call(sqlite_hub):
    hub, asked = sqlite_hub, {"model": "m", "max_tokens": 50, "messages": [{"role": "user", "content": "Hi"}]}
    with Model(key=SECRET) as model:
        for preset, url in (("openai", f"{model.url}/v1"), ("anthropic", model.url)):
            hub.owner.post(
                "/connections", {"name": preset, "preset": preset, "url": url, "secret": SECRET, "agents": ["*"]}
            )
        lease = hub.take_job()
        gpt = openai.OpenAI(base_url=f"{hub.url}/v1/via/openai", api_key=lease.token).chat.completions
        claude = anthropic.Anthropic(base_url=f"{hub.url}/v1/via/anthropic", api_key=lease.token).messages

        deltas = [choice.delta.content for chunk in gpt.create(**asked, stream=True) for choice in chunk.choices]
        assert "".join(filter(None, deltas)) == "Hello there."
        with claude.stream(**asked) as stream:
            assert stream.get_final_text() == "Hello there."

        for name, client, error in (("openai", gpt, openai.APIError), ("anthropic", claude, anthropic.APIError)):
            hub.owner.patch(f"/connections/{name}", DENY_WRITES)
            with pytest.raises(error, match=f"A rule of {name} denies this POST"):
                client.create(**asked)
        assert len(rows(hub)) == 4


def test_git_clones_pushes_and_prints_each_refusal(sqlite_hub, tmp_path):
    hub, clone = sqlite_hub, tmp_path / "shop"
    with GitServer(tmp_path, SECRET) as server:
        new = {
            "name": "code",
            "preset": "git",
            "url": server.url,
            "secret": SECRET,
            "agents": ["*"],
            "for_anyone": True,
        }
        hub.owner.post("/connections", {**new, "rules": [{"then": "allow"}]})
        url = f"{hub.url}/v1/via/code/shop.git".replace("//", f"//agent:{hub.take_job().token}@")

        git(tmp_path, "clone", url)
        pushed = commit(clone, "Large enough to be sent in chunks", content=random.Random(1).randbytes(2_000_000))
        git(clone, "push")
        assert server.tip() == pushed

        commit(clone, "Refused")
        for change, command, method in (
            (DENY_WRITES, ["push"], "POST"),
            (DENY_WRITES, ["clone", url, "again"], "POST"),
            ({"rules": [{"then": "deny"}]}, ["fetch"], "GET"),
        ):
            hub.owner.patch("/connections/code", change)
            refused = git(clone, *command, check=False)
            assert refused.returncode
            assert f"A rule of code denies this {method}" in refused.stderr
        assert server.tip() == pushed

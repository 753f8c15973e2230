"""What the meter makes of an answer, however that is cut into chunks."""

import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from letterlock_hub.connections.table import Connection
from letterlock_outbox.calls.request import Request
from letterlock_service.metering.meter import meter_for
from letterlock_service.metering.outline import Outline
from tests.support.model import Turn
from tests.support.model_protocols import PROTOCOLS

CHAT = "/chat/completions"
MARKS = st.text('"\\[]{},é')
TRICKY = 'He wrote "usage": {"prompt_tokens": 1}, \\ and ]} é. '


def connection(url="http://127.0.0.1:1/v1", preset="openai", **prices):
    return Connection("con_1", "wsp_1", "llm", preset, url, "bearer", [], [], {}, prices, [], None, False, 0)


async def meter(path=CHAT, to=None, **asked):
    body = json.dumps({"model": "small", "input": "x", **asked}).encode()
    return await meter_for(to or connection(), Request("POST", path, "", body=body), may_ask=True)


def answer(path, turn, end="\n", **asked):
    whole, events = PROTOCOLS[path](turn, {"model": "small", "input": "x", **asked})
    if not asked.get("stream"):
        return json.dumps(whole).encode()
    return "".join(f"data: {each if each == '[DONE]' else json.dumps(each)}{end}{end}" for each in events).encode()


def passed(meter, content, size):
    return b"".join(meter.feed(content[at : at + size]) for at in range(0, len(content), size)) + meter.rest()


async def used(reported, to=None, path=CHAT, **more):
    counting = await meter(path, to, **more)
    passed(counting, json.dumps({"usage": reported}).encode(), 1000)
    return await counting.usage(200)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", [CHAT, "/completions", "/responses", "/messages"])
async def test_usage_is_read_whatever_the_size_of_the_answer_and_of_its_chunks(path, stream):
    short = {"input_tokens": 1200, "output_tokens": 80, "cached_tokens": 1000, "model": "small-1"}
    turns = Turn(TRICKY, **short), Turn(TRICKY.replace(" ", "_") * 1500, think=None, **short)
    for turn, size, end in [(turns[0], 1, "\r\n"), (turns[0], 7, "\r"), (turns[1], 997, "\n"), (turns[1], 10**6, "\n")]:
        asked = {"stream": stream, "stream_options": {"include_usage": True}}
        counting, content = await meter(path, **asked), answer(path, turn, end, **asked)
        assert passed(counting, content, size) == content
        usage = await counting.usage(200)
        assert {name: getattr(usage, name) for name in short} == short
        assert not usage.estimated


@pytest.mark.parametrize("options", [{}, {"stream_options": None}, {"stream_options": {"include_usage": False}}])
async def test_usage_is_asked_for_and_its_event_is_kept_from_a_client_that_did_not_ask(options):
    for size, end in [(1, "\r\n"), (50, "\n"), (10**6, "\n")]:
        counting = await meter(stream=True, **options)
        content = answer(CHAT, Turn("One two."), end, **json.loads(counting.body))
        events = [each.removeprefix("data: ") for each in passed(counting, content, size).decode().split(end * 2)]
        assert events[-2:] == ["[DONE]", ""]
        assert [len(json.loads(each)["choices"]) for each in events[:-2]] == [1] * 4
        assert (await counting.usage(200)).input_tokens == 100
    first = content[: content.index(b"\n\n") + 2]
    assert (await meter(stream=True)).feed(first) == first


@given(st.recursive(MARKS | st.integers(), lambda of: st.lists(of) | st.dictionaries(MARKS, of)))
@settings(max_examples=60)
def test_nothing_within_an_answer_hides_its_usage(nested):
    content = json.dumps({"data": [nested], "more": nested, "usage": {"prompt_tokens": 9}}).encode()
    for size in (1, 5, 1000):
        outline = Outline()
        for at in range(0, len(content), size):
            outline.feed(content[at : at + size])
        assert outline.fields()["usage"] == {"prompt_tokens": 9}


async def test_a_huge_answer_takes_little_memory():
    counting, row = await meter("/embeddings"), b'{"embedding": [%b0.5]},' % (b"0.125," * 10_000)
    tracemalloc.start()
    for chunk in [b'{"data": [', *[row] * 100, b'{}], "model": "small", "usage": {"prompt_tokens": 9}}']:
        counting.feed(chunk)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    counting.rest()
    usage = await counting.usage(200)
    assert (usage.input_tokens, usage.output_tokens, usage.estimated) == (9, 0, False)
    assert peak < 500_000


async def test_what_an_answer_does_not_say_is_estimated():
    async def estimate(path, turn, share=1.0, status=200, **asked):
        counting = await meter(path, **asked)
        content = answer(path, turn, **asked)
        counting.feed(content[: int(len(content) * share)])
        if share == 1:
            counting.rest()
        usage = await counting.usage(status)
        assert usage.estimated
        return usage.input_tokens, usage.output_tokens

    silent, long = Turn("word" * 50, think=None, reports_usage=False), Turn(("word" * 100 + " ") * 40, think=None)
    assert await estimate(CHAT, silent, input="x" * 4000) == (1007, 50)
    assert (await estimate(CHAT, Turn("word" * 50, think=None, input_tokens=0, output_tokens=0)))[1] == 50
    for path in (CHAT, "/responses", "/messages"):
        assert (await estimate(path, silent, stream=True))[1] == 50
    assert await estimate("/messages", long, 0.99, stream=True) == (100, 4010)
    assert await estimate("/messages", long, 0.05, stream=True, max_tokens=64_000) == (100, 1000)
    assert (await estimate(CHAT, long, 0, None, max_tokens=300, n=2))[1] == 600
    assert (await estimate("/responses", long, background=True, max_output_tokens=9000))[1] == 9000
    assert (await estimate(CHAT, silent, input="data:image/png;base64," + "A" * 100_000))[0] == 2011
    assert await (await meter()).usage(429) is None


async def test_nonsense_is_not_counted():
    for reported in (
        {"prompt_tokens": -5, "cost": -1},
        {"prompt_tokens": "9", "cost": {}},
        [],
        {"prompt_tokens": True},
    ):
        usage = await used(reported, model="a\nb")
        assert (usage.estimated, usage.cost, usage.model) == (True, 0, None)
    assert (await used({"prompt_tokens": 10**30, "cost": 1e300})).input_tokens == 10**9


async def test_only_calls_to_models_are_metered():
    other = connection(preset=None)
    assert await meter("/v1/chat/%63ompletions/", other)
    assert await meter("/messages/count_tokens") is None
    assert (
        await meter_for(other, Request("POST", "/rooms/1/messages", "", body=b'{"text": "Hi"}'), may_ask=True) is None
    )


async def test_the_cost_is_the_answers_own_or_the_owners_or_the_lists():
    openai, million = connection("https://api.openai.com/v1"), {"prompt_tokens": 10**6, "completion_tokens": 10**6}
    cached = million | {"prompt_tokens_details": {"cached_tokens": 400_000}}
    prices = {"*": {"input": 9, "output": 9}, "gpt-4o*": {"input": 1, "output": 2, "cached_input": 0.5}}
    own = connection("https://api.openai.com/v1", **prices)

    async def cost(*arguments, model="gpt-4o-mini"):
        return (await used(*arguments, model=model)).cost

    assert await cost(million | {"cost": 0.25}, own) == 0.25
    assert await cost(million | {"cost": 0}, own) == 0
    byok = {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}
    assert await cost(million | byok, own) == 5.25
    assert await cost(cached, own) == 2.8
    assert await cost(cached, openai) == 0.72
    assert await cost(million, connection("https://gateway.test/v1"), model="openai/gpt-4o-mini") == 0.75
    assert await cost(million, openai, model="our-own") is None
    assert await cost(million, connection()) == 0

    counts = {"input_tokens": 1000, "cache_read_input_tokens": 10_000, "cache_creation_input_tokens": 3000}
    counts |= {"output_tokens": 100, "cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    anthropic = connection("https://api.anthropic.com", "anthropic")
    expected = (1000 * 1 + 10_000 * 0.1 + 2000 * 1.25 + 1000 * 2 + 100 * 5) / 1e6
    assert await cost(counts, anthropic, "/v1/messages", model="claude-haiku-4-5") == expected

"""The final text of a program's output.

The files in printed/ are what Claude Code 2.1.358 and Codex 0.177.3 printed for the scripted model, less most of the
`init` record. It thought, said "Let me look.", called a tool, thought again, and answered.
"""

import json
from pathlib import Path

import pytest

from letterlock.runner.printed import final_text
from letterlock.runner.reports import Report

USAGE = json.dumps({"model": "m", "usage": {"prompt_tokens": 5}})
THINKING = {"type": "thinking", "thinking": "Hm."}
TEXT = {"type": "text", "text": "Yes."}
SAID = {"type": "message", "content": [{"type": "output_text", "text": "Yes."}]}


def real(name):
    return (Path(__file__).with_name("printed") / f"{name}.jsonl").read_text()


@pytest.mark.parametrize("name", ["claude-json", "claude-json-verbose", "claude-stream-json", "codex"])
def test_a_harness_gives_its_last_words_and_its_usage(name):
    stdout = f"A wrapper starts.\n{real(name)}A wrapper ends.\n"

    assert final_text(stdout) == "It ships today.\n\nBye"
    assert (Report(stdout).usage.input_tokens, Report(stdout).usage.output_tokens) == (200, 10)


@pytest.mark.parametrize("name", ["claude-overloaded", "codex-overloaded"])
def test_an_error_is_no_text(name):
    assert final_text(real(name)) == ""


@pytest.mark.parametrize("name", ["claude-stream-json", "codex"])
def test_output_that_ends_before_the_answer_has_no_text(name):
    before, answer, _ = real(name).partition("It ships today.")

    assert answer
    assert "Let me look." in before
    assert final_text(before) == ""


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("answer", "text"),
    [
        ({"choices": [{"message": {"content": "Yes.", "reasoning_content": "Hm."}}]}, "Yes."),
        ({"choices": [{"message": {"content": [THINKING, TEXT]}}]}, "Yes."),
        ({"choices": [{"message": {"content": None, "reasoning": "Hm."}}]}, ""),
        ({"choices": [{"message": {"content": "Let me look.", "tool_calls": [{}]}}]}, ""),
        ({"type": "message", "role": "assistant", "content": [THINKING, TEXT]}, "Yes."),
        ({"type": "message", "role": "assistant", "content": [TEXT, {"type": "tool_use"}]}, ""),
        ({"object": "response", "output": [{"type": "reasoning", "content": [TEXT]}, SAID]}, "Yes."),
        ({"object": "response", "output": [SAID, {"type": "function_call"}]}, ""),
        ({"candidates": [{"content": {"parts": [{"text": "Hm.", "thought": True}, {"text": "Yes."}]}}]}, "Yes."),
        ({"done": True, "message": {"content": "Yes.", "thinking": "Hm."}}, "Yes."),
        ({"choices": [{"message": {"content": [5, {"text": 5}]}}]}, ""),
        ({"type": "thought", "text": "Hm."}, ""),
    ],
)
def test_a_model_apis_answer_gives_what_it_says_to_its_reader(answer, text, indent):
    assert final_text(f"{json.dumps(answer, indent=indent)}\n{USAGE}\n") == text


@pytest.mark.parametrize(
    "text",
    [
        "Dear Ada,\n\n  it ships.\n\n[1] See {the link}.",
        'Use this:\n```json\n{"usage": {}}\n{\n  "a": 1\n}\n```\nGood luck.',
        'Put this in config.json:\n\n{"debug": true}\n\nThen restart.',
        'It sends:\ndata: {"a": 1}\n{\n  "type": "module"\n}',
        "```sh\nmake test\n```",
        "In C:\n{\n  return;\n}\n[1, 2]",
    ],
)
def test_plain_text_is_kept_whole_and_the_records_around_it_are_not(text):
    event = json.dumps({"type": "tool_call", "name": "refund"})

    assert final_text(f'{USAGE}\n{event}\n{text}\n{{"model": "m", "usage": null}}\r\n') == text


@pytest.mark.parametrize("rest", ["", " \n", "None\n", "null\n", '{"reasoning": "Cut sho'])
def test_nothing_is_no_text(rest):
    assert final_text(f"{USAGE}\n{rest}") == ""


@pytest.mark.parametrize("wrap", [str, lambda text: json.dumps({"type": "result", "result": text})])
@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("<think>\nHm.\n</think>\n\nYes.", "Yes."),
        ("<think>Hm.</think> Or? <thinking>Hm.</thinking>Yes.", "Yes."),
        ("Hm.\n</think>\nYes.", "Yes."),
        ("<think>Hm.</think>Yes. <think>Or", ""),
        ("Thinking...\nHm.\n...done thinking.\n\nYes.", "Yes."),
        ("\x1b[90mThinking...\nHm.\n\x1b[0m", ""),
        ("analysisHm.assistantfinalYes.", "Yes."),
        ("\x1b]0;title\x07\x1b[?25l\x1b[1;32mYes.\x1b(B\x1b[0m", "Yes."),
        ('{"answer": "Yes."}', ""),
        ('{"a": 1}\n\n{"b":\t2}', ""),
        ('{"reasoning": "Hm.",\n"answer": "Yes."}', ""),
        ('<think>Hm.</think>\n```json\n{"answer": "Yes."}\n```', ""),
        ('"Yes.\\nBye"', ""),
        ("42", "42"),
    ],
)
def test_reasoning_colours_and_bare_json_are_no_part_of_the_text(said, text, wrap):
    assert final_text(f"{USAGE}\n{wrap(said)}\n") == text


def events(*each):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in each)


def deltas(*each):
    return events(*({"choices": [{"delta": delta}]} for delta in each), {"choices": [], "usage": {}})


def ollama(name, *each):
    return "".join(f"{json.dumps({name: part, 'done': part is each[-1]})}\n" for part in each)


PARTS = [{"reasoning_content": "Hm.", "thinking": "Hm."}, {"content": "It ships"}, {"content": " today."}]


@pytest.mark.parametrize(
    ("stream", "text"),
    [
        (deltas(*PARTS) + "data: [DONE]\n", "It ships today."),
        ((deltas(*PARTS) + "data: [DONE]\n") * 2, "It ships today."),
        (deltas(*PARTS), ""),
        (deltas(*PARTS, {"tool_calls": [{}]}) + "data: [DONE]\n", ""),
        (ollama("message", *PARTS), "It ships today."),
        (ollama("response", "It ships", " today."), "It ships today."),
        ("event: content_block_delta\n" + events({"type": "content_block_delta", "delta": THINKING}), ""),
        (events({"candidates": [{"content": {"parts": [{"text": " today."}]}}]}), ""),
    ],
)
def test_a_stream_gives_its_whole_text_or_none(stream, text):
    assert final_text(f"A wrapper starts.\n{stream}") == text
    assert final_text(stream, is_whole=False) == ""

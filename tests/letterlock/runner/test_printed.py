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
        "In C:\n{\n  return;\n}\n[1, 2]",
    ],
)
def test_plain_text_is_kept_whole_and_the_records_around_it_are_not(text):
    event = json.dumps({"type": "tool_call", "name": "refund"})

    assert final_text(f'{USAGE}\n{event}\n{text}\n{{"model": "m", "usage": null}}\r\n') == text


@pytest.mark.parametrize("rest", ["", " \n", "None\n", "null\n", '{"reasoning": "Cut sho'])
def test_nothing_is_no_text(rest):
    assert final_text(f"{USAGE}\n{rest}") == ""

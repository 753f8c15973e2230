import pytest

from letterlock_client import without_reasoning
from letterlock_outbox.gate import patterns


@pytest.mark.parametrize(
    "text",
    [
        "<think>\nNo.\n</think>\n\nYes.",
        "No, <analysis>surely</analysis> not.</think>Yes.",
        "Yes. <THINKING>But no",
        "<think>No <thought>no</thought> no.</think>Yes.<reasoning>No.</reasoning>",
        "[THINK]No.[/THINK]Yes.",
        "◁think▷No.◁/think▷Yes.",
        "<|begin_of_thought|>No.<|end_of_thought|>Yes.",
        "<|channel|>analysis<|message|>No.<|end|><|start|>assistant<|channel|>final<|message|>Yes.",
        "<|channel>thought\nNo.\n<channel|>Yes.",
        "No.\n<channel|>Yes.",
        "```thinking\nNo.\n```\nYes.",
    ],
)
def test_what_the_gate_refuses_is_taken_off(text):
    assert patterns.first_in(text).rule == "reasoning"
    assert without_reasoning(text) == "Yes."


@pytest.mark.parametrize(
    "text", ["Use the `<think>` tag.\n", "A Promise<Analysis>.", "```xml\n<analysis>1</analysis>\n```"]
)
def test_what_the_gate_lets_pass_is_kept(text):
    assert without_reasoning(text) == text


def test_thoughts_alone_leave_nothing():
    assert without_reasoning("<think>Hm") == without_reasoning(None) == ""

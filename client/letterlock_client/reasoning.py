"""The marks that models put around their reasoning. The gate refuses a reply that has one."""

import re

_AMBIGUOUS = r"(?:analysis|reflection|thoughts?)"
_THOUGHT = (
    rf"(?:[a-z]{{1,8}}:)?(?:think|thinking|reasoning|scratch_?pad|{_AMBIGUOUS}"
    r"|(?:inner|internal)[_-](?:monologue|thoughts?|reasoning)|chain[_-]of[_-]thought)"
)
_ATTRIBUTES = r"(?:\s[^<>]{0,200}+)?"
# Each mark, and what ends the block that it opens.
_BLOCKS = {
    # Not a type such as `Promise<Analysis>`.
    rf"<(?!(?<=\w<)(?-i:[A-Z][a-z]))\s?/?\s?(?P<name>{_THOUGHT}){_ATTRIBUTES}>": r"<\s?/\s?NAME\s*>",
    r"<\|(?:channel\|>\s?analysis|(?:begin|start|end)_(?:of_)?(?:thought|thinking)\|>)": (
        r"<\|channel\|>\s?final\s?<\|message\|>|<\|end_(?:of_)?(?:thought|thinking)\|>"
    ),
    r"<\|channel>\s?thought|<channel\|>": r"<channel\|>",
    r"\[/?(?-i:THINK)\]": r"\[/THINK\]",
    r"◁/?think▷": "◁/think▷",
    r"```(?:think|thinking|thoughts?|reasoning)\b": r"\n```(?!\w)",
}
MARKS = [re.compile(mark, re.IGNORECASE) for mark in _BLOCKS]
NAMED_TAG = re.compile(rf"`(?<![^\s(]`)</?{_THOUGHT}>`(?![\w`])", re.IGNORECASE)
"""A tag that stands as a word, in a code span of its own, is being talked about."""
AMBIGUOUS_TAG = re.compile(rf"</?{_AMBIGUOUS}{_ATTRIBUTES}>", re.IGNORECASE)
"""In a file or a block of code, such a tag is somebody's XML."""

_ANY_MARK = re.compile("|".join(f"(?:{mark})" for mark in _BLOCKS), re.IGNORECASE)
_CLOSING = re.compile(r"[<\[◁]\s?/|<\|end|<channel\|>", re.IGNORECASE)


def without_reasoning(text: str | None) -> str:
    """A model's answer without its `<think>` blocks and their like. It is empty if the model only thought.

    A block that is never closed runs to the end, and one that is never opened runs from the start.
    """
    text = text or ""
    masked, kept, at = _masked(text), list[str](), 0
    while mark := _ANY_MARK.search(masked, at):
        if _CLOSING.match(mark[0]):
            kept, at = [], mark.end()
            continue
        kept.append(text[at : mark.start()])
        if mark[0].endswith("/>"):
            at = mark.end()
            continue
        closer = next(end for each, end in zip(MARKS, _BLOCKS.values(), strict=True) if each.match(mark[0]))
        end = re.compile(closer.replace("NAME", mark["name"] or ""), re.IGNORECASE).search(masked, mark.end())
        at = end.end() if end else len(text)
    return "".join([*kept, text[at:]]).strip() if at else text


def _masked(text: str) -> str:
    """As long as the text, with spaces for the tags that the gate lets pass."""

    def blank(tag: re.Match[str]) -> str:
        return " " * len(tag[0])

    blocks = NAMED_TAG.sub(blank, text).split("```")
    return "```".join(AMBIGUOUS_TAG.sub(blank, each) if index % 2 else each for index, each in enumerate(blocks))

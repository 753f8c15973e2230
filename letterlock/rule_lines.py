"""A connection's rules and prices as lines of text, for the command line and the console. The hub judges the values."""

from collections.abc import Mapping
from typing import Any

_PRICES = ("input", "output", "cached_input")


def read_rule(line: str) -> dict[str, str]:
    """The method or the path may be left out, and the outcome may come last."""
    words = line.split()
    outcomes = [word for word in {*words[:1], *words[-1:]} if word.lower() in ("allow", "hold", "deny")]
    if len(outcomes) != 1 or len(words) > 3:
        raise ValueError("A rule is allow, hold or deny, a method and a path, such as: allow POST /repos/*/issues")
    words.remove(outcomes[0])
    names = ["path"] if len(words) == 1 and not words[0].isalpha() else ["method", "path"]
    return {"then": outcomes[0].lower(), **dict(zip(names, words, strict=False))}


def write_rule(rule: Mapping[str, str]) -> str:
    return f"{rule['then']} {rule['method']} {rule['path']}"


def read_price(line: str) -> tuple[str, dict[str, str]]:
    model, _, dollars = line.rpartition("=")
    if not model.strip() or dollars.count(",") not in (1, 2):
        raise ValueError("A price is a model, and the dollars for a million tokens in and out, such as: my-model=3,15")
    return model.strip(), dict(zip(_PRICES, map(str.strip, dollars.split(",")), strict=False))


def write_price(model: str, price: Mapping[str, Any]) -> str:
    return f"{model}={','.join(f'{price[name]:.15g}' for name in _PRICES if price[name] is not None)}"

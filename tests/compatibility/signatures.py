"""What Python programs import: each name, with its kind and its parameters."""

import dataclasses
import dis
import inspect
import re
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

from letterlock.testing import LocalProvider
from letterlock_client import AsyncWork, Work
from letterlock_client.models import Answer
from tests.conformance.test_providers import SUITES

PUBLIC = [
    *("letterlock_client", "letterlock_client.models", "letterlock_client.connection"),
    *("letterlock.filters", "letterlock.testing", "connectors.contract", "connectors.chat"),
]

_PROVIDERS = {suite.provider.__name__ for suite in SUITES}
_DOCS = Path(__file__).parents[2] / "docs"
_OURS = ("letterlock", "workers", "connectors", "tests")
_ONLY_GIVEN = (Answer, Work, AsyncWork)  # A program is handed these, and never makes one.
_BY_PLACE = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_BY_NAME = ("KEYWORD_ONLY", "POSITIONAL_OR_KEYWORD")
_MANY = ("VAR_POSITIONAL", "VAR_KEYWORD")
_PLAIN = (str, int, float, bool, type(None))


def signatures():
    found = {}
    for module in map(import_module, PUBLIC):
        own = [name for name, each in vars(module).items() if getattr(each, "__module__", "") == module.__name__]
        for name in getattr(module, "__all__", own):
            if not name.startswith("_"):
                found |= described(f"{module.__name__}.{name}", getattr(module, name))
    private = _undocumented_test_aids(found)
    return {name: it for name, it in found.items() if name not in private}


def _undocumented_test_aids(names):
    """Of the classes for testing, only the members that their pages name are public."""
    pages = "".join((_DOCS / page).read_text() for page in ("connectors.md", "testing.md"))
    named = set(re.findall(r"[`.](\w+)[`(]", pages))
    members = (name.split(".") for name in names if name.startswith("letterlock.testing.") and name.count(".") == 3)
    return {
        ".".join([*module, kind, member])
        for *module, kind, member in members
        if member not in (vars(LocalProvider) if kind in _PROVIDERS else named)
    }


def described(name, thing):
    if not inspect.isclass(thing):
        return {name: _callable(thing) if inspect.isfunction(thing) else {"kind": "value"}}
    ours = [each for each in thing.__mro__ if each.__module__.startswith(_OURS)]
    found = {name: {"kind": "class", "parameters": _constructor(thing)}}
    if issubclass(thing, BaseException):
        found[name]["caught_as"] = [each.__name__ for each in thing.__mro__]
    for member in sorted({member for each in ours for member in vars(each) if _is_public(member)}):
        value = getattr(thing, member, None)
        found[f"{name}.{member}"] = _callable(value) if inspect.isroutine(value) else {"kind": "value"}
    return found | {f"{name}.{each}": {"kind": "value"} for each in _attributes(thing, ours) if _is_public(each)}


def _is_public(name):
    protocols = ("__enter__", "__aenter__", "__iter__", "__aiter__", "__call__")
    return name in protocols or not (name.startswith("_") or name == "model_config")


def _attributes(kind, ours):
    if issubclass(kind, BaseModel):
        return list(kind.model_fields)
    if dataclasses.is_dataclass(kind):
        return [each.name for each in dataclasses.fields(kind)]
    constructors = [vars(each)["__init__"] for each in ours if "__init__" in vars(each)]
    steps = (step for each in constructors for step in dis.get_instructions(each))
    declared = [name for each in ours for name in inspect.get_annotations(each)]
    return [*declared, *(step.argval for step in steps if step.opname == "STORE_ATTR")]


def _constructor(kind):
    is_ours = issubclass(kind, BaseModel) or inspect.isfunction(kind.__init__)
    return _parameters(kind) if is_ours and not issubclass(kind, _ONLY_GIVEN) else []


def _callable(function):
    """A blocking method shows the parameters of the coroutine that it wraps, and is not one itself."""
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    return {"kind": "async function" if is_async else "function", "parameters": _parameters(function)}


def _parameters(thing):
    return [
        {"name": each.name, "passed": each.kind.name} | _default(each)
        for each in inspect.signature(thing).parameters.values()
        if each.name != "self"
    ]


def _default(parameter):
    if parameter.default is parameter.empty:
        return {}
    return {"default": repr(parameter.default) if type(parameter.default) in _PLAIN else "..."}


def signature_breaks(old, new):
    for name, was in old.items():
        if (now := new.get(name)) is None:
            yield f"{name} is gone"
        elif was["kind"] != now["kind"]:
            yield f"{name} is no longer of the kind {was['kind']}"
        else:
            lost = [each for each in was.get("caught_as", []) if each not in now.get("caught_as", [])]
            yield from (f"{name} is no longer caught as {each}" for each in lost)
            yield from (f"{name} {each}" for each in _call_breaks(was.get("parameters", []), now.get("parameters", [])))


def _call_breaks(old, new):
    met = []
    for place, was in enumerate(old):
        if (now := _counterpart(was, place, new)) is None:
            yield f"no longer takes {was['name']} as it did"
            continue
        met.append(now)
        if "default" in was and "default" not in now:
            yield f"now requires {was['name']}"
        elif was.get("default", now.get("default")) != now.get("default"):
            yield f"has another default for {was['name']}"
    for now in new:
        if now not in met and "default" not in now and now["passed"] not in _MANY:
            yield f"now requires {now['name']}"


def _counterpart(was, place, new):
    """The parameter that gets the argument, in every way that it could be passed."""
    for new_place, now in enumerate(new):
        keeps_place = was["passed"] not in _BY_PLACE or (now["passed"] in _BY_PLACE and new_place == place)
        keeps_name = was["passed"] not in _BY_NAME or (now["passed"] in _BY_NAME and now["name"] == was["name"])
        if now["passed"] == was["passed"] if was["passed"] in _MANY else keeps_place and keeps_name:
            return now
    return None

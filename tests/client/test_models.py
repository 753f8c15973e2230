"""A client keeps working with a hub that knows more than it does."""

import importlib
import inspect
import pkgutil
import warnings

import pytest
from pydantic import ValidationError

from letterlock_client import models

ANSWERS = [each for _, each in inspect.getmembers(models) if isinstance(each, type) and issubclass(each, models.Answer)]


def schema_of(model):
    model.model_rebuild()
    return model.__pydantic_core_schema__


def closed_parts(schema):
    if isinstance(schema, dict):
        if schema.get("type") in ("literal", "enum") or schema.get("extra_fields_behavior") == "forbid":
            yield schema
        schema = list(schema.values())
    if isinstance(schema, list):
        for each in schema:
            yield from closed_parts(each)


def test_no_answer_has_a_closed_set_of_values_or_fields():
    assert [each.__name__ for each in ANSWERS if list(closed_parts(schema_of(each)))] == []
    assert list(closed_parts(schema_of(models.Resolution)))


def test_an_unknown_value_is_kept_as_it_came():
    with warnings.catch_warnings(action="error"):
        part = models.ActionPart.model_validate({"number": 1, "state": "teleported", "speed": 3})
        assert part.model_dump(mode="json") == {"number": 1, "state": "teleported"}


def test_the_schema_still_lists_the_known_values():
    assert "sending" in models.ActionPart.model_json_schema(mode="serialization")["properties"]["state"]["enum"]


def test_a_request_still_refuses_an_unknown_value():
    with pytest.raises(ValidationError):
        models.TaskFilter(state="teleported")


def test_no_module_of_the_package_hides_a_name_of_another():
    """The linter cannot tell, since the package imports its modules whole."""
    for found in pkgutil.iter_modules(models.__path__, f"{models.__name__}."):
        defined = vars(importlib.import_module(found.name))
        assert [name for name in defined if name[0] != "_" and getattr(models, name) is not defined[name]] == []

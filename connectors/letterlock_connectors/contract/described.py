"""A model whose JSON schema describes each field by the docstring below it.

pydantic's `use_attribute_docstrings` does that as a class is made, and searches every loaded module for the source.
"""

import ast
import inspect
from functools import lru_cache
from itertools import pairwise
from textwrap import dedent

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema


class Described(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema).get("properties", {})
        for name, field in cls.model_fields.items():
            declaring = next(base for base in cls.__mro__ if name in inspect.get_annotations(base))
            if (found := properties.get(field.alias) or properties.get(name)) is not None and (
                text := _docstrings(declaring).get(name)
            ):
                found.setdefault("description", text)
        return schema


@lru_cache(maxsize=64)
def _docstrings(model: type) -> dict[str, str]:
    try:
        (definition,) = ast.parse(dedent(inspect.getsource(model))).body
    except (OSError, TypeError, ValueError, SyntaxError):  # It has no source, or an installer is replacing that.
        return {}
    found = {}
    for pair in pairwise(getattr(definition, "body", ())):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = inspect.cleandoc(text)
    return found

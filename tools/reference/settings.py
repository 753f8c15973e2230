"""The settings of the hub, of a channel and of each connector, from their pydantic models."""

import json
from collections.abc import Iterator
from importlib.metadata import distribution

from pydantic import BaseModel

from letterlock_client.models import NewChannel
from letterlock_ops.settings import Settings
from tools.reference.markdown import names, table
from tools.reference.schemas import Schema, choices, forms


def of_the_hub() -> str:
    schema, rows = Settings.model_json_schema(), []
    for name, field in Settings.model_fields.items():
        default = field.get_default(call_default_factory=True)
        meaning = _meaning(schema["properties"][name], schema)
        rows.append([names([f"LETTERLOCK_{name.upper()}"]), names([default] if default else []), meaning])
    return table(["Variable", "Default", "Meaning"], rows)


def of_a_channel() -> str:
    return _table(NewChannel, "Field")


def of_the_connectors() -> str:
    kinds = distribution("letterlock").entry_points.select(group="letterlock.connectors")
    return "\n".join(f"### `{kind.name}`\n\n{_table(kind.load().settings, 'Setting')}" for kind in kinds)


def _table(model: type[BaseModel], heading: str) -> str:
    schema = model.model_json_schema()
    rows = list(_rows(schema, schema, ""))
    return table([heading, "Default", "Meaning"], rows) if rows else "It has no settings.\n"


def _rows(model: Schema, document: Schema, prefix: str) -> Iterator[list[str]]:
    """Required fields come first, and a nested model's fields follow the field that holds it."""
    required = model.get("required", [])
    for name, field in sorted(model["properties"].items(), key=lambda each: each[0] not in required):
        inner = next((form for form in forms(field, document) if "properties" in form), None)
        default = None if inner else field.get("default")
        shown = "" if default in (None, [], {}) else names([json.dumps(default)])
        yield [names([prefix + name]), "Required" if name in required else shown, _meaning(field, document)]
        if inner:
            yield from _rows(inner, document, f"{prefix}{name}.")


def _meaning(field: Schema, document: Schema) -> str:
    values = choices(field, document)
    return str(field.get("description", "")) + (f" Values: {names(values)}." if values else "")

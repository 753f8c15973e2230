"""Every table. One is in `metadata` only once its module has been imported."""

import pkgutil
from importlib import import_module

from letterlock_hub.store import metadata

__all__ = ["metadata"]

for _package in ("letterlock_hub", "letterlock_outbox", "letterlock_service.erasure"):
    for _module in pkgutil.walk_packages(import_module(_package).__path__, f"{_package}."):
        if ".documents." not in _module.name:  # The parsers are slow to load, and store nothing.
            import_module(_module.name)

for _table in metadata.tables.values():
    for _index in _table.indexes:
        _index.dialect_options["postgresql"]["where"] = _index.dialect_options["sqlite"]["where"]

"""A query that is built for one call is compiled once for its shape, and runs with that call's values."""

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from letterlock_hub.store import is_in, paging, param, shapes
from letterlock_hub.tasks.table import tasks

c = tasks.c


def query(title, agent, most, state="ready"):
    wanted = [paging.broad(c.workspace_id == param("workspace")), c.title == title, c.agent == agent]
    return sa.select(c.id).where(*wanted, is_in(c.state, state)).limit(most)


@pytest.mark.parametrize("dialect", [sqlite.dialect(), postgresql.psycopg.dialect()], ids=["sqlite", "psycopg"])
def test_each_use_of_a_shape_has_its_own_values_and_none_is_kept(dialect):
    shapes._shapes.clear()
    uses = [
        query("first words", "ada", 5),
        query("second words", "bob", 7),
        query("second words", None, 7),
        query("second words", "bob", 7, "done"),
        query(param("title"), "bob", 7),
        query(sa.bindparam("title", "given words"), "bob", 7),
    ]
    for use in uses:
        plain = use.compile(dialect=dialect)
        values = {name: bind.value for bind, name in plain.bind_names.items() if not bind.required}
        assert shapes.compiled(use, dialect) == (plain.string, plain.positiontup, values)
    assert len(shapes._shapes) == len(uses) - 1
    assert "words" not in repr(shapes._shapes)

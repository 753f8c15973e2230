"""The shipped suite has no marks, since a plugin's author has not registered ours."""

import pytest

from letterlock.testing.suite.serving import Serving

SLOW = {name for name in vars(Serving) if name.startswith("test_")}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith("tests/conformance/test_providers.py") and item.originalname in SLOW:
            item.add_marker("slow")

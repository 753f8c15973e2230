"""The shipped suite has no marks, since a plugin's author has not registered ours."""

import pytest

from letterlock.testing.suite.serving import Serving

# Beside those that start a server: the ones that restart the hub, wait out a backoff, or send many parts.
SLOW = [
    *(name for name in vars(Serving) if name.startswith("test_")),
    *("during_downtime", "commit_fails", "a_long_reply", "edited_and_retracted", "the_same_words", "[error_before]"),
    *("a_press_of_a_button", "refers_to_it"),
]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith("tests/conformance/test_providers.py") and any(words in item.name for words in SLOW):
            item.add_marker("slow")
        # It matters whether an SDK sets its loggers before the hub does or after.
        if item.name.startswith("test_no_secret_is_logged"):
            item.add_marker("cold")

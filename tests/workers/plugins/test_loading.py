"""What is said of a plugin that cannot run, and that no message quotes what its exception holds."""

import sys

import pytest

from connectors import plugins
from connectors.registry import Registry
from workers.plugins import trial

FAULTS = {
    "import no_such_library": "ModuleNotFoundError: No module named 'no_such_library'",
    "def (": "SyntaxError",
    "raise RuntimeError('a-secret')": "RuntimeError at ",
    "raise SystemExit('a-secret')": "SystemExit at ",
    "del Pager": "has no attribute 'Pager'",
    "Pager.contract = 2": "wants version 2 of the contract, and this hub has version 1",
    "Pager.contract = None": "give it `contract = 1`",
    "Pager.name = 'other'": "the same `name` as its entry point",
    "Pager.settings = dict": "a subclass of the contract's Settings",
    "class Pager: contract = 1": "lacks name, settings, secrets, limits, account",
}


@pytest.fixture
def entries(shelf, monkeypatch):
    monkeypatch.syspath_prepend(shelf.folder)
    yield lambda: [each for each in plugins.installed(["connector"]) if each.package != plugins.OWN_PACKAGE]
    for name in [name for name in sys.modules if name.partition(".")[0] == "pager"]:
        del sys.modules[name]


@pytest.mark.parametrize(("more", "cause"), FAULTS.items())
def test_a_plugin_that_cannot_run_is_named_with_the_cause(shelf, entries, more, cause):
    shelf.pager("1", more=more)

    plugin = plugins.load(*entries())

    assert plugin.instance is None
    assert plugin.problem.startswith("The connector pager (pager.kind:Pager) ")
    assert cause in plugin.problem
    assert "a-secret" not in plugin.problem


def test_a_fault_in_a_module_that_only_a_send_would_import_is_found_at_once(shelf, entries):
    shelf.pager("1", sender="import no_such_library")

    assert "no_such_library" in plugins.load(*entries()).problem


def test_a_plugin_cannot_take_the_name_of_one_of_the_hubs_own_kinds(shelf, entries):
    shelf.pager("1", more="Pager.name = 'email'", entry="email = pager.kind:Pager")

    known = Registry(map(plugins.load, plugins.installed(["connector"])))

    assert known.running["email"].entry.package == "letterlock"
    assert known.problem_of("email") == "The connector email has the name of one in letterlock."


async def test_an_import_that_hangs_is_given_up(shelf, entries, monkeypatch):
    monkeypatch.setattr(trial, "SECONDS", 0.2)
    shelf.pager("1", more="import threading; threading.Event().wait()")

    problem, _ = await trial.run(entries())

    assert problem == "The connector pager cannot be loaded: importing pager takes more than 0.2 seconds."

"""Only the delivery worker sends, and what it sends was made without reading a note."""

import ast

import grimp

from tests.support import source

ABOVE_THE_CONNECTORS = [name for name in source.FOLDERS if name not in ("letterlock_connectors", "letterlock_client")]
DELIVERY, TYPING = "letterlock_workers/delivery.py", "letterlock_workers/typing.py"


def nodes():
    for package in ABOVE_THE_CONNECTORS:
        for path in source.files(package):
            name = str(path.relative_to(source.FOLDERS[package].parent))
            yield from ((name, node) for node in ast.walk(ast.parse(path.read_text())))


def reaches_for_a_sender(node):
    """A message has a `sender` too, so that name counts only if it is called, or taken from a kind."""
    match node:
        case ast.Call(func=ast.Attribute(attr="sender")) | ast.Attribute(attr="sender_of"):
            return True
        case ast.Attribute(value=ast.Attribute(attr="connector") | ast.Name(id="connector" | "kind"), attr="sender"):
            return True
        case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(value="sender" | "sender_of"), *_]):
            return True
        case ast.ImportFrom(module=str(module), names=names) if module.startswith("letterlock_connectors."):
            return "sender" in (module.rpartition(".")[2], *(each.name for each in names))
    return False


def test_each_way_to_a_sender_is_recognised():
    ways = [
        "it.sender(settings, credentials)",
        "make = channel.connector.sender",
        "get = worker.sender_of",
        "getattr(it, 'sender')",
        "from letterlock_connectors.slack.sender import SlackSender",
        "from letterlock_connectors.slack import sender",
    ]
    found = [line for line in [*ways, "message.sender"] if any(map(reaches_for_a_sender, ast.walk(ast.parse(line))))]
    assert found == ways


def test_only_the_delivery_worker_and_the_typing_indicators_get_a_sender():
    conformance = "letterlock/testing/suite/pointing.py"  # It tests a connector, and no server imports it.
    assert {name for name, node in nodes() if reaches_for_a_sender(node)} == {DELIVERY, TYPING, conformance}


def test_the_typing_indicators_use_their_sender_for_nothing_else():
    used = {node.attr for name, node in nodes() if name == TYPING and isinstance(node, ast.Attribute)}
    assert {"show_typing", "clear_typing"} <= used
    assert not used & {"send", "prepare", "edit", "remove", "reconcile"}


def test_only_the_email_kind_leads_to_the_smtp_client():
    graph = grimp.build_graph(*source.FOLDERS, include_external_packages=True, cache_dir=None)
    assert graph.chain_exists("letterlock_connectors.email.kind", "aiosmtplib")
    graph.remove_module("letterlock_connectors.email.kind")
    assert not any(graph.chain_exists(package, "aiosmtplib", as_packages=True) for package in ABOVE_THE_CONNECTORS)


def test_the_way_from_an_action_to_the_wire_never_imports_notes():
    graph = grimp.build_graph(*source.FOLDERS, exclude_type_checking_imports=True, cache_dir=None)
    assert graph.chain_exists("letterlock_workers.delivery", "letterlock_outbox.actions.parts")
    assert not graph.chain_exists("letterlock_workers.delivery", "letterlock_hub.tasks.notes")

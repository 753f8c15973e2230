import threading
from contextlib import contextmanager

import pytest

from letterlock_client import Worker


@contextmanager
def working(hub, handler, *, url=None, **options):
    worker = Worker(handler, url=url or hub.url, token=hub.agent.token, **options)
    (thread := threading.Thread(target=worker.run)).start()
    try:
        yield
    finally:
        worker.stop()
        thread.join(30)
    assert not thread.is_alive()


@pytest.fixture
def once(sqlite_hub):
    """Work the next task, and return the first task as it then stands."""

    def run(handler, **options):
        Worker(handler, url=sqlite_hub.url, token=sqlite_hub.agent.token, **options).run(once=True)
        return sqlite_hub.owner.items("/tasks")[0]

    return run


@pytest.fixture(params=["plain", "async"])
def either(request):
    """Make a generator into both kinds of function: `yield` stands where the async one has `await`."""

    def plain(script):
        def function(*arguments):
            running, value = script(*arguments), None
            try:
                while True:
                    value = running.send(value)
            except StopIteration as end:
                return end.value

        return function

    def asynchronous(script):
        async def function(*arguments):
            running, value = script(*arguments), None
            try:
                while True:
                    value = await running.send(value)
            except StopIteration as end:
                return end.value

        return function

    return plain if request.param == "plain" else asynchronous

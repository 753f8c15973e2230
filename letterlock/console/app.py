"""Put the pages together."""

from pathlib import Path

from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from letterlock.console import (
    agents,
    attention,
    board,
    calls,
    channels,
    chat,
    connections,
    consent,
    conversations,
    live,
    messages,
    notifications,
    outcomes,
    people,
    remedies,
    schedules,
    sharing,
    sign_in,
)

# `consent` comes before `attention`, with which it shares the path `/`.
_MODULES = (
    *(sign_in, consent, attention, remedies, calls, chat, conversations, messages, people, sharing),
    *(board, schedules, channels, connections, agents, notifications, outcomes, live),
)
PAGES = [route for module in _MODULES for route in module.pages.routes]
# Any unknown path imports this module, so that must work even after an installer has removed the folder.
_STATIC = StaticFiles(directory=Path(__file__).with_name("static"), check_dir=False)
ROUTES = [*PAGES, Mount("/static/{edition}", _STATIC)]

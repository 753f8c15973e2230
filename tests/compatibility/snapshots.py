"""The parts of the interface that a release's folder records, and how each is compared with today's."""

from tests.compatibility import commands, routes

BREAKS = {
    "openapi": routes.route_breaks,
    "mcp": routes.tool_breaks,
    "cli": commands.command_breaks,
    "settings": commands.setting_breaks,
}


def interface(hub):
    return {
        "openapi": routes.openapi(hub),
        "mcp": routes.tools(),
        "cli": commands.commands(),
        "settings": commands.settings(),
    }

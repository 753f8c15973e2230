"""The doors: command line, HTTP API, MCP, console and runner. They wire the floors together, and hold no rule."""

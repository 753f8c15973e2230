"""A connector for Parlour, a made-up chat service. docs/connectors.md walks through it."""

"""The inside of `connectors.discord.testing.LocalDiscord`."""

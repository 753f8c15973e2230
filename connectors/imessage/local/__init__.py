"""A BlueBubbles server on loopback. `connectors.imessage.testing` is its door."""

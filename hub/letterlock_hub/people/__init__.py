"""People, and what agents remember of them."""

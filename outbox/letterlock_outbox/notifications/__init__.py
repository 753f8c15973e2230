"""What linked operators are told, and the actions that carry it."""

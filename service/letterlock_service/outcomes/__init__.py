"""How tasks and sends turned out."""

"""The chat page of the hub's own console."""

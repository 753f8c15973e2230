"""Outside HTTP services, their rules, and whose credential a task borrows."""

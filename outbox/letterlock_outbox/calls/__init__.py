"""The record of calls through connections, and their budgets."""

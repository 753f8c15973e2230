"""Calls through connections: their record, their budgets, and those that wait for a person."""

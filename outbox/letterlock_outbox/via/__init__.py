"""Decide a call through a connection, hold it, and begin it once a person has approved it."""

"""Schedules, which make a task at a time or again and again."""

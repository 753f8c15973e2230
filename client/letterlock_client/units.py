"""Lengths of time, in the seconds that the API counts in."""

DAY = 86_400

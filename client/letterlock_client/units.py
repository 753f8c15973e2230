"""Lengths of time, in the seconds that the API counts in, and sizes as people write them."""

HOUR = 3600
DAY = 24 * HOUR
DRAIN_SECONDS = 5.0
"""A worker's default. With the time to hand tasks back, it fits in the 10 seconds that Docker allows for a stop."""


def size(count: int) -> str:
    """Each unit is 1,024 of the one before, as the hub's limits are."""
    for power, unit in ((3, "GB"), (2, "MB"), (1, "KB")):
        if count >= 1024**power:
            return f"{count / 1024**power:,.1f}".removesuffix(".0") + f" {unit}"
    return "1 byte" if count == 1 else f"{count} bytes"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.01 or not amount else f"${amount:.4f}"

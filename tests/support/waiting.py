from letterlock.testing.waiting import until

__all__ = ["until"]

from letterlock.testing.clock import FakeClock

__all__ = ["FakeClock"]

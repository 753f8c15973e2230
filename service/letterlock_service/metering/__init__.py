"""Read what a call to a model used from its answer, as that passes, and price it."""

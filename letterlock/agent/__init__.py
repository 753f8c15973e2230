"""The built-in agent: a client of the hub like any other, which works each task with a model and the hub's tools."""

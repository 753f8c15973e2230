"""`letterlock up`: set up one agent, and run it beside its hub."""

"""Pass an agent's call on to a service, with a credential that the agent never sees."""

"""Tell linked operators of what needs a person, and take their decisions from the chat."""

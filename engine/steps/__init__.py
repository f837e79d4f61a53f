"""The interpreter, and the handler of each kind of step."""

"""Finds what a command wrote to its standard error."""

from flowdeck.engine.journal.nodes import Node


def stderr_of(node: Node) -> str:
    """Gives that of the node's last command. It is empty for any other kind of node."""
    ends = (tried.ended for tried in reversed(node.attempts) if tried.ended)
    return next((ended.stderr for ended in ends if ended.kind == "shell"), "")

"""Finds nodes in the tree: by what they say, or because they need a person."""

from collections.abc import Callable

from flowdeck.engine.journal.nodes import Node
from flowdeck.tui.panels.feed import TROUBLE, Feed
from flowdeck.tui.panels.labels import about_of, name_of


def matches(feed: Feed, query: str) -> list[Node]:
    """Those whose row holds the text; if there is none, those whose output or error does."""
    wanted = query.strip().casefold()
    nodes = list(feed.view.root.walk()) if wanted else []
    named = [node for node in nodes if wanted in f"{name_of(node)} {about_of(node)} {node.name}".casefold()]
    return named or [node for node in nodes if wanted in _said(node).casefold()]


def needs_attention(node: Node) -> bool:
    """A review that waits, or a failure at its source."""
    if any(pause.is_open for pause in node.pauses):
        return True
    return node.state in TROUBLE and not node.failed_below


def next_node(feed: Feed, wanted: Callable[[Node], bool], *, backwards: bool = False) -> Node | None:
    """The nearest after the selected one, going round the end."""
    nodes = list(feed.view.root.walk())[:: -1 if backwards else 1]
    after = nodes.index(feed.selected) + 1
    return next(filter(wanted, nodes[after:] + nodes[:after]), None)


def _said(node: Node) -> str:
    output = node.ended.output if node.ended else node.streamed
    return f"{output if isinstance(output, str | dict | list) else ''}\n{node.error or ''}"

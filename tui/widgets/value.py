"""Shows one value whole."""

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen

from flowdeck.engine.base.data import Data, shorten
from flowdeck.tui.shared.text import printable
from flowdeck.tui.widgets.document import Block, Document, value_block


class ValueScreen(ModalScreen[None]):
    DEFAULT_CSS = """
    ValueScreen { align: center middle; }
    ValueScreen > Document { width: 100; max-width: 92%; height: 70%; }
    """
    BINDINGS = [Binding("escape,enter,q", "dismiss", "Close")]

    def __init__(self, name: str, value: Data) -> None:
        super().__init__()
        self._title, self._block = (
            printable(shorten(name)),
            Block(value) if isinstance(value, str) else value_block(value),
        )

    def compose(self) -> ComposeResult:
        document = Document(self._block, classes="dialog")
        document.border_title, document.border_subtitle = Text(self._title), "esc close"
        yield document

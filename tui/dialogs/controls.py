"""The two controls that every form is made of. In both, Enter means "done with this one"."""

import asyncio
from collections.abc import Iterable, Sequence

from textual import events
from textual.actions import SkipAction
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Region
from textual.message import Message
from textual.style import Style
from textual.widget import Widget
from textual.widgets import TextArea

from flowdeck.engine.base.data import shorten
from flowdeck.tui.dialogs.base import MUTED, Dialog
from flowdeck.tui.shared.text import printable


async def _enter(control: Widget) -> None:
    # What was typed just before may still be in the control's queue.
    caught_up = asyncio.Event()
    if control.call_later(caught_up.set):
        await caught_up.wait()
    if isinstance(control.screen, Dialog):
        await control.screen.entered(control)


class TextBox(TextArea):
    """Grows with its text and, unlike an Input, keeps every line of a paste."""

    BINDINGS = [
        Binding("enter", "enter", "Next field", show=False, priority=True),
        Binding("ctrl+j,shift+enter", "new_line", "New line", show=False),
    ]

    def __init__(self, text: str = "", placeholder: str = "", *, default: str = "", id: str | None = None) -> None:
        super().__init__(printable(text), placeholder=Content(placeholder), highlight_cursor_line=False, id=id)
        self.cursor_blink, self._default = False, default

    def on_mount(self) -> None:
        if self.document.line_count == 1:
            self.move_cursor(self.document.end)

    def on_focus(self) -> None:
        """Typing replaces a short default."""
        if self.text == self._default and self.wrapped_document.height == 1:
            self.select_all()

    def on_blur(self) -> None:
        self.move_cursor(self.cursor_location)

    async def action_enter(self) -> None:
        await _enter(self)

    def action_new_line(self) -> None:
        self.insert("\n")

    def action_cursor_up(self, select: bool = False) -> None:
        if self.navigator.is_first_wrapped_line(self.cursor_location) and not select:
            raise SkipAction
        super().action_cursor_up(select)

    def action_cursor_down(self, select: bool = False) -> None:
        if self.navigator.is_last_wrapped_line(self.cursor_location) and not select:
            raise SkipAction
        super().action_cursor_down(select)


class Choices(Widget, can_focus=True):
    """One of several labels, or `many` of them. With `hints` they stand one under the other, numbered."""

    ALLOW_SELECT = False
    BINDINGS = [
        Binding("left,h", "move(-1)", show=False, priority=True),
        Binding("right,l", "move(1)", show=False, priority=True),
        Binding("up,k", "move_in_list(-1)", show=False, priority=True),
        Binding("down,j", "move_in_list(1)", show=False, priority=True),
        Binding("space", "pick", show=False, priority=True),
        Binding("enter", "enter", show=False, priority=True),
        *(Binding(str(number), f"pick({number - 1})", show=False, priority=True) for number in range(1, 10)),
    ]

    class Changed(Message):
        pass

    def __init__(
        self,
        labels: Sequence[str],
        picked: Iterable[int] = (),
        *,
        many: bool = False,
        hints: Sequence[str] | None = None,
        id: str | None = None,
    ) -> None:
        super().__init__(id=id)
        self._labels = [Content(printable(shorten(label, 60))) for label in labels]
        self._many, self._hints = many, hints
        self.picked = sorted(picked)
        self._cursor = self.picked[0] if self.picked else 0

    def render(self) -> Content:
        items = [self._item(index) for index in range(len(self._labels))]
        if self._hints is not None:
            return Content("\n").join(item.truncate(self.size.width or 200, ellipsis=True) for item in items)
        return Content("   ").join(items)

    def _item(self, index: int) -> Content:
        picked = index in self.picked
        mark = (("[ ]", "[x]") if self._many else ("○", "●"))[picked]
        item = Content.assemble((mark, "$text-accent" if picked else MUTED), "\xa0", self._labels[index])
        item = item.stylize("bold") if picked else item
        if self.has_focus and index == self._cursor:
            item = item.stylize("underline", len(mark) + 1)
        if self._hints is not None:
            gap = " " * (max(label.cell_length for label in self._labels) - self._labels[index].cell_length + 2)
            number = f"{index + 1} " if index < 9 else "  "
            item = Content.assemble((number, MUTED), item, gap, (printable(self._hints[index]), MUTED))
        return item.stylize(Style.from_meta({"choice": index}))

    def on_focus(self) -> None:
        self.refresh()

    def on_blur(self) -> None:
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        if (index := event.style.meta.get("choice")) is not None:
            self.action_pick(index)

    def action_move(self, change: int) -> None:
        if self._many:
            self._go_to((self._cursor + change) % len(self._labels))
        else:
            self.action_pick((self._cursor + change) % len(self._labels) if self.picked else self._cursor)

    def action_move_in_list(self, change: int) -> None:
        if self._hints is None:
            raise SkipAction
        self.action_move(change)

    def action_pick(self, index: int | None = None) -> None:
        index = self._cursor if index is None else index
        if index < len(self._labels):
            self.picked = sorted({*self.picked} ^ {index}) if self._many else [index]
            self._go_to(index)
            self.post_message(self.Changed())

    async def action_enter(self) -> None:
        await _enter(self)

    def _go_to(self, index: int) -> None:
        self._cursor = index
        self.refresh()
        if self._hints is not None and isinstance(self.parent, Widget):
            self.parent.scroll_to_region(Region(0, self.virtual_region.y + index, 1, 1), animate=False)

"""Picks a model from those that can be used here, or helps to get one."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from textual import events, on, work
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static

from flowdeck.engine.api.models import Inventory, key_source, usable_models
from flowdeck.engine.base.errors import FlowdeckError, UsageError
from flowdeck.tui.dialogs.base import MUTED, Dialog, Notice
from flowdeck.tui.dialogs.controls import Choices, TextBox
from flowdeck.tui.dialogs.key_entry import KeyEntry
from flowdeck.tui.shared.background import on_own_loop
from flowdeck.tui.shared.model_wording import LOCAL_STARTS, ailing_servers, price_of, window_of
from flowdeck.tui.shared.text import printable

LOOK_AGAIN_SECONDS = 2
_PASTE, _LOCAL, _NAME = "Paste a key", "Start a local model", "Type a name"
_WAYS = {_PASTE: "of a hosted provider", _LOCAL: "free, and stays on this machine", _NAME: "any that LiteLLM knows"}


class _List(Choices):
    def action_move_in_list(self, change: int) -> None:
        """Moves on to the next field from either end."""
        if not 0 <= self._cursor + change < len(self._labels):
            raise SkipAction
        super().action_move_in_list(change)


class ModelPicker(Vertical):
    """Looks for models in the background once it is shown, and again for as long as one is awaited."""

    @dataclass
    class KeySaved(Message):
        text: str

    def __init__(self, folder: Path, model: str = "", wanted_keys: Sequence[str] = ()) -> None:
        super().__init__()
        self._folder = folder
        self._inventory: Inventory | None = None
        self._looked, self._looking = asyncio.Event(), asyncio.Lock()
        self._entries: list[str] = []
        self._list = _List([], hints=[])
        self._box = VerticalScroll(Static(Content.styled("Looking for models…", MUTED)), can_focus=False, id="models")
        self._name_box = TextBox(model, "PROVIDER/MODEL, such as ollama/llama3.2", id="model")
        self._key, self._local, self._notice = KeyEntry(wanted_keys), Static(id="local"), Notice()

    def compose(self) -> ComposeResult:
        yield from (self._box, self._name_box, self._key, self._local, self._notice)

    def on_mount(self) -> None:
        self._follow_pick()
        self.set_interval(LOOK_AGAIN_SECONDS, self._look_while_awaited)

    def on_show(self) -> None:
        if not self._looked.is_set():
            self._look()

    def on_paste(self, event: events.Paste) -> None:
        """Takes a key that is pasted while the list still has the focus."""
        if self._key.display:
            self._key.box.value = event.text.strip()
            self._focus_next_need()

    async def model(self) -> str:
        """Gives the model that is picked. Raises UsageError, and moves the focus to what is missing, if none is."""
        await self.ready()
        picked = self._picked
        if picked not in _WAYS:
            return picked
        self._focus_next_need()
        if picked != _NAME:
            raise UsageError("There is no model to use yet. Paste a key, or start a local model.")
        if not (name := self._name_box.text.strip()):
            raise UsageError("Name the model to use.")
        return name

    async def ready(self) -> None:
        if not self._looked.is_set():
            self._look()
            await self._looked.wait()

    async def take_focus(self) -> None:
        await self.ready()
        self.screen.set_focus(self._list)

    def entered(self, control: Widget) -> bool:
        """Takes an Enter in one of its controls. Returns whether a model has been chosen by it."""
        if control in self._key.children:
            self._key.save()
            return False
        if control is self._list and self._picked in _WAYS:
            self._focus_next_need()
            return False
        return True

    @property
    def _picked(self) -> str:
        return self._entries[self._list.picked[0]] if self._list.picked else ""

    def _focus_next_need(self) -> None:
        self._follow_pick()
        self.screen.set_focus({_PASTE: self._key.box, _NAME: self._name_box}.get(self._picked, self._list))

    @on(Choices.Changed)
    def _follow_pick(self, event: Choices.Changed | None = None) -> None:
        if event:
            event.stop()
        self._name_box.display = self._picked == _NAME
        self._key.display = self._picked == _PASTE
        self._local.display = self._picked == _LOCAL

    @on(KeyEntry.Saved)
    def _key_saved(self, saved: KeyEntry.Saved) -> None:
        text, tone = f"{saved.variable} is saved in {saved.where}.", "success"
        with suppress(FlowdeckError):
            if (source := key_source(saved.variable, self._folder)) != "saved":
                text, tone = f"It is saved, but {saved.variable} in your {source} comes first.", "warning"
        self._notice.say(text, tone)
        self.screen.set_focus(self._list)
        self._look(saved.variable)
        self.post_message(self.KeySaved(text))

    def _look_while_awaited(self) -> None:
        is_awaited = self._picked == _LOCAL or bool(self._inventory and not self._inventory.models)
        if self.display and is_awaited and not self._looking.locked():
            self._look()

    @work(group="looking")
    async def _look(self, new_key: str = "") -> None:
        if self._looking.locked() and not new_key:
            return
        async with self._looking:
            try:
                inventory = await on_own_loop(usable_models(self._folder))
            except FlowdeckError as error:
                inventory = Inventory(None, [], [], [])
                self._notice.say(str(error))
            if inventory != self._inventory or new_key:
                await self._show(inventory, new_key)
            self._looked.set()

    async def _show(self, inventory: Inventory, new_key: str) -> None:
        models = {model.model: model for model in inventory.models if model.featured}
        pick = self._choose(inventory, list(models), new_key)
        self._inventory, self._entries = inventory, [*models, *_WAYS]
        hints = [f"{window_of(model):>4}  {price_of(model)}" for model in models.values()]
        had_focus = self._list.has_focus or (self.has_focus_within and pick not in _WAYS)
        stale, index = list(self._box.children), self._entries.index(pick)
        self._list = _List(self._entries, [index], hints=[*hints, *_WAYS.values()])
        await self._box.mount(self._list)
        if had_focus:
            self.screen.set_focus(self._list)
        await self._box.remove_children(stale)
        self._local.update(_how_to_start(inventory))
        self._follow_pick()
        self.call_after_refresh(self._box.scroll_to, y=index - 1, animate=False)

    def _choose(self, inventory: Inventory, models: list[str], new_key: str) -> str:
        """Keeps the person's pick, unless what they were waiting for has come."""
        assert isinstance(self.screen, Dialog)
        if self._inventory is None:
            if named := self._name_box.text.strip():
                return named if named in models else _NAME
            return self.screen.app.last_model if self.screen.app.last_model in models else [*models, _PASTE][0]
        if new_key:
            providers = [keyed.provider for keyed in inventory.providers if keyed.variable == new_key]
            return next((name for name in models if name.partition("/")[0] in providers), _NAME)
        arrived = [name for name in models if name not in self._entries]
        is_busy = self._picked == _NAME or bool(self._key.box.value)
        if arrived and not is_busy:
            return arrived[0]
        return self._picked if self._picked in (*models, *_WAYS) else _LOCAL


def _how_to_start(inventory: Inventory) -> Content:
    lines = [Content.styled("Start one in another terminal, and it appears in this list.", MUTED)]
    lines += [Content.assemble((f"{title:<11}", "bold"), command) for title, command in LOCAL_STARTS]
    lines += [Content.styled(f"▲ {printable(line)}", "$text-warning") for line in ailing_servers(inventory)]
    return Content("\n").join(lines)

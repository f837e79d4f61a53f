"""An open pause as text: what is asked, and the commands that answer it."""

import shlex
import time
from textwrap import indent

from flowdeck.engine.base.data import as_text, block_text
from flowdeck.engine.base.fields import FormField
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.tui.shared.exact import exact
from flowdeck.tui.shared.pause_wording import after_no, after_timeout, question_of, time_left, who_may_answer
from flowdeck.tui.shared.text import GLYPHS

_MOST_LINES = 12
_MOST_CHARACTERS = 1_500
_LONGEST_SHOWN_WHOLE = 20_000


def describe_pause(pause: PauseOpened, *, of_run: str = "", whole: bool = False) -> str:
    heading = [f"{GLYPHS['waiting']} {pause.id}", pause.kind, pause.address, of_run]
    lines = [exact(question_of(pause))]
    if pause.file and not pause.diff:
        lines.append(f"│ {exact(pause.file.path)} holds this already, so nothing would change.")
    elif pause.content not in (None, ""):
        lines.append(_quote(pause, whole))
    if pause.kind == "ask":
        lines += [_describe_field(name, field) for name, field in (pause.fields or {}).items()]
    if pause.approvers:
        lines.append(exact(who_may_answer(pause)))
    if pause.deadline is not None:
        lines.append(f"With no answer, {after_timeout(pause)} ({time_left(pause, time.time())}).")
    commands = _commands(pause)
    width = max(len(command) for command, _ in commands)
    lines += [f"{command:{width}}  # {effect}" if effect else command for command, effect in commands]
    return " · ".join(filter(None, heading)) + "\n" + indent("\n".join(lines), "  ")


def _quote(pause: PauseOpened, whole: bool) -> str:
    text = pause.diff or block_text(pause.content)
    # Showing every character is slow, and of a very long text only the start is shown.
    if not whole and len(text := text.rstrip("\n")) > _LONGEST_SHOWN_WHOLE:
        text = text[:_LONGEST_SHOWN_WHOLE] + "…"
    text = (text if pause.kind == "error" else exact(text)).rstrip("\n")
    # What is about to run is never cut where a command could hide after the cut.
    whole = whole or (pause.name in ("confirm", "midway") and len(text) <= _LONGEST_SHOWN_WHOLE)
    shown = text if whole else "\n".join(text[:_MOST_CHARACTERS].split("\n")[:_MOST_LINES])
    quoted = indent(shown, "│ ", lambda _: True)
    return quoted if shown == text else f"{quoted}\n│ … to read all of it: flowdeck reviews {pause.id}"


def _describe_field(name: str, field: FormField) -> str:
    kind = " | ".join(map(as_text, field.choices)) if field.choices else field.type
    default = "" if field.default is None else f", default {as_text(field.default)}"
    return f"{name} ({kind}{default})" + (f": {field.description}" if field.description else "")


def _commands(pause: PauseOpened) -> list[tuple[str, str]]:
    """Each with a word on what it does, where that is not plain."""
    approve = f"flowdeck approve {pause.id}"
    if pause.choices is not None:
        several = "or several, with commas between" if pause.many else ""
        commands = [(approve + _set("choice", choice), several) for choice in pause.choices]
    else:
        fields = pause.fields or {}
        commands = [(approve + "".join(_set(name, "VALUE") for name in fields if fields[name].required), "")]
        if optional := [name for name in fields if not fields[name].required]:
            commands.append((commands[0][0] + _set(optional[0], "VALUE"), f"changes any of {', '.join(optional)}"))
    if pause.editable:
        commands.append((f"{approve} --edit TEXT", "with this as the output"))
    if pause.file:
        commands.append((f"{approve} --edit TEXT", "with this as the whole file"))
    if pause.permission:
        commands.append((f"{approve} --always", f"allows {pause.permission} for the rest of the run"))
    return [*commands, (f"flowdeck reject {pause.id} --note TEXT", after_no(pause))]


def _set(name: str, value: str) -> str:
    return f" --set {shlex.quote(f'{name}={value}')}"

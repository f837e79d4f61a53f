"""Where words go. Stdout holds a command's result and nothing else; all that is said along the way goes to stderr."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import FlowdeckError, UsageError
from flowdeck.tui.shared.exact import exact
from flowdeck.tui.shared.text import printable

_STDIN, _STDOUT, _STDERR = range(3)
# JSON escapes the first block of control characters itself, but a terminal or a reader of lines obeys these too.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}

# The caller's stdout, which `reserve_stdout` moves out of reach of user code.
_results = _STDOUT
_WRITTEN_AT_ONCE = 64 * 1024


def plug_closed_streams() -> None:
    """The next file to be opened would otherwise take a closed stream's number, and get what is written there."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= _STDERR:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def reserve_stdout() -> None:
    """From here on, whatever user code, its children or a library prints goes to stderr.

    This is never undone, since a function that timed out may go on printing until the process ends.
    """
    global _results
    if _results == _STDOUT:
        _results = os.dup(_STDOUT)
        os.dup2(_STDERR, _STDOUT)
        sys.stdout = sys.stderr


def is_interactive() -> bool:
    return all(map(os.isatty, (_STDIN, _results, _STDERR))) and os.environ.get("TERM") != "dumb"


def say(text: str = "") -> None:
    """With nobody left to read it, the command goes on in silence."""
    try:
        _write(_STDERR, printable(text) + "\n")
    except OSError:
        redirect({_STDOUT, _STDERR} - {_results}, Path(os.devnull))


def terminal_descriptors() -> set[int]:
    return set(filter(os.isatty, (_STDOUT, _STDERR, _results)))


def redirect(descriptors: set[int], path: Path) -> None:
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        target = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        for descriptor in descriptors:
            os.dup2(target, descriptor, inheritable=os.get_inheritable(descriptor))
        os.close(target)


def write_report(text: str) -> None:
    """Lines that are meant for people, wherever they end up."""
    write_data(printable(text))


def write_data(text: str) -> None:
    """A pipe or a file gets every character; a terminal gets none that could command it."""
    _write_result(text if text.endswith("\n") else text + "\n")


def write_bytes(data: bytes) -> None:
    """For a file that is no text. Raises UsageError rather than send it to a terminal."""
    if os.isatty(_results):
        raise UsageError("This is no text, so it cannot be shown here. Add --output FILE.")
    with open(_results, "wb", closefd=False) as results:
        results.write(data)


def write_diff(diff: str) -> None:
    """A pipe or a file gets a diff that applies. A terminal gets one in which every character can be seen."""
    write_data(exact(diff) if os.isatty(_results) else diff)


def write_json(value: Data, *, one_line: bool = False) -> None:
    write_data(_json(value, one_line=one_line))


def write_json_list(values: Iterable[Data]) -> None:
    """Writes what `write_json` would for the list, but holds only one of its values at a time."""
    is_terminal = os.isatty(_results)
    opening, separator, closing = ("[\n  ", ",\n  ", "\n]") if is_terminal else ("[", ", ", "]")
    before = opening
    for value in values:
        pieces = [_json(value).replace("\n", "\n  ")] if is_terminal else _json_pieces(value, levels=2)
        for piece in pieces:
            before += piece
            if len(before) > _WRITTEN_AT_ONCE:
                _write_result(before)
                before = ""
        _write_result(before)
        before = separator
    write_data("[]" if before == opening else closing)


def _json_pieces(value: Data, levels: int) -> Iterator[str]:
    """Yields an object field by field, since one large output may stand in several fields."""
    if not (levels and value and isinstance(value, dict)):
        yield _json(value)
        return
    for number, (key, field) in enumerate(value.items()):
        yield (", " if number else "{") + _json(key) + ": "
        yield from _json_pieces(field, levels - 1)
    yield "}"


def _json(value: Data, *, one_line: bool = False) -> str:
    indent = 2 if os.isatty(_results) and not one_line else None
    return json.dumps(value, ensure_ascii=False, indent=indent).translate(_ESCAPES)


def _write_result(text: str) -> None:
    if os.isatty(_results):
        text = printable(text)
    try:
        _write(_results, text)
    except BrokenPipeError:
        pass  # The reader has all that it wanted, as with `| head`.
    except OSError as error:
        raise FlowdeckError(f"The result cannot be written to stdout: {error.strerror}.") from error


def _write(descriptor: int, text: str) -> None:
    """Unbuffered, so that it is safe from a signal handler and leaves nothing to fail at exit."""
    rest = memoryview(text.encode(errors="replace"))
    while rest:
        rest = rest[os.write(descriptor, rest) :]

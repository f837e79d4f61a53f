"""The escape sequence with which a terminal raises a desktop notice."""

from collections.abc import Mapping
from secrets import token_hex

from flowdeck.engine.base.data import shorten
from flowdeck.tui.shared.text import printable

_TITLE = "Flowdeck"
_LONGEST = 200


def desktop_notice(text: str, environment: Mapping[str, str]) -> str:
    """Gives one sequence only, since a terminal that knows several would show the notice several times."""
    # Some notification daemons read tags, and OSC 777 splits at a semicolon.
    text = printable(shorten(text, _LONGEST)).translate({ord("<"): "‹", ord(">"): "›", ord(";"): ","})
    term = environment.get("TERM", "")
    if "kitty" in term or "KITTY_WINDOW_ID" in environment:
        name = token_hex(4)
        sequence = f"\x1b]99;i={name}:d=0;{_TITLE}\x1b\\\x1b]99;i={name}:p=body;{text}\x1b\\"
    elif term.startswith(("foot", "rxvt")) or {"VTE_VERSION", "KONSOLE_VERSION"} & environment.keys():
        sequence = f"\x1b]777;notify;{_TITLE};{text}\x07"
    else:
        # The title also keeps a number from the start, where it would be one of ConEmu's commands.
        sequence = f"\x1b]9;{_TITLE}: {text}\x07"
    if "TMUX" in environment:
        return "\x1bPtmux;" + sequence.replace("\x1b", "\x1b\x1b") + "\x1b\\"
    return sequence

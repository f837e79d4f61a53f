"""The console's themes, and the current theme's colours for widgets that draw their own lines."""

from functools import lru_cache
from typing import Any

from rich.style import Style
from textual.app import App
from textual.color import Color
from textual.theme import Theme

DARK = Theme(
    name="flowdeck-dark",
    primary="#6ea8fe",
    secondary="#4fd1c5",
    accent="#c4a1ff",
    success="#5fd38d",
    warning="#f6c453",
    error="#ff7b85",
    foreground="#dde3ee",
    background="#11151c",
    surface="#171c26",
    panel="#222a38",
    variables={"footer-key-foreground": "#6ea8fe", "footer-background": "#11151c"},
)
LIGHT = Theme(
    name="flowdeck-light",
    primary="#1f62d0",
    secondary="#0b7f78",
    accent="#7a3fd1",
    success="#18803f",
    warning="#a36100",
    error="#c8283a",
    foreground="#1d2433",
    background="#fbfbfd",
    surface="#f1f3f7",
    panel="#e1e6ee",
    dark=False,
    variables={"footer-key-foreground": "#1f62d0", "footer-background": "#fbfbfd"},
)

_HUES = ("primary", "secondary", "accent", "success", "warning", "error")
_CHANGES = {"added": "success", "removed": "error"}
_DARK_TINTS = {"added line": 22, "added word": 28, "removed line": 52, "removed word": 124}
_LIGHT_TINTS = {"added line": 194, "added word": 120, "removed line": 224, "removed word": 217}
STATE_TONES = {
    "pending": "muted",
    "running": "primary",
    "waiting": "warning",
    "paused": "accent",
    "done": "success",
    "completed": "success",
    "failed": "error",
    "skipped": "muted",
    "untaken": "faint",
    "rejected": "error",
    "cancelled": "muted",
    "limit": "warning",
    "interrupted": "error",
    "newer": "accent",
    "damaged": "error",
}

# Styles by tone: "", a hue of the theme, a state, "muted", "faint", "strong", "heading", "aside", "flash",
# "key", "tab", "cursor" or "selected". With " chip" after it, a tone is a filled label.
# In a diff: "added" or "removed", with " line" or " word" after it.
Palette = dict[str, Style]


def palette_of(app: App[Any]) -> Palette:
    names = (*_HUES, "foreground", "background")
    return _palette(tuple((name, app.theme_variables[name]) for name in names), app.console.color_system == "256")


@lru_cache(maxsize=4)
def _palette(variables: tuple[tuple[str, str], ...], has_256_colors: bool) -> Palette:
    colors = {name: Color.parse(value) for name, value in variables}
    ground, ink = colors["background"], colors["foreground"]
    tones = {"": Style(), "strong": Style(bold=True)} | {hue: Style(color=colors[hue].rich_color) for hue in _HUES}
    if ground.ansi is None:
        tones |= {
            "muted": Style(color=ground.blend(ink, 0.72).rich_color),
            "faint": Style(color=ground.blend(ink, 0.47 if ground.brightness < 0.5 else 0.55).rich_color),
            "cursor": Style(bgcolor=ground.blend(colors["primary"], 0.26).rich_color, bold=True),
            "selected": Style(bgcolor=ground.blend(ink, 0.1).rich_color),
            "flash": Style(bgcolor=ground.blend(colors["warning"], 0.24).rich_color),
        }
        for change, hue in _CHANGES.items():
            tones[f"{change} line"] = Style(bgcolor=ground.blend(colors[hue], 0.12).rich_color)
            tones[f"{change} word"] = Style(bgcolor=ground.blend(colors[hue], 0.33).rich_color, color=ink.rich_color)
        if has_256_colors:
            # The nearest of those to a faint tint is a grey.
            tints = _DARK_TINTS if ground.brightness < 0.5 else _LIGHT_TINTS
            tones |= {tone: tones[tone] + Style(bgcolor=f"color({number})") for tone, number in tints.items()}
    else:
        # The terminal's own colours are not known, so they cannot be mixed.
        dim, bold = Style(dim=True), Style(bold=True)
        tones |= {"muted": dim, "faint": dim, "cursor": Style(reverse=True), "selected": bold, "flash": bold}
        for change, hue in _CHANGES.items():
            tones |= {f"{change} line": tones[hue], f"{change} word": tones[hue] + Style(reverse=True)}
    tones |= {"heading": tones["primary"] + tones["strong"], "aside": tones["muted"] + Style(italic=True)}
    tones |= {"key": tones["heading"], "tab": tones["heading"] + Style(underline=True)}
    tones |= {state: tones[tone] for state, tone in STATE_TONES.items()}
    return tones | {f"{tone} chip": style + Style(reverse=True, bold=True) for tone, style in tones.items()}

import difflib
import random
from contextlib import asynccontextmanager

import pytest
from rich.cells import cell_len
from textual.app import App

from flowdeck.tui.widgets.diff import DiffView
from flowdeck.tui.widgets.diff.model import changed_words, parse_diff
from flowdeck.tui.widgets.diff.syntax import colours_of
from tests.support.runs import text_of

LONG = "".join(f"value_{number} = {number}\n" for number in range(1, 201))
EDITED = LONG.replace("= 20\n", "= twenty\n").replace("= 100\n", "= hundred\n").replace("= 180\n", "= many\n")


def diff_of(before, after):
    old, new = ([f"{line}\n" for line in text.split("\n")[:-1]] for text in (before, after))
    return "".join(difflib.unified_diff(old, new, "a/x.py", "b/x.py"))


@asynccontextmanager
async def showing(before, after, size=(60, 12)):
    async with App().run_test(size=size) as pilot:
        await pilot.app.mount(view := DiffView())
        view.show("x.py", diff_of(before, after), lambda: (before, after))
        view.lines.focus()
        await pilot.pause()
        yield pilot, view


def rows(view):
    return [" ".join(line.split()) for line in text_of(view.lines).splitlines() if line.strip()]


async def test_lines_have_their_numbers_in_one_column_or_side_by_side():
    async with showing("a\nold\nb\n", "a\nextra\nold one\nb\n") as (pilot, view):
        assert rows(view) == ["1 1 a", "2 - old", "2 + extra", "3 + old one", "3 4 b"]

        await pilot.resize_terminal(160, 12)
        await pilot.pause()
        assert rows(view) == ["1 a │1 a", "│2 + extra", "2 - old │3 + old one", "3 b │4 b"]

        await pilot.press("s")
        assert rows(view)[0] == "1 1 a"


async def test_every_character_shows():
    async with showing("x\n", "a\tb\u202e\x1b[2J[/]\u00a0c  \r\n--- y\n@@ z\n") as (_, view):
        assert rows(view)[1:] == ["1 + a→ b<U+202E>␛[2J[/]<U+00A0>c··␍", "2 + --- y", "3 + @@ z"]


@pytest.mark.parametrize("seed", range(2))
async def test_a_long_line_wraps_and_loses_nothing(seed):
    chance = random.Random(seed)
    line = "".join(chance.choices(["a", "名", "é", "e\u0301", "_", "👍"], k=150))
    async with showing("", f"{line}\nlast\n", size=(chance.randint(25, 70), 30)) as (_, view):
        drawn = text_of(view.lines).splitlines()

        assert "".join(row.lstrip("1+↪ ") for row in rows(view)[:-1]) == line
        assert rows(view)[-1] == "2 + last"
        assert len({cell_len(row) for row in drawn}) == 1


async def test_keys_go_from_hunk_to_hunk_and_from_match_to_match():
    async with showing(LONG, EDITED, size=(70, 10)) as (pilot, view):
        await pilot.press("]", "]")
        assert "180 + value_180 = many" in rows(view) and "hunk 3 of 3" in view.border_subtitle
        await pilot.press("[")
        assert "100 + value_100 = hundred" in rows(view)

        await pilot.press("g", "/", *"= MAN", "enter")
        assert "180 + value_180 = many" in rows(view) and "match 1 of 1" in view.border_subtitle

        await pilot.press("escape", "g", "/", *"0 = ", "enter", "n", "n")
        assert "100 - value_100 = 100" in rows(view) and "match 3 of 6" in view.border_subtitle
        await pilot.press("/", *"nowhere")
        assert "no match" in view.border_subtitle


def test_only_the_words_that_changed_are_marked():
    diff = parse_diff(diff_of("total = price * count\nimport os\n", "total = net price * amount\nreturn 1\n"))

    marked = [[line.text[start:end].strip() for start, end in changed_words(line)] for line in diff.lines]

    assert marked == [["count"], [], ["net", "amount"], []]


def test_colours_know_what_lies_above_a_hunk():
    colours = colours_of("x.py", 'text = """\ndef inside\n"""\ndef outside(): ...\n')

    assert [tone for _, _, tone in colours[2]] == ["warning"]
    assert colours[4][:2] == [(0, 3, "accent"), (4, 11, "primary")]
    assert colours_of("x.unknown", "def f") == {}

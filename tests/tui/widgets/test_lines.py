import pytest
from hypothesis import given, strategies as st
from rich.cells import cell_len
from textual.app import App

from flowdeck.tui.shared.text import format_cost, format_duration, format_tokens
from flowdeck.tui.widgets.lines import Line, fit, progress_bar
from flowdeck.tui.widgets.rows import RowList
from tests.support.runs import text_of


class Numbers(RowList):
    def line_of(self, row, width):
        return Line([(str(row), "")], [("end", "")])


@given(st.text("a 李🚀é\n\t\x1b"), st.integers(0, 12))
def test_fit_gives_exactly_that_many_printable_cells(text, width):
    assert cell_len(fitted := fit(text, width)) == width
    assert fitted.isprintable()


def test_one_failure_in_thousands_shows_in_a_bar():
    assert progress_bar(10, (0.0001, "error"), (0.9999, "success"))[:2] == [("━", "error"), ("━" * 9, "success")]


async def test_rows_stay_in_line_when_the_scroll_bar_goes():
    async with App().run_test(size=(20, 4)) as pilot:
        await pilot.app.mount(numbers := Numbers())
        await pilot.pause()
        for rows in ([1, 2, 3, 4, 5], [1, 2, 9]):
            numbers.set_rows(rows)
            numbers.repaint()
            await pilot.pause()
        assert [line.find("end") for line in text_of(numbers).splitlines()] == [16, 16, 16, -1]


@pytest.mark.parametrize(
    ("write", "figure", "written"),
    [
        (format_duration, 59.96, "1:00"),
        (format_duration, 3725, "1:02:05"),
        (format_tokens, 999_960, "1.0M"),
        (format_cost, None, "cost unknown"),
        (format_cost, 0.00001, "<$0.0001"),
    ],
)
def test_figures_at_their_edges(write, figure, written):
    assert write(figure) == written

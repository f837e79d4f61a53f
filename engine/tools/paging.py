"""Cuts a long text into pages of whole lines, each of which says how to read on."""

from flowdeck.engine.base.keys import Secrets
from flowdeck.engine.base.limits import MAX_TOOL_RESULT_CHARS

# Leaves room for the note at a page's end.
_PAGE_CHARS = MAX_TOOL_RESULT_CHARS - 200


def page_of(text: str, keys: Secrets, start_line: int = 1, max_lines: int | None = None, start_column: int = 1) -> str:
    """Raises ValueError if the text ends before the page starts."""
    total = text.count("\n") + (0 if text.endswith("\n") else 1)
    pieces = text.split("\n", start_line - 1)
    if len(pieces) < start_line:
        raise ValueError(f"it ends before line {start_line}: its last is {total}")
    line, line_end, later = pieces[-1].partition("\n")
    if start_column > 1 or len(line) >= _PAGE_CHARS:
        # Hidden first, since a cut could fall inside a key.
        line = keys.hide(line)
    if start_column > len(line) + 1:
        raise ValueError(f"line {start_line} ends before column {start_column}")
    rest = line[start_column - 1 :] + line_end + later
    page = rest if len(rest) <= MAX_TOOL_RESULT_CHARS else rest[: rest.rfind("\n", 0, _PAGE_CHARS) + 1]
    if max_lines and page.count("\n") >= max_lines:
        page = page[: _PAGE_CHARS + 1]
        page = "".join(f"{each}\n" for each in page.split("\n")[:-1][:max_lines])
    if page == rest:
        return page
    if not page:
        where = f"start_line={start_line}, start_column={start_column + _PAGE_CHARS}"
        return f"{rest[:_PAGE_CHARS]}\n[Line {start_line} of {total} goes on. Read on with {where}.]"
    next_line = start_line + page.count("\n")
    return f"{page}[Lines {start_line}-{next_line - 1} of {total}. Read on with start_line={next_line}.]"

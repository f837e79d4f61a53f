"""A small repository, and a scripted model that fixes it, for the pictures of a diff."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from flowdeck.engine.runner.launch import Launch
from tests.support.model_server import ModelServer, call

BEFORE = '''"""Works out what each cell of an imported file holds."""

from datetime import date

TRUE, FALSE = {"true", "yes"}, {"false", "no"}


def convert(cell: str) -> object:
    """Reads the cell as a number, a switch or a date."""
    cell = cell.strip()
    if cell.isdigit():
        return int(cell)
    if cell.lower() in TRUE | FALSE:
        return cell.lower() in TRUE
    try:
        return date.fromisoformat(cell)
    except ValueError:
        return cell


def column_type(cells: list[str]) -> type:
    kinds = {type(convert(cell)) for cell in cells}
    return kinds.pop() if len(kinds) == 1 else object
'''
AFTER = (
    BEFORE.replace(
        "    if cell.isdigit():",
        '    # A leading zero marks a postcode.\n    if cell.isdigit() and (cell == "0" or cell[0] != "0"):',
    )
    .replace("for cell in cells}", "for cell in cells if cell}")
    .replace("else object", "else str")
)
_TEST = """from importer.columns import convert


def test_leading_zeros_are_kept():
    assert convert("02134") == "02134"
"""


@contextmanager
def scripted_fix(folder: Path) -> Iterator[Launch]:
    """Gives the launch of `fix-issue`, whose model is the scripted one for as long as the block lasts."""
    (folder / "importer").mkdir()
    (folder / "importer/columns.py").write_text(BEFORE, encoding="utf-8")
    with ModelServer() as server, patch.dict(os.environ, OPENAI_BASE_URL=server.url, OPENAI_API_KEY="scripted-model"):
        server.script("Keep a cell that starts with a zero as text.", to="You plan")
        server.script(
            call("edit_file", path="importer/columns.py", old_text=BEFORE, new_text=AFTER),
            call("edit_file", path="tests/test_columns.py", old_text="# Tests\n", new_text=_TEST),
            "Leading zeros are kept.",
            to="You carry out",
        )
        server.script('{"approved": true, "reason": "It is fixed and tested."}')
        (folder / "tests").mkdir()
        (folder / "tests/test_columns.py").write_text("# Tests\n", encoding="utf-8")
        yield Launch("Postcodes from Boston lose their first digit.", {"test": "true"}, folder=folder)

from pathlib import Path

import pytest

from flowdeck.engine import UsageError
from flowdeck.engine.base.user_code import load_function, source_digest


def test_a_file_runs_once_for_each_version():
    file = Path("steps.py")
    file.write_text("def answer(): return 1")
    first = load_function("steps.py:answer", Path.cwd())
    before = source_digest(first)
    assert load_function("steps.py:answer", Path.cwd()) is first
    file.write_text("def answer(): return 22")
    second = load_function("steps.py:answer", Path.cwd())
    assert second() == 22
    assert source_digest(second) != before


def test_files_of_one_name_stay_apart_and_can_import_their_neighbours():
    for folder in map(Path, ("north", "south")):
        folder.mkdir()
        (folder / f"{folder}_facts.py").write_text(f"NAME = '{folder}'")
        (folder / "tools.py").write_text(f"from {folder}_facts import NAME\ndef name(): return NAME", "utf-8-sig")
    assert [load_function("tools.py:name", Path(folder))() for folder in ("north", "south")] == ["north", "south"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "steps.py cannot be read"),
        ("answer = 1", "has no function 'answer'"),
        ("\ndef answer(:", r"SyntaxError.*line 2"),
        ("import sys\nsys.exit(4)", r"SystemExit: 4 \(steps.py, line 2\)"),
    ],
)
def test_a_bad_file_is_an_error_that_says_where(source, message):
    if source:
        Path("steps.py").write_text(source)
    with pytest.raises(UsageError, match=message):
        load_function("steps.py:answer", Path.cwd())

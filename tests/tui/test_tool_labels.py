import pytest

from flowdeck.tui.shared.tool_labels import tool_label


@pytest.mark.parametrize(
    ("tool", "arguments", "label"),
    [
        ("read_file", {"path": "src/app.py"}, "Read src/app.py"),
        ("read_file", {"path": "a.py", "start_line": 40}, "Read a.py from line 40"),
        ("edit_file", {"path": "a.py", "old_text": "a\nb\n", "new_text": "a\nc\nd\n"}, "Edit a.py +2 -1"),
        ("write_file", {"path": "a.py", "content": "x\n" * 1200}, "Write a.py (1,200 lines)"),
        ("run_command", {"command": "pytest -q"}, "$ pytest -q"),
        ("search_files", {"query": "TODO", "path": ".", "pattern": "*.py"}, "Search TODO in *.py"),
        ("list_files", {}, "List files"),
        ("weather", {"city": "Oslo"}, "weather Oslo"),
        ("weather", {"city": "Oslo", "days": [1, 2]}, "weather city: Oslo, days: [1, 2]"),
        ("read_file", {"id": 7}, "read_file 7"),
        ("read_file", '{"path": "too', 'read_file {"path": "too'),
        ("read_file", '{"path": "refused.py"}', "Read refused.py"),
        ("edit_file", {"path": None, "old_text": 3}, "Edit +0 -1"),
    ],
)
def test_a_call_reads_as_a_short_row(tool, arguments, label):
    assert tool_label(tool, arguments).text() == label

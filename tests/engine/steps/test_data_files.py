import datetime as dt
from pathlib import Path

import openpyxl
import pytest

from flowdeck.engine import UsageError
from flowdeck.engine.steps.data_files import read_rows
from tests.support.yaml_flows import run_yaml, write

HEADER = ["id", "subject"]
ROWS = [{"id": "1", "subject": "Refund"}, {"id": "2", "subject": "Login"}]


def workbook(*rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows or (HEADER, [1, "Refund"], [2, "Login"]):
        book.active.append(row)
    change(book.active)
    book.save("t.xlsx")
    return Path("t.xlsx")


def looped(source):
    return run_yaml(f"steps:\n  - loop: {source}\n    steps: [{{set: {{previous_output: '{{{{item}}}}'}}}}]\n")


def items_of(source):
    result = looped(source)
    assert result.status == "completed"
    return result.variables["loop_outputs"], result.warnings


@pytest.mark.parametrize(
    ("value", "style", "text"),
    [
        ("00123", "General", "00123"),
        (123, "00000", "00123"),
        (1234, r"000\-0000", "000-1234"),
        (12.0, "General", "12"),
        (0.1 + 0.2, "General", "0.3"),
        (1234.5, '#,##0.00 "€"', "1234.5"),
        (1e-7, "General", "0.0000001"),
        (0.15, "0%", "15%"),
        (True, "General", "TRUE"),
        (dt.datetime(2026, 2, 1), "dd/mm/yyyy", "2026-02-01"),
        (dt.datetime(2026, 2, 1, 9, 30), "m/d/yy h:mm", "2026-02-01T09:30:00"),
        (dt.time(9, 30), "h:mm", "09:30:00"),
        (dt.timedelta(hours=30), "[h]:mm:ss", "30:00:00"),
        ("NA", "General", "NA"),
    ],
)
def test_a_cell_is_the_text_that_was_meant(value, style, text):
    path = workbook(["id", "value"], [1, value], change=lambda sheet: setattr(sheet["B2"], "number_format", style))
    assert read_rows(path) == ([{"id": "1", "value": text}], [])


def test_a_title_a_margin_and_empty_or_hidden_sheets_are_left_out():
    def change(sheet):
        sheet.parent.create_sheet("Sheet2")
        lists = sheet.parent.create_sheet("Lists")
        lists["A1"], lists.sheet_state = "low", "hidden"

    rows = [["Tickets in March"], [], HEADER, [1, "Refund"], [], [2, "Login"]]
    assert read_rows(workbook(*([None, None, *row] for row in rows), change=change)) == (ROWS, [])


def test_a_cell_merged_down_belongs_to_each_of_its_rows():
    path = workbook(HEADER, [1, "Refund"], [2], change=lambda sheet: sheet.merge_cells("B2:B3"))
    assert [row["subject"] for row in read_rows(path)[0]] == ["Refund", "Refund"]


def test_several_sheets_need_a_choice():
    def change(sheet):
        sheet.title = "Open"
        sheet.parent.create_sheet("Notes", 0)["A1"] = "Ask Ann"

    with pytest.raises(UsageError, match=r"several sheets: Notes, Open. Say which one with `sheet`"):
        read_rows(workbook(change=change))
    with pytest.raises(UsageError, match=r"no sheet 'Shut'. Its sheets are: Notes, Open"):
        read_rows(Path("t.xlsx"), sheet="Shut")
    assert items_of("{from_csv: t.xlsx, sheet: open}") == items_of("{from_csv: t.xlsx, sheet: 2}") == (ROWS, [])


def test_a_formula_with_no_result_is_refused_and_errors_and_hidden_rows_are_named():
    with pytest.raises(UsageError, match="the formula in B2 has no saved result"):
        read_rows(workbook(HEADER, [1, "=A2*2"]))
    path = workbook(HEADER, [1, "#N/A"], [2, "x"], change=lambda sheet: setattr(sheet.row_dimensions[3], "hidden", 1))
    rows, (error, hidden) = read_rows(path)
    assert rows[0]["subject"] == "#N/A"
    assert "B2 (#N/A)" in error
    assert "row 3 is hidden" in hidden


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", '\ufeff[{"id": "1", "subject": "Refund"},\r\n {"id": "2", "subject": "Login"}]'),
        ("t.jsonl", '{"id": "1", "subject": "Refund"}\n\n{"id": "2", "subject": "Login"}'),
        ("t.csv", "id;subject\n1;Refund\n2;Login\n"),
    ],
)
def test_each_kind_of_file_gives_the_same_rows(name, text):
    Path(name).write_text(text)
    assert read_rows(Path(name)) == (ROWS, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"tickets": [1]}', "Save the list under 'tickets' on its own"),
        ('{"a": 1}\n{"a": 1,x}\n', "line 2, column 9"),
        ('[{"a": 1, "a": 2}]', "the key 'a' twice"),
        ("[NaN]", "NaN is no number"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_bad_json_names_its_cause(text, cause):
    write("t.json", text)
    assert cause in looped("{from_json: t.json}").error


def test_json_values_keep_their_types_and_from_file_points_to_them():
    write("t.json", '[{"n": 1.5, "tags": ["a"]}, 7]')
    assert items_of("{from_json: t.json}") == ([{"n": 1.5, "tags": ["a"]}, 7], [])
    items, [warning] = items_of("{from_file: t.json}")
    assert items == ['[{"n": 1.5, "tags": ["a"]}, 7]']
    assert "write `from_json`" in warning


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding_reads_what_is_not_utf_8(encoding):
    Path("t.csv").write_text("name\nZoë\n", encoding=encoding)
    assert "give its `encoding`" in looped("{from_csv: t.csv}").error
    assert items_of(f"{{from_csv: t.csv, encoding: {encoding}}}") == ([{"name": "Zoë"}], [])


@pytest.mark.parametrize(("key", "text"), [("from_file", "\n"), ("from_json", "[]"), ("from_csv", "id,subject\n")])
def test_a_file_with_no_items_is_not_passed_in_silence(key, text):
    write("t.dat", text)
    items, [warning] = items_of(f"{{{key}: t.dat}}")
    assert not items
    assert "t.dat has no items" in warning


def test_a_glob_gives_the_files_in_order():
    for name in ("b.pdf", "a.png", "~$c.docx", ".DS_Store", "old/d.pdf"):
        write(f"in [26]/{name}", "x")
    assert items_of("{from_glob: 'in [26]/*'}") == (["in [26]/a.png", "in [26]/b.pdf"], [])
    assert items_of("{from_glob: 'in [26]/**/*.pdf'}")[0] == ["in [26]/b.pdf", "in [26]/old/d.pdf"]
    assert "no file matches" in items_of("{from_glob: 'in [26]/*.txt'}")[1][0]
    assert "there is no 'inn'" in looped("{from_glob: 'inn/*'}").error


def test_items_that_each_give_a_list_of_maps_fill_one_table():
    run_yaml("""
        variables: {invoices: [[{n: 1}, {n: 2, note: late}], [], [{n: 3}]]}
        steps:
          - {loop: {over: invoices}, steps: [{set: {previous_output: "{{item}}"}}], output_file: lines.csv}
    """)

    assert Path("lines.csv").read_text() == "n,note\n1,\n2,late\n3,\n"


def test_branches_joined_as_text_do_not_pass_for_json_lines():
    branches = "parallel: [{shell: echo a}, {shell: echo b}]"
    [warning] = run_yaml(f"steps: [{{{branches}, output_file: out.jsonl}}]").warnings
    assert "as one text" in warning
    remedy = warning.split("`")[-2]
    assert run_yaml(f"steps: [{{{branches}}}, {{{remedy}, output_file: out.jsonl}}]").warnings == []
    assert Path("out.jsonl").read_text() == '"a"\n"b"\n'

import csv
import io
import re
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from flowdeck.engine import UsageError
from flowdeck.engine.base.text_files import read_text
from flowdeck.engine.steps.item_files import parse_csv, parse_lines
from tests.support.yaml_flows import run_yaml, write

CLEAN = 'name,note\nZoë,"tea, and\ncake"\n李,"said ""hi"""\n'
ROWS = [{"name": "Zoë", "note": "tea, and\ncake"}, {"name": "李", "note": 'said "hi"'}]


def saved(data):
    path = Path("items.csv")
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def read_table(path, *wanted):
    return parse_csv(read_text(path, most_bytes=2**20), path.name, set(wanted))


def read_rows(path, *wanted):
    table = read_table(path, *wanted)
    assert table.warnings == []
    return table.items()


def read_lines(path):
    return parse_lines(read_text(path, most_bytes=2**20), path.name)[0]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace("name,", "name;").replace(',"', ';"'),
        CLEAN.replace("name,", "name\t").replace(',"', '\t"'),
        "sep=;\n" + CLEAN.replace("name,", "name;").replace(',"', ';"'),
        "\n,\n" + CLEAN.replace("\n李", "\n\n , \n李") + ",\n\n",
        CLEAN.replace("name,note", " name , note ").replace(',"', ' , "'),
        CLEAN.replace("name,note", '"name" , "note" ').replace('"\n', '"  \n'),
        CLEAN.replace("note\n", "note,,\n").replace('"\n', '",,\n'),
    ],
)
def test_the_way_a_table_is_saved_changes_nothing(text):
    assert read_rows(saved(text)) == ROWS


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("id\n007\n1.10\n", [{"id": "007"}, {"id": "1.10"}]),
        ("topic\nthis; that\n", [{"topic": "this; that"}]),
        ("item;price\ntea;1,50\n", [{"item": "tea", "price": "1,50"}]),
        ("item;price, EUR\ntea;2\n", [{"item": "tea", "price, EUR": "2"}]),
        ("name,note\n", []),
        (f"text\n{'x' * 200_000}\n", [{"text": "x" * 200_000}]),
    ],
    ids=range(6),
)
def test_cells_stay_as_they_were_typed(text, rows):
    assert read_rows(saved(text)) == rows


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("a,b\n1,2\n1,2,3\n", "line 3: this row has 3 cells, and the header on line 1 names 2"),
        ('a,b\n"x\ny",2\n1,2,3\n4,5\n', "line 4: this row has 3 cells"),
        ("a,b\n\n1,2,3\n", "line 3: this row has 3 cells"),
        ("topic\nHello, world\nYes, please\n", "line 2: this row has 2 cells"),
        ("id,subject\n1,Late, again\n2,Lost, sadly\n", "line 2: this row has 3 cells"),
        (",name\nT-1,Ann\n", "column 1 has values and no name"),
        ("a,b, a\n1,2,3\n", "two columns are named 'a'"),
        ("a,,c\n1,2,3\n", "column 2 has values and no name"),
        ('a,b\n1,"open\n2,3\n', "line 2: a quoted cell is not closed"),
        ("item;price, EUR\ntea;1,50\n", "could be split by commas or by semicolons"),
        ("\n\n", "is empty"),
        ("name\nZoë\n".encode("cp1252"), r"not UTF-8 text \(see line 2\)"),
        ("name\nAnn\n".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(data, cause):
    with pytest.raises(UsageError, match=f"items.csv.*{cause}"):
        read_rows(saved(data))


@given(st.lists(st.tuples(*[st.text('x,;\t|"\n ').map(lambda cell: f"<{cell}>")] * 2)), st.sampled_from(",;\t|"))
def test_what_a_csv_writer_wrote_is_read_back(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("a", "b"), *rows])
    assert read_rows(saved(text.getvalue())) == [{"a": a, "b": b} for a, b in rows]


def test_lines_are_trimmed_and_blank_ones_left_out():
    assert read_lines(saved("\ufeff one, two \r\n\r\n\t\r\n三\u2028四\rfive")) == ["one, two", "三\u2028四", "five"]


@pytest.mark.parametrize("name", ["missing.txt", "."])
def test_a_file_that_is_not_there_is_named(name):
    with pytest.raises(UsageError, match=f"^{name} cannot be read"):
        read_lines(Path(name))


def test_spaces_after_a_quote_inside_a_cell_are_kept():
    assert read_rows(saved('a,b\n"said ""x"" , y" ,5" wide\n')) == [{"a": 'said "x" , y', "b": '5" wide'}]


TICKETS = "id,subject,note\n1,Late,\n2,Lost,call\n3,Total outage,\n"
TICKET_ROWS = [
    {"id": "1", "subject": "Late", "note": ""},
    {"id": "2", "subject": "Lost", "note": "call"},
    {"id": "3", "subject": "Total outage", "note": ""},
]


@pytest.mark.parametrize("wanted", [(), ("subject",)])
@pytest.mark.parametrize(
    "text",
    [
        "Open tickets\n" + TICKETS,
        "Open tickets,,\n,,\n" + TICKETS,
        "Open tickets, March\n\n" + TICKETS,
        "Open tickets\n" + TICKETS.replace(",", ";"),
        "Open tickets, March\n" + TICKETS.replace(",", "\t"),
        "# Exported: 2024-03-25\n# Source: desk, north\n" + TICKETS,
        "Exported,2024-03-25\nBy,Ann\n\n" + TICKETS,
        ",id,subject,note\n0,1,Late,\n2,2,Lost,call\n5,3,Total outage,\n",
        "Open tickets\n,id,subject,note\n0,1,Late\n1,2,Lost,call\n2,3,Total outage\n",
        TICKETS.replace(",\n", "\n"),
        TICKETS.replace(",\n", "\n").replace(",", ";"),
        TICKETS.replace("2,", "id,subject,note\n2,"),
    ],
)
def test_titles_an_index_and_missing_last_cells_change_nothing(text, wanted):
    assert read_rows(saved(text), *wanted) == TICKET_ROWS


@pytest.mark.parametrize(
    "text",
    [
        "country,2019,2020\nNorway,5,6\nChile,7,8\n",
        "How did we do?,What would you change?\nIt went very well,Not a single thing\n",
        "subject,message\nLate,Where is it\nTotal outage,Nothing works\n",
        "name,age,city\nAnn,31\nBo\nCy,40,Oslo\nDi\n",
        "subject\nLate\nTotal outage\n",
        "subject,id\nTotal outage,1\nLate,2\n",
        "who,what was said\nAnn,It never came\n",
        "Ideas\nthis; that\nfoo; bar\n",
    ],
)
def test_a_sound_table_has_no_warning_and_loses_no_row(text):
    assert len(read_rows(saved(text))) == text.count("\n") - 1


@pytest.mark.parametrize(
    ("text", "items", "warning"),
    [
        ("1,Late\n2,Lost\n", 1, r"line 1 \(1, Late\) is taken for the column names.*add a row of column names"),
        ("T-9,email,Late\nT-10,phone,Lost\n", 1, "looks like data"),
        ("Ann,ann@example.com\nBo,bo@example.com\n", 1, "looks like data"),
        ("Late,high\nLost,low\nBroken,high\n", 2, "looks like data"),
        ("Late,It never came\nLost,Where is my parcel?\n", 1, "looks like data"),
        (TICKETS + "Total,,3\n", 4, r"line 5 \(Total, 3\) looks like a row of totals"),
        (TICKETS + "TOTAL: 3 tickets\n", 4, "row of totals"),
        (TICKETS + ",Grand total,3\n", 4, "row of totals"),
        ("team,n\na,1\nSubtotal,1\nb,2\n合计,3\n", 4, "line 3 .* totals.* 1 later row"),
        (TICKETS + "Made by Desk 4\n", 4, "line 5 .* is unlike the other rows"),
        ("name,city\nAnn,Oslo\n\nConfidential\n", 2, "line 4 .* is unlike the other rows"),
        ("id,price\n,EUR\n1,5\n2,6\n", 3, "line 2 .* is unlike the other rows"),
        ("id,subject,note\n1,Late\nagain,call\n2,Lost,\n", 3, "line 3 .* is unlike the other rows"),
        ("Ideas\nsalt, pepper\noil, vinegar\n", 1, "line 2 .* what is above it for a title"),
        ("id,subject\n1;Late\n2;Lost\n", 2, "line 2 .* is all in the first column"),
        ('name,city\nAnn,Oslo\n"Bo,Lyon"\n', 2, "line 3 .* is all in the first column"),
        ("Exported,today\n\nid,subject\n1,Late\n", 2, "If they are on line 3"),
    ],
)
def test_a_row_that_may_be_something_else_is_flagged(text, items, warning):
    table = read_table(saved(text))
    assert len(table.rows) == items
    assert re.search(warning, table.warnings[0])


def test_a_column_is_found_however_its_name_is_typed():
    write("rows.csv", "Export\nSUBJECT,First name\nLate,Ann\n")
    write("f.py", "def subject(context):\n    return context.variables['row']['subject']\n")
    result = run_yaml("""
        steps:
          - loop: {from_csv: rows.csv, var_name: row}
            steps:
              - {function: "f.py:subject", condition: "{{row.subject}} == Late"}
              - set: {previous_output: "{{previous_output}} {{row.first_name}} {{ row['Subject'] | upper }} {{row}}"}
    """)
    assert (result.output, result.warnings) == ('Late Ann LATE {"SUBJECT": "Late", "First name": "Ann"}', [])


def test_a_name_that_fits_two_columns_is_not_guessed():
    write("rows.csv", "Name,NAME\na,b\n")
    result = run_yaml("steps: [{loop: {from_csv: rows.csv}, steps: [set: {x: '{{item.name}}'}]}]")
    assert "has no field 'name' (its fields are Name, NAME)" in result.error


def test_a_doubt_about_the_file_is_a_warning_of_the_run():
    write("rows.csv", TICKETS + "Total,,3\n")
    result = run_yaml("steps: [{name: each, loop: {from_csv: rows.csv}, steps: [set: {x: '{{item.id}}'}]}]")
    [warning] = result.warnings
    assert re.match("each: .*rows.csv, line 5 .* totals", warning)


def test_a_file_may_be_larger_than_one_output():
    write("rows.csv", "id,text\n" + f"1,{'x' * 2**20}\n" * 33)
    result = run_yaml("steps: [{loop: {from_csv: rows.csv}, steps: [set: {previous_output: '{{item.text|length}}'}]}]")
    assert result.variables["loop_outputs"] == [2**20] * 33


@pytest.mark.parametrize("rows", ["12,50\n-1.203,20 €\n", "12\n3\n", "12\n3,5\n"])
def test_one_column_with_a_comma_in_its_name_is_flagged_and_the_remedy_works(rows):
    text = "Betrag, EUR\n" + rows
    assert any("`Betrag, EUR` may be the name of one" in warning for warning in read_table(saved(text)).warnings)
    assert read_rows(saved("sep=;\n" + text)) == [{"Betrag, EUR": row} for row in rows.splitlines()]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [("x, y\n1, 2\n", ""), ("x,y\n1,2\n", ""), ("x, y\n1,2\n", "x"), ("sep=,\nx, y\n1,2\n", ""), ("x, y\na,2\n", "")],
)
def test_two_plain_columns_are_not_taken_for_one(text, wanted):
    assert [row["y"] for row in read_rows(saved(text), *wanted)] == ["2"]


def test_a_name_with_a_comma_in_it_is_one_column_or_is_flagged():
    alone = saved("Name, Vorname\nMüller, Hans\n")
    assert "`Name, Vorname` may be the name of one" in read_table(alone).warnings[0]
    assert read_rows(alone, "name, vorname") == [{"Name, Vorname": "Müller, Hans"}]
    assert read_rows(alone, "name") == [{"Name": "Müller", "Vorname": "Hans"}]
    wider = saved("Name, Vorname;Ort;Tel\nMüller, Hans;Bonn\nMeier, Eva;Ulm;3\n")
    assert read_rows(wider)[0] == {"Name, Vorname": "Müller, Hans", "Ort": "Bonn", "Tel": ""}
    assert "`Name, Vorname` may be the name of one" in read_table(wider, "name").warnings[0]

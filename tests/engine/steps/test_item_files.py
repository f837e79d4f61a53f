import csv
import io
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from flowdeck.engine import UsageError
from flowdeck.engine.steps.item_files import read_lines, read_rows

CLEAN = 'name,note\nZoë,"tea, and\ncake"\n李,"said ""hi"""\n'
ROWS = [{"name": "Zoë", "note": "tea, and\ncake"}, {"name": "李", "note": 'said "hi"'}]


def saved(data):
    path = Path("items.csv")
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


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
        ('a,b\n"x\ny",2\n1\n', "line 4: this row has 1 cell"),
        ("Sales report,,\na,b,c\n1,2,3\n", "The header comes first"),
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

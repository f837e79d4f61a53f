import csv
import io
import json
from pathlib import Path

import openpyxl
import pytest

from flowdeck.engine import resume
from flowdeck.engine.api.client import Client
from flowdeck.engine.api.runs import Runs
from flowdeck.engine.documents.table_files import Sheet, csv_text, workbook_bytes
from tests.support.yaml_flows import run_yaml

TICKETS = """
steps:
  - name: tickets
    loop: {from_csv: in.csv, var_name: ticket, parallel: PARALLEL, on_failure: partial_ok}
    output_file: OUT
    steps:
      - name: sort
        set: {previous_output: {score: "{{ 6 // (ticket.id | int - 2) }}"}}
      - name: reply
        set: {previous_output: "Re {{ticket.text}}"}
        review: {on_reject: retry, max_retries: 1}
      - name: record
        set: {previous_output: {reply: "{{reply_output}}"}}
"""
RISKY = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", " =1+1", "\t=1+1"]


@pytest.fixture(autouse=True)
def no_background_runner(monkeypatch):
    monkeypatch.setattr(Runs, "wake", lambda *_, **__: None)


def start(out="out.csv", parallel="true"):
    Path("in.csv").write_text("id,text,status\n1,=1+1,new\n2,b,new\n3,c,new\n4,d,old\n")
    result = run_yaml(TICKETS.replace("OUT", out).replace("PARALLEL", parallel))
    return result, {review.address.split("/")[1]: review.id for review in result.reviews}


def rows_in(text):
    return list(csv.DictReader(io.StringIO(text)))


def cells_in(data):
    return list(openpyxl.load_workbook(io.BytesIO(data)).active.iter_rows())


def test_the_export_says_who_decided_what(flowdeck):
    result, ids = start()
    flowdeck("approve", ids["1"], "--edit", "=2+2")
    flowdeck("reject", ids["3"], "--drop", "--note", "spam")
    resume(result.id)

    rows = rows_in(flowdeck("export", result.id, "--format", "csv").out)
    assert [(row["id"], row["status"], row["decision"], row["edited"], row["reply"]) for row in rows] == [
        ("1", "done", "approved", "true", "'=2+2"),
        ("2", "failed", "", "", ""),
        ("3", "dropped", "dropped", "false", ""),
        ("4", "waiting", "waiting", "", ""),
    ]
    assert (rows[0]["text"], rows[0]["ticket.status"], rows[0]["sort.score"]) == ("'=1+1", "new", "-6")
    assert rows[0]["reviewer"] and "zero" in rows[1]["error"] and rows[2]["error"].endswith(": spam")
    assert flowdeck("export", result.id, "--output", "t.xlsx").code == 0
    assert [cell.value for cell in cells_in(Path("t.xlsx").read_bytes())[1][:2]] == ["1", "=1+1"]
    assert "one of: tickets" in flowdeck("export", result.id, "--format", "csv", "--step", "nope").err


@pytest.mark.parametrize("out", ["out.csv", "out.xlsx", "out.json", "out.jsonl"])
def test_a_loops_file_has_a_row_for_a_failed_or_dropped_item(flowdeck, out):
    result, ids = start(out)
    flowdeck("reject", ids["3"], "--drop")
    assert "Approved 2 reviews" in flowdeck("approve", "--run", result.id, "--all").err
    assert resume(result.id).status == "completed"

    data = Path(out).read_bytes()
    if out.endswith("xlsx"):
        header, *rest = ([cell.value for cell in row] for row in cells_in(data))
        rows = [dict(zip(header, row, strict=True)) for row in rest]
    else:
        readers = {"out.csv": rows_in, "out.json": json.loads}
        rows = readers.get(out, lambda text: list(map(json.loads, text.splitlines())))(data.decode())
    assert [row.get("reply") or row["status"] for row in rows] == ["Re =1+1", "failed", "dropped", "Re d"]


def test_the_last_review_can_drop_where_a_rejection_would_cancel(flowdeck):
    result, ids = start(parallel="false")
    flowdeck("reject", ids["1"])
    flowdeck("reject", resume(result.id).reviews[0].id, "--drop")

    assert [review.address for review in resume(result.id).reviews] == ["tickets/3/reply"]


def test_a_wrong_id_among_many_answers_none(flowdeck):
    result, ids = start()

    assert flowdeck("approve", ids["1"], "ffffffff").code == 2
    assert flowdeck("approve", ids["1"], ids["3"], "--edit", "x").code == 2
    assert flowdeck("approve", "--all").code == 2
    assert flowdeck("approve", "--run", result.id, "--all", "--step", "sort").code == 2
    assert len(flowdeck("reviews", "--json").json) == 3
    assert flowdeck("approve", ids["1"], ids["3"], ids["1"]).code == 0
    assert [review["id"] for review in flowdeck("reviews", "--json").json] == [ids["4"]]


def test_all_and_drop_never_cover_a_confirmation(flowdeck):
    result = run_yaml("steps: [{shell: echo hi, confirm: true}]")

    assert flowdeck("approve", "--run", result.id, "--all").code == 2
    assert flowdeck("reject", result.reviews[0].id, "--drop").code == 2
    assert len(flowdeck("reviews", "--json").json) == 1


def test_many_answers_pass_over_one_that_someone_else_gave():
    start()
    with Client() as client:
        first, *rest = shown = client.reviews.pending()
        client.reviews.reject(first)

        assert client.reviews.approve_all(shown) == rest


def test_text_never_becomes_a_formula():
    sheet = Sheet(["=head"], [[text] for text in (*RISKY, "-5", -5, "007", "#N/A", "a\x1bb")])

    written = [row[0] for row in csv.reader(io.StringIO(csv_text(sheet)))]
    assert written == ["'=head", *(f"'{text}" for text in RISKY), "-5", "-5", "007", "#N/A", "a\x1bb"]
    assert "".join(cell.data_type for (cell,) in cells_in(workbook_bytes(sheet))) == "s" * 8 + "nsss"


def test_a_cell_that_a_workbook_cannot_hold_is_reported():
    assert "'a' in row 2" in Sheet(["a"], [["x" * 40_000]]).workbook_warning()


def test_text_and_a_loops_own_csv_lines_are_written_as_they_are():
    run_yaml("""
steps:
  - {set: {previous_output: "=a,b"}, output_file: text.csv}
  - {loop: {over: [1, 2]}, steps: [{set: {previous_output: "{{item}},x"}}], output_file: lines.csv}
  - {loop: {over: [1, 2]}, steps: [{set: {previous_output: "Hi, {{item}}"}}], output_file: cells.csv}
""")

    assert [Path(f"{name}.csv").read_text() for name in ("text", "lines", "cells")] == [
        "=a,b",
        "1,x\n2,x",
        'output\n"Hi, 1"\n"Hi, 2"\n',
    ]


def test_a_drop_holds_in_a_rerun_and_in_the_exported_test(flowdeck):
    result, ids = start("out.xlsx")
    flowdeck("reject", ids["3"], "--drop")
    flowdeck("approve", ids["1"], ids["4"])
    resume(result.id)
    written = Path("out.xlsx").read_bytes()

    assert flowdeck("rerun", result.id, "--json").json["status"] == "completed"
    assert Path("out.xlsx").read_bytes() == written
    Path("flow.test.yaml").write_text(flowdeck("export", result.id, "--format", "test").out)
    assert "drop" in Path("flow.test.yaml").read_text()
    assert flowdeck("test", "flow.yaml").code == 0


@pytest.mark.parametrize(
    "body",
    [
        "{parallel: [{set: {previous_output: a}, review: true}, {set: {b: 1}}]}",
        "{steps: [{set: {previous_output: a}}, {review: true}]}",
        "{repeat: {max_iterations: 2, review_each: true}, steps: [{set: {previous_output: a}}]}",
    ],
)
def test_a_drop_at_any_depth_ends_only_its_item(flowdeck, body):
    steps = f'[{body}, {{set: {{previous_output: "kept {{{{item}}}}"}}}}]'
    result = run_yaml(f"steps: [{{loop: {{over: [1, 2], parallel: true}}, steps: {steps}}}]")
    first, second = sorted(result.reviews, key=lambda review: review.address)
    flowdeck("reject", first.id, "--drop")
    flowdeck("approve", second.id)

    assert resume(result.id).output == "kept 2"


DRAFT = "{name: reply, set: {previous_output: 'Re {{item}}'}}"
GATE = "review: {on_reject: skip}"


@pytest.mark.parametrize(
    "body",
    [
        f"{DRAFT}, {{{GATE}}}",
        f"{DRAFT}, {{name: note, set: {{seen: 1}}}}, {{if: {{condition: '{{{{item}}}} > 0', then: [{{{GATE}}}]}}}}",
        f"{{steps: [{DRAFT}]}}, {{{GATE}}}",
        f"{{steps: [{DRAFT}], {GATE}}}",
    ],
)
def test_a_table_shows_an_output_only_as_a_later_review_let_it_through(flowdeck, body):
    steps = f"[{{name: sort, set: {{previous_output: new}}}}, {body}]"
    result = run_yaml(
        f"steps: [{{loop: {{over: [1, 2, 3, 4, 5], parallel: true}}, steps: {steps}, output_file: o.csv}}]"
    )
    ids = [review.id for review in sorted(result.reviews, key=lambda review: review.address)]
    flowdeck("approve", ids[0])
    flowdeck("approve", ids[1], "--edit", "Better")
    flowdeck("reject", ids[2], "--drop")
    flowdeck("reject", ids[3])
    resume(result.id)

    rows = rows_in(flowdeck("export", result.id, "--format", "csv").out)
    assert [(row["sort"], row["reply"], row["status"], row["decision"], row["edited"]) for row in rows] == [
        ("new", "Re 1", "done", "approved", "false"),
        ("new", "Better", "done", "approved", "true"),
        ("new", "", "dropped", "dropped", "false"),
        ("new", "", "rejected", "rejected", "false"),
        ("new", "", "waiting", "waiting", ""),
    ]
    flowdeck("approve", ids[4])
    resume(result.id)
    written = [row["output"] or row["status"] for row in rows_in(Path("o.csv").read_text())]
    assert written == ["Re 1", "Better", "dropped", "rejected", "Re 5"]


def test_a_table_shows_the_attempt_that_followed_a_rejection(flowdeck, model_server):
    model_server.script("rude", "kind")
    steps = "[{name: reply, action: Answer}, {review: {when: \"{{previous_output}} == 'rude'\"}}]"
    result = run_yaml(f"steps: [{{loop: {{over: [1]}}, steps: {steps}}}]")
    flowdeck("reject", result.reviews[0].id)
    resume(result.id)

    [row] = rows_in(flowdeck("export", result.id, "--format", "csv").out)
    assert (row["reply"], row["status"]) == ("kind", "done")


def test_an_inner_loops_rows_say_which_outer_item_they_are_of(flowdeck):
    inner = "{name: lines, loop: {over: [1, 2]}, steps: [{set: {previous_output: x}}]}"
    result = run_yaml(f"steps: [{{loop: {{over: [a, b], var_name: order}}, steps: [{inner}]}}]")

    rows = rows_in(flowdeck("export", result.id, "--format", "csv", "--step", "lines").out)

    assert [row["order"] + row["item"] for row in rows] == ["a1", "a2", "b1", "b2"]

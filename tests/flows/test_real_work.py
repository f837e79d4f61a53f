"""The bundled flows with their commands, functions and tools running for real, and a model server for the model."""

import csv
import json
import os
import subprocess
from pathlib import Path

import openpyxl
import pytest

from flowdeck.engine import approve, load_flow, reject, resume
from flowdeck.flows import bundled_flows
from tests.support.model_server import Answer, call, delegate


def run(name, input=None, **variables):
    return load_flow(bundled_flows()[name]).run(input, variables=variables)


def approve_first(result, **answer):
    assert result.status == "waiting", result.error
    return resume(approve(result.reviews[0].id, **answer))


def git(*arguments):
    return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout


def stage(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    git("add", name)


def commit(name, text, message):
    stage(name, text)
    git("commit", "-m", message)


@pytest.fixture
def repository(monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    git("init")
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.com")


def test_release_notes_read_the_range_and_save_the_edit(repository, model_server):
    commit("a", "1", "Start")
    git("tag", "v1")
    commit("a", "2", "Add {{input}} to exports\n\nIt was asked for.")
    model_server.script('{"breaking": [], "bump": "minor"}', to="Release analyst")
    model_server.script(delegate(writer="Draft"), delegate(checker="Check"), "The notes.", to="You edit")
    model_server.script("A draft.", to="Write release notes in Markdown from the findings")

    result = approve_first(run("release-notes", "v1..HEAD"), edit="My notes.")

    [checked] = model_server.sent_to("Your role: Fact checker")
    assert all(text in checked.prompt for text in ("Add {{input}} to exports", "It was asked for.", "A draft."))
    assert "Start" not in checked.prompt
    assert "My notes." in model_server.requests[-1].prompt
    assert result.output.startswith("My notes.\n---\n")
    assert [path.read_text() for path in Path().glob("release-notes-*.md")] == ["My notes."]


@pytest.mark.parametrize("name", ["release-notes", "review-diff"])
def test_an_input_is_never_an_option_of_git(name, repository, model_server):
    commit("a", "1", "Start")

    assert run(name, "--output=written").status == "failed"
    assert (Path("written").exists(), model_server.requests) == (False, [])


@pytest.mark.parametrize("name", ["release-notes", "review-diff", "commit-message"])
def test_outside_a_repository_the_error_says_so(name, model_server, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    monkeypatch.setenv("LC_ALL", "C")

    assert "not a git repository" in run(name).error


def test_the_panel_reads_the_uncommitted_diff(repository, model_server):
    commit("price.py", "price = 10\n", "Start")
    assert "no changes" in run("review-diff").output
    Path("price.py").write_text("price = -10\n")
    model_server.script(call("delegate_task_to_members", task="Review"), "Verdict: changes", to="You chair")
    model_server.script("changes", to="report its verdict")

    result = run("review-diff", gate=True)

    assert (result.status, "Verdict: changes" in result.error) == ("failed", True)
    assert ["+price = -10" in request.prompt for request in model_server.sent_to("Your role: Reviewer")] == [True] * 3


def test_the_approved_message_is_committed_word_for_word(repository, model_server):
    stage("a", "first line\n")
    message = "Add $(a) and `b`\n\n--amend is only text here."

    waiting = run("commit-message")
    assert (git("rev-list", "--all"), "+first line" in model_server.requests[0].prompt) == ("", True)

    assert approve_first(waiting, edit=message).status == "completed"
    assert git("log", "--format=%B").strip() == message


def test_a_staged_secret_is_held_back_from_any_folder_of_the_repository(repository, model_server, monkeypatch):
    stage("config/.env", "TOKEN=sample\n")
    stage("src/a", "1")
    monkeypatch.chdir("src")

    [asked] = run("commit-message").reviews

    assert asked.content == "config/.env"
    assert (resume(reject(asked.id)).status, model_server.requests) == ("cancelled", [])


def test_the_specialist_reads_the_policy_and_the_customers_own_words(model_server):
    Path("policy.md").write_text("Refunds take 5 días.", encoding="utf-8-sig")
    model_server.script(delegate(billing="A paraphrase"), to="You lead a team")

    [review] = run("support-triage", "Charged twice!", policy_file="policy.md").reviews

    assert review.content == "Our policy:\nRefunds take 5 días.\n\nThe customer's message:\nCharged twice!\n"
    assert "absent.md" in run("support-triage", "Hello", policy_file="absent.md").error


def test_a_csv_of_tickets_becomes_a_csv_of_outcomes(model_server):
    Path("in.csv").write_text('Nr;Text\r\n1;"Zweimal bezahlt;\nbitte prüfen"\r\n2;=1+1\r\n3;Werbung\r\n', "utf-8-sig")

    def sort(request):
        return json.dumps({"kind": "spam" if "Werbung" in request.prompt else "request", "urgency": "low"})

    model_server.script(sort, to="You sort")
    model_server.script(delegate(billing="Answer"), to="You lead a team")

    waiting = run("ticket-batch", "in.csv")
    reviews = {"bezahlt" in review.message: review.id for review in waiting.reviews}
    approve(reviews[True], edit="Erstattet.")
    assert resume(reject(reviews[False])).status == "completed"

    [written] = Path().glob("replies-*.csv")
    with written.open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["Nr", "Text", "triage_urgency", "triage_outcome", "triage_reply"],
            ["1", "Zweimal bezahlt;\nbitte prüfen", "low", "approved", "Erstattet."],
            ["2", "'=1+1", "low", "rejected", ""],
            ["3", "Werbung", "low", "spam", ""],
        ]


def test_a_csv_with_no_rows_says_so(model_server):
    Path("in.csv").write_text("id,message\n")

    assert run("ticket-batch", "in.csv").error == "in.csv holds no tickets."


def test_research_reads_the_folder_and_hands_findings_to_the_sceptic(model_server):
    Path("client.py").write_text("ATTEMPTS = 3\n")
    plan = [
        ("create_task", {"title": "Read", "assignee": "reader"}),
        ("create_task", {"title": "Check", "assignee": "sceptic", "depends_on": ["Read"]}),
        ("execute_task", {"task_id": "Read"}),
        ("execute_task", {"task_id": "Check"}),
    ]

    def reports(request):
        return request.tool_results[0]

    model_server.script(Answer(calls=plan), call("mark_all_complete", summary="Three."), to="Split the question")
    model_server.script(call("search_files", query="attempts"), reports, to="Answer from the files")
    model_server.script(call("read_file", path="client.py"), reports, to="Take the two")

    assert run("research", "How many attempts?").output == "Three."
    asked, answered = model_server.sent_to("Take the two")
    assert "client.py:1" in asked.prompt
    assert answered.tool_results == ["ATTEMPTS = 3\n"]


def test_an_incident_report_is_saved_and_its_notice_is_revised(model_server):
    model_server.script("sound", to="Sceptical engineer")
    model_server.script('{"problems": ["Too long."], "score": 3}', '{"problems": [], "score": 9}', to="Critic")
    model_server.script("First notice.", "Second notice.", to="Put the point first")

    result = approve_first(run("incident-report", "14:02 deploy"), values={"severity": "minor"})
    result = approve_first(result, edit="The report.")
    result = approve_first(result, values={"choice": "notice too"})

    assert result.output == "Second notice."
    assert [path.read_text() for path in Path().glob("incident-*.md")] == ["The report."]
    assert all(text in model_server.sent_to("Put the point")[1].prompt for text in ("The report.", "Too long."))


def test_each_row_of_the_invoices_workbook_names_its_file(model_server):
    facts = {"supplier": "Alder", "number": "1", "date": "2026-03-02", "currency": "USD", "total": 1}
    model_server.script(lambda asked: json.dumps(facts | {"doubt": "Torn." if "torn" in asked.prompt else ""}))
    Path("bills").mkdir()
    for name in ("torn", "whole"):
        Path(f"bills/{name}.txt").write_text(name)
    resume(reject(run("extract-invoices", "bills").reviews[0].id))

    [workbook] = Path().glob("*.xlsx")
    header, *rows = openpyxl.load_workbook(workbook).active.values
    found = [(row[0], row[header.index("supplier")], row[header.index("status")]) for row in rows]
    assert header[0] == "file"
    assert found == [("bills/torn.txt", None, "rejected"), ("bills/whole.txt", "Alder", "done")]

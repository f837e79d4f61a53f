"""`allow` rules, and `--always`."""

from pathlib import Path

import pytest

from flowdeck.engine import FlowError, approve, load_flow, parse_flow, rerun, resume
from flowdeck.engine.api.client import Client
from flowdeck.engine.language.allow_rules import is_same_command, matching_rule
from flowdeck.engine.testing.running import run_test_file
from tests.support.model_server import Answer

RULES = ["git diff *", "pytest", "cat docs/*", "git push * --dry-run"]


@pytest.mark.parametrize(
    "command", ["git diff", " git  'diff' -- \"a (b)\" *.py", "pytest", "cat docs/a.md", "git push x --dry-run"]
)
def test_a_rule_matches_the_words_of_a_command(command):
    assert matching_rule(command, RULES)


@pytest.mark.parametrize(
    "command",
    [
        *(f"git diff {rest}" for rest in ["; ls", "& ls", "| ls", "> a", "< a", "$(ls)", "`ls`", "$A", "\nls", "'a"]),
        *["git difftool", "'git diff'", "A=1 git diff", "pytest -x", "cat docs/a b", "cat docs/../a", ""],
        *["git push # --dry-run", "git diff (a)", "git diff \\\n a", "git diff\ra"],
    ],
)
def test_anything_else_does_not_match(command):
    assert matching_rule(command, RULES) is None


def test_a_command_is_the_same_only_where_the_shell_would_do_the_same():
    assert is_same_command("git  diff 'a'", "git diff a") and is_same_command("a | b", "a | b")
    assert not is_same_command("ls '*'", "ls *") and not is_same_command("ls a", "ls a b")


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("{name: run_command, allow: ['a && b']}", "could never match"),
        ("{name: run_command, allow: [ls], confirm: false}", "Keep one"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(entry, problem):
    with pytest.raises(FlowError, match=problem):
        parse_flow(f"agents: {{coder: {{tools: [{entry}]}}}}\nsteps: [agent: coder]")


def commands(*texts):
    return Answer(calls=[("run_command", {"command": text}) for text in texts])


def writes(*paths):
    return Answer(calls=[("write_file", {"path": path, "content": "x"}) for path in paths])


def test_rules_and_always_spare_the_questions_and_are_reported_replayed_and_scripted(model_server):
    Path("flow.yaml").write_text("""
        agents: {coder: {tools: [write_file, {name: run_command, allow: ["echo *"]}]}}
        steps: [agent: coder]
    """)
    turns = [writes("a", "b"), writes("c"), commands("echo hi", "true | true"), commands("true | true", "true")]
    model_server.script(*turns, "done")
    result, asked = load_flow("flow.yaml").run("go"), []
    while result.reviews:
        asked.append(next(iter(result.reviews[0].content.values())))
        result = resume(approve(result.reviews[0].id, always=True))

    assert asked == ["a", "true | true", "true"]
    assert all(Path(name).exists() for name in "abc")
    with Client() as client:
        report = client.history.export_report(result.id)
        Path("flow.test.yaml").write_text(client.history.export_test(result.id))
    assert "the rule \\`echo \\*\\` allows it" in report and "allowed every call of write_file" in report
    assert [case.misses for case in run_test_file("flow.test.yaml")] == [[]]
    assert rerun(result.id).status == "completed"
    Path("c").unlink()
    assert [review.content["path"] for review in rerun(result.id).reviews] == ["c"]


def test_rules_on_a_tool_that_runs_no_command_are_refused():
    with pytest.raises(FlowError, match="write_file runs none"):
        parse_flow("agents: {coder: {tools: [{name: write_file, allow: ['docs/*']}]}}\nsteps: [agent: coder]").run("go")

import re
from importlib.metadata import version
from pathlib import Path

import jsonschema
import pytest
import yaml

from flowdeck.tui.cli.commands import MODULE_OF
from tests.support.yaml_flows import write

FAULTY = """\
agents: {writer: {instructions: Write.}}
steps:
  - agent: writter
  - {shell: [echo, hi], timout: 3}
"""


def test_check_points_at_every_problem(flowdeck):
    said = flowdeck("check", write("bad.yaml", FAULTY), write("good.yaml", "steps: [{shell: [echo, '{{who}}']}]"))
    assert said.code == 2
    assert re.search(r"bad.yaml:3:12: error: .*`writer`\?\n      - agent: writter\n {15}\^\nbad.yaml:4:25: ", said.out)
    assert said.out.endswith("✗ bad.yaml: 2 errors\n✓ good.yaml: ok; needs --var for who\n")


def test_check_json_has_an_entry_for_each_file_even_a_missing_one(flowdeck):
    write("good.yaml", "steps: [{shell: [echo, '{{who}}']}]")
    said = flowdeck("check", write("bad.yaml", FAULTY), "good.yaml", "gone.yaml", "--json")
    bad, good, gone = said.json
    assert said.code == 2 and good == {"file": "good.yaml", "inputs": ["who"], "problems": []}
    assert bad["problems"][0].items() >= {"severity": "error", "line": 3, "column": 12}.items()
    assert gone["file"] == "gone.yaml" and gone["problems"][0]["severity"] == "error"


def test_check_runs_no_user_code(flowdeck):
    write("flow.py", "open('ran', 'w')\ndef f(context): ...")
    write("flow.test.yaml", "- name: a case")
    write("other.yaml", "steps: [{function: 'flow.py:f'}]")
    flowdeck("check", "flow.py", "flow.test.yaml", "other.yaml")
    assert not Path("ran").exists()


@pytest.mark.parametrize("name", ["hello", "sub/Größe: no #1.yaml", "v1.2"])
def test_a_new_flow_checks_passes_its_test_rehearses_and_fits_the_schema(flowdeck, name):
    flow, test = flowdeck("new", name).out.splitlines()
    assert flowdeck("check", flow, test).out.count(": ok") == 2
    assert "1 passed" in flowdeck("test").out
    assert "blue" in flowdeck("run", flow, "--rehearse").out
    jsonschema.validate(yaml.safe_load(Path(flow).read_text()), flowdeck("schema").json)


def test_the_lines_that_a_new_flow_has_commented_out_work(flowdeck):
    for path in map(Path, flowdeck("new", "hello").out.splitlines()):
        path.write_text(re.sub(r"# (model|review|answers):", r"\1:", path.read_text()))
    assert flowdeck("test", "hello").code == 0


@pytest.mark.parametrize("name", ["taken", "", "..", "a/", "x.test", "taken.test.yaml/x"])
def test_new_overwrites_nothing(flowdeck, name):
    write("taken.test.yaml", "mine")
    assert flowdeck("new", name).code == 2
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


def test_a_miss_exits_1_with_a_diff_and_leaves_no_run(flowdeck):
    write("a/flow.yaml", "steps: [{name: say, action: Hi}]")
    write("a/flow.test.yaml", "- {name: greets, replies: {say: Hello}, expect: {output: Hallo}}")
    said = flowdeck("test")
    assert said.code == 1 and flowdeck("runs", "--json").json == []
    assert said.out.splitlines() == [
        "a/flow.test.yaml",
        "  ✗ greets",
        "      output:",
        '        - expected "Hallo"',
        '        + got      "Hello"',
        "",
        "0 passed, 1 failed",
    ]


def test_a_bad_test_file_exits_2_and_the_others_still_run(flowdeck):
    flowdeck("new", "second")
    write("first.test.yaml", "- expct: {}")
    said = flowdeck("test")
    assert said.code == 2 and "first.test.yaml:1:3: error" in said.out and "1 passed, 1 file not run" in said.out


def test_finding_no_test_is_not_a_pass(flowdeck):
    assert [flowdeck("test").code, flowdeck("test", write("flow.yaml", "steps: [{action: Hi}]")).code] == [2, 2]


@pytest.mark.parametrize("command", MODULE_OF)
def test_each_command_is_listed_and_its_help_has_an_example(flowdeck, command):
    assert re.search(rf"^  {command} +[A-Z].*[^.]\.$", flowdeck("--help").out, re.MULTILINE)
    said = flowdeck(command, "--help")
    assert said.code == 0 and re.search(rf"Examples?:\n +flowdeck {command}", said.out)


def test_version(flowdeck):
    assert flowdeck("--version").out == f"flowdeck {version('flowdeck')}\n"


def test_the_shell_completes_commands_flows_runs_and_reviews(flowdeck, monkeypatch, capfd):
    run = flowdeck("run", write("sub/mine.yaml", "steps: [{approve: Go}]"), "--json").json

    def completions(line):
        words = {"_FLOWDECK_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        for name, value in words.items():
            monkeypatch.setenv(name, value)
        with pytest.raises(SystemExit):
            flowdeck()
        return capfd.readouterr().out.split()

    assert completions("flowdeck app") == ["approve"]
    assert completions("flowdeck run su") == ["sub/", "support-triage"]
    assert completions("flowdeck run sub/m") == ["sub/mine.yaml"]
    assert completions("flowdeck show ") == [run["id"]]
    assert completions("flowdeck reject ") == [run["reviews"][0]["id"]]

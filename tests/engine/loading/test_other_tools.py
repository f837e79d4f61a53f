"""Files that were written for CrewAI, PraisonAI or a tool whose language Flowdeck does not run."""

from pathlib import Path

import pytest

from flowdeck.engine import FlowError, UsageError, load_flow, parse_flow
from flowdeck.engine.loading.check.report import check_file
from flowdeck.engine.loading.loader import load_saved
from tests.support.yaml_flows import approved, write

AGENTS = """
    scout:
      role: >
        {company} researcher
      goal: Know {company}
      backstory: You dig.
      verbose: true
      allow_delegation: false
    author: {role: Writer, goal: Be clear, backstory: You write.}
"""
TASKS = """
    gather:
      description: 'Find facts on {company} under ${budget}, as {"fact": 1}'
      expected_output: Facts
      agent: scout
    check: {description: Check them, expected_output: Verdicts, agent: scout, human_input: true}
    report: {description: Report, expected_output: A page, agent: author, output_file: "{company}.md"}
"""


@pytest.mark.parametrize(
    ("folder", "named"), [("crew", "crew"), ("crew", "crew/agents.yaml"), ("crew/src/app/config", "crew")]
)
def test_a_crewai_folder_runs(model_server, folder, named):
    write(f"{folder}/agents.yaml", AGENTS)
    tasks = write(f"{folder}/tasks.yaml", TASKS)
    model_server.script("facts", "verdicts", "page")
    with pytest.raises(UsageError, match="needs a value for company, budget"):
        load_flow(named).run()
    waiting = load_flow(named).run(variables={"company": "Acme", "budget": 5})
    tasks.unlink()
    result = approved(waiting)

    assert (result.output, result.warnings, Path("Acme.md").read_text()) == ("page", [], "page")
    first, _, last = model_server.requests
    assert "Acme researcher" in first.system and first.prompt.startswith('Find facts on Acme under $5, as {"fact": 1}')
    assert "gather:\nfacts" in last.prompt and "check:\nverdicts" in last.prompt


@pytest.mark.parametrize("name", ["company", "topic"])
def test_the_two_files_joined_into_one_fill_their_braces_or_warn(model_server, name):
    text = f"agents: {{a: {{role: Scout}}}}\ntasks: {{t: {{description: 'On {{{name}}}', agent: a}}}}"
    flow = load_flow(write("flow.yaml", text))
    given = flow.run(variables={name: "Acme"})
    assert (given.output, given.warnings, len(flow.run().warnings)) == ("On Acme", [], 1)


def test_a_value_for_a_name_in_single_braces_is_flagged(model_server):
    flow = load_flow(write("flow.yaml", "steps: [action: 'On {company}']"))
    assert flow.run().warnings == []
    assert "write {{company}}" in flow.run(variables={"company": "Acme"}).warnings[0]


def test_what_a_crew_sets_in_python_is_flagged():
    write("app/config/agents.yaml", AGENTS)
    write("app/config/tasks.yaml", "gather: {description: Go, expected_output: Facts}")
    write("app/crew.py", "Agent(config=c, tools=[SerperDevTool()])\n# process=Process.hierarchical\n")
    code, task = (problem.message for problem in check_file("app").problems)
    assert "crew.py is not run, so what it sets has no effect: `tools`. " in code
    assert "`gather` names no agent" in task


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("workflow: {name: w, entry_point: a}\nagents: [{name: a, prompt: Go, routes: [to: $end]}]", "Conductor"),
        ("agents: {root: {model: openai/gpt-4o, instruction: Help.}}", "cagent"),
        ("agents: {boss: {instruction: Help., toolsets: [type: shell]}}", "cagent"),
        ("version: 1.0.0\ntitle: Review\ndescription: d\ninstructions: Review it.\nextensions: []", "Goose"),
        ("name: Review\nrecipe: {title: Review, prompt: Go}", "Goose"),
        ("on: push\njobs: {test: {steps: [run: make]}}", "GitHub Actions"),
        ("gather: {description: Go, expected_output: Facts}", "CrewAI"),
        ("agents: {writer: {instruction: Help.}}", "Did you mean `instructions`"),
        ("agents: [{name: a, system_prompt: Help.}]", "Did you mean `instructions`"),
        ("agents: [{name: a, prompt: Help.}]", "Did you mean `instructions`"),
    ],
)
def test_a_file_that_would_run_in_part_is_refused_by_name(text, named):
    [problem] = check_file(write("flow.yaml", text)).errors
    assert named in problem.message


@pytest.mark.parametrize("mark", ["", "verbose: true\n"])
@pytest.mark.parametrize(
    "text",
    [
        "steps: [{shell: deploy, requires_approval: true}]",
        "steps: [{shell: deploy, needs_approval:true}]",
        "steps: [{shell: deploy, needs-approval=yes}]",
        "steps: [{shell: deploy, approval}]",
        "steps: [{shell: deploy, careful:true}]",
        "steps: [{shell: deploy, four_eyes: true}]",
        "steps: [{shell: deploy, human_input: true}]",
        "steps:\n  - shell: deploy\n      needs_approval:true",
        "steps: [{action: Send it, askFirst: true}]",
        "steps: [{action: Send it, enabled: false}]",
        "steps: [{action: Send it, only_if: '{{ok}}'}]",
        "dry_run: true\nsteps: [shell: deploy]",
        "permissions: {deny: [rm]}\nsteps: [shell: deploy]",
        "workflow: {require_confirmation: true}\nsteps: [shell: deploy]",
        "agents: {a: {instructions: Go, approval: true}}",
        "agents: {a: {instructions: Go, tools: [{name: fetch_url, supervised: true}]}}",
    ],
)
def test_a_guard_that_flowdeck_does_not_know_is_an_error(mark, text):
    with pytest.raises(FlowError):
        parse_flow(mark + text)


def test_a_harmless_key_only_warns_and_the_warning_says_why():
    text = "topic: x\nsteps: [{action: Go, colour: red, requires_approval: false}, {shell: ls, notes: Lists.}]"
    warnings = [problem.message for problem in parse_flow(text).origin.warnings]
    assert len(warnings) == 3 and all("read as PraisonAI's, because it has `topic`" in text for text in warnings)


def test_words_after_a_comma_stay_text():
    flow = parse_flow("steps: [{action: Draft it, safely, then pause}, {shell: echo a, b=1}]")
    assert (flow.steps[0].action, flow.steps[1].command) == ("Draft it, safely, then pause", "echo a, b=1")


def test_a_run_that_began_with_such_a_key_can_go_on():
    path = str(Path("flow.yaml").absolute())
    flow = load_saved(path, {path: "verbose: true\nsteps: [{shell: deploy, requires_approval: true}]"})
    assert flow.steps[0].command == "deploy"


@pytest.mark.parametrize(
    ("tool", "advice"),
    [
        ("PDFSearchTool", "search_documents"),
        ("DOCXSearchTool", "search_documents"),
        ("csv_search_tool", "search_documents"),
        ("WebsiteSearchTool", "fetch_url"),
        ("SerperDevTool", "Web search"),
        ("arxiv_search", "Web search"),
    ],
)
def test_a_tool_that_is_missing_is_answered_with_the_one_for_that_work(tool, advice):
    [problem] = check_file(write("flow.yaml", f"agents: {{a: {{tools: [{tool}]}}}}")).problems
    assert advice in problem.message


def test_prose_that_starts_with_a_word_like_a_guard_stays_text():
    flow = parse_flow("steps: [{action: Label it bug, needs_human or other}]")
    assert (flow.steps[0].action, list(flow.origin.warnings)) == ("Label it bug, needs_human or other", [])

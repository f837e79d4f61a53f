from pathlib import Path

import pytest

from flowdeck.engine import Agent, AgentFlow, FlowError, PromptFile, Step, Task, Team, UsageError, load_flow, rerun, say
from flowdeck.engine.loading.check.report import check_file
from tests.support.yaml_flows import approved, write

TWO_STEPS = """
agents:
  first: {instructions: {file: prompts/first.md}}
  second: {instructions: {file: prompts/second.md}}
steps:
  - {agent: first, action: One}
  - approve: Go on?
  - {agent: second, action: Two}
"""
BRACES = "Use ${{ secrets.TOKEN }}, {{{x}}}, {{ user.name }}, {input}, {% if input %} and {{ '{{' }}."


def save(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def two_steps():
    save("prompts/first.md", "Be first.\n")
    save("prompts/second.md", "Be second.\n")
    return load_flow(write("flow.yaml", TWO_STEPS))


def test_every_prompt_can_come_from_a_file_beside_the_file_that_names_it(model_server):
    for name in ("role", "goal", "backstory", "rules", "about", "lead"):
        save(f"project/teams/{name}.md", f"The {name} of {{{{input}}}}\n")
    save("project/parts/task.md", b"\xef\xbb\xbfDo {{input}}\r\nnow\r\n")
    save("project/parts/shape.md", "A list")
    save(
        "project/teams/desk.yaml",
        "agents: {a: {role: {file: role.md}, goal: {file: goal.md}, backstory: {file: backstory.md},"
        " description: {file: about.md}, instructions: [Be brief, {file: rules.md}]}}\n"
        "teams: {desk: {members: [a], instructions: {file: lead.md}}}",
    )
    save(
        "project/parts/part.yaml",
        "uses: ../teams/desk.yaml\n"
        "steps: [{agent: a, action: {file: task.md}, expected_output: {file: shape.md}}, {team: desk}]",
    )
    save("project/flow.yaml", "steps: [{include: parts/part.yaml}]")

    result = load_flow("project/flow.yaml").run("tea")

    agent, leader = model_server.requests
    assert (result.status, result.warnings) == ("completed", [])
    assert all(f"The {name} of tea" in agent.system for name in ("role", "goal", "backstory"))
    assert "Be brief\nThe rules of tea" in agent.system
    assert agent.prompt.startswith("Do tea\nnow\n\n") and "A list" in agent.prompt
    assert "The lead of tea" in leader.system and "The about of tea" in leader.system


def test_python_says_it_as_a_map_a_path_or_an_object(model_server):
    save("a.md", "Rules for {{input}}")
    save("b.md", "Task for {{input}}")
    team = Team(members=[Agent(name="m")], instructions=Path("a.md"))
    steps = [
        Step(agent=Agent(instructions={"file": "a.md"}), action=PromptFile(file="b.md", raw=True)),
        Task(team=team, description=Path("b.md"), context=[]),
    ]

    AgentFlow(steps=steps).run("tea")

    one, other = model_server.requests
    assert (one.system, one.prompt) == ("Rules for tea", "Task for {{input}}")
    assert other.system.startswith("Rules for tea") and other.prompt == "Task for tea"


def test_a_resume_uses_the_saved_text(model_server):
    waiting = two_steps().run()
    save("prompts/second.md", "Be changed.")
    Path("prompts/first.md").unlink()

    result = approved(waiting)

    assert [request.system for request in model_server.requests] == ["Be first.", "Be second."]
    assert [warning for warning in result.warnings if "second.md has changed" in warning]


def test_a_follow_up_uses_the_saved_text(model_server):
    done = approved(two_steps().run())
    Path("prompts/second.md").unlink()

    say(done.id, "And then?")

    assert (model_server.requests[-1].system, model_server.requests[-1].prompt) == ("Be second.", "And then?")


def test_a_rerun_pays_only_for_what_the_edit_touched(model_server):
    done = approved(two_steps().run())
    save("prompts/second.md", "Be changed.")

    assert rerun(done.id).status == "completed"

    assert [request.system for request in model_server.requests] == ["Be first.", "Be second.", "Be changed."]


@pytest.mark.parametrize("written", ["{file: AGENTS.md}", "{file: notes.md, raw: true}"])
def test_a_raw_file_is_sent_as_it_is(model_server, written):
    save("AGENTS.md", BRACES)
    save("notes.md", BRACES)

    result = load_flow(write("flow.yaml", f"steps: [{{agent: {{instructions: {written}}}}}]")).run("{{x}}")

    assert (model_server.requests[0].system, result.warnings) == (BRACES, [])


def test_braces_that_were_not_meant_are_named_with_their_remedy():
    save("notes.md", "Use {{ user.name }}")
    flow = load_flow(write("flow.yaml", "steps: [{action: {file: notes.md}}]"))

    with pytest.raises(UsageError, match=r"(?s)needs a value for user.*file: notes.md, raw: true"):
        flow.run()


@pytest.mark.parametrize("there", [True, False])
def test_an_optional_file_of_the_working_folder(model_server, there):
    save("elsewhere/AGENTS.md", "Not this one")
    save(
        "elsewhere/flow.yaml",
        "steps: [approve: Go, agent: {instructions: [Work, {file: AGENTS.md, folder: working, optional: true}]}]",
    )
    if there:
        save("AGENTS.md", "Use tabs")
    waiting = load_flow("elsewhere/flow.yaml").run("x")
    save("AGENTS.md", "Written later")

    approved(waiting)

    assert model_server.requests[0].system == ("Work\nUse tabs" if there else "Work")


@pytest.mark.parametrize(
    ("written", "content", "said"),
    [
        ("{file: tsak.md}", "x", "flow.yaml:1:25: error: There is no prompt file tsak.md. It is looked for beside"),
        ("{file: task.md}", " \n", "is empty"),
        ("{file: task.md}", "é".encode("utf-16"), "not UTF-8"),
        ("{file: .}", "x", "is not a file"),
        ("{file: '{{input}}.md'}", "x", "cannot hold a placeholder"),
        ("{file: task.md, optinal: true}", "x", "Did you mean `optional`?"),
        ("{file: }", "x", "`file` is"),
        ("{file: task.md}", "One\nTwo {{ input | nosuch }}", "task.md:2:5: error"),
    ],
)
def test_check_finds_a_faulty_prompt_file(written, content, said):
    save("task.md", content)
    path = write("flow.yaml", f"steps: [{{action: {written}}}]")

    assert said in "\n".join(map(str, check_file(path).errors))
    with pytest.raises(FlowError):
        load_flow(path).run("x")

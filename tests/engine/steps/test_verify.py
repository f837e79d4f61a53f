from pathlib import Path

import pytest

from flowdeck.engine import Agent, AgentFlow, Check, FlowError, Step, Team, load_flow, loop, rerun, resume
from flowdeck.engine.loading.check.report import check_file
from tests.support.model_server import Refusal, call, delegate
from tests.support.scripted import play, prompts_of, view_of
from tests.support.yaml_flows import approved, lines, rejected, run_yaml, write

CODER = """
agents:
  coder: {instructions: Code, tools: [{name: write_file, confirm: false}]}
steps:
  - agent: coder
    action: Write ok
    verify: [{shell: "echo ran >> log; grep ok out.txt || { echo 'out.txt holds' $(cat out.txt) >&2; exit 3; }"}]
"""


def writes(text):
    return call("write_file", path="out.txt", content=text)


def states(result, address):
    return [(node.name, node.state) for node in view_of(result).nodes[address].children if "verify" in node.name]


def test_a_failed_command_goes_back_into_the_same_conversation(model_server):
    model_server.script(writes("bad"), "first", writes("ok"), "second")

    result = run_yaml(CODER)

    assert (result.status, result.output, result.warnings) == ("completed", "second", [])
    *_, answer, finding = model_server.requests[2].messages
    assert answer["content"] == "first"
    assert finding["role"] == "user" and "exited with 3" in finding["content"]
    assert "out.txt holds bad" in finding["content"]
    assert states(result, "coder") == [("~verify-1", "failed"), ("~verify-2", "done")]
    assert "out.txt holds bad" in view_of(result).nodes["coder/~verify-1"].failure.reason
    assert "+ok" in result.variables["coder_changes"]


@pytest.mark.parametrize("max_fixes", [0, 2])
def test_the_step_fails_after_max_fixes(model_server, max_fixes):
    result = run_yaml(f"{CODER}    max_fixes: {max_fixes}")

    assert (result.status, result.failure.code, result.failure.address) == ("failed", "verify", "coder")
    assert len(model_server.requests) == len(lines()) == max_fixes + 1


def test_on_error_applies(model_server):
    result = run_yaml(f"{CODER}    max_fixes: 0\n    on_error: skip\n  - action: next")

    assert (result.status, result.output) == ("completed", "next")


def test_a_resume_checks_again_before_it_pays_for_more_fixes(model_server):
    failed = run_yaml(f"{CODER}    max_fixes: 1")
    assert resume(failed.id).status == "failed"
    assert (len(model_server.requests), len(lines())) == (3, 4)
    Path("out.txt").write_text("ok")

    assert resume(failed.id).status == "completed"
    assert (len(model_server.requests), len(lines())) == (3, 5)


def test_it_runs_before_review_and_again_when_the_work_is_sent_back(model_server):
    model_server.script("first", writes("ok"), "second", "third")

    waiting = run_yaml(f"{CODER}    review: true")
    assert (waiting.reviews[0].content, len(lines())) == ("second", 2)
    result = approved(rejected(waiting, "again"))

    assert (result.output, len(lines()), len(model_server.requests)) == ("third", 3, 4)


def test_a_rerun_checks_the_files_as_they_are_now(model_server):
    Path("out.txt").write_text("ok")
    model_server.script("nothing to do", writes("ok"), "mended")
    done = run_yaml(CODER)
    Path("out.txt").write_text("spoiled")

    result = rerun(done.id)

    assert (result.output, len(model_server.requests)) == ("mended", 3)


@pytest.mark.parametrize("fix", [writes("ok"), call("run_command", command="eval 'echo ok >out.tx't")])
def test_a_rerun_does_not_pass_a_refused_answer_for_the_fix_that_followed_it(model_server, fix):
    model_server.script("nothing to do", fix, "mended")
    flow = CODER.replace("tools: [", "tools: [{name: run_command, confirm: false}, ")
    done = approved(run_yaml(f"{flow}    review: true"))

    result = rerun(rerun(done.id).id)

    assert (result.status, result.output, len(model_server.requests)) == ("completed", "mended", 3)
    assert result.variables["coder_changes"] == done.variables["coder_changes"]
    assert len(lines()) == 4


def test_a_rerun_checks_the_first_answer_once_its_fix_is_gone(model_server):
    model_server.script("nothing to do", writes("ok"), "mended")
    done = run_yaml(CODER)
    Path("out.txt").write_text("ok, by hand")

    assert rerun(done.id).output == "nothing to do"


def test_a_judge_sees_the_work_and_its_reason_goes_back(model_server):
    model_server.script(writes("x = 1\n"), "first", "second", to="Code")
    model_server.script('{"approved": false, "reason": "x is wrong"}', '{"approved": true, "reason": "ok"}')

    result = run_yaml(CODER.partition("    verify")[0] + "    verify: {judge: 'Fit for {{input}}', llm: gpt-4o}", "tea")

    judged = model_server.requests[2]
    assert all(text in judged.prompt for text in ("Fit for tea", "Write ok", "first", "+x = 1"))
    assert judged.body["model"] == "gpt-4o"
    assert "x is wrong" in model_server.sent_to("Code")[-1].prompt
    assert result.output == "second"


def test_a_judge_that_cannot_be_reached_is_no_verdict(model_server):
    model_server.script("answer", Refusal(400), '{"approved": true, "reason": ""}')

    failed = run_yaml("steps: [{action: Go, verify: [{judge: It is good}]}]")

    assert (failed.status, failed.failure.code) == ("failed", "model")
    assert (resume(failed.id).output, len(model_server.requests)) == ("answer", 3)


@pytest.mark.parametrize("mode", ["coordinate", "route"])
def test_a_team_in_a_loop_gets_the_failure_through_its_leader(model_server, mode):
    model_server.script(
        lambda request: request.tool_results[-1] if request.messages[-1]["role"] == "tool" else delegate(m="go"),
        to="Lead",
    )
    model_server.script("short", "long enough", to="Member")
    team = Team(mode=mode, instructions="Lead", members=[Agent(name="m", instructions="Member")])
    step = Step(team=team, action="Write", verify="{{output}} contains enough")

    result = AgentFlow(steps=[loop(step, over=[1])]).run()

    assert result.output == "long enough"
    assert any("output is short" in request.prompt for request in model_server.sent_to("Lead"))


def asserts(context):
    assert context.previous_result == "good", "it is not good"


@pytest.mark.parametrize(
    ("check", "told"),
    [
        (lambda context: context.previous_result == "good", "returned False"),
        (lambda context: None if context.variables["output"] == "good" else "say good", "say good"),
        (lambda context: (context.previous_result == "good", "say good"), "say good"),
        (asserts, "it is not good"),
        ({"condition": "{{step_output}} == good"}, "step_output is bad"),
    ],
)
def test_functions_and_conditions(check, told):
    result = play([Step(action="Go", verify=[check])], {"step": ["bad", "good"]})

    assert result.output == "good"
    assert told in prompts_of(result, "step")[-1]


def test_what_is_no_verdict_never_passes():
    result = play([Step(action="Go", verify=lambda context: {"ok": False})])

    assert result.status == "failed" and "Return True, False" in result.error


def test_a_command_that_hangs_or_cannot_start(model_server):
    hangs = Check(shell="test -f seen || { touch seen; sleep 60; }", timeout=1)
    assert AgentFlow(steps=[Step(action="Go", verify=hangs)]).run().status == "completed"
    assert "timed out after 1 s" in model_server.requests[-1].prompt

    missing = AgentFlow(steps=[Step(action="Go", verify={"shell": ["no-such-program"]})]).run()
    assert (missing.failure.code, len(model_server.requests)) == ("command", 3)


def test_a_script_stands_in_for_commands_and_judges():
    checks = [{"shell": "touch ran"}, {"judge": "Good"}]
    verdicts = [{"approved": False, "reason": "too long"}, {"approved": True, "reason": ""}]

    result = play([Step(action="Go", verify=checks)], {"shell": [{"error": "1 failed"}, "ok"], "judge": verdicts})

    _, one, other = prompts_of(result, "step")
    assert (result.status, "1 failed" in one, "too long" in other) == ("completed", True, True)
    assert not Path("ran").exists()


def test_a_guardrail_in_words_is_a_judge(model_server):
    model_server.script("prose", "a poem", to="Poet")
    model_server.script('{"approved": false, "reason": "no rhyme"}', '{"approved": true, "reason": ""}')
    text = """
        framework: praisonai
        topic: tea
        roles: {poet: {role: Poet, tasks: {write: {description: Write, guardrail: "It rhymes with {topic}"}}}}
    """

    result = run_yaml(text)

    assert (result.output, result.warnings) == ("a poem", [])
    assert "It rhymes with tea" in model_server.requests[1].prompt


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("{action: Go, verify: [pytest -q]}", "write {shell: COMMAND}"),
        ("{action: Go, verify: {shell: a, judge: b}}", "list each on its own"),
        ("{action: Go, verify: [{shel: a}]}", "Did you mean `shell`?"),
        ("{action: Go, verify: [checks.py:nope]}", "There is no file checks.py"),
        ("{action: Go, verify: [{judge: {file: rule.md}}]}", "no prompt file rule.md"),
        ("{action: Go, verify: }", "`verify` is empty"),
        ("{action: Go, max_fixes: 2}", "goes with `verify`"),
        ("{shell: ls, verify: {shell: ls}}", "does not go beside `shell`"),
    ],
)
def test_check_finds_a_faulty_check(step, said):
    path = write("flow.yaml", f"steps: [{step}]")

    assert said in "\n".join(map(str, check_file(path).errors))
    with pytest.raises(FlowError):
        load_flow(path).run()

"""What a command writes to its standard error is kept, and its failure can be a later step's data."""

from flowdeck.engine import load_flow, rerun
from flowdeck.tui.cli.tree import draw_run, draw_step
from tests.support.scripted import play, view_of
from tests.support.yaml_flows import approved, run_yaml, write


def test_the_errors_of_a_command_that_exits_with_0_are_kept_and_shown():
    result = run_yaml("steps: [{name: ship, shell: 'cp missing out; echo published'}]")
    assert (result.output, result.warnings) == ("published", [])
    for view in (view_of(result), view_of(rerun(result.id))):
        assert "stderr: cp: " in draw_run(view) and "Standard error\n  cp: " in draw_step(view, "ship")


def test_a_long_stderr_keeps_its_end_and_says_that_it_was_cut():
    stderr = view_of(run_yaml("steps: [{name: s, shell: 'seq 100000 >&2'}]")).nodes["s"].attempts[0].ended.stderr
    assert stderr.startswith("[The first 5") and stderr.endswith("\n100000")


def test_capture_gives_a_later_step_the_exit_code_and_both_streams():
    flow = """
        steps:
          - {name: tests, shell: "echo 2 failed; echo why >&2; exit 3", capture: true}
          - approve: Go
          - shell: "echo {{tests_output.stdout}}, {{tests_output.stderr}}"
            condition: "{{tests_output.exit_code}} == 3"
    """
    result = approved(run_yaml(flow))
    assert (result.output, result.warnings) == ("2 failed, why", [])


def test_a_captured_command_that_was_killed_still_fails():
    assert run_yaml("steps: [{shell: 'kill -9 $$', capture: true}]").status == "failed"


def test_a_rehearsal_gives_a_captured_command_its_shape():
    result = play(load_flow(write("flow.yaml", "steps: [{shell: 'false', capture: true}]")))
    assert (result.output["exit_code"], result.output["stderr"]) == (0, "")


def test_output_that_is_not_text_is_flagged():
    [warning] = run_yaml(r"steps: [{shell: [printf, 'caf\351']}]").warnings
    assert "not all UTF-8" in warning and "iconv" in warning

"""What a rerun's plan says, for each way in which one change leads to others."""

import json
import sys
from pathlib import Path

import pytest

from flowdeck.engine import UsageError, aplan_rerun, approve, list_runs, load_flow, plan_rerun, rerun, resume
from tests.support.model_server import KEY, Refusal, call, delegate
from tests.support.outside import FakeAgent, run_agent
from tests.support.released import install_wide_sqlite
from tests.support.yaml_flows import approved, lines, run_yaml, write


def edit(old, new, name="flow.yaml"):
    assert old in Path(name).read_text()
    write(name, Path(name).read_text().replace(old, new))


def listed(entries):
    return [f"{entry.address} {entry.kind}" for entry in entries]


async def test_a_changed_prompt_puts_in_question_only_what_reads_its_result(model_server):
    flow = """
        model: {model: openai/own, prices: {input: 1000, output: 2000}}
        steps:
          - {name: gather, action: Gather}
          - {name: draft, action: Write it briefly}
          - {name: polish, action: Polish}
          - {name: title, action: "Name {{gather_output}}", context: []}
          - {name: send, shell: [echo, "{{title_output}}"]}
        """
    first = await load_flow(write("flow.yaml", flow)).arun()
    edit("briefly", "at length")

    plan = await aplan_rerun(first.id[:5])

    assert listed(plan.reused) == ["gather model", "title model", "send shell"]
    assert [(entry.address, entry.why) for entry in plan.again + plan.maybe] == [
        ("draft", 'its prompt has changed: "briefly" is now "at length"'),
        ("polish", "it depends on the new result of draft"),
    ]
    assert "\n-Write it briefly\n+Write it at length\n" in plan.again[0].diff
    one_call = first.usage.cost / 4
    assert 0 < plan.cost.low < one_call and 2 * one_call < plan.cost.high < 3 * one_call
    assert (plan.calls.low, plan.calls.high, len(model_server.requests)) == (1, 2, 4)


def test_a_decision_on_a_changed_result_may_go_either_way(model_server):
    model_server.script('["yes"]')
    first = run_yaml("""
        steps:
          - {name: pick, action: Pick v1}
          - route: {"yes": [{name: a, shell: echo a}], "no": [{name: b, action: B, review: true}]}
          - {name: each, loop: {over: "{{pick_output}}"}, steps: [{name: c, action: "{{item}}", context: []}]}
          - {name: again, repeat: {until: "yes", max_iterations: 3}, steps: [{name: d, action: "{{pick_output}}"}]}
          - {name: last, action: Last, context: []}
        """)
    edit("v1", "v2")

    plan = plan_rerun(first.id)

    assert (listed(plan.reused), listed(plan.again)) == (["last model"], ["pick model"])
    assert listed(plan.maybe) == [
        *("route/yes/a shell", "route/no/b model", "route/no/b review"),
        *("each/1/c model", "each loop", "again/1/d model", "again repeat"),
    ]
    # Two more rounds count too.
    assert plan.calls.high == 6


def test_a_models_choice_among_routes_that_have_changed(model_server):
    model_server.script('{"decision": "old"}')
    first = run_yaml("steps: [{route: {old: [{shell: echo}], other: [{shell: echo}]}, decide: {instructions: Pick}}]")
    edit("old", "new")

    plan = plan_rerun(first.id)

    assert listed(plan.again + plan.maybe) == [
        "route/~decide model",
        "route/new/shell shell",
        "route/other/shell shell",
    ]


def test_a_member_is_reused_beside_one_that_changed_but_not_under_a_leader_that_did(model_server):
    model_server.script(delegate(left="L", right="R"), "Done.", to="Lead")
    first = run_yaml("""
        agents: {left: {instructions: Left v1}, right: {instructions: Right}}
        teams: {desk: {leader: {instructions: Lead}, members: [left, right]}}
        steps: [{team: desk, action: Go}]
        """)

    member, leader = (plan_rerun(first.id, agent_models={name: "openai/gpt-4o"}) for name in ("left", "desk/leader"))

    assert (listed(member.reused), listed(member.again)) == (["desk/right model"], ["desk/left model"])
    assert member.again[0].why.startswith("it goes to openai/gpt-4o in place of ")
    assert (listed(member.maybe), member.calls.high) == (["desk model", "desk delegation"], 2)
    assert listed(leader.maybe) == ["desk delegation", "desk/left model", "desk/right model"]


def test_steps_that_are_new_or_were_never_reached(model_server):
    model_server.script("fine", Refusal(400))
    first = run_yaml("""
        steps:
          - {name: one, action: One}
          - {name: two, action: Two, output_json: {type: object, properties: {rows: {type: array}}}}
          - {name: three, action: Three, review: true}
          - {name: rows, loop: {over: "{{two_output.rows}}"}, steps: [{name: row, action: "{{item}}"}]}
        """)
    edit("  - {name: three", "  - {name: added, shell: echo}\n  - {name: three")

    plan = plan_rerun(first.id)

    assert [(entry.address, entry.why) for entry in plan.again] == [
        ("two", "it failed in the earlier run"),
        ("added", "it is a new step"),
        ("three", "the earlier run did not get here"),
        ("three", "the earlier run did not ask it"),
    ]
    assert "rows loop" in listed(plan.maybe)
    assert plan.cost.low > 0 and (plan.cost.high, plan.calls.high, plan.error) == (None, None, None)


def test_the_commands_and_reviews_that_would_come_again(model_server):
    write("count.sh", "echo 1")
    result = run_yaml("""
        steps:
          - {name: notes, action: Write, review: true}
          - {name: count, shell: sh count.sh, confirm: true, review: true}
          - {name: log, shell: echo once >> log}
        """)
    while result.reviews:
        result = approved(result)
    assert listed(plan_rerun(result.id).again + plan_rerun(result.id).maybe) == []
    edit("1", "2", "count.sh")

    plan = plan_rerun(result.id)

    assert [(entry.kind, entry.why) for entry in plan.again] == [
        ("confirm", "a yes covers only what is reused, and count runs"),
        ("shell", "count.sh has changed"),
    ]
    assert (listed(plan.maybe), listed(plan.reused)) == (["count review", "log shell"], ["notes model"])
    assert (plan.cost.low, plan.cost.high, lines()) == (0, 0, ["once"])


def test_a_new_row_takes_nothing_from_the_rows_that_it_moves(model_server):
    write("rows.txt", "a\nb\n")
    result = run_yaml("""
        steps: [{loop: {from_file: rows.txt, parallel: true}, steps: [{action: "{{item}}", review: true}]}]
        """)
    for review in result.reviews:
        approve(review.id)
    resume(result.id)
    write("rows.txt", "new\na\nb\n")

    plan = plan_rerun(result.id)

    assert listed(plan.again + plan.maybe) == ["loop/1/step model", "loop/1/step review"]
    assert (sorted(listed(plan.reused)), listed(plan.reads)) == (
        ["loop/2/step model", "loop/3/step model"],
        ["loop read"],
    )


def test_work_that_a_check_may_send_back_is_not_called_reused(model_server):
    first = run_yaml("steps: [{name: work, action: Work, verify: [{shell: 'true'}], max_fixes: 2}]")
    plan = plan_rerun(first.id)
    assert (listed(plan.again), listed(plan.maybe)) == (["work/~verify-1/shell shell"], ["work model"])
    assert (plan.calls.low, plan.calls.high) == (0, 2)


def test_an_unknown_price_is_never_zero_and_no_key_is_needed(model_server, monkeypatch):
    first = run_yaml("steps: [{name: one, action: One}, {name: two, action: Two}]")
    monkeypatch.delenv("OPENAI_API_KEY")

    same, other = plan_rerun(first.id, from_step="two"), plan_rerun(first.id, model="openai/unlisted")

    assert (listed(same.reused), listed(same.again)) == (["one model"], ["two model"])
    assert "OPENAI_API_KEY" in same.warnings[0]
    assert (other.to_dict()["cost"], other.unpriced) == ({"low": None, "high": None}, ["openai/unlisted"])


def test_a_key_that_was_written_into_a_prompt_is_not_shown(model_server):
    first = run_yaml(
        "steps: [{action: 'Use {{input}} v1'}, {shell: [echo, '{{input}}']}, {name: KEY, shell: echo}]".replace(
            "KEY", KEY
        ),
        KEY,
    )
    edit("v1", "v2")
    assert KEY[3:12] not in json.dumps(plan_rerun(first.id).to_dict())


def test_a_failure_that_is_certain_ends_the_plan(model_server):
    write("items.txt", "a\n")
    first = run_yaml("steps: [{loop: {from_file: items.txt}, steps: [{action: '{{item}}'}]}, {action: After}]")
    Path("items.txt").unlink()

    plan = plan_rerun(first.id)

    assert (plan.error, plan.reused + plan.again + plan.maybe) == (rerun(first.id).error, [])
    with pytest.raises(UsageError, match="no step 'nothing'"):
        plan_rerun(first.id, from_step="nothing")


def test_no_mcp_server_is_started(model_server):
    server = [sys.executable, "-S", str(Path(__file__).parents[1] / "tools" / "unruly_server.py"), "ping"]
    model_server.script(call("ping"), "Done.")
    first = run_yaml(f"""
        mcp_servers: {{own: {{command: {json.dumps(server)}}}}}
        steps: [{{name: ask, agent: {{tools: [own]}}, action: Go}}]
        """)
    started = lines("pids")

    unchanged = plan_rerun(first.id)
    edit('"ping"', '"ping", "pong"')
    changed = plan_rerun(first.id)

    assert (listed(unchanged.reused), unchanged.again + unchanged.maybe) == (["ask model", "ask/ping tool"], [])
    assert [entry.why for entry in changed.maybe] == ["it depends on the MCP server 'own', which a plan does not start"]
    assert (len(started), lines("pids"), changed.calls.high) == (1, started, 2)


def test_no_outside_agent_is_started():
    fake = FakeAgent([{"say": "Fixed."}])
    first = run_agent(fake)
    edit("Fix it", "Fix that")

    plan = plan_rerun(first.id)

    assert (listed(plan.again), plan.cost.low, len(fake.logged("pid"))) == (["work model"], None, 1)


def test_a_rehearsal_costs_nothing():
    first = load_flow(write("flow.yaml", "steps: [{name: one, action: One v1, output_file: out.txt}]")).run(
        rehearse=True
    )
    edit("v1", "v2")
    plan = plan_rerun(first.id)
    assert (listed(plan.again), plan.cost.high) == (["one model", "one write"], 0)


def test_runs_of_format_1(model_server):
    install_wide_sqlite()
    plans = {run.status: plan_rerun(run.id) for run in list_runs()}
    assert not model_server.requests and not Path("effects.log").exists()
    assert all(plan.reused and plan.error is None for plan in plans.values())

    real = rerun(plans["completed"].run)

    assert plans["completed"].calls.low <= real.usage.calls <= plans["completed"].calls.high
